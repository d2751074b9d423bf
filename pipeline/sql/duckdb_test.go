package sql_test

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/expr"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/pipeline"
)

// readStatements returns the statements in a file under testdata, without comments.
func readStatements(t testing.TB, name string) []string {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(string(data))), func(line string) bool { return strings.HasPrefix(line, "--") })
	return strings.Split(strings.TrimSuffix(strings.Join(lines, ""), ";\n"), ";\n")
}

func parseQuery(query string) (*pipeline.Statement, error) {
	file := &diag.File{Name: "query", Text: query}
	return pipeline.ParseSQL(pipeline.SQLSource{Text: query, Locate: func(offset int) diag.Pos {
		return diag.Pos{File: file, Line: 1 + strings.Count(query[:offset], "\n"), Column: offset - strings.LastIndex(query[:offset], "\n")}
	}})
}

func compileQuery(query string, tables pipeline.Tables, env pipeline.SQLEnv) (*pipeline.Plan, error) {
	statement, err := parseQuery(query)
	if err != nil {
		return nil, err
	}
	env.Schemas = func(id string) (column.Schema, error) {
		if tables[id] == nil {
			return column.Schema{}, errors.New("there is no such stream")
		}
		return tables[id].Schema(), nil
	}
	return pipeline.CompileSQL(statement, env)
}

func runQuery(t testing.TB, query string, tables pipeline.Tables, env pipeline.SQLEnv) (column.Schema, *column.Batch, error) {
	plan, err := compileQuery(query, tables, env)
	if err != nil {
		return column.Schema{}, nil, err
	}
	job := parallel.NewJob(t.Context())
	job.ChunkRows = 16
	rows, err := column.Collect(job, plan.Schema(), plan.Stream(job, tables))
	return plan.Schema(), rows, err
}

// createTables returns the tables of tables.sql, each keyed by id, and the statements that create them in DuckDB.
func createTables(t testing.TB) (tables pipeline.Tables, script string) {
	tables = pipeline.Tables{}
	for _, statement := range readStatements(t, "tables.sql") {
		name, query, _ := strings.Cut(statement, ": ")
		schema, rows, err := runQuery(t, query, nil, pipeline.SQLEnv{Pipeline: name, Key: []pipeline.SQLKeyColumn{{Name: "id"}}})
		if err != nil {
			t.Fatal(err)
		}
		tables[name], script = column.NewTable(schema, rows), script+"create table "+name+" as "+query+";\n"
	}
	return tables, script
}

// runDuckDB returns the header and rows of each query, or nil for one that fails.
func runDuckDB(t *testing.T, script string, queries []string) [][][]string {
	if _, err := exec.LookPath("duckdb"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("duckdb is not installed")
	}
	for _, query := range queries {
		if _, equivalent, ok := strings.Cut(query, "\n=> "); ok {
			query = equivalent
		}
		script += "drop table if exists result;\ncreate table result as " + query + ";\n.print ===\nselect columns(*)::varchar from result;\n"
	}
	command := exec.CommandContext(t.Context(), "duckdb", "-no-init", "-csv")
	command.Stdin = strings.NewReader("set autoinstall_known_extensions = false; set threads = 1;\n" + script)
	output, err := command.Output() // the exit status is 1 if any query fails
	sections := strings.Split(strings.ReplaceAll(string(output), "\r\n", "\n"), "===\n")[1:]
	if len(sections) != len(queries) {
		t.Fatalf("duckdb answered %d of %d queries: %v", len(sections), len(queries), err)
	}
	results := make([][][]string, len(queries))
	for i, section := range sections {
		if results[i], err = csv.NewReader(strings.NewReader(section)).ReadAll(); err != nil {
			t.Fatal(err)
		}
	}
	return results
}

