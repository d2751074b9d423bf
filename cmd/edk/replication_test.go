package main

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
)

const (
	replicatedT = "t: {DB{table: t, replication: true}}"
	replicatedU = "u: {DB{table: u, replication: true}}"
	fullRead    = "the whole table was read"
)

// newReplicatedProject has deployed the table t, with the rows 1,1 and 2,2. The table u has the same rows.
func newReplicatedProject(t *testing.T) databaseProject {
	t.Parallel()
	p := newPostgresProject(t)
	p.exec("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2); CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u TABLE t")
	p.declareSources(replicatedT)
	p.requireDeploy("t", "1,1 2,2")
	return p
}

// listSlots returns the name and position of each of the database's slots.
func (p databaseProject) listSlots() []string {
	return p.queryColumn("SELECT slot_name || ' ' || confirmed_flush_lsn FROM pg_replication_slots WHERE database = current_database() ORDER BY 1")
}

func (p databaseProject) requireSlotCount(expected int) {
	p.t.Helper()
	if slots, publications := p.listSlots(), p.queryColumn("SELECT pubname FROM pg_publication"); len(slots) != expected || len(publications) != expected {
		p.t.Fatalf("the slots are %q and the publications %q, expected %d of each", slots, publications, expected)
	}
}

// requireDelta is requireDeploy for a deploy that must read only changes.
func (p databaseProject) requireDelta(stream, expected string) {
	p.t.Helper()
	if output := p.requireDeploy(stream, expected); strings.Contains(output, fullRead) {
		p.t.Fatal(output)
	}
}

func TestReplicationAppliesChanges(t *testing.T) {
	t.Parallel()
	p := newPostgresProject(t)
	p.exec(`CREATE TABLE "T t" (key text, "b b" bytea, n numeric, doubled numeric GENERATED ALWAYS AS (2 * n) STORED, body text, PRIMARY KEY (key, "b b"));
		ALTER TABLE "T t" ALTER body SET STORAGE EXTERNAL;
		INSERT INTO "T t" (key, "b b", n, body) SELECT k, '\x00ff', 1, repeat('x', 9000) FROM unnest(ARRAY['a', 'b"\', 'c']) k`)
	p.declareSources("t: {DB{table: public.T t, replication: true}, fields: {body: string!}}",
		"\npipelines: {sizes: {from: t, stages: [{select: {selections: [{k: fields.key}, doubled, {size: size(body)}]}}]}}")
	p.requireDeploy("sizes", `a,2,9000 "b""\",2,9000 c,2,9000`)
	p.exec(`SET LOCAL synchronous_commit = off; UPDATE "T t" SET n = 1.25 WHERE key = 'a'; UPDATE "T t" SET key = 'd' WHERE key = 'c'; DELETE FROM "T t" WHERE key LIKE 'b%%'`)
	p.requireDelta("sizes", "a,2.50,9000 d,2.00,9000")
}

func TestReplicationAdvancesAnIdleSlotWithoutAVersion(t *testing.T) {
	p := newReplicatedProject(t)
	before, log := p.listSlots(), p.mustRun("workspace", "log", "--json")
	p.exec("UPDATE u SET n = 0")
	p.requireDelta("t", "1,1 2,2")
	if slices.Equal(p.listSlots(), before) || p.mustRun("workspace", "log", "--json") != log {
		t.Fatalf("the slot moved from %s to %s; expected it to move, with no new version", before, p.listSlots())
	}
	p.mustRun("workspace", "gc", "--keep", "1", "-y")
	p.exec("UPDATE t SET n = 0")
	p.requireDelta("t", "1,0 2,0")
}

func TestReplicationFollowsChangesThatAreNotLogged(t *testing.T) {
	p := newReplicatedProject(t)
	for _, step := range [][2]string{
		{"ALTER TABLE t ADD m int DEFAULT 7", "1,1,7 2,2,7"},
		{"ALTER TABLE t ALTER n TYPE int USING n * 10", "1,10,7 2,20,7"},
		{"ALTER TABLE t DROP m; ALTER TABLE t ADD m int", "1,10, 2,20,"},
		{"TRUNCATE t; INSERT INTO t VALUES (3, 3, 3)", "3,3,3"},
		{"CREATE TYPE e AS ENUM ('old'); DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, n e); INSERT INTO t VALUES (4, 'old')", "4,old"},
		{"ALTER TYPE e RENAME VALUE 'old' TO 'new'", "4,new"},
		{"DO $$ BEGIN EXECUTE format('ALTER PUBLICATION %I DROP TABLE t', (SELECT pubname FROM pg_publication)); END $$; UPDATE t SET id = 5", "5,new"},
	} {
		p.exec("%s", step[0])
		if output := p.requireDeploy("t", step[1]); !strings.Contains(output, fullRead) {
			t.Errorf("after %s, the deploy did not report a full read: %s", step[0], output)
		}
	}
	p.exec("UPDATE t SET id = 6")
	p.requireDelta("t", "6,new")
	p.requireSlotCount(1)
}

