package workspaces_test

import (
	"encoding/csv"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"edk/workspaces"
)

var (
	queryCount = flag.Int("queries", 400, "the number of random SQL queries to compare with DuckDB")
	querySeed  = flag.Uint64("query-seed", 1, "the seed of the first batch of random SQL queries")
)

const (
	queriesPerBatch = 200
	nullCell        = "<null>"
	sqlTableHeader  = "id,a,b,x,m,s,d,f\n"
)

// newSQLProject returns a project with random tables and pipelines, and the statements that load the same tables into DuckDB.
func newSQLProject(t *testing.T, g *sqlGenerator, pipelines string) (*testProject, string) {
	var files []string
	template, setup := "sources:\n", ""
	for _, name := range slices.Sorted(maps.Keys(sqlTableSizes)) {
		template += fmt.Sprintf("  %s: {file: %[1]s.csv, header: true, key: id, fields: {id: int, a: int, b: int, x: double, m: decimal(2), s: string, d: date, f: bool}}\n", name)
		setup += fmt.Sprintf("create table %s(id bigint, a bigint, b bigint, x double, m decimal(18,2), s varchar, d date, f boolean);\n", name)
		text := sqlTableHeader
		for id := range sqlTableSizes[name] {
			cells := g.generateRow(id)
			text += formatCSVRow(cells)
			setup += fmt.Sprintf("insert into %s values (%s);\n", name, strings.ReplaceAll("'"+strings.Join(cells, "', '")+"'", "''", "null"))
		}
		files = append(files, name+".csv", text)
	}
	return newTestProject(t, template+pipelines, files...), setup
}

func formatCSVRow(cells []string) string {
	return strings.ReplaceAll(`"`+strings.Join(cells, `","`)+`"`, `""`, "") + "\n"
}

// normalizeRow formats the numbers in cells alike, whatever their types.
func normalizeRow(cells []string) string {
	for i, cell := range cells {
		if number, err := strconv.ParseFloat(cell, 64); err == nil {
			cells[i] = strconv.FormatFloat(number+0, 'g', 12, 64)
		}
		if cells[i] == "-0" {
			cells[i] = "0"
		}
	}
	return strings.Join(cells, "|")
}

// runDuckDB returns the header and rows of each query, or nil for one that fails.
func runDuckDB(t *testing.T, setup string, queries []string) [][]string {
	script := "set autoinstall_known_extensions = false; set threads = 1;\n" + setup
	for _, query := range queries {
		script += "drop table if exists result;\ncreate table result as " + query + ";\n.print ===\nselect * from result;\n"
	}
	command := exec.CommandContext(t.Context(), "duckdb", "-no-init", "-csv", "-nullvalue", nullCell)
	command.Stdin = strings.NewReader(script)
	output, _ := command.Output() // the exit status is 1 if any query fails
	sections := strings.Split(strings.ReplaceAll(string(output), "\r\n", "\n"), "===\n")[1:]
	if len(sections) != len(queries) {
		t.Fatalf("duckdb answered %d of %d queries", len(sections), len(queries))
	}
	results := make([][]string, len(queries))
	for i, section := range sections {
		for line := range strings.Lines(section) {
			cells, err := csv.NewReader(strings.NewReader(line)).Read()
			if err != nil { // an empty line is one empty string
				cells = []string{""}
			}
			results[i] = append(results[i], normalizeRow(cells))
		}
	}
	return results
}

// formatQueryRows returns the header and rows as runDuckDB does.
func formatQueryRows(rows *workspaces.Rows, err error) ([]string, error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	page, err := rows.Page(1<<20, 1<<30)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, field := range page.Fields {
		names = append(names, field.Name)
	}
	lines := []string{strings.Join(names, "|")}
	for _, row := range page.Rows {
		cells := slices.Repeat([]string{nullCell}, len(row))
		for i, cell := range row {
			if cell != nil {
				cells[i] = *cell
			}
		}
		lines = append(lines, normalizeRow(cells))
	}
	return lines, nil
}

