package table

import (
	"strings"
	"testing"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/internal/formattest"
)

func draw(t *testing.T, rows formattest.Rows, width int) string {
	var out strings.Builder
	if err := Write(parallel.NewJob(t.Context()), &out, format.Output{Schema: column.PositionalSchema(rows.Fields), Batches: rows.SplitIntoBatches(2), Width: width}); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestDrawing(t *testing.T) {
	rows := formattest.Rows{
		Fields: []column.Field{{Name: "a\tb", Type: column.String.Type()}, {Name: "n", Type: column.Int.Type()}},
		Vectors: []*column.Vector{
			column.OfStrings("日本語のテキスト", "null", "\x1b[2J\n\u202e"),
			column.OfInts(column.Int, 7, 0, 12345).WithNulls(column.Bitmap{2}),
		},
	}
	for width, expected := range map[int]string{0: `
┌──────────────────┬───────┐
│ a\tb             │     n │
├──────────────────┼───────┤
│ 日本語のテキスト │     7 │
│ "null"           │  null │
│ \x1b[2J\n\u202e  │ 12345 │
└──────────────────┴───────┘
`, 20: `
┌──────────────┬───┐
│ a\tb         │ … │
├──────────────┼───┤
│ 日本語のテ…  │ … │
│ "null"       │ … │
│ \x1b[2J\n\u… │ … │
└──────────────┴───┘
`} {
		if got := draw(t, rows, width); got != expected[1:] {
			t.Errorf("width %d:\n%s", width, got)
		}
	}
}

func TestEveryLineFits(t *testing.T) {
	rows := formattest.Sample(1, formattest.Types(), 30, true)
	for room := 9; room < 400; room += 7 {
		lines := strings.Split(strings.TrimSpace(draw(t, rows, room)), "\n")
		for _, line := range lines {
			if got := measureWidth([]byte(line)); len(lines) != 34 || got > room || got != measureWidth([]byte(lines[0])) {
				t.Fatalf("in %d columns, one of %d lines takes %d: %s", room, len(lines), got, line)
			}
		}
	}
}
