package workspaces_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"edk/workspaces"
)

// openCSVRows returns the rows of a CSV file, in small batches. options are further keys of the source.
func openCSVRows(t testing.TB, chunkRows int, options, csv string) *workspaces.Rows {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a.csv"), []byte(csv), 0o600); err != nil {
		t.Fatal(err)
	}
	p := (&workspaces.Root{Dir: dir, ChunkRows: chunkRows}).Project(filepath.Join(dir, "template.yaml"))
	p.Text = "sources: {a: {file: a.csv, " + options + "}}"
	rows, err := p.Preview(t.Context(), nil, "a", workspaces.PreviewOptions{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { rows.Close() })
	return rows
}

func TestSummaryOfEachType(t *testing.T) {
	for _, c := range []struct{ kind, cells, want string }{
		{"int", "3 1 3 ", `"nulls":1,"min":"1","max":"3","mean":"2.3333333333333335","distinct":null,"shape":"range","bins":[{"from":"1","count":1},{"from":"2","count":0},{"from":"3","count":2}]`},
		{"int", "9223372036854775807 -9223372036854775808", `"min":"-9223372036854775808","max":"9223372036854775807"`},
		{"double", "0.3 0 2.0", `{"from":"0.3","to":"0.4","count":1}`},
		{"double", "NaN -Infinity 5", `"min":"-Infinity","max":"NaN","mean":"NaN","distinct":null,"shape":"range","bins":[{"from":"5","to":"6","count":1}]`},
		{"double", "1.7e308 -1.7e308", `"mean":"0.0"`},
		{"decimal(2)", "1.10 2.20", `"min":"1.10","max":"2.20"`},
		{"date", "2024-02-28 2024-03-01", `[{"from":"2024-02-28","count":1},{"from":"2024-02-29","count":0},{"from":"2024-03-01","count":1}]`},
		{"timestamp", "2024-01-01T00:10:00Z 2024-01-01T20:00:00Z", `{"from":"2024-01-01T00:00:00Z","to":"2024-01-01T01:00:00Z","count":1}`},
		{"duration", "1s 90s", `"mean":"45.5s"`},
		{"string", "b a  b", `"nulls":1,"min":"a","max":"b","mean":null,"distinct":2,"shape":"value","bins":[{"from":"b","count":2},{"from":"a","count":1}]`},
		{"bool", "true", `"bins":[{"from":"true","count":1}]`},
		{"int", " ", `"nulls":2,"min":null,"max":null,"mean":null,"distinct":null,"shape":"range","bins":[]`},
	} {
		csv := "x,other\n" + strings.ReplaceAll(c.cells, " ", ",1\n") + ",1\n"
		summaries, _, err := openCSVRows(t, 2, "fields: {x: '"+c.kind+"'}", csv).Summarize()
		if actual, _ := json.Marshal(summaries); err != nil || !strings.Contains(string(actual), c.want) {
			t.Errorf("%s %q: got %s, %v\nexpected %s", c.kind, c.cells, actual, err, c.want)
		}
	}
}

func TestHistogramsCountEveryValue(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		spread, shift := 1+random.IntN(1<<random.IntN(20)), random.IntN(2000)-1000
		values, csv := make([]float64, 1+random.IntN(300)), "x\n"
		for i := range values {
			values[i] = float64(random.IntN(spread)+shift) / 100
			csv += fmt.Sprintf("%.2f\n", values[i])
		}
		summaries, rows, err := openCSVRows(t, 16, "", csv).Summarize()
		if err != nil || rows != len(values) {
			t.Fatalf("seed %d: got %d rows, %v", seed, rows, err)
		}
		for _, bin := range summaries[0].Bins {
			from, _ := strconv.ParseFloat(bin.From, 64)
			to, _ := strconv.ParseFloat(bin.To, 64)
			expected := 0
			for _, v := range values {
				if from <= v && v < to {
					expected++
				}
			}
			if rows -= bin.Count; bin.Count != expected {
				t.Errorf("seed %d: got %+v, expected %d", seed, bin, expected)
			}
		}
		if rows != 0 {
			t.Errorf("seed %d: %d rows are in no bin", seed, rows)
		}
	}
}

