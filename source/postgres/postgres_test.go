package postgres

import (
	"cmp"
	"crypto/rand"
	"runtime"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/infer"
	"edk/source/internal/formattest"
	"edk/source/internal/spool"
	"edk/source/internal/sqltable"
)

// A testSchema is a schema of the test server that one test has to itself.
type testSchema struct {
	*testing.T

	dsn, schema string
	options     spool.Query
}

func createSchema(t *testing.T) testSchema {
	d := testSchema{T: t, dsn: formattest.Service(t, "EDK_TEST_POSTGRES"), schema: "s" + rand.Text()}
	d.exec(`CREATE SCHEMA "` + d.schema + `"`)
	d.dsn += `?search_path="` + d.schema + `"`
	return d
}

func (d testSchema) exec(sql string) {
	d.Helper()
	table, err := NewTable(d.dsn, "unused")
	if err == nil {
		err = table.Transact(parallel.NewJob(d.Context()), true, func(tx sqltable.Transaction) error { return tx.Exec(sql) })
	}
	if err != nil {
		d.Fatal(err)
	}
}

func (d testSchema) queryIn(snapshot *Snapshot, sql string, declared ...infer.Declared) (formattest.Rows, error) {
	d.options.SQL = sql
	return formattest.Query(d, func(rows *spool.Rows) (format.Splits, error) {
		return snapshot.Query(d.Context(), d.dsn, d.options, rows)
	}, declared...)
}

func (d testSchema) query(sql string, declared ...infer.Declared) (formattest.Rows, error) {
	var snapshot Snapshot
	defer snapshot.Close()
	return d.queryIn(&snapshot, sql, declared...)
}

func (d testSchema) requireRows(sql, expected string) {
	d.Helper()
	actual, err := d.query(sql)
	formattest.AssertRows(d, actual, err, expected)
}

func (d testSchema) replace(name string, fields []column.Field, rows column.BatchStream) error {
	table, err := NewTable(d.dsn, name)
	if err != nil {
		return err
	}
	request := sqltable.Request{Fields: fields, Rows: rows, Verify: func(*sqltable.Definition) error { return nil }}
	return table.Transact(parallel.NewJob(d.Context()), true, func(tx sqltable.Transaction) error {
		_, err := sqltable.Replace(tx, request)
		return err
	})
}

func TestQueryTypes(t *testing.T) {
	d := createSchema(t)
	d.requireRows(`select -1::int2 a, 1.1::real b, ''::text c, '{"a": 1}'::jsonb d, '09:30'::time e, '00112233-4455-6677-8899-aabbccddeeff'::uuid f,
		'2021-04-05 08:00+02'::timestamptz g, '-1 day 1 second'::interval h, array[1.5, null, 2.25] i, '{}'::text[] j, null::date k`,
		"struct<a:int,b:double,c:string,d:string,e:string,f:string,g:timestamp,h:duration,i:list<decimal(2)>,j:list<string>,k:date>\n"+
			`-1 1.1 "" "{\"a\": 1}" "09:30:00" "00112233-4455-6677-8899-aabbccddeeff" "2021-04-05T06:00:00Z" "-86399s" [1.50,null,2.25] [] null`)
	d.requireRows(`select a::numeric(12,3) fixed, a loose, a::numeric(9,-2) hundreds from (values (10000), (-0.00012), (0), (123.4)) t(a)`,
		"struct<fixed:decimal(3),loose:decimal(5),hundreds:decimal(0)>\n10000.000 10000.00000 10000\n0.000 -0.00012 0\n0.000 0.00000 0\n123.400 123.40000 100")
	d.requireRows(`select 1 a where false`, "struct<a:int>")
}

