package sink

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	mathrand "math/rand/v2"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/source/internal/formattest"
)

// A testTable is a sink to the table t, and a separate connection to its database.
type testTable struct {
	*testing.T

	db          *sql.Conn
	dsn, schema string // of PostgreSQL
	destination *Destination
	last        *Receipt
	allowLoss   bool
	useDeltas   bool
	isMySQL     bool
	lastTable   column.Table // the rows of the last delivery
	scanCount   int          // how many deliveries read the whole stream
}

func (d *testTable) connect(driver, dsn string) {
	pool, err := sql.Open(driver, dsn)
	if err == nil {
		d.db, err = pool.Conn(d.Context())
	}
	if err != nil {
		d.Fatal(err)
	}
	d.Cleanup(func() {
		d.db.Close()
		pool.Close()
	})
}

func newPostgresTable(t *testing.T) *testTable {
	d := &testTable{T: t, useDeltas: true, schema: "s" + strings.ToLower(rand.Text())}
	d.dsn = formattest.Service(t, "EDK_TEST_POSTGRES") + "?search_path=" + d.schema
	d.connect("pgx", d.dsn+"&default_query_exec_mode=simple_protocol")
	d.exec("create schema " + d.schema)
	d.usePostgres(d.dsn, "t")
	return d
}

func (d *testTable) usePostgres(dsn, table string) {
	_, d.destination = loadConnection(d.T, d.TempDir(), "value: 1", "postgres: {dsn: '${env.X}', table: "+table+"}", map[string]string{"X": dsn})
}

func newMySQLTable(t *testing.T) *testTable {
	d, dsn := &testTable{T: t, useDeltas: true, isMySQL: true}, formattest.Service(t, "EDK_TEST_MYSQL")
	address, err := url.Parse(dsn)
	if err != nil {
		t.Fatal(err)
	}
	d.schema = "edk_" + strings.ToLower(rand.Text())
	d.connect("mysql", fmt.Sprintf("%s@tcp(%s)/?multiStatements=true&tls=preferred", address.User, address.Host))
	d.exec("create database " + d.schema + "; use " + d.schema)
	t.Cleanup(func() { _, _ = d.db.ExecContext(context.Background(), "drop database "+d.schema) })
	_, d.destination = loadConnection(t, t.TempDir(), "value: 1", "mysql: {dsn: '${env.X}', table: "+d.schema+".t}", map[string]string{"X": dsn})
	return d
}

func newSQLiteTable(t *testing.T) *testTable {
	d, dir := &testTable{T: t, useDeltas: true}, t.TempDir()
	d.connect("sqlite", filepath.Join(dir, "a.db"))
	_, d.destination = loadConnection(t, dir, "value: 1", "sqlite: {file: a.db, table: t}", nil)
	return d
}

// forEachDatabase runs a test that is written in the SQL of PostgreSQL and SQLite.
func forEachDatabase(t *testing.T, test func(d *testTable)) {
	runOnDatabases(t, test, "postgres", "sqlite")
}

// forAllDatabases runs a test on MySQL too.
func forAllDatabases(t *testing.T, test func(d *testTable)) {
	runOnDatabases(t, test, "postgres", "sqlite", "mysql")
}

func runOnDatabases(t *testing.T, test func(d *testTable), names ...string) {
	for _, name := range names {
		create := map[string]func(*testing.T) *testTable{"postgres": newPostgresTable, "sqlite": newSQLiteTable, "mysql": newMySQLTable}[name]
		for _, useDeltas := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s,deltas=%t", name, useDeltas), func(t *testing.T) {
				d := create(t)
				d.useDeltas = useDeltas
				test(d)
			})
		}
	}
}

func (d *testTable) exec(statements string) {
	d.Helper()
	if _, err := d.db.ExecContext(d.Context(), statements); err != nil {
		d.Fatal(err)
	}
}

// selectDialect returns the first argument for PostgreSQL, and the second for SQLite.
func (d *testTable) selectDialect(postgres, sqlite string) string {
	if d.dsn != "" {
		return postgres
	}
	return sqlite
}