// generateReadings has a spike in row 7777, and no y in every hundredth row.
func generateReadings(n int) string {
	csv := []byte("x,y,side,name\n")
	for i := range n {
		y := strconv.Itoa(i % 2)
		if i == 7777 {
			y = "1000"
		} else if i%100 == 0 {
			y = ""
		}
		csv = fmt.Appendf(csv, "%d,%s,s%d,n%d\n", i, y, i%40, i)
	}
	return string(csv)
}

func TestCharts(t *testing.T) {
	rows := openCSVRows(t, 1000, "", generateReadings(12000))
	draw := func(o workspaces.ChartOptions) *workspaces.Chart {
		c, err := rows.Chart(o)
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	line, covered, highest := draw(workspaces.ChartOptions{Kind: "line", X: "x", Y: "y"}), 0, 0.0
	for _, p := range line.Points {
		covered, highest = covered+p.Rows, max(highest, p.High)
	}
	if line.Method != "ranges" || line.Skipped != 120 || covered != 11880 || highest != 1000 {
		t.Errorf("the line is by %s, skips %d, covers %d and reaches %v", line.Method, line.Skipped, covered, highest)
	}

	scatter, odd, late := draw(workspaces.ChartOptions{Kind: "scatter", X: "x", Y: "y"}), 0, 0
	for _, p := range scatter.Points {
		odd, late = odd+int(p.X)%2, late+int(p.X)/6000
	}
	if scatter.Method != "sample" || len(scatter.Points) != 4000 || min(odd, late) < 1850 || max(odd, late) > 2150 {
		t.Errorf("the scatter is by %s, with %d points, %d odd and %d late", scatter.Method, len(scatter.Points), odd, late)
	}

	bars := draw(workspaces.ChartOptions{Kind: "bar", X: "side", Y: "y"})
	if top := bars.Points[0]; bars.Groups != 40 || len(bars.Points) != 30 || *top.XText != "s17" || *top.YText != "1299" || top.Rows != 300 {
		t.Errorf("got %d of %d bars, first %s: %s", len(bars.Points), bars.Groups, *top.XText, *top.YText)
	}
	if counts := draw(workspaces.ChartOptions{Kind: "bar", X: "y"}).Points; len(counts) != 4 || counts[0].XText != nil || counts[0].Y != 120 {
		t.Errorf("got the counts %+v", counts)
	}

	for expected, o := range map[string]workspaces.ChartOptions{
		"too many distinct": {Kind: "bar", X: "name"}, "unknown kind": {Kind: "pie"}, "field for y": {Kind: "line"},
		`did you mean "side"`: {Kind: "bar", X: "sid"}, "unknown aggregate": {Kind: "bar", X: "side", Y: "y", Aggregate: "collect"},
	} {
		if _, err := rows.Chart(o); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%+v: got %v, expected %q", o, err, expected)
		}
	}

	summaries, _, err := rows.Summarize()
	if err != nil || summaries[3].Distinct != nil || summaries[3].Shape != "length" || summaries[3].Bins[0].Count != 10 {
		t.Errorf("got the summaries %+v, %v", summaries, err)
	}
}

func TestSmallLineHasEveryRowInOrder(t *testing.T) {
	chart, err := openCSVRows(t, 2, "", "x,y\n3,9007199254740993\n1,5\n,6\n2,7\n").Chart(workspaces.ChartOptions{Kind: "line", X: "x", Y: "y"})
	if err != nil || chart.Method != "all" || chart.Skipped != 1 || len(chart.Points) != 3 || chart.Points[1].Y != 7 || *chart.Points[2].YText != "9007199254740993" {
		t.Errorf("got %+v, %v", chart, err)
	}
}

func BenchmarkSummarize(b *testing.B) {
	rows := openCSVRows(b, 0, "", generateReadings(1_000_000))
	for b.Loop() {
		if _, _, err := rows.Summarize(); err != nil {
			b.Fatal(err)
		}
	}
}