func TestReplicationOfPartitions(t *testing.T) {
	t.Parallel()
	p := newPostgresProject(t)
	p.exec(`CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id); CREATE TABLE u PARTITION OF t FOR VALUES FROM (0) TO (10);
		CREATE TABLE v PARTITION OF t FOR VALUES FROM (10) TO (20); INSERT INTO t VALUES (1, 1), (2, 2), (11, 11)`)
	p.declareSources(replicatedT, replicatedU)
	p.requireDeploy("t", "1,1 2,2 11,11")
	p.exec("UPDATE t SET id = 12 WHERE id = 2")
	p.requireDelta("t", "1,1 11,11 12,2")
	p.requireRows([]string{"1,1"}, "stream", "get", "u")
	p.exec("ALTER TABLE t DETACH PARTITION v")
	p.requireDeploy("t", "1,1")
}

func TestReplicationWithADeclaredKey(t *testing.T) {
	p := newReplicatedProject(t)
	p.declareSources("t: {DB{table: t, replication: true}, key: n}")
	p.requireDeploy("t", "1,1 2,2")
	p.exec("UPDATE t SET n = 3 WHERE id = 1")
	if output := p.requireDeploy("t", "1,3 2,2"); !strings.Contains(output, "replica identity does not give the key") {
		t.Error(output)
	}
	p.exec("ALTER TABLE t REPLICA IDENTITY FULL; UPDATE t SET n = 4 WHERE id = 1")
	p.requireDelta("t", "1,4 2,2")
	p.exec("INSERT INTO t VALUES (3, 4)")
	p.requireFailedDeploy("key 4")
}

func TestReplicationNeverPublishesATableWithoutAReplicaIdentity(t *testing.T) {
	t.Parallel()
	p := newPostgresProject(t)
	for definition, message := range map[string]string{
		"TABLE t (id int)":                        "no replica identity",
		"TABLE t (id int PRIMARY KEY DEFERRABLE)": "no replica identity",
		"TABLE t (id int PRIMARY KEY); ALTER TABLE t REPLICA IDENTITY NOTHING": "no replica identity",
		"TABLE t (id int PRIMARY KEY); CREATE TABLE child () INHERITS (t)":     "inherit",
		"UNLOGGED TABLE t (id int PRIMARY KEY)":                                "logged",
	} {
		p.exec("DROP TABLE IF EXISTS t CASCADE; CREATE %s; INSERT INTO t VALUES (1)", definition)
		p.declareSources("t: {DB{table: t, replication: true}, key: id}")
		p.requireFailedDeploy(message)
		p.requireSlotCount(0)
		p.exec("UPDATE t SET id = 2")
	}
}

func TestReplicatedTablesShareASlot(t *testing.T) {
	p := newReplicatedProject(t)
	p.exec("UPDATE t SET n = 5; UPDATE u SET n = 5")
	p.declareSources(replicatedT, replicatedU)
	p.requireDelta("t", "1,5 2,5")
	p.requireSlotCount(1)
	p.exec("UPDATE t SET n = 6; UPDATE u SET n = 6")
	p.requireDeploy("u", "1,6 2,6", "--select", "t")

	p.declareSources(replicatedT)
	p.requireDelta("t", "1,6 2,6")
	if published := p.queryColumn("SELECT tablename FROM pg_publication_tables"); !slices.Equal(published, []string{"t"}) {
		t.Errorf("the published tables are %s", published)
	}
	p.declareSources("v: {value: [{n: 1}]}")
	p.requireDeploy("v", "1")
	p.requireSlotCount(0)
}

func TestReplicationKeepsConcurrentTransactionsWhole(t *testing.T) {
	p := newReplicatedProject(t)
	p.exec("INSERT INTO t SELECT id, 0 FROM generate_series(3, 400) id; INSERT INTO u SELECT * FROM t WHERE id > 2")
	const transfer = `SET LOCAL synchronous_commit = %s; WITH moved AS (UPDATE t SET n = n + 1 WHERE id = (SELECT (random() * 399)::int + 1) RETURNING id)
		UPDATE u SET n = n + 1 FROM moved WHERE u.id = moved.id; SELECT pg_sleep(0.002)`
	stop := p.repeatInBackground(fmt.Sprintf(transfer, "on"), fmt.Sprintf(transfer, "off"))
	p.declareSources(replicatedT, replicatedU, "q: {DB{query: table u}, key: id}")
	for range 8 {
		p.mustRun("template", "deploy")
		expected := p.mustRun("stream", "get", "q")
		if p.mustRun("stream", "get", "t") != expected || p.mustRun("stream", "get", "u") != expected {
			t.Fatal("the replicated tables differ from the query in the same snapshot")
		}
	}
	stop()
	p.requireDelta("t", strings.Join(p.queryColumn("SELECT id || ',' || n FROM t"), " "))
}