// requireRows compares a query's rows, written as for deliver.
func (d *testTable) requireRows(query, expected string) {
	d.Helper()
	if d.isMySQL {
		query = strings.ReplaceAll(query, " nulls first", "")
	}
	rows, err := d.db.QueryContext(d.Context(), query)
	if err != nil {
		d.Fatal(err)
	}
	defer rows.Close()
	names, _ := rows.Columns()
	var lines []string
	for rows.Next() {
		cells, targets := make([]string, len(names)), make([]any, len(names))
		for i := range targets {
			targets[i] = &sql.NullString{}
		}
		if err := rows.Scan(targets...); err != nil {
			d.Fatal(err)
		}
		for i, target := range targets {
			cells[i] = target.(*sql.NullString).String
		}
		lines = append(lines, strings.Join(cells, ","))
	}
	if actual := strings.Join(lines, " "); actual != expected || rows.Err() != nil {
		d.Fatalf("%s\n     got %s (%v)\nexpected %s", query, actual, rows.Err(), expected)
	}
}

var testTypes = map[string]column.Type{
	"": column.Int.Type(), "string": column.String.Type(), "double": column.Double.Type(), "null": column.Null.Type(),
	"decimal2": column.DecimalOf(2), "decimal4": column.DecimalOf(4), "timestamp": column.Timestamp.Type(), "date": column.Date.Type(),
	"duration": column.Duration.Type(), "bool": column.Bool.Type(), "bytes": column.Bytes.Type(),
}

// parseStream parses fields such as "*id name:string", where * marks the key and the default type
// is int, and rows such as "1,a 2,", where an empty cell is null.
func (d *testTable) parseStream(fields, rows string) (column.Schema, column.BatchStream) {
	var schema column.Schema
	var vectors []*column.Vector
	for _, spec := range strings.Fields(fields) {
		name, typeName, _ := strings.Cut(strings.TrimPrefix(spec, "*"), ":")
		field := column.Field{Name: name, Type: testTypes[typeName]}
		schema.Fields, vectors = append(schema.Fields, field), append(vectors, column.New(field.Type, 0))
		if spec[0] == '*' {
			schema.Key = append(schema.Key, field)
		}
	}
	for _, row := range strings.Fields(rows) {
		for i, cell := range strings.Split(row, ",") {
			if cell == "" {
				vectors[i].AppendNull()
			} else if err := text.Parse(vectors[i], []byte(cell)); err != nil {
				d.Fatal(err)
			}
		}
	}
	if schema.Key == nil {
		schema = column.PositionalSchema(schema.Fields)
	}
	return schema, formattest.Rows{Fields: schema.Fields, Vectors: vectors}.SplitIntoBatches(1000)
}

// tryDeliver adopts the table on the first delivery.
func (d *testTable) tryDeliver(fields, rows string) error {
	schema, stream := d.parseStream(fields, rows)
	delivery := newDelivery(schema, stream, d.last)
	delivery.Adopt, delivery.AllowLoss = d.last == nil, d.allowLoss
	job := parallel.NewJob(d.Context())
	current, err := column.Collect(job, column.PositionalSchema(schema.Fields), stream)
	if err != nil {
		return err
	}
	if !schema.Equal(column.PositionalSchema(schema.Fields)) {
		current = &column.Batch{Len: current.Len, Fields: current.Fields}
		for _, part := range schema.Key {
			current.Key = append(current.Key, current.Fields[column.Lookup(schema.Fields, part.Name)])
		}
	}
	delivery.Rows = column.NewDeferredStream(func() (column.BatchStream, error) {
		d.scanCount++
		return stream, nil
	})
	if d.useDeltas && d.lastTable != nil && d.lastTable.Schema().Equal(schema) {
		delivery.Diff = func() (*Change, error) {
			before, _ := column.Collect(job, schema, d.lastTable.Scan())
			change, err := column.Change{Before: before, After: current}.Trim()
			return &Change{change, before.Len}, err
		}
	}
	receipt, err := d.destination.Replace(job, delivery)
	if err == nil {
		d.last, d.lastTable = receipt, column.NewTable(schema, current)
	}
	return err
}

