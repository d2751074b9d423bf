package template_test

import (
	"fmt"
	"strings"
	"testing"

	"edk/internal/diag"
	"edk/template"
)

func loadWithMacros(macros, stages string) (*template.Template, error) {
	text := "pipelines: {p: {from: t, stages: [" + stages + "]}}\nsources: {t: {value: []}}\nmacros:\n" + macros
	return template.Restore([]*diag.File{{Name: "t.yaml", Text: text}})
}

func TestAMacroHasTheDefinitionOfItsExpansion(t *testing.T) {
	for _, c := range []struct{ name, body, argument, expected string }{
		{"a whole list", `{sort: '${x}'}`, `[a, {desc: b}]`, `{sort: [a, {desc: b}]}`},
		{"a whole mapping", `{withFields: '${x}'}`, `{a: b + 1}`, `{withFields: {a: b + 1}}`},
		{"a whole number", `{limit: '${x}'}`, `3`, `{limit: 3}`},
		{"a whole stage", `'${x}'`, `{limit: 3}`, `{limit: 3}`},
		{"a list of stages", `{partitionedTransform: {stages: '${x}'}}`, `[{limit: 1}]`, `{partitionedTransform: {stages: [{limit: 1}]}}`},
		{"a key", `{withFields: {'${x}': 1, '${x}_total': 2}}`, `a`, `{withFields: {a: 1, a_total: 2}}`},
		{"an operand", `{filter: '${x} * 2 > ${x}'}`, `a + 1`, `{filter: (a + 1) * 2 > (a + 1)}`},
		{"a null operand", `{filter: 'a == ${x}'}`, `~`, `{filter: a == (null)}`},
		{"a collection operand", `{filter: 'a in ${x}'}`, `[1, {k: b}]`, `{filter: 'a in [(1), {"k": (b)}]'}`},
		{"an operand with a comment", `{filter: '${x} > 1'}`, `a // why`, `{filter: "(a // why\n) > 1"}`},
		{"a string literal", `{filter: 'fields["${x}"] == "$${x}"'}`, `'a"b'`, `{filter: 'fields["a\"b"] == "${x}"'}`},
		{"a nested use", `{use: {macro: inner, with: {y: '${x} - 1'}}}, {use: plain}`, `a`, `{filter: -((a) - 1) > 0}, merge`},
		{"an argument is not expanded again", `{filter: '${x} == a'}`, `'"${x}"'`, `{filter: '("${x}") == a'}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			macros := "  m: {parameters: x, stages: [" + c.body + "]}\n  inner: {parameters: y, stages: [{filter: '-${y} > 0'}]}\n  plain: {stages: [merge]}\n"
			var definitions []string
			for _, stages := range []string{"{use: {macro: m, with: {x: " + c.argument + "}}}", c.expected} {
				loaded, err := loadWithMacros(macros, stages)
				if err != nil {
					t.Fatal(err)
				}
				definitions = append(definitions, loaded.Pipelines[0].Definition())
			}
			if definitions[0] != definitions[1] {
				t.Errorf("the definition is\n%s\nexpected\n%s", definitions[0], definitions[1])
			}
		})
	}
}

func TestAnInterpolatedExpressionKeepsItsPositions(t *testing.T) {
	loaded, err := loadWithMacros("  m: {parameters: x, stages: [{filter: '${x} > limit'}]}", "{use: {macro: m, with: {x: a + wide}}}")
	if err != nil {
		t.Fatal(err)
	}
	e := loaded.Pipelines[0].Stages[0].(*template.Filter).Condition
	for word, expected := range map[string]string{"wide": "t.yaml:1:66", "limit": "t.yaml:4:48"} {
		if actual := e.At(strings.Index(e.Text, word)).String(); actual != expected {
			t.Errorf("%s is at %s, expected %s", word, actual, expected)
		}
	}
}

// formatMacroChain returns the macros m0 to mN, where each has the stages body with NEXT for the following one's name.
func formatMacroChain(length int, body string) string {
	var text strings.Builder
	for i := range length {
		fmt.Fprintf(&text, "  m%d: {parameters: x, stages: [%s]}\n", i, strings.ReplaceAll(body, "NEXT", fmt.Sprint("m", i+1)))
	}
	return text.String() + fmt.Sprintf("  m%d: {parameters: x, stages: []}\n", length)
}

func TestMacroErrors(t *testing.T) {
	const use, useNext = "{use: {macro: m0, with: {x: a}}}", "{use: {macro: NEXT, with: {x: a}}}"
	const limit = "  m0: {parameters: x, stages: [{limit: '${x}'}]}"
	for _, c := range []struct{ macros, stages, expected string }{
		{limit, "{use: m00}", `unknown macro "m00"`},
		{limit, "{use: m0}", `the macro "m0" needs an argument for x`},
		{limit, "{use: {macro: m0, with: {X: 1}}}", `the macro "m0" has no parameter "X"`},
		{limit, use, `t.yaml:1:49: the macro "m0" is used here`},
		{"  m0: {parameters: x, stages: [{limit: '${y}'}]}", use, `t.yaml:4:41: unknown parameter "y"`},
		{"  m0: {parameters: x, stages: [{withFields: {a: 1, '${x}': 2}}]}", use, `names "a" twice`},
		{"  m0: {parameters: x, stages: [{withFields: {'${x}': 2}}]}", "{use: {macro: m0, with: {x: [a]}}}", "used as a key must be text, not a list"},
		{"  m0: {stages: [{use: m1}]}\n  m1: {stages: [{use: m0}]}", "{use: m0}", "is recursive: m0 -> m1 -> m0"},
		{formatMacroChain(60, useNext+", "+useNext), use, "limit of 1000 stages"},
		{formatMacroChain(60, "{use: {macro: NEXT, with: {x: ['${x}', '${x}']}}}"), use, "limit of 1000000 values"},
		{formatMacroChain(60, "{use: {macro: NEXT, with: {x: '${x} + ${x}'}}}"), use, "limit of 1000000 values"},
		{formatMacroChain(200, useNext), use, "limit of 100 levels"},
	} {
		_, err := loadWithMacros(c.macros, c.stages)
		var diagnostics diag.List
		if diagnostics.Add(err); len(diagnostics) != 1 || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("%s: the error is %v, expected only %q", c.stages, err, c.expected)
		}
	}
}
