package sink

import (
	"math"
	"testing"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/internal/formattest"
)

func (d *testTable) deliverVector(v *column.Vector) (err error) {
	rows := formattest.One(v)
	d.last, err = d.destination.Replace(parallel.NewJob(d.Context()), newDelivery(column.PositionalSchema(rows.Fields), rows.SplitIntoBatches(10), d.last))
	return err
}

func TestMySQLKeysAreExact(t *testing.T) {
	for _, definition := range []string{"", "create table t (id varchar(9) collate utf8mb4_general_ci, n int, index (id))"} {
		runOnDatabases(t, func(d *testTable) {
			if definition != "" {
				d.exec(definition)
			}
			d.deliver("*id:string n", "A,1 a,2 á,3")
			d.exec("alter table t add note text; update t set note = id")
			d.deliver("*id:string n", "A,4 á,3")
			d.deliver("*id:string n", "A,4 Á,3")
			d.requireRows("select * from t order by n", "Á,3, A,4,A")
			d.exec("update t set id = 'A ' where n = 4")
			d.deliver("*id:string n", "A,5 Á,3")
			d.requireRows("select * from t order by n", "Á,3, A,5,")
		}, "mysql")
	}
	d := newMySQLTable(t)
	d.exec("create table t (id varchar(9) primary key, name varchar(9))")
	d.deliver("*id:string name:string", "a,x b,x")
	d.deliver("*id:string name:string", "A,x b,X")
	d.requireFailure("*id:string name:string", "A,x a,x b,y", "Duplicate entry")
	d.requireRows("select * from t order by id", "A,x b,X")
}

func TestMySQLValuesStayText(t *testing.T) {
	d := newMySQLTable(t)
	if err := d.deliverVector(column.OfStrings(`'`, `\`, `\'); drop table t; -- ?`, "a\x00b ", "", "😀")); err != nil {
		t.Fatal(err)
	}
	d.requireRows("select * from t", "' \\ \\'); drop table t; -- ? a\x00b   😀")
}

func TestMySQLFailedCreationLeavesNoTable(t *testing.T) {
	d := newMySQLTable(t)
	formattest.AssertError(t, d.deliverVector(column.OfDoubles(1, math.NaN())), "cannot hold NaN")
	d.requireRows("show tables", "_edk_deliveries")
}

func TestMySQLTypes(t *testing.T) {
	d := newMySQLTable(t)
	const fields = "*id x:double price:decimal2 at:timestamp day:date span:duration ok:bool data:bytes"
	d.deliver(fields, "1,0.30000000000000004,-123456789012345678901234567890.12,2021-04-05T08:00:00.000001+02:00,0001-01-01,-90.5s,true,YWI=")
	d.requireRows("select * from t", "1,0.30000000000000004,-123456789012345678901234567890.12,2021-04-05 06:00:00.000001,0001-01-01,-00:01:30.500000,1,ab")
	d.requireLosses(fields, "[]")
	d.requireFailure(fields, "1,,,,,3100000s,,", "TIME holds at most")
	d.requireFailure(fields, "1,,,2021-04-05T08:00:00.0000001Z,,,,", "would round")
}

func TestMySQLAdoptedTypesNeverRound(t *testing.T) {
	d := newMySQLTable(t)
	d.exec("create table t (id int auto_increment primary key, name varchar(3), mood enum('ok', 'sad'), at datetime, ratio float, price decimal(5,2), n double)")
	const fields = "*id name:string mood:string at:timestamp ratio:double price:double n"
	d.deliver(fields, "0,pen,ok,2021-04-05T08:00:00Z,1.1,1.25,7")
	for _, row := range []string{"0,long,,,,,", "0,,OK,,,,", "0,,,2021-04-05T08:00:00.5Z,,,", "0,,,,1.123456789,,", "0,,,,,1.255,", "0,,,,,,9007199254740993"} {
		d.requireFailure(fields, row, "would alter")
	}
	d.requireFailure(fields, "3000000000,,,,,,", "Out of range")
	d.requireRows("select * from t", "0,pen,ok,2021-04-05 08:00:00,1.1,1.25,7")
}

func TestMySQLMigration(t *testing.T) {
	d := newMySQLTable(t)
	d.deliver("*id price:decimal2 code:string old", "1,1.25,abc,7")
	d.exec("alter table t add column note text; update t set note = 'kept'")
	d.deliver("*id price:decimal4 code:string old added", "1,1.2501,abc,7,8")
	const changed = "*id:string price:decimal4 code"
	d.requireFailure(changed, "1,1.2501,12", "-y")
	d.allowLoss = true
	d.deliver(changed, "1,1.2501,12 007,,")
	d.requireRows("select * from t order by id", "007,,, 1,1.2501,12,kept")
	d.requireRows("select column_name, sub_part from information_schema.statistics where table_schema = database() and table_name = 't'", "id,191")
}

func TestMySQLRejectsCascadesAndOtherEngines(t *testing.T) {
	for _, action := range []string{"no action", "cascade", "set null"} {
		runOnDatabases(t, func(d *testTable) {
			d.exec("create table t (id bigint primary key, n int); create table child (id bigint, foreign key (id) references t (id) on delete " + action + ")")
			d.deliver("*id n", "1,1 2,2 3,3")
			d.exec("insert into child values (3)")
			d.deliver("*id n", "2,2 3,4")
			d.requireFailure("*id n", "2,5", "foreign key")
			d.requireRows("select * from child, t order by t.id", "3,2,2 3,3,4")
		}, "mysql")
	}
	d := newMySQLTable(t)
	d.exec("create table t (id int) engine = MyISAM")
	d.requireFailure("*id", "1", "needs an InnoDB table")
}

func TestMySQLReaderIsNotBlocked(t *testing.T) {
	d := newMySQLTable(t)
	d.deliver("*id n", "1,1 2,2")
	d.exec("begin")
	d.requireRows("select * from t order by id", "1,1 2,2")
	d.deliver("*id n", "2,3")
	d.requireRows("select * from t order by id", "1,1 2,2")
	d.exec("commit")
	d.requireRows("select * from t", "2,3")
}
