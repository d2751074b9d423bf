package sink

import (
	"crypto/rand"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	minDeltaRowCount = 0
	m.Run()
}

func (d *testTable) requireScanCount(expected int) {
	d.Helper()
	if d.useDeltas && d.scanCount != expected {
		d.Fatalf("%d deliveries read the whole stream, expected %d", d.scanCount, expected)
	}
}

func TestDeltaReadsOnlyTheChange(t *testing.T) {
	forAllDatabases(t, func(d *testTable) {
		for _, rows := range []string{",x,0 1,x,1 2,x,2", ",x,9 1,x,1 2,y,2", "1,x,5 2,y,2", "1,x,5 2,y,2", "", "3,z,3"} {
			d.deliver("*a *b:string n", rows)
			d.requireRows("select * from t order by a nulls first", rows)
		}
		d.requireScanCount(1)
	})
}

func TestDeltaFallsBackAfterOutsideWrites(t *testing.T) {
	for _, statement := range []string{
		"delete from t where id = 1", "delete from t where id = 2", "insert into t values (1, 7)", "insert into t values (4, 7), (5, 7)",
		"delete from t", "alter table t drop column n",
	} {
		forAllDatabases(t, func(d *testTable) {
			d.deliver("*id n", "1,1 2,2 3,3")
			d.exec(statement)
			d.deliver("*id n", "1,9 3,3 4,4")
			d.requireRows("select * from t order by id", "1,9 3,3 4,4")
			d.requireScanCount(2)
		})
	}
	forAllDatabases(t, func(d *testTable) {
		d.deliver("*id", "1")
		d.exec("delete from t")
		d.deliver("*id", "1 2")
		d.requireRows("select * from t order by id", "1 2")
	})
}

func TestPostgresNoticesWritesToUnchangedRows(t *testing.T) {
	for _, statement := range []string{"update t set n = 0 where id = 1", "truncate t; insert into t values (7, 7)"} {
		d := newPostgresTable(t)
		d.deliver("*id n", "1,1")
		d.exec(statement + "; select pg_stat_force_next_flush()")
		d.deliver("*id n", "1,1 2,2")
		d.requireRows("select * from t order by id", "1,1 2,2")
	}
}

func TestDeltaKeepsSafetyChecks(t *testing.T) {
	forEachDatabase(t, func(d *testTable) {
		d.exec("create table t (id integer primary key, parent bigint references t on delete cascade, ratio real)")
		const fields = "*id parent ratio"
		d.deliver(fields, "1,, 2,1, 3,2,")
		d.deliver(fields, "1,, 3,1,")
		d.requireFailure(fields, "1,, 3,1,9007199254740993", "would alter")
		d.requireFailure(fields, "3,1,", "foreign key")
		d.requireScanCount(1)
	})
	forEachDatabase(t, func(d *testTable) {
		d.exec(d.selectDialect(`create table t (id bigint, n bigint); create function skip() returns trigger language plpgsql as 'begin return null; end';
			create trigger skip before insert on t for each row when (new.id = 2) execute function skip()`,
			"create table t (id bigint, n bigint unique on conflict replace)"))
		d.deliver("*id n", "1,1")
		d.requireFailure("*id n", "1,1 2,1", "would have 1 rows")
		d.requireScanCount(1)
	})
}

func TestIndexFollowsTheKey(t *testing.T) {
	forEachDatabase(t, func(d *testTable) {
		d.allowLoss = true
		query := d.selectDialect("select attname from pg_index join pg_attribute on attrelid = indexrelid where indrelid = 't'::regclass order by attnum",
			"select i.name from pragma_index_list('t') l, pragma_index_info(l.name) i")
		for _, step := range [][3]string{{"*a b", "1,1 2,2", "a"}, {"*b", "1 2", "b"}, {"a", "1", ""}, {"*a *c:string", "1,x", "a c"}} {
			d.deliver(step[0], step[1])
			d.requireRows(query, step[2])
		}
	})
}

func TestPostgresKeyTooLongToIndex(t *testing.T) {
	var key strings.Builder
	for range 1000 {
		key.WriteString(rand.Text())
	}
	for _, firstKey := range []string{"short", key.String()} {
		d := newPostgresTable(t)
		d.deliver("*id:string n", firstKey+",1")
		d.deliver("*id:string n", key.String()+",2")
		d.requireRows("select n from t", "2")
	}
}
