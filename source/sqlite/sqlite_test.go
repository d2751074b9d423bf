package sqlite

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/infer"
	"edk/source/internal/formattest"
	"edk/source/internal/spool"
	"edk/source/internal/sqltable"
)

func execIn(t *testing.T, path, statements string) {
	t.Helper()
	if err := (Table{Path: path}).Transact(parallel.NewJob(t.Context()), true, func(tx sqltable.Transaction) error { return tx.Exec(statements) }); err != nil {
		t.Fatal(err)
	}
}

func createDatabase(t *testing.T, statements string) string {
	path := filepath.Join(t.TempDir(), "a #%41 b.db")
	execIn(t, path, statements)
	return path
}

func queryIn(t *testing.T, snapshot *Snapshot, path, query string, declared ...infer.Declared) (formattest.Rows, error) {
	return formattest.Query(t, func(rows *spool.Rows) (format.Splits, error) {
		return snapshot.Query(t.Context(), path, spool.Query{SQL: query}, rows)
	}, declared...)
}

func runQuery(t *testing.T, path, query string, declared ...infer.Declared) (formattest.Rows, error) {
	var snapshot Snapshot
	defer snapshot.Close()
	return queryIn(t, &snapshot, path, query, declared...)
}

func replaceTable(job *parallel.Job, table Table, fields []column.Field, rows column.BatchStream) error {
	request := sqltable.Request{Fields: fields, Rows: rows, Verify: func(*sqltable.Definition) error { return nil }}
	return table.Transact(job, true, func(tx sqltable.Transaction) error {
		_, err := sqltable.Replace(tx, request)
		return err
	})
}

func TestTypesFollowTheValues(t *testing.T) {
	path := createDatabase(t, `create table t (a, b integer, c integer, d, e decimal(9,2), f decimal(9,1), g date, h date, i datetime, j boolean, k, l text, m blob);
		insert into t values (1, 1, 1, 9007199254740993, 19.9, 0.25, '2021-04-05', '2021-04-05', '2021-04-05 08:00:00+02:00', 1, null, null, x''),
			(2, 2.5, 'x', 0.5, 3, 1, null, '2021-04-05 01:02:03', '2021-04-05', 0, null, null, x'00')`)
	actual, err := runQuery(t, path, "select * from t")
	formattest.AssertRows(t, actual, err, "struct<a:int,b:double,c:string,d:string,e:decimal(2),f:double,g:date,h:timestamp,i:timestamp,j:bool,k:null,l:string,m:bytes>\n"+
		`1 1.0 "1" "9007199254740993" 19.90 0.25 "2021-04-05" "2021-04-05T00:00:00Z" "2021-04-05T06:00:00Z" true null null ""`+"\n"+
		`2 2.5 "x" "0.5" 3.00 1.0 null "2021-04-05T01:02:03Z" "2021-04-05T00:00:00Z" false null null "AA=="`)
}

func TestQueriesOnlyRead(t *testing.T) {
	path := createDatabase(t, "create table t as select 1 a")
	other := filepath.Join(filepath.Dir(path), "other.db")
	for text, message := range map[string]string{
		"delete from t returning a":             "readonly",
		"drop table t; select 1":                "readonly",
		"vacuum into '" + other + "'":           "cannot VACUUM",
		"attach '" + other + "' as o; select 1": "attached",
		"select 1 a, 2 a":                       `two fields are named "a"`,
		"select cast(x'ff' as text) a":          "not UTF-8",
		"select x'00' a union all select 1":     "both blobs and numbers",
		`select "b" * 2 from t`:                 `no such column: "b"`,
		"select * from missing":                 "no such table",
	} {
		_, err := runQuery(t, path, text)
		formattest.AssertError(t, err, message)
	}
	if _, err := runQuery(t, other, "select 1"); !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	actual, err := runQuery(t, path, "select a from t")
	formattest.AssertRows(t, actual, err, "struct<a:int>\n1")

	if err := os.WriteFile(other, []byte("plain text, and long enough to be taken for a header"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err = runQuery(t, other, "select * from t")
	formattest.AssertError(t, err, "not a database")
}

func TestRoundTrip(t *testing.T) {
	job, table := parallel.NewJob(t.Context()), Table{filepath.Join(t.TempDir(), "new.db"), `we"ird`}
	for seed := range uint64(2) {
		rows := formattest.Sample(seed, append(formattest.Scalars(), column.Null.Type()), 1000, seed == 0)
		rows.Fields[0].Name = `a"); drop table x; --`
		if err := replaceTable(job, table, rows.Fields, rows.SplitIntoBatches(300)); err != nil {
			t.Fatal(err)
		}
		actual, err := runQuery(t, table.Path, `select * from "we""ird"`)
		formattest.AssertRows(t, actual, err, rows.String())
	}
	table.Path += ".nested"
	nested := formattest.Sample(3, formattest.Types(), 200, true)
	if err := replaceTable(job, table, nested.Fields, nested.SplitIntoBatches(300)); err != nil {
		t.Fatal(err)
	}
	actual, err := runQuery(t, table.Path, `select * from "we""ird"`, nested.Declared()...)
	formattest.AssertRows(t, actual, err, nested.String())
}

func TestFailureLeavesNoFile(t *testing.T) {
	dir, rows := t.TempDir(), formattest.One(column.Sequence(0, 20_000))
	err := replaceTable(parallel.NewJob(t.Context()), Table{filepath.Join(dir, "new.db"), "t"}, rows.Fields, rows.Broken())
	if files, _ := os.ReadDir(dir); !errors.Is(err, formattest.ErrBroken) || len(files) > 0 {
		t.Fatalf("got %v, and the directory holds %v", err, files)
	}
}

func TestQueriesShareASnapshot(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	writer, err := beginTransaction(t.Context(), path, "mode=rwc", "pragma journal_mode = wal; create table t as select 1 a")
	if err != nil {
		t.Fatal(err)
	}
	defer writer.close()
	var snapshot Snapshot
	defer snapshot.Close()
	for range 2 {
		actual, err := queryIn(t, &snapshot, path, "select a from t")
		formattest.AssertRows(t, actual, err, "struct<a:int>\n1")
		execIn(t, path, "insert into t values (2)")
	}
}
