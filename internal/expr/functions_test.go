package expr_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/agnivade/levenshtein"

	"edk/internal/column"
)

func TestTextFunctionsAgreeWithReferences(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	a, b := make([]string, 400), make([]string, 400)
	for i := range a {
		for range r.IntN(70) {
			a[i] += choose(r, []string{"a", "b", "c", "é"}[:3+i%2])
		}
		for range r.IntN(70) {
			b[i] += choose(r, []string{"a", "b", "é"}[:2+i/2%2])
		}
	}
	rows := new(table).field("a", column.OfStrings(a...)).field("b", column.OfStrings(b...))
	for _, pattern := range []string{"a+", "b*", "c|", "^a|b$"} {
		src := fmt.Sprintf("[levenshtein(a, b), regexExtractAll(a, %q)]", pattern)
		actual, _ := evalRows(t, mustCompile(t, src, rows.scope()), newFrame(&rows.batch))
		for i := range a {
			expected, _ := json.Marshal([]any{levenshtein.ComputeDistance(a[i], b[i]), append([]string{}, regexp.MustCompile(pattern).FindAllString(a[i], -1)...)})
			if actual[i] != string(expected) {
				t.Fatalf("%s on %q and %q: got %s, expected %s", src, a[i], b[i], actual[i], expected)
			}
		}
	}
}

func FuzzJSONFunctions(f *testing.F) {
	for _, seed := range []string{``, `{"a": [1, {"b": 2}]}`, `{"a": [{"y": 1, "x": 2}, {"x": "q"}]}`, `{"a": [{"x"`, `[1,]`, `"\u00`} {
		f.Add(seed, "$.a[-1]")
	}
	f.Fuzz(func(t *testing.T, document, path string) {
		rows := new(table).field("s", column.OfStrings(`{"a": [{"x": 1}]}`, document, `null`)).field("path", column.OfStrings("$", path, "$"))
		assertSameByRow(t, rows, `jsonExtract(s, path)`)
		assertSameByRow(t, rows, `parseJson(s, "struct<a:list<map<string,int>>>")`)
		_, failed := evalRows(t, mustCompile(t, `jsonExtract(s, "$.a")`, rows.scope()), newFrame(&rows.batch))
		if failed == nil && !json.Valid([]byte(document)) && !strings.ContainsAny(document, "NI") { // NaN and Infinity are accepted
			t.Errorf("the malformed JSON %q was accepted", document)
		}
	})
}
