package main

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
)

// A databaseProject is a project with a database of its own.
type databaseProject struct {
	testProject

	db *sql.DB
	// origin is the start of a source's declaration, up to its query or table.
	origin string
}

func requireServer(t *testing.T, variable string) string {
	t.Helper()
	dsn := os.Getenv(variable)
	if dsn == "" && os.Getenv("CI") == "true" {
		t.Fatalf("%s is not set, and CI skips nothing", variable)
	} else if dsn == "" {
		t.Skipf("skipped: this needs a server, which .ci/run starts and names in %s", variable)
	}
	return dsn
}

func openDatabase(t *testing.T, driver, dsn, origin string) databaseProject {
	t.Helper()
	db, err := sql.Open(driver, dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return databaseProject{newProject(t), db, origin}
}

func newDatabaseName() string { return "t" + strings.ToLower(rand.Text()) }

func newPostgresProject(t *testing.T) databaseProject {
	t.Helper()
	dsn, name := requireServer(t, "EDK_TEST_POSTGRES"), newDatabaseName()
	server := openDatabase(t, "pgx", dsn, "")
	server.exec("CREATE DATABASE %s", name)
	t.Cleanup(func() { _, _ = server.db.Exec("DROP DATABASE " + name + " WITH (FORCE)") }) // which drops its slots
	return openDatabase(t, "pgx", dsn+"?dbname="+name, "postgres: {dsn: '${env.EDK_TEST_POSTGRES}?dbname="+name+"', ")
}

func newMySQLProject(t *testing.T) databaseProject {
	t.Helper()
	address, err := url.Parse(requireServer(t, "EDK_TEST_MYSQL"))
	if err != nil {
		t.Fatal(err)
	}
	password, _ := address.User.Password()
	prefix, name := fmt.Sprintf("%s:%s@tcp(%s)/", address.User.Username(), password, address.Host), "_"+newDatabaseName()
	server, database := openDatabase(t, "mysql", prefix, ""), strings.TrimPrefix(address.Path, "/")+name
	server.exec("CREATE DATABASE %s", database)
	t.Cleanup(func() { _, _ = server.db.Exec("DROP DATABASE " + database) })
	return openDatabase(t, "mysql", prefix+database+"?multiStatements=true", "mysql: {dsn: '${env.EDK_TEST_MYSQL}"+name+"', ")
}

func newSQLiteProject(t *testing.T) databaseProject {
	t.Helper()
	project := newProject(t)
	p := openDatabase(t, "sqlite", project.path("in.db"), "sqlite: {file: in.db, ")
	p.testProject = project
	return p
}

// forEachDatabase runs test in parallel on each kind of database, with its name.
func forEachDatabase(t *testing.T, test func(p databaseProject, kind string)) {
	t.Parallel()
	for kind, create := range map[string]func(*testing.T) databaseProject{"postgres": newPostgresProject, "mysql": newMySQLProject, "sqlite": newSQLiteProject} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(create(t), kind)
		})
	}
}

func (p databaseProject) exec(statements string, arguments ...any) {
	p.t.Helper()
	if _, err := p.db.Exec(fmt.Sprintf(statements, arguments...)); err != nil {
		p.t.Fatalf("%s: %v", statements, err)
	}
}

// queryColumn returns the values of a query that has one column.
func (p databaseProject) queryColumn(query string) (values []string) {
	p.t.Helper()
	rows, err := p.db.Query(query)
	if err != nil {
		p.t.Fatalf("%s: %v", query, err)
	}
	defer rows.Close()
	for rows.Next() {
		var value string
		if err := rows.Scan(&value); err != nil {
			p.t.Fatal(err)
		}
		values = append(values, value)
	}
	if err := rows.Err(); err != nil {
		p.t.Fatal(err)
	}
	return values
}

// declareSources writes a template with a source for each line, in which DB{ stands for the start of the database's mapping.
func (p databaseProject) declareSources(lines ...string) {
	p.write("template.yaml", "sources:\n  "+strings.ReplaceAll(strings.Join(lines, "\n  "), "DB{", p.origin)+"\n")
}

// requireDeploy deploys, and requires the rows of a stream, given as CSV lines separated by spaces. It returns the deploy's output.
func (p testProject) requireDeploy(stream, expected string, flags ...string) string {
	p.t.Helper()
	result := p.run(append([]string{"template", "deploy", "-yc"}, flags...)...)
	if result.code != 0 {
		p.t.Fatalf("deploy: exit %d: %s", result.code, result.stderr)
	}
	p.requireRows(strings.Fields(expected), "stream", "get", stream)
	return result.stdout + result.stderr
}