func TestOnlyACommittedDeployTouchesASlot(t *testing.T) {
	p := newReplicatedProject(t)
	p.exec("UPDATE t SET n = 0")
	p.declareSources(replicatedT, replicatedU, "\npipelines: {checked: {from: t, stages: [{error: {if: n == key - key}}]}, copy: {from: t}}")
	before := p.listSlots()
	for _, workspace := range []string{"demo", "new"} {
		for _, command := range []string{"validate", "plan -w " + workspace, "preview copy -w " + workspace, "explain copy -w " + workspace} {
			p.mustRun(strings.Fields("template " + command)...)
		}
		if result := p.run("template", "deploy", "-yc", "-w", workspace); result.code != 1 || !slices.Equal(p.listSlots(), before) {
			t.Fatalf("the slots were %s, and are %s after exit %d: %s", before, p.listSlots(), result.code, result.stderr)
		}
	}
	p.declareSources(replicatedT)
	p.requireDelta("t", "1,0 2,0")
	p.write("row.csv", "id,n\n7,7\n")
	p.mustRun("stream", "patch", "t", "--file", "row.csv")
	p.exec("UPDATE t SET n = 1")
	p.requireDelta("t", "1,1 2,1 7,7")
}

func TestSlotThatCannotReplayOffersReload(t *testing.T) {
	p := newReplicatedProject(t)
	p.exec("UPDATE t SET n = 3")
	p.requireDelta("t", "1,3 2,3")
	p.mustRun("workspace", "rollback", "1", "-y")
	p.requireFailedDeploy("confirmed_flush_lsn", "--reload t")
	p.requireDeploy("t", "1,3 2,3", "--reload", "t")

	p.exec("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database(); DELETE FROM t WHERE id = 1")
	for range 2 {
		p.requireFailedDeploy("is lost", "--reload t")
	}
	p.requireDeploy("t", "2,3", "--reload", "t")
	p.requireSlotCount(1)
}

func TestOnlyTheOwnerUsesOrDropsASlot(t *testing.T) {
	p := newReplicatedProject(t)
	p.mustRun("workspace", "clone", "clone")
	p.mustRun("workspace", "promote", "target", "-yc")
	if err := os.CopyFS(p.path("copied"), os.DirFS(p.path(".edk"))); err != nil {
		t.Fatal(err)
	}
	p.exec("UPDATE t SET n = 3")
	before := p.listSlots()
	p.mustRun("workspace", "delete", "clone", "-y", "--root", "copied")
	for _, other := range [][]string{{"clone", ".edk"}, {"target", ".edk"}, {"demo", "copied"}} {
		p.mustRun("template", "deploy", "-w", other[0], "--root", other[1])
		p.requireRows([]string{"1,3", "2,3"}, "stream", "get", "t", "-w", other[0], "--root", other[1])
		p.requireSlotCount(2)
		p.mustRun("workspace", "delete", other[0], "-y", "--root", other[1])
		if after := p.listSlots(); !slices.Equal(after, before) {
			t.Fatalf("after %s, the slots are %s, expected %s", other, after, before)
		}
	}
	p.requireDelta("t", "1,3 2,3")

	if err := os.Rename(p.path(".edk"), p.path("moved")); err != nil {
		t.Fatal(err)
	}
	remove := p.command("edk", "workspace", "delete", "demo", "-y", "--root", "moved")
	remove.Env = slices.DeleteFunc(remove.Env, func(entry string) bool { return strings.HasPrefix(entry, "EDK_TEST_POSTGRES=") })
	if result := runProcess(remove); result.code != 1 || !strings.Contains(result.stderr, "pg_drop_replication_slot") {
		t.Fatalf("a delete that cannot drop the slot gave exit %d: %s", result.code, result.stderr)
	}
	p.mustRun("workspace", "delete", "demo", "-y", "--root", "moved")
	p.requireSlotCount(0)
}

func TestReplicationNeedsNoSuperuser(t *testing.T) {
	t.Parallel()
	p, role := newPostgresProject(t), newDatabaseName()
	address, err := url.Parse(os.Getenv("EDK_TEST_POSTGRES"))
	if err != nil {
		t.Fatal(err)
	}
	password, _ := address.User.Password()
	p.exec(`CREATE ROLE %s LOGIN REPLICATION PASSWORD '%s'; GRANT CREATE ON DATABASE %s TO %[1]s;
		CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t OWNER TO %[1]s`, role, password, p.queryColumn("SELECT current_database()")[0])
	t.Cleanup(func() { p.exec("DROP OWNED BY %s; DROP ROLE %[1]s", role) })
	p.origin = strings.Replace(p.origin, "?", "?user="+role+"&", 1)
	p.declareSources(replicatedT)
	p.requireDeploy("t", "")
	p.exec("SET LOCAL synchronous_commit = off; INSERT INTO t VALUES (1)")
	if output := p.requireDeploy("t", "1"); strings.Contains(output, "warning") {
		t.Error(output)
	}
	p.exec("ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
	p.requireFailedDeploy("row security")
	p.mustRun("workspace", "delete", "demo", "-y")
	p.requireSlotCount(0)
}