func (d *testTable) deliver(fields, rows string) {
	d.Helper()
	if err := d.tryDeliver(fields, rows); err != nil {
		d.Fatal(err)
	}
}

func (d *testTable) requireFailure(fields, rows, message string) {
	d.Helper()
	formattest.AssertError(d, d.tryDeliver(fields, rows), message)
}

func (d *testTable) requireLosses(fields, expected string) {
	d.Helper()
	schema, _ := d.parseStream(fields, "")
	losses, err := d.destination.FindLosses(parallel.NewJob(d.Context()), d.last, schema)
	if actual := fmt.Sprint(losses); actual != expected || err != nil {
		d.Fatalf("got losses %s (%v), expected %s", actual, err, expected)
	}
}

// Each row gets a note, which must last exactly as long as its key does.
func TestTableFollowsRandomStreams(t *testing.T) {
	forAllDatabases(t, func(d *testTable) {
		d.exec("create table t (a bigint, b text, n bigint unique, note text)")
		order := "a nulls first, b nulls first"
		if d.isMySQL { // whose default collation ignores case
			order = "a, cast(b as binary)"
		}
		random := mathrand.New(mathrand.NewPCG(1, 2))
		previous := map[string]bool{}
		for range 30 {
			var rows, expected []string
			current, values := map[string]bool{}, random.Perm(12)
			for i, key := range []string{",", ",x", "1,", "1,X", "1,x", "2,x", "3,y"} {
				if random.IntN(4) > 0 {
					row := fmt.Sprint(key, ",", []int{values[i], 20 + i}[random.IntN(2)])
					current[key], rows = true, append(rows, row)
					expected = append(expected, row+","+map[bool]string{true: key}[previous[key]])
				}
			}
			d.deliver("*a *b:string n", strings.Join(rows, " "))
			d.requireRows("select * from t order by "+order, strings.Join(expected, " "))
			d.exec("update t set note = concat(coalesce(concat(a, ''), ''), ',', coalesce(b, ''))")
			previous = current
		}
	})
}

func TestOnlyChangedRowsAreWritten(t *testing.T) {
	forEachDatabase(t, func(d *testTable) {
		d.deliver("*id n", "1,10 2,20 3,30")
		d.exec("create table log (entry text); create index by_n on t (n); create view v as select id from t")
		for operation, row := range map[string]string{"insert": "new", "update": "new", "delete": "old"} {
			insert := fmt.Sprintf("insert into log values ('%s' || %s.id);", operation, row)
			d.exec(fmt.Sprintf(d.selectDialect(
				"create function on_%[1]s() returns trigger language plpgsql as $$ begin %[2]s return null; end $$; "+
					"create trigger on_%[1]s after %[1]s on t for each row execute function on_%[1]s()",
				"create trigger on_%[1]s after %[1]s on t begin %[2]s end"), operation, insert))
		}
		d.deliver("*id n added:string", "1,10, 2,21,x 4,40,")
		d.requireRows("select * from t join v using (id) order by id", "1,10, 2,21,x 4,40,")
		d.requireRows("select * from log order by 1", "delete3 insert4 update2")
		d.exec("drop index by_n")
	})
}

