package workspaces_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// SQLite cannot report an outside edit, so one that lasts shows that a delivery did not compare every row.
func TestTableSinkAppliesTheDiffFromItsVersion(t *testing.T) {
	var rows strings.Builder
	for id := range 2000 {
		fmt.Fprintf(&rows, "%d,0\n", id)
	}
	d := newTestProject(t, "sources: {s: {file: s.csv, key: id}}\nsinks: {out: {from: s, sqlite: {file: s.db, table: t}}}", "s.csv", "id,n\n"+rows.String())
	d.deploy()
	db, err := sql.Open("sqlite", filepath.Join(d.dir, "s.db"))
	d.requireNoError(err)
	defer db.Close()
	execute := func(statement string) {
		_, err := db.ExecContext(background, statement)
		d.requireNoError(err)
	}
	requireNonZero := func(expected string) {
		t.Helper()
		var actual string
		d.requireNoError(db.QueryRowContext(background, "select group_concat(id || '=' || n, ' ' order by id) from t where n <> 0").Scan(&actual))
		d.requireEqual(actual, expected)
	}
	missVersions := func(patches ...string) {
		execute("create trigger refuse before update on t begin select raise(abort, 'refused'); end")
		for _, patch := range patches {
			_, err := d.patch("s", "id,n\n"+patch)
			d.requireError(err, "is committed", "refused")
		}
		execute("drop trigger refuse")
	}
	collectGarbage := func() {
		_, err := d.w.GC(background, 1, func([]int) error { return nil })
		d.requireNoError(err)
	}
	execute("update t set n = -1 where id = 0")
	d.formatResult(d.patch("s", "id,n\n1,1\n"))
	requireNonZero("0=-1 1=1")

	missVersions("2,2", "3,3")
	d.formatResult(d.patch("s", "id,n\n2000,4\n"))
	requireNonZero("0=-1 1=1 2=2 3=3 2000=4")
	d.formatResult(d.w.Rollback(background, "3", defaultCommit))
	requireNonZero("0=-1 1=1 2=2")
	collectGarbage()
	d.formatResult(d.patch("s", "id,n\n1,0\n"))
	requireNonZero("0=-1 2=2")

	missVersions("5,5")
	collectGarbage()
	d.formatResult(d.patch("s", "id,n\n6,6\n"))
	requireNonZero("2=2 5=5 6=6")
}
