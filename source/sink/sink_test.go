package sink

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source"
	"edk/source/internal/formattest"
	"edk/template"
)

// loadConnection loads a template with one source and one sink, each as given.
func loadConnection(t *testing.T, dir, input, output string, env map[string]string) (source.Spec, *Destination) {
	t.Helper()
	path := filepath.Join(dir, "template.yaml")
	if err := os.WriteFile(path, fmt.Appendf(nil, "sources: {a: {%s}}\nsinks: {b: {from: a, %s}}", input, output), 0o600); err != nil {
		t.Fatal(err)
	}
	loaded, err := template.Load(path, template.Disk{})
	if err != nil {
		t.Fatal(err)
	}
	lookup := func(name string) (string, bool) { return env[name], env[name] != "" }
	d, err := Resolve(loaded.Sinks[0], source.Variables{Env: lookup})
	if err != nil {
		t.Fatal(err)
	}
	return source.Spec{Source: loaded.Sources[0], Env: lookup}, d
}

func newDelivery(schema column.Schema, rows column.BatchStream, last *Receipt) *Delivery {
	return &Delivery{Schema: schema, Rows: rows, Last: last, Marker: rand.Text(), Prepare: func(*Receipt) error { return nil }}
}

func fetchRows(job *parallel.Job, spec source.Spec) (actual formattest.Rows, err error) {
	err = source.Read(job, spec, func(rows source.Rows) error {
		all, err := column.Collect(job, column.PositionalSchema(rows.Fields), rows.Batches)
		if actual.Fields = rows.Fields; err == nil {
			actual.Vectors, err = column.Vectors(all.Fields)
		}
		return err
	})
	return actual, err
}

func TestReplaceIsAtomic(t *testing.T) {
	deliver := func(t *testing.T, input, output, secret string) {
		job := parallel.NewJob(t.Context())
		spec, d := loadConnection(t, t.TempDir(), input, output, map[string]string{"X": secret})
		if err := d.Inspect(job, nil); !errors.Is(err, ErrMissing) {
			t.Fatal(err)
		}
		var rows formattest.Rows
		var receipts []*Receipt
		var last *Receipt
		for n := range 2 {
			rows = formattest.One(column.Sequence(int64(n), 3-n))
			delivery := newDelivery(column.PositionalSchema(rows.Fields), rows.SplitIntoBatches(2), last)
			var prepared Receipt
			delivery.Prepare = func(r *Receipt) error { prepared = *r; return nil }
			var err error
			if last, err = d.Replace(job, delivery); err != nil {
				t.Fatal(err)
			}
			if err := cmp.Or(d.Inspect(job, last), d.Inspect(job, &prepared)); err != nil {
				t.Fatal(err)
			}
			receipts = append(receipts, last)
		}
		schema, other := column.PositionalSchema(rows.Fields), formattest.One(column.Sequence(9, 500))
		for _, outdated := range []*Receipt{nil, receipts[0]} {
			_, replaceErr := d.Replace(job, newDelivery(schema, other.SplitIntoBatches(100), outdated))
			for _, err := range []error{d.Inspect(job, outdated), replaceErr} {
				if _, ok := errors.AsType[*ConflictError](err); !ok {
					t.Fatalf("got %v, expected a conflict", err)
				}
			}
		}
		if _, err := d.Replace(job, newDelivery(schema, other.Broken(), last)); !errors.Is(err, formattest.ErrBroken) {
			t.Fatal(err)
		}
		actual, err := fetchRows(job, spec)
		formattest.AssertRows(t, actual, err, rows.String())
	}
	for _, name := range []string{"a.parquet", "a.arrow.zst", "a.xlsx"} {
		t.Run(name, func(t *testing.T) { deliver(t, "file: new/"+name, "file: new/"+name, "") })
	}
	t.Run("sqlite", func(t *testing.T) {
		deliver(t, "sqlite: {file: new/a.db, query: select * from t}", "sqlite: {file: new/a.db, table: t}", "")
	})
	t.Run("s3", func(t *testing.T) {
		deliver(t, "url: '${env.X}'", "url: '${env.X}'", formattest.Bucket(t)+"/"+rand.Text()+".csv.gz")
	})
	t.Run("postgres", func(t *testing.T) {
		name := "t" + strings.ToLower(rand.Text())
		deliver(t, "postgres: {dsn: '${env.X}', query: table "+name+"}", "postgres: {dsn: '${env.X}', table: "+name+"}", formattest.Service(t, "EDK_TEST_POSTGRES"))
	})
}