func TestColumnChangesNeedConsent(t *testing.T) {
	forEachDatabase(t, func(d *testTable) {
		d.deliver("*id price:decimal2 code:string later:null old", "1,1.25,abc,,7")
		d.exec("alter table t add column note text; update t set note = 'kept'; create index by_code on t (code)")
		d.requireLosses("*id price:decimal4 code:string later old", "[]")
		d.deliver("*id price:decimal4 code:string later old", "1,1.2501,abc,5,7")
		d.deliver("*id price:decimal4 code:null later old", "1,1.2501,,5,7")
		d.deliver("*id price:decimal4 code:string later old", "1,1.2501,abc,5,7")
		const changed = "*id:string price:decimal4 code later:double"
		d.requireLosses(changed, d.selectDialect(
			"[{id bigint text} {code text bigint} {later bigint double precision} {old  }]", "[{id INTEGER TEXT} {code TEXT INTEGER} {later INTEGER REAL} {old  }]"))
		d.requireFailure(changed, "1,1.2501,12,5.5", "-y")
		d.requireRows("select * from t", "1,1.2501,abc,5,7,kept")
		d.allowLoss = true
		d.deliver(changed, "1,1.2501,12,5.5 007,,,")
		d.requireRows("select * from t where code is null or code = 12 order by id", "007,,,, 1,1.2501,12,5.5,kept")
		d.requireRows(d.selectDialect("select 'ok'", "pragma integrity_check"), "ok")
		d.exec("drop index by_code")
		d.deliver("*id price:decimal4 code later:double", "1,,,")
		d.requireRows("select * from t", "1,,,,kept")
	})
}

func TestAdoptedTypesStayButNeverRound(t *testing.T) {
	forEachDatabase(t, func(d *testTable) {
		d.exec(`create table t (id integer primary key, name varchar(5), price numeric(30,2), ratio real, day date)`)
		const fields = "*id name:string price:decimal2 ratio day:date"
		d.requireLosses(fields, "[]")
		d.deliver(fields, "1,pen,1.25,3,2021-04-05")
		d.deliver(fields, "1,ink,1.75,3,2021-04-05")
		d.requireRows("select id, name, price, ratio, cast(day as text) from t", "1,ink,1.75,3,2021-04-05")
		d.requireFailure(fields, "1,ink,1.75,9007199254740993,", "would alter the value '9007199254740993'")
		d.requireFailure(fields, d.selectDialect("1,too-long,,,", "1,,12345678901234567.89,,"), "would alter")
		d.requireFailure("*id name:string price:decimal4 ratio day:date", "1,,1.2345,,", "-y")
	})
}

func TestRowsThatCannotBeMatched(t *testing.T) {
	forAllDatabases(t, func(d *testTable) {
		d.exec("create table t (id bigint, n bigint, note text); insert into t values (1, 1, 'a'), (1, 2, 'b')")
		d.requireFailure("*id n", "1,5", "duplicate keys")
		d.requireFailure("*id n", "1,5 2,6", "duplicate keys")
		d.requireFailure("id n", "1,5", "key is not among its fields")
		d.requireFailure("*code n", "1,5", `key column "code" has nulls`)
		d.exec("update t set id = null where n = 2")
		if d.isMySQL { // which has committed the new column
			d.exec("alter table t drop column code")
		}
		d.requireFailure("*id n", "1,5", `key column "id" has nulls`)
		d.requireRows("select * from t order by n", "1,1,a ,2,b")

		d.exec("update t set note = null")
		d.deliver("*id n", "1,4")
		d.requireRows("select * from t", "1,4,")
		d.exec("insert into t values (1, 1, null)")
		d.deliver("*id n", "1,5")
		d.requireRows("select * from t", "1,5,")
		d.deliver("id n", "2,2 1,5 2,2")
		d.requireRows("select id, n from t order by id", "1,5 2,2 2,2")
		d.deliver("id n", "")
		d.requireRows("select * from t", "")
	})
}

func TestForeignKeys(t *testing.T) {
	for _, action := range []string{"no action", "cascade", "set null"} {
		forEachDatabase(t, func(d *testTable) {
			d.exec(fmt.Sprintf(`create table t (id bigint primary key, parent bigint references t on delete %s);
				create table child (id bigint references t on delete %[1]s)`, action))
			d.deliver("*id parent", "1, 2,1 3,2")
			d.exec("insert into child values (3)")
			d.deliver("*id parent", "3,4 4,")
			d.deliver("id parent", "3, 5,3") // matched by the primary key
			d.requireFailure("id parent", "3, 3,3", "duplicate values")
			d.requireFailure("*id parent", "5,", "foreign key")
			d.requireFailure("*id parent", "3,5", "foreign key")
			d.requireRows("select * from child, t order by t.id", "3,3, 3,5,3")
		})
	}
}