// requireFailedDeploy requires a deploy to fail with each of messages.
func (p testProject) requireFailedDeploy(messages ...string) {
	p.t.Helper()
	result := p.run("template", "deploy", "-yc")
	for _, message := range messages {
		if result.code != 1 || !strings.Contains(result.stderr, message) {
			p.t.Fatalf("deploy: exit %d: %s\nexpected an error with %q", result.code, result.stderr, message)
		}
	}
}

func TestCursorFetchesRowsFromTheStoredMaximum(t *testing.T) {
	forEachDatabase(t, func(p databaseProject, kind string) {
		timestampType := map[string]string{"postgres": "timestamp", "mysql": "datetime(6)", "sqlite": "text"}[kind]
		for _, c := range []struct{ columnType, options, tooOld, bound, maximum string }{
			{"smallint", "}", "4", "5", "5"},
			{"smallint", ", lookback: 2}", "2", "3", "5"},
			{"decimal(9,2)", ", lookback: 0.5}", "9.59", "9.60", "10.10"},
			{"double precision", ", lookback: 0.5}", "0.9", "1.0", "1.5"},
			{"varchar(9)", "}", "'a'", "'b''s'", "'b''s'"},
			{"date", ", lookback: 25h}", "'2031-01-02'", "'2031-01-03'", "'2031-01-05'"},
			{timestampType, ", lookback: 10m}, timezone: America/Denver", "'2031-01-01T23:54:59.25'", "'2031-01-01 23:55:00.25'", "'2031-01-02T00:05:00.25'"},
		} {
			p.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (id int, n int, c %s); INSERT INTO t VALUES (1, 0, %s), (2, 0, %s), (3, 0, NULL)", c.columnType, c.tooOld, c.maximum)
			p.declareSources(`t: {DB{query: "select * from t; -- all"}, key: id, mode: merge, cursor: {field: c` + c.options + "}")
			p.mustRun("template", "deploy", "-c")
			p.exec("DELETE FROM t WHERE id = 2; UPDATE t SET n = 1; INSERT INTO t VALUES (4, 0, %s)", c.bound)
			for range 2 { // the maximum stays although its row is gone
				p.mustRun("template", "deploy")
				p.requireRows([]string{"1,0", "2,0", "3,1", "4,0"}, "stream", "get", "t", "--fields", "id,n")
			}
			p.mustRun("workspace", "delete", "demo", "-y")
		}
	})
}