func TestQueryErrors(t *testing.T) {
	d := createSchema(t)
	d.exec("create table t as select 1 a")
	for sql, message := range map[string]string{
		"delete from t returning a":                        "read-only",
		"commit; delete from t":                            "multiple commands",
		"set transaction read write":                       "no fields",
		"select 1 a, 2 a":                                  `two fields are named "a"`,
		"select 'NaN'::numeric a":                          `1: field "a": a decimal cannot be NaN`,
		"select 1e38::numeric a":                           "at most 38 digits",
		"select 1e-39::numeric a":                          "at most 38 digits",
		"select 'infinity'::timestamp a":                   "infinite",
		"select '10000-01-01'::date a":                     "years 1 to 9999",
		"select '1 month'::interval a":                     "no fixed length",
		"select array[[1]] a":                              "more than one dimension",
		"select 1/(9000-n) from generate_series(1,9000) n": "division by zero",
		"select pg_terminate_backend(pg_backend_pid())":    "terminating connection",
	} {
		_, err := d.query(sql)
		formattest.AssertError(t, err, message)
	}
	d.requireRows("table t", "struct<a:int>\n1")
}

func TestLargeQueryStaysOutOfMemory(t *testing.T) {
	d := createSchema(t)
	job := parallel.NewJob(t.Context())
	rows, _ := spool.New(job)
	defer rows.Close()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var snapshot Snapshot
	defer snapshot.Close()
	splits, err := snapshot.Query(job, d.dsn, spool.Query{SQL: "select n, repeat('x', 100) from generate_series(1, 1000000) n"}, rows)
	err = cmp.Or(err, rows.Wait())
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || used > 32<<20 {
		t.Fatalf("allocated %d MB for 100 MB of rows (%v)", used>>20, err)
	}
	n := 0
	if err := parallel.Each(job, splits, func(s format.Split) error { n += s.(*format.TypedSplit).Len; return nil }); err != nil || n != 1_000_000 {
		t.Fatalf("got %d rows (%v)", n, err)
	}
}

func TestRoundTrip(t *testing.T) {
	d := createSchema(t)
	types := formattest.Scalars()
	for _, item := range formattest.Scalars() {
		types = append(types, column.ListOf(item))
	}
	rows := formattest.Sample(1, types, 3000, false)
	rows.Fields[0].Name = `a"; drop table x; --`
	if err := d.replace(d.schema+`.we"ird.name`, rows.Fields, rows.SplitIntoBatches(500)); err != nil {
		t.Fatal(err)
	}
	d.requireRows(`table "we""ird.name"`, rows.String())

	nested := formattest.Sample(2, []column.Type{column.StructOf(rows.Fields[1:11]...), column.MapOf(types[6], types[4])}, 300, true)
	if err := d.replace("nested", nested.Fields, nested.SplitIntoBatches(500)); err != nil {
		t.Fatal(err)
	}
	actual, err := d.query("table nested", nested.Declared()...)
	formattest.AssertRows(t, actual, err, nested.String())
}

func TestNumerics(t *testing.T) {
	d := createSchema(t)
	d.options.Previous = []column.Field{{Name: "a", Type: column.DecimalOf(3)}, {Name: "b", Type: column.DecimalOf(1)}}
	d.requireRows("select 1.5 a, 1.25 b", "struct<a:decimal(3),b:decimal(2)>\n1.500 1.25")
	d.options.Declared = []column.Field{{Name: "a", Type: column.DecimalOf(2)}, {Name: "b", Type: column.Double.Type()}, {Name: "c", Type: column.String.Type()}}
	d.requireRows("select 123456789012.5::numeric(65,30) a, 'NaN'::numeric b", "struct<a:decimal(2),b:double>\n123456789012.50 \"NaN\"")
	d.requireRows("select 1e50 b", "struct<b:double>\n1e50")
	_, err := d.query("select 1.234 a")
	formattest.AssertError(t, err, "decimal(2)")

	const numbers = " from (select setseed(0.5)) s, generate_series(-30, 60) e, lateral (select round((random() - 0.5)::numeric * 10.0 ^ e, abs(e) % 35) n union all select 0) r order by e, n"
	expected, err := d.query("select n::text c" + numbers)
	if err != nil {
		t.Fatal(err)
	}
	d.requireRows("select n c"+numbers, expected.String())
}