func TestGeneratedColumns(t *testing.T) {
	forEachDatabase(t, func(d *testTable) {
		d.exec("create table t (serial " + d.selectDialect("bigint generated always as identity", "integer primary key") +
			", id bigint, n bigint unique, twice bigint generated always as (2 * n) stored)")
		d.deliver("*id n", "7,1")
		d.deliver("*id n", "7,1 8,2")
		d.deliver("*id n", "7,2 8,1")
		d.requireRows("select * from t order by id", "1,7,2,4 2,8,1,2")
		d.requireFailure("*id n", "7,1 8,1", "deleting and reinserting")
		d.requireFailure("*id n twice", "7,2,4", "is generated")
		d.deliver("*serial id n", "2,8,3 9,9,9")
		d.requireRows("select * from t order by id", "2,8,3,6 9,9,9,18")
	})
}

func TestSuppressedRowsAreAnError(t *testing.T) {
	forEachDatabase(t, func(d *testTable) {
		d.exec(d.selectDialect(`create table t (id bigint, n bigint); create function skip() returns trigger language plpgsql as 'begin return null; end';
			create trigger skip before insert on t for each row when (new.id = 2) execute function skip()`,
			"create table t (id bigint, n bigint unique on conflict replace)"))
		d.requireFailure("*id n", "1,1 2,1", "would have 1 rows")
	})
}

func TestSQLiteTableOptions(t *testing.T) {
	for _, options := range []string{"strict", "without rowid"} {
		d := newSQLiteTable(t)
		d.exec("create table T (ID text collate nocase primary key, N int) " + options)
		d.deliver("*id:string n", "a,1 b,2")
		d.deliver("*id:string n day:date", "A,1,2021-04-05 b,3,")
		d.requireRows("select id, n, day || '' from t order by id", "A,1,2021-04-05 b,3,")
	}
}

func TestSQLiteUnenforceableForeignKey(t *testing.T) {
	d := newSQLiteTable(t)
	d.deliver("*id", "1")
	d.exec("create table child (id references t (id))")
	d.deliver("*id", "2")
	d.requireRows("select * from t", "2")
}

func TestPostgresReaderIsNotBlocked(t *testing.T) {
	d := newPostgresTable(t)
	d.deliver("*id n:decimal2", "1,1 2,2")
	d.exec("begin isolation level repeatable read; select 1")
	d.deliver("*id n:decimal4", "1,1.0001") // before the reader has locked the table
	d.requireRows("select * from t order by id", "1,1.00 2,2.00")
	d.deliver("id n:decimal4", "3,3")
	d.requireRows("select * from t order by id", "1,1.00 2,2.00")
	d.exec("commit")
	d.requireRows("select * from t", "3,3.0000")
}

func TestPostgresPartitionsAndInheritance(t *testing.T) {
	d := newPostgresTable(t)
	d.exec(`create table t (id bigint, n bigint, note text) partition by range (n);
		create table low partition of t for values from (0) to (10); create table high partition of t default`)
	d.deliver("*id n", "1,1 2,2 3,30")
	d.exec("update t set note = 'kept'; alter table low add unique (id); create table child (id bigint references low (id) on delete cascade); insert into child values (2)")
	d.deliver("*id n added", "1,11, 2,2, 4,4,")
	d.requireRows("select tableoid::regclass, * from t order by id", "high,1,11,kept, low,2,2,kept, low,4,4,,")
	d.requireFailure("*id n added", "1,11,", "cascade")

	d = newPostgresTable(t)
	d.exec("create table t (id bigint); create table heir () inherits (t); insert into heir values (9)")
	d.deliver("*id", "1")
	d.deliver("*id", "2")
	d.requireRows("select * from t order by id", "2 9")
}