func TestCursorFetchesEveryRowAfterASchemaChange(t *testing.T) {
	forEachDatabase(t, func(p databaseProject, _ string) {
		p.exec("CREATE TABLE t (id int, c int)")
		p.declareSources("t: {DB{query: select * from t}, key: id, mode: merge, cursor: {field: c}}")
		p.requireDeploy("t", "")
		p.exec("INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
		p.requireDeploy("t", "1,1 2,2 3,3")
		p.exec("DELETE FROM t WHERE id = 1; ALTER TABLE t ADD added int DEFAULT 7")
		p.requireDeploy("t", "1,1, 2,2,7 3,3,7")
		p.exec("ALTER TABLE t RENAME COLUMN c TO d; INSERT INTO t VALUES (4, 4, 4)")
		p.requireFailedDeploy(`source "t"`)
		p.exec("ALTER TABLE t RENAME COLUMN d TO c")
		p.requireDeploy("t", "1,1, 2,2,7 3,3,7 4,4,4")
	})
}

func TestCursorErrors(t *testing.T) {
	t.Parallel()
	p := newSQLiteProject(t)
	p.exec(`CREATE TABLE t (id int, at timestamp, digits text, flag boolean, mixed, partial text);
		INSERT INTO t VALUES (1, '2031-01-01 00:00:00', '9', 1, 1, 'soon'), (2, NULL, '10', 0, 'a', '2031-01-01')`)
	for options, message := range map[string]string{
		"{field: missing}":                       `"missing" is not among the query's fields`,
		"{field: flag}":                          "is of type bool",
		"{field: at, lookback: 5}":               "must be a duration",
		"{field: at, lookback: -5m}":             "not negative",
		"{field: id, lookback: 5m}":              "must be a number",
		"{field: digits, lookback: 1}":           "cannot have a lookback",
		"{field: digits}, fields: {digits: int}": "compares the cursor field",
		"{field: mixed}":                         "both numbers and text",
		"{field: partial}":                       "only some of its values are times",
	} {
		p.declareSources("t: {DB{query: select * from t}, key: id, mode: merge, cursor: " + options + "}")
		p.requireFailedDeploy(message)
	}
}

func TestSQLiteCursorComparesTimesAcrossOffsets(t *testing.T) {
	t.Parallel()
	p := newSQLiteProject(t)
	p.exec("CREATE TABLE t (id int, at datetime); INSERT INTO t VALUES (1, '2031-01-02T01:00:00Z')")
	p.declareSources("t: {DB{query: select * from t}, key: id, mode: merge, cursor: {field: at}}")
	p.mustRun("template", "deploy", "-c")
	p.exec("INSERT INTO t VALUES (2, '2031-01-01 21:00:00-05:00'), (3, '2031-01-02T05:00:00+09:00')")
	p.requireDeploy("t", "1,2031-01-02T01:00:00Z 2,2031-01-02T02:00:00Z")
}

func TestMySQLTypes(t *testing.T) {
	t.Parallel()
	p := newMySQLProject(t)
	p.exec(`CREATE TABLE t (a tinyint(1), b bigint unsigned, c bigint unsigned, d decimal(30,4), e float, f double, g bit(9), h year, i date,
			j datetime(6), k timestamp(3), l time, m json, n enum('x'), o varbinary(4), p text CHARACTER SET latin1, q decimal(65,0), r decimal(5,2), s int,
			u time, v boolean);
		SET time_zone = '+02:00';
		INSERT INTO t VALUES (2, 18446744073709551615, 7, -12345678901234567890123456.7891, 1234.567, 0.1, 257, 2031, '0001-01-01',
			'2031-01-01 00:00:00.000001', '2031-01-01 02:00:00.5', '-100:30:00', '[1]', 'x', x'00ff', 'é', REPEAT('9', 40), 100, NULL,
			'09:30', true)`)
	p.declareSources("t: {DB{query: select * from t}, timezone: America/Denver, fields: {q: string, r: int, u: string, v: bool}}")
	p.requireDeploy("t", "2,18446744073709551615,7,-12345678901234567890123456.7891,1234.567,0.1,257,2031,0001-01-01,"+
		"2031-01-01T07:00:00.000001Z,2031-01-01T00:00:00.5Z,-361800s,[1],x,AP8=,é,"+strings.Repeat("9", 40)+",100,,09:30:00,true")
	p.exec("SET sql_mode = ''; CREATE TABLE zero (a date); INSERT INTO zero VALUES ('0000-00-00')")
	for query, message := range map[string]string{
		"select q from t":         "at most 38 digits",
		"select * from zero":      "0000-00-00 is not a valid date",
		"delete from t":           "READ ONLY",
		"drop table t":            "READ ONLY",
		"commit":                  "no fields",
		"select 1; delete from t": "syntax",
	} {
		p.declareSources("t: {DB{query: " + query + "}}")
		p.requireFailedDeploy(message)
	}
	if count := p.queryColumn("SELECT count(*) FROM t"); count[0] != "1" {
		t.Errorf("the table has %s rows", count)
	}
}

func TestMySQLSourcesShareASnapshot(t *testing.T) {
	t.Parallel()
	p := newMySQLProject(t)
	p.exec("CREATE TABLE t (n int); INSERT INTO t VALUES (0)")
	p.declareSources("a: {DB{query: 'select n, sleep(0.05) from t'}}", "b: {DB{query: 'select n, sleep(0.05) from t'}}")
	stop := p.repeatInBackground("UPDATE t SET n = n + 1")
	p.mustRun("template", "deploy", "-c")
	stop()
	if a, b := p.mustRun("stream", "get", "a"), p.mustRun("stream", "get", "b"); a != b {
		t.Errorf("a is %s, but b is %s", a, b)
	}
}

// repeatInBackground runs each of statements repeatedly, on a connection of its own, until stop is called.
func (p databaseProject) repeatInBackground(statements ...string) (stop func()) {
	var isStopped atomic.Bool
	var group sync.WaitGroup
	for _, statement := range statements {
		group.Go(func() {
			for !isStopped.Load() {
				if _, err := p.db.Exec(statement); err != nil {
					p.t.Error(err)
					return
				}
			}
		})
	}
	stop = func() {
		isStopped.Store(true)
		group.Wait()
	}
	p.t.Cleanup(stop)
	return stop
}

func TestDroppedConnectionLeavesTheCursor(t *testing.T) {
	t.Parallel()
	p := newPostgresProject(t)
	p.exec("CREATE TABLE t (id int, disconnects bool); INSERT INTO t VALUES (0, false)")
	p.declareSources("t: {DB{query: 'select id, disconnects and pg_terminate_backend(pg_backend_pid()) b from t'}, key: id, mode: merge, cursor: {field: id}}",
		"\npipelines: {total: {from: t, stages: [{aggregate: {aggregations: {n: count()}}}]}}")
	p.requireDeploy("total", "1")
	p.exec("INSERT INTO t SELECT id, id = 39000 FROM generate_series(1, 40000) id")
	p.requireFailedDeploy("terminating connection")
	p.exec("UPDATE t SET disconnects = false WHERE disconnects")
	p.requireDeploy("total", "40001")
}
