package main

import (
	"fmt"
	"strings"

	"edk/cmd/edk/internal/terminal"
	"edk/workspaces"
)

func testVerb() verb {
	return verb{
		name:    "test",
		args:    "[TEST...]",
		summary: "run the template's tests, or the named ones",
		example: "edk template test",
		flags:   templateFlags(allowExecFlag(), jsonFlag()),
		run:     inProject(runTests),
	}
}

func runTests(s *session, p *workspaces.Project) error {
	console.Busy("testing")
	results, err := p.Test(s.ctx, s.Args().Slice()...)
	if err != nil {
		return err
	}
	var report strings.Builder
	var failures []string
	for _, r := range results {
		verdict := "ok  "
		if !r.Passed {
			verdict = "FAIL"
			failures = append(failures, fmt.Sprintf("test %q failed:\n%s", r.Name, indent(strings.Join(r.Failures, "\n"))))
		}
		fmt.Fprintf(&report, "%s  %s\n", verdict, terminal.OneLine(r.Name))
	}
	if s.Bool("json") {
		err = printJSON(append([]workspaces.TestResult{}, results...))
	} else {
		err = printText(report.String())
	}
	if len(failures) > 0 {
		return fmt.Errorf("%s%d of %s failed", strings.Join(failures, ""), len(failures), formatCount(len(results), "test"))
	}
	if len(results) == 0 {
		console.Printf("the template has no tests; add them under tests, each with given and expect")
		return err
	}
	console.Printf("%s passed", formatCount(len(results), "test"))
	return err
}