func TestPostgresPrivileges(t *testing.T) {
	d := newPostgresTable(t)
	d.deliver("*id n", "1,1 2,2")
	d.exec(fmt.Sprintf(`create role %s; grant usage on schema %[1]s to %[1]s; grant select, insert, update, delete on t to %[1]s;
		alter table t enable row level security; create policy visible on t using (id = 1)`, d.schema))
	d.deliver("*id n added", "1,1, 2,3,")
	d.usePostgres(d.dsn+"&role="+d.schema, "t")
	d.requireFailure("*id n added", "1,5,", "row security")
	d.exec("create policy loader on t to " + d.schema + " using (true)")
	d.deliver("*id n added", "1,5,")
	d.deliver("*id n added", "1,6,")
	d.exec("create policy limited on t as restrictive for update using (id = 1)")
	d.requireFailure("*id n added", "1,7,", "row security")
	d.requireRows("select * from t", "1,6,")
}

func TestPostgresMarker(t *testing.T) {
	d := newPostgresTable(t)
	d.usePostgres(d.dsn, d.schema+"_new.t")
	d.deliver("*id", "1")
	name := d.schema + "_new.t"
	d.exec("comment on table " + name + ` is 'It''s a \ note'`)
	d.deliver("*id", "2")
	d.deliver("*id", "3")
	d.requireRows("select obj_description('"+name+"'::regclass)", "It's a \\ note\nedk: "+d.last.Marker)
	d.exec("drop table " + name + "; create table " + name + " (id int)")
	d.requireFailure("*id", "4", "changed outside")
}

func TestPostgresOtherTypes(t *testing.T) {
	d := newPostgresTable(t)
	d.exec(`create type mood as enum ('ok', 'sad'); create domain cents as numeric(9,2);
		create table t (id uuid primary key, mood mood, doc json, at timestamp(0), exact numeric, ratio real, cents cents, serial int generated always as identity)`)
	const fields, id = "*id:string mood:string doc:string at:timestamp exact:double ratio:double cents:decimal2 serial", "00112233-4455-6677-8899-aabbccddeeff"
	for _, mood := range []string{"ok", "sad"} {
		d.deliver(fields, id+","+mood+",[1],2021-04-05T08:00:00+02:00,0.30000000000000004,1.1,1.25,1")
		d.requireRows("select id, mood, doc, at::text, exact, ratio::text, cents from t", id+","+mood+",[1],2021-04-05 06:00:00,0.30000000000000004,1.1,1.25")
	}
	d.requireFailure(fields, id+",,,2021-04-05T08:00:00.5Z,,,,1", "would alter")
	d.requireFailure(fields, id+",,,,,1.123456789,,1", "would alter")
	d.requireFailure(fields, id+",,,,,,,2", "identity column")
}

// Redelivery goes through the staging table, with the key as a tuple column.
func TestEveryTypeReconcilesUnderWithKey(t *testing.T) {
	forEachDatabase(t, func(d *testTable) {
		table := d.destination.sink.(tableSink)
		table.withKey = true
		types := append(formattest.Scalars(), column.Null.Type(), column.ListOf(column.String.Type()), column.MapOf(column.Int.Type(), column.Bool.Type()))
		deliver := func(seed uint64, rowCount int) {
			rows := formattest.Sample(seed, types, rowCount, false)
			keyPart := column.Field{Type: column.Int.Type()}
			stream := parallel.Map(rows.SplitIntoBatches(70), func(b *column.Batch) (*column.Batch, error) {
				return &column.Batch{Len: b.Len, Key: slices.Repeat(b.Key, 2), Fields: b.Fields}, nil
			})
			var err error
			d.last, err = table.Replace(parallel.NewJob(d.Context()), newDelivery(column.Schema{Key: []column.Field{keyPart, keyPart}, Fields: rows.Fields}, stream, d.last))
			if err != nil {
				d.Fatal(err)
			}
		}
		deliver(1, 200)
		d.exec("alter table t add column note text; update t set note = 'kept'; create table expected as select * from t")
		deliver(2, 300)
		deliver(1, 200)
		d.requireRows("select count(*) from (select * from t union select * from expected) both_tables", "200")
	})
}