func TestDestinationIdentity(t *testing.T) {
	computeID := func(sink string) string {
		dir := t.TempDir()
		_, d := loadConnection(t, dir, "value: 1", sink, nil)
		return d.ID(filepath.Join(dir, ".edk"))
	}
	seen := map[string]bool{}
	for _, same := range [][2]string{
		{"file: a.csv", "file: ./b/../a.csv"},
		{"file: b.csv", "file: b.csv, format: tsv"},
		{"sqlite: {file: a.db, table: t}", "sqlite: {file: a.db, table: T}"},
		{"sqlite: {file: a.db, table: u}", "sqlite: {file: ./a.db, table: u}"},
		{"postgres: {dsn: 'postgres://u:old@127.0.0.1/a', table: t}", "postgres: {dsn: host=127.0.0.1 user=u password=new dbname=a, table: t}"},
		{"postgres: {dsn: 'postgres://u@127.0.0.1/b', table: t}", "postgres: {dsn: 'postgres://b@127.0.0.1', table: t}"},
	} {
		first := computeID(same[0])
		if first != computeID(same[1]) || seen[first] {
			t.Errorf("%q should be one destination, and a new one", same)
		}
		seen[first] = true
	}
}

func TestErrorsRedactSecrets(t *testing.T) {
	checkErrors := func(t *testing.T, input, output, secret string, components ...string) {
		job, rows := parallel.NewJob(t.Context()), formattest.One(column.Sequence(0, 1))
		spec, d := loadConnection(t, t.TempDir(), input, output, map[string]string{"X": secret})
		_, readErr := fetchRows(job, spec)
		_, deliveryErr := d.Replace(job, newDelivery(column.PositionalSchema(rows.Fields), rows.SplitIntoBatches(1), nil))
		for _, err := range []error{readErr, deliveryErr} {
			for _, component := range components {
				if err == nil || strings.Contains(d.String()+err.Error(), component) {
					t.Errorf("%s: expected an error without %q, got %v", d, component, err)
				}
			}
		}
	}
	t.Run("http", func(t *testing.T) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", "%zz"+url.QueryEscape(r.Header.Get("X-Key"))) // which the client's error quotes
			w.WriteHeader(http.StatusFound)
		}))
		defer server.Close()
		checkErrors(t, "url: '"+server.URL+"/a.csv?key=${env.X}', headers: {X-Key: '${env.X}'}", "file: 'template.yaml/${env.X}.csv'", "open/sesame", "open/", "sesame")
	})
	t.Run("sqlite", func(t *testing.T) {
		checkErrors(t, "sqlite: {file: '${env.X}', query: select 1}", "sqlite: {file: '${env.X}', table: t}", "template.yaml/hush/a.db", "template.yaml", "hush")
	})
	t.Run("postgres", func(t *testing.T) {
		dsn, _ := url.Parse(formattest.Service(t, "EDK_TEST_POSTGRES"))
		dsn.User = url.UserPassword("stranger", "guess@work")
		checkErrors(t, "postgres: {dsn: '${env.X}', query: select 1}", "postgres: {dsn: '${env.X}', table: t}", dsn.String(), "stranger", "guess", dsn.Hostname(), dsn.Port())
	})
}

func TestWriteOnlyS3Credentials(t *testing.T) {
	var etag string // of the stored object
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch ifMatch := r.Header.Get("If-Match"); {
		case r.Method != http.MethodPut:
			w.WriteHeader(http.StatusForbidden)
		case r.Header.Get("If-None-Match") == "*" && etag != "", ifMatch != "" && ifMatch != etag:
			w.WriteHeader(http.StatusPreconditionFailed)
		default:
			etag = `"` + rand.Text() + `"`
			w.Header().Set("ETag", etag)
		}
	}))
	defer server.Close()
	formattest.UseStore(t, server.URL)
	_, d := loadConnection(t, t.TempDir(), "value: 1", "url: s3://bucket/a.csv", nil)
	deliver := func(last *Receipt, expected error) *Receipt {
		t.Helper()
		rows := formattest.One(column.Sequence(0, 1))
		receipt, err := d.Replace(parallel.NewJob(t.Context()), newDelivery(column.PositionalSchema(rows.Fields), rows.SplitIntoBatches(1), last))
		if !errors.Is(err, expected) {
			t.Fatalf("got %v, expected %v", err, expected)
		}
		return receipt
	}
	first := deliver(nil, nil)
	deliver(nil, errNotOwned)
	deliver(first, nil)
	deliver(first, errModified)
	etag = ""
	deliver(first, nil)
}