func TestQueriesShareASnapshot(t *testing.T) {
	d := createSchema(t)
	d.exec("create table t as select 1 a")
	otherDSN := d
	otherDSN.dsn += "&application_name=other"
	var snapshot Snapshot
	defer snapshot.Close()
	for _, reader := range []testSchema{d, d, otherDSN} {
		actual, err := reader.queryIn(&snapshot, "select a from t, set_config('search_path', '', false)")
		formattest.AssertRows(t, actual, err, "struct<a:int>\n1")
		_, err = reader.queryIn(&snapshot, "select 1 / 0")
		formattest.AssertError(t, err, "division by zero")
		d.exec("insert into t values (2)")
	}
}

func TestLibpqParameters(t *testing.T) {
	d := createSchema(t)
	base := d.dsn
	d.dsn = strings.Replace(base, "@127.0.0.1", "@localhost", 1) + "&hostaddr=127.0.0.1&keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=3" +
		"&tcp_user_timeout=1000&gssencmode=disable&sslcompression=0&ssl_min_protocol_version=TLSv1.2&fallback_application_name=nightly&statement_timeout=7s"
	d.requireRows("select current_setting('application_name') a, current_setting('statement_timeout') b", "struct<a:string,b:string>\n\"nightly\" \"7s\"")
	for _, parameter := range []string{"gssencmode=require", "sslcrl=revoked.pem", "keepalives=yes", "ssl_max_protocol_version=SSLv3"} {
		_, err := parseDSN(base + "&" + parameter)
		name, _, _ := strings.Cut(parameter, "=")
		formattest.AssertError(t, err, name)
	}
}

// PgBouncer has one server connection, and replaces it if a client disconnects inside a transaction.
func TestTransactionPooling(t *testing.T) {
	d := createSchema(t)
	d.dsn = formattest.Service(t, "EDK_TEST_PGBOUNCER") + `?search_path="` + d.schema + `"`
	backend, err := d.query("select pg_backend_pid()")
	if err != nil {
		t.Fatal(err)
	}
	for first := range int64(3) {
		rows := formattest.One(column.Sequence(first, 2))
		if err := d.replace("t", rows.Fields, rows.SplitIntoBatches(1)); err != nil {
			t.Fatal(err)
		}
		d.requireRows("table t order by a", rows.String())
		_, err := d.query("select 1 / 0")
		formattest.AssertError(t, err, "division by zero")
	}
	d.requireRows("select pg_backend_pid()", backend.String())
}

func TestUnrepresentableValues(t *testing.T) {
	d := createSchema(t)
	for message, v := range map[string]*column.Vector{
		"zero byte":   column.OfStrings("a", "\x00"),
		"would round": formattest.Values(t, column.Timestamp.Type(), "2021-04-05T00:00:00Z", "2021-04-05T00:00:00.000000001Z"),
		"microsecond": column.OfInts(column.Duration, 1000, 1),
	} {
		rows := formattest.One(v)
		formattest.AssertError(t, d.replace("t", rows.Fields, rows.SplitIntoBatches(1)), `row 2, field "a"`, message)
	}
	formattest.AssertError(t, d.replace(string(make([]byte, 64)), nil, nil), "1 to 63 bytes")
	d.requireRows("select to_regclass('t')::text a", "struct<a:string>\nnull")
}

func FuzzCell(f *testing.F) {
	f.Add(uint8(6), true, []byte("\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x06\xa4\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x0a\x00\x01\x00\x00\x00\x00\x00\x02\x00\x07"))
	f.Fuzz(func(t *testing.T, kind uint8, array bool, cell []byte) {
		var options spool.Query
		if kind >= 128 {
			options.Declared = []column.Field{{Type: column.String.Type()}}
		}
		d := newDecoder(pgconn.FieldDescription{DataTypeOID: builtins[int(kind)%len(builtins)].oid, TypeModifier: -1}, options)
		if d.array = array; d.infersScale {
			d.observeScale(cell)
		}
		if v := column.New(d.field().Type, 1); d.append(v, cell) == nil && v.Len != 1 {
			t.Fatalf("one cell gave %d values", v.Len)
		}
	})
}