func hasSameRows(actual, expected []string, isOrdered bool) bool {
	if !isOrdered {
		actual, expected = slices.Sorted(slices.Values(actual)), slices.Sorted(slices.Values(expected))
	}
	return slices.Equal(actual, expected)
}

func TestRandomQueriesEqualDuckDB(t *testing.T) {
	if _, err := exec.LookPath("duckdb"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("duckdb is not installed")
	}
	for batch := range (*queryCount + queriesPerBatch - 1) / queriesPerBatch {
		seed := *querySeed + uint64(batch)
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			g := &sqlGenerator{Rand: rand.New(rand.NewPCG(seed, 0))}
			project, setup := newSQLProject(t, g, "")
			project.deploy()
			queries, isOrdered := make([]string, queriesPerBatch), make([]bool, queriesPerBatch)
			for i := range queries {
				queries[i], isOrdered[i] = g.generateStatement(true)
			}
			failureCount := 0
			for i, expected := range runDuckDB(t, setup, queries) {
				actual, err := formatQueryRows(project.w.Query(t.Context(), queries[i], workspaces.QueryOptions{}))
				if expected == nil {
					failureCount++
				}
				// DuckDB also fails on a few valid queries, so only those built to fail must do so in edk.
				mustFail := expected == nil && strings.Count(queries[i], "select") == 1 && !strings.Contains(queries[i], " join ")
				if mustFail && err == nil || expected != nil && !hasSameRows(actual, expected, isOrdered[i]) {
					t.Errorf("%s\nerror: %v\nactual:   %.600s\nexpected: %.600s", queries[i], err, strings.Join(actual, " ; "), strings.Join(expected, " ; "))
				}
			}
			if failureCount > queriesPerBatch/10 {
				t.Errorf("DuckDB failed on %d of %d queries", failureCount, queriesPerBatch)
			}
		})
	}
}

func TestRandomSQLPipelinesEqualRebuilds(t *testing.T) {
	const pipelineCount, writeCount = 12, 8
	for batch := range max(*queryCount/100, 1) {
		seed := *querySeed + uint64(batch)
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			g := &sqlGenerator{Rand: rand.New(rand.NewPCG(seed, 1))}
			pipelines, queries, isOrdered := "pipelines:\n", make([]string, pipelineCount), make([]bool, pipelineCount)
			for i := range queries {
				queries[i], isOrdered[i] = g.generateStatement(false)
				pipelines += fmt.Sprintf("  p%d:\n    sql: |\n      %s\n", i, queries[i])
			}
			project, _ := newSQLProject(t, g, pipelines)
			project.deploy()
			for range writeCount {
				table, id := g.choose("t0", "t1", "t1", "t2", "t3"), g.IntN(20)
				if g.isOneIn(3) {
					_, err := project.w.DeleteWhere(t.Context(), table, fmt.Sprintf("id %% 7 == %d", id%7), workspaces.CommitOptions{})
					project.requireNoError(err)
				} else {
					_, err := project.patch(table, sqlTableHeader+formatCSVRow(g.generateRow(id))+formatCSVRow(g.generateRow(id+1)))
					project.requireNoError(err)
				}
				for i, query := range queries {
					stored, err := formatQueryRows(project.w.Get(t.Context(), fmt.Sprint("p", i), workspaces.Query{}))
					project.requireNoError(err)
					expected, err := formatQueryRows(project.w.Query(t.Context(), query, workspaces.QueryOptions{}))
					if project.requireNoError(err); !hasSameRows(stored, expected, isOrdered[i]) {
						t.Fatalf("%s\nstored:   %q\nexpected: %q", query, stored, expected)
					}
				}
			}
			// A rebuild must also reproduce the keys.
			if result, err := project.tryDeploy(workspaces.DeployOptions{Full: true}); err != nil || result.Changed {
				t.Errorf("a full rebuild changed the streams: %v\n%s", err, pipelines)
			}
		})
	}
}
