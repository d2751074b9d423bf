package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestCrashCursor(t *testing.T) {
	forEachDatabase(t, func(p databaseProject, _ string) {
		p.exec("CREATE TABLE t (id int, n int, c int)")
		latest, clock := map[int]int{}, 0
		runCrashTest(p.testProject, crashScenario{
			source: "{" + p.origin + "query: select * from t}, key: id, mode: merge, delete_when: n < 0, cursor: {field: c, lookback: 2}}",
			mutate: func(random *rand.Rand) {
				for range 1 + random.IntN(4) {
					id, n := random.IntN(40), random.IntN(1000)-150
					clock += random.IntN(3)
					cursor := fmt.Sprint(clock - random.IntN(3)) // late, but within the lookback
					if random.IntN(10) == 0 {
						cursor = "NULL"
					}
					p.exec("DELETE FROM t WHERE id = %d; INSERT INTO t VALUES (%[1]d, %d, %s)", id, n, cursor)
					latest[id] = n
				}
			},
			listRows: func() (rows []string) {
				for id, n := range latest {
					if n >= 0 {
						rows = append(rows, fmt.Sprintf("%d,%d", id, n))
					}
				}
				return rows
			},
			purge: func() { p.exec("DELETE FROM t WHERE id %% 2 = 0") },
		})
	})
}

func TestCrashReplication(t *testing.T) {
	t.Parallel()
	p := newPostgresProject(t)
	p.exec("CREATE TABLE t (id int PRIMARY KEY, n int)")
	runCrashTest(p.testProject, crashScenario{
		source: "{" + p.origin + "table: t, replication: true}}",
		mutate: func(random *rand.Rand) {
			statements := []string{"BEGIN", fmt.Sprintf("SET LOCAL synchronous_commit = %t", random.IntN(2) == 0)}
			for range 1 + random.IntN(5) {
				id, other := random.IntN(40), random.IntN(40)
				switch choice := random.IntN(60); {
				case choice == 0:
					statements = append(statements, "TRUNCATE t")
				case choice == 1:
					statements = append(statements, "ALTER TABLE t ALTER n TYPE int USING n + 1")
				case choice < 12:
					statements = append(statements, fmt.Sprintf("DELETE FROM t WHERE id = %d", id))
				case choice < 24:
					statements = append(statements, fmt.Sprintf("DELETE FROM t WHERE id = %d; UPDATE t SET id = %[1]d WHERE id = %d", id, other))
				default:
					statements = append(statements, fmt.Sprintf("INSERT INTO t VALUES (%d, %d) ON CONFLICT (id) DO UPDATE SET n = excluded.n", id, random.IntN(1000)))
				}
			}
			p.exec("%s; %s", strings.Join(statements, "; "), []string{"ROLLBACK", "COMMIT"}[min(random.IntN(8), 1)])
		},
		listRows:    func() []string { return p.queryColumn("SELECT id || ',' || n FROM t") },
		verify:      func() { p.requireSlotCount(1) },
		needsReload: true,
	})
}

func TestCrashWorkspaceSource(t *testing.T) {
	t.Parallel()
	p, latest := newProject(t), map[int]int{}
	p.write("upstream.yaml", "sources: {rows: {file: rows.csv, key: id, fields: {id: int, n: int}}}")
	listRows := func() (rows []string) {
		for id, n := range latest {
			rows = append(rows, fmt.Sprintf("%d,%d", id, n))
		}
		return rows
	}
	runCrashTest(p, crashScenario{
		source: "{workspace: upstream, stream: rows}",
		mutate: func(random *rand.Rand) {
			delete(latest, random.IntN(40))
			for range 3 {
				latest[random.IntN(40)] = random.IntN(1000)
			}
			p.write("rows.csv", "id,n\n"+strings.Join(listRows(), "\n")+"\n")
			p.mustRun("template", "deploy", "-c", "-t", "upstream.yaml", "-w", "upstream")
			switch random.IntN(10) {
			case 0:
				p.mustRun("workspace", "gc", "--keep", "1", "-y", "-w", "upstream")
			case 1:
				p.mustRun("workspace", "delete", "upstream", "-y")
				p.mustRun("template", "deploy", "-c", "-t", "upstream.yaml", "-w", "upstream")
			}
		},
		listRows: listRows,
	})
}