// formatValue formats a value as DuckDB does, except for the quotes inside lists.
func formatValue(t *testing.T, v *column.Vector, row int) string {
	switch {
	case v.IsNull(row):
		return "NULL"
	case v.Type.Kind == column.List:
		var items []string
		for i, end := v.Range(row); i < end; i++ {
			items = append(items, formatValue(t, v.Children[0], i))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case v.Type.Kind == column.Timestamp:
		return time.UnixMicro(v.Ints[row]).UTC().Format("2006-01-02 15:04:05.999999")
	case v.Type.Kind == column.Duration:
		value := &expr.Syntax{Kind: expr.LiteralSyntax, Value: v.Slice(row, row+1)}
		tree, err := expr.Check(&expr.Syntax{Kind: expr.CallSyntax, Name: "sqlText", Args: []*expr.Syntax{value}}, &expr.Scope{}, expr.Origin{})
		if err != nil {
			t.Fatal(err)
		}
		v, _ = tree.Constant()
		return v.Str(0)
	}
	return string(text.Append(nil, v, row))
}

func formatRows(t *testing.T, schema column.Schema, b *column.Batch) [][]string {
	vectors, err := column.Vectors(b.Fields)
	if err != nil {
		t.Fatal(err)
	}
	rows := [][]string{column.Names(schema.Fields)}
	for row := range b.Len {
		var cells []string
		for _, v := range vectors {
			cells = append(cells, formatValue(t, v, row))
		}
		rows = append(rows, cells)
	}
	return rows
}

// normalizeRows rounds numbers, since DuckDB's sums of doubles are not exact, and sorts the rows unless isOrdered.
func normalizeRows(rows [][]string, isOrdered bool) (lines []string) {
	for _, row := range rows {
		cells := slices.Clone(row)
		for i, cell := range cells {
			cells[i] = strings.ReplaceAll(strings.Replace(cell, "-nan", "nan", 1), "'", "")
			if number, err := strconv.ParseFloat(cells[i], 64); err == nil && math.Abs(number) < 1e-12 {
				cells[i] = "0"
			} else if err == nil {
				cells[i] = fmt.Sprintf("%.13g", number)
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	if !isOrdered {
		slices.Sort(lines[1:])
	}
	return lines
}

func TestQueriesMatchDuckDB(t *testing.T) {
	tables, script := createTables(t)
	queries := slices.Concat(readStatements(t, "models.sql"), readStatements(t, "relations.sql"), readStatements(t, "expressions.sql"))
	for i, expectedRows := range runDuckDB(t, script, queries) {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			query, _, _ := strings.Cut(queries[i], "\n=> ")
			if expectedRows == nil {
				t.Fatalf("DuckDB fails on %s", query)
			}
			isOrdered := strings.Contains(query[strings.LastIndex(query, ")")+1:], "order by")
			expected := normalizeRows(expectedRows, isOrdered)
			for _, env := range []pipeline.SQLEnv{{}, {Pipeline: "model"}} {
				schema, rows, err := runQuery(t, query, tables, env)
				if err != nil {
					t.Fatal(err)
				}
				actual := append(normalizeRows(formatRows(t, schema, rows), isOrdered), "no more rows")
				for row, line := range append(slices.Clip(expected), "no more rows") {
					if actual[row] != line {
						t.Fatalf("%s\nline %d is %s\nexpected  %s", query, row, actual[row], line)
					}
				}
				checkKey(t, schema, rows)
			}
		})
	}
}

// checkKey checks that keys strictly ascend, and that each named part equals its field.
func checkKey(t *testing.T, schema column.Schema, rows *column.Batch) {
	key, err := column.Vectors(rows.Key)
	if err != nil {
		t.Fatal(err)
	}
	if _, isStrict := column.Sorted(key, rows.Len); !isStrict {
		t.Errorf("the key %v does not strictly ascend", schema.Key)
	}
	for part, field := range schema.Key {
		for row := 0; row < rows.Len && field.Name != ""; row++ {
			if v, _ := rows.Fields[column.Lookup(schema.Fields, field.Name)].Vector(); column.Compare(key[part], row, v, row) != 0 {
				t.Fatalf("key part %s differs from its field in row %d", field.Name, row)
			}
		}
	}
}
