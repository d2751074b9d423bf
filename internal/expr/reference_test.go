package expr_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"edk/internal/expr"
)

var update = flag.Bool("update", false, "rewrite the function reference in docs/expressions.md")

func TestExamples(t *testing.T) {
	for _, fn := range expr.ListFunctions() {
		if got := formatRows(t, mustCompile(t, fn.Example, &expr.Scope{}), expr.Frame{}); got != fn.Result {
			t.Errorf("%s: got %s, expected %s", fn.Example, got, fn.Result)
		}
	}
}

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/expressions.md"
	const mark = "<!-- The rest is generated: go test ./internal/expr -run Reference -update -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(page), mark)
	expected := prose + mark
	section := ""
	for _, fn := range expr.ListFunctions() {
		if fn.Section != section {
			section = fn.Section
			expected += "\n### " + section + "\n\n| Function | Gives | Example | Result |\n|---|---|---|---|\n"
		}
		expected += fmt.Sprintf("| `%s` | %s | `%s` | `%s` |\n", fn.Usage, strings.ReplaceAll(fn.Doc, "|", `\|`), fn.Example, fn.Result)
	}
	if *update {
		if err := os.WriteFile(path, []byte(expected), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != expected {
		t.Errorf("%s is out of date: run this test with -update", path)
	}
}
