package source_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"edk/source/internal/formattest"
	"edk/source/internal/sqltable"
	"edk/source/sqlite"
)

func TestPagesAreReadAsSeparateFiles(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery == "" {
			w.Header().Set("Link", `<?page=2>; rel="next"`)
			fmt.Fprint(w, "id,n\n1,10")
		} else {
			fmt.Fprint(w, "n,id\n2.5,2\n")
		}
	}))
	defer server.Close()
	assertOutcome(t, readOutcome(t, declareSource(t, "url: '"+server.URL+"/a.csv'")), `int double {"id":1,"n":10.0} {"id":2,"n":2.5}`)
	assertOutcome(t, readOutcome(t, declareSource(t, "url: '"+server.URL+"/a.csv', fields: {n: int}")), "!a.csv (page 2):2")
}

func TestSQLiteLocalTimes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	err := sqlite.Table{Path: path}.Transact(newTestJob(t, 1<<30), true, func(tx sqltable.Transaction) error {
		return tx.Exec("create table t (at datetime, day date); insert into t values ('2031-10-26 02:30:00', '2031-10-26'), ('2031-10-26T02:30:00Z', null)")
	})
	if err != nil {
		t.Fatal(err)
	}
	options := fmt.Sprintf("sqlite: {file: %q, query: 'select * from t order by at desc;'}, timezone: Europe/Berlin", path)
	assertOutcome(t, readOutcome(t, declareSource(t, options)), "!twice|ambiguous_time")
	assertOutcome(t, readOutcome(t, declareSource(t, options+", ambiguous_time: later")),
		`timestamp date {"at":"2031-10-26T02:30:00Z","day":null} {"at":"2031-10-26T01:30:00Z","day":"2031-10-26"}`)
}

func TestPostgresLocalTimes(t *testing.T) {
	formattest.Service(t, "EDK_TEST_POSTGRES")
	const options = `postgres: {dsn: '${env.EDK_TEST_POSTGRES}', query: "select timestamp '2031-10-26 02:30' a, timestamptz '2031-10-26 02:30Z' b"}, timezone: Europe/Berlin`
	assertOutcome(t, readOutcome(t, declareSource(t, options)), "!twice|ambiguous_time")
	assertOutcome(t, readOutcome(t, declareSource(t, options+", ambiguous_time: earlier")), `timestamp timestamp {"a":"2031-10-26T00:30:00Z","b":"2031-10-26T02:30:00Z"}`)
}
