package source_test

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// Whatever lines surround a table, the result is the same for any split size, and never an internal error.
func TestLayoutDoesNotDependOnSplits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	lines := []string{"", ",", "Stock report", "a,b", "x,1", "y,2.5", "Total,1", ",kg", "# note, one", `"p` + "\n" + `q",3`, "(2 rows)", "a,b,c", "1,2", `"",`, "z;4"}
	options := []string{"", "", "skip_footer: 2", "header_rows: 2", "quote: none", "header: false", "skip: 1"}
	for range 300 {
		var content strings.Builder
		for _, repeats := range []int{1, 1, 1, 40, 1, 1, 1} {
			content.WriteString(strings.Repeat(lines[random.IntN(len(lines))]+"\n", random.IntN(repeats+1)))
		}
		spec := declareSource(t, "file: t.csv, "+options[random.IntN(len(options))], "t.csv", content.String())
		if outcome := readOutcome(t, spec); strings.Contains(outcome, "internal error") || t.Failed() {
			t.Fatalf("%q gave %s", content.String(), outcome)
		}
	}
}
