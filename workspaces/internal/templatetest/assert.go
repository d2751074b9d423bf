package templatetest

import (
	"fmt"
	"strings"

	"edk/internal/column"
	"edk/internal/text"
	"edk/pipeline"
	"edk/template"
	"edk/workspaces/internal/catalog"
)

// maxDifferences is the maximum number of differences reported for one stream.
const maxDifferences = 20

// checkExpectations compares the streams with the test's expect entries. typed is
// false if an entry does not match its stream's schema.
func (t *testBuild) checkExpectations() (failures []string, typed bool) {
	typed = true
	for _, entry := range t.test.Expect {
		ref, _ := t.project.Resolve(entry.Name)
		in, _ := t.ResolveView(ref) // it has been built
		expected, err := entry.Value.As(in.Schema)
		var lines []string
		if typed = typed && err == nil; err == nil {
			lines, err = t.listDifferences(in, expected)
		}
		if err != nil {
			failures = append(failures, err.Error())
		} else if len(lines) > 0 {
			failures = append(failures, entry.Name.Text+":\n  "+strings.Join(lines, "\n  "))
		}
	}
	return failures, typed
}

func (t *testBuild) listDifferences(in catalog.View, expected *template.Inline) ([]string, error) {
	table, err := in.Open(t.Table)
	if err != nil {
		return nil, err
	}
	rows, err := column.Collect(t.job, in.Schema, pipeline.ScanFirst(t.job, table, expected.Rows.Len+maxDifferences))
	if err != nil {
		return nil, err
	}
	actual, err := loadRows(in.Schema, rows)
	if err != nil {
		return nil, err
	}
	expectedRows, err := loadRows(expected.Schema, expected.Rows)
	if err != nil {
		return nil, err
	}
	if actual.isStruct() && expectedRows.isStruct() {
		actual, expectedRows = actual.flattenStruct(), expectedRows.flattenStruct()
	}
	var lines []string
	if table.Len() != expected.Rows.Len {
		lines = append(lines, fmt.Sprintf("the number of rows is %d, expected %d", table.Len(), expected.Rows.Len))
	}
	for i := range max(rows.Len, expected.Rows.Len) {
		named := func(field string) bool { return expected.Names(i, field) || actual.isScalar }
		var line string
		switch {
		case i >= rows.Len:
			line = "missing " + expectedRows.formatRow(i, named)
		case i >= expected.Rows.Len:
			line = "unexpected " + actual.formatRow(i, func(string) bool { return true })
		default:
			line = actual.describeDifference(expectedRows, i, named, !expected.Schema.Positional)
		}
		switch {
		case line == "":
		case len(lines) > maxDifferences:
			return append(lines, "…"), nil
		case in.Schema.Plain():
			lines = append(lines, line)
		default:
			lines = append(lines, fmt.Sprintf("row %d: %s", i+1, line))
		}
	}
	return lines, nil
}

// loadedRows is a batch with every column loaded.
type loadedRows struct {
	names       []string
	key, fields []*column.Vector
	isScalar    bool // it is a plain value, compared as one
}

func loadRows(s column.Schema, b *column.Batch) (loadedRows, error) {
	all, err := column.Vectors(b.All())
	if err != nil {
		return loadedRows{}, err
	}
	return loadedRows{column.Names(s.Fields), all[:len(s.Key)], all[len(s.Key):], s.Plain()}, nil
}

// isStruct reports whether l is a plain value that is a non-null struct.
func (l loadedRows) isStruct() bool {
	return l.isScalar && l.fields[0].Type.Kind == column.Struct && !l.fields[0].IsNull(0)
}

// flattenStruct returns a plain struct as a row of its fields.
func (l loadedRows) flattenStruct() loadedRows {
	row := loadedRows{names: column.Names(l.fields[0].Type.Fields)}
	for i := range row.names {
		row.fields = append(row.fields, l.fields[0].Field(i))
	}
	return row
}

func (l loadedRows) formatRow(i int, named func(string) bool) string {
	var parts []string
	for f, name := range l.names {
		if named(name) {
			parts = append(parts, name+": "+text.Describe(l.fields[f:f+1], i))
		}
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// describeDifference describes how row i differs from row i of expected, or returns "" if they are equal.
func (l loadedRows) describeDifference(expected loadedRows, i int, named func(string) bool, keyed bool) string {
	var parts []string
	check := func(name string, actual, expected []*column.Vector) {
		if column.CompareRows(actual, i, expected, i) != 0 {
			parts = append(parts, fmt.Sprintf("%s is %s, expected %s", name, text.Describe(actual, i), text.Describe(expected, i)))
		}
	}
	if keyed {
		check("the key", l.key, expected.key)
	}
	for f, name := range l.names {
		if named(name) {
			check(name, l.fields[f:f+1], expected.fields[f:f+1])
		}
	}
	return strings.Join(parts, "; ")
}
