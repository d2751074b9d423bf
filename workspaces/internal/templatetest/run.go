// Package templatetest runs the tests that a template declares, each in a build with no workspace.
package templatetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/template"
	"edk/workspaces/internal/build"
)

// A Result is the outcome of one of a template's tests.
type Result struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	// Failures has an entry, of one line or several, for each stream that differs.
	Failures []string `json:"failures,omitempty"`
}

// Run runs tests, each in a build of its own with no workspace.
func Run(job *parallel.Job, p *build.Project, tests []*template.Test) ([]Result, error) {
	if err := p.CheckTests(); err != nil {
		return nil, err
	}
	results, schemas := []Result{}, schemaCache{}
	for _, test := range tests {
		p, err := withTestTime(p, test)
		if err != nil {
			return nil, err
		}
		failures, typed := runTest(job, p, test, schemas, true)
		if !typed { // the pipelines may read undeclared fields
			failures, _ = runTest(job, p, test, schemas, false)
		}
		if err := job.Err(); err != nil {
			return nil, err
		}
		results = append(results, Result{test.Name.Text, len(failures) == 0, failures})
	}
	return results, nil
}

// withTestTime returns p with the now() that test sets, if it does.
func withTestTime(p *build.Project, test *template.Test) (*build.Project, error) {
	now, err := test.ParseNow()
	if err != nil || now.IsZero() {
		return p, err
	}
	fixed := *p
	fixed.Now = now
	return &fixed, nil
}

// A testBuild is the build for one test.
type testBuild struct {
	*build.Build

	job         *parallel.Job
	project     *build.Project
	test        *template.Test
	given, prev map[*build.Node]template.Value
	schemas     schemaCache
	// useDeclaredFields treats a replaced source's declared fields as its whole schema, so that its files are not read.
	useDeclaredFields bool
	readErrors        diag.List // from replaced sources whose schema was then taken from the fixture
	fixtureMismatch   bool      // a fixture does not match its stream's schema
}

// runTest returns the failures of test. typed is false if a type error kept it from running.
func runTest(job *parallel.Job, p *build.Project, test *template.Test, schemas schemaCache, declared bool) (failures []string, typed bool) {
	t := &testBuild{
		Build: build.New(job, p, build.Options{}), job: job, project: p, test: test, schemas: schemas, useDeclaredFields: declared,
		given: map[*build.Node]template.Value{}, prev: map[*build.Node]template.Value{},
	}
	defer t.Close()
	for _, entry := range test.Given {
		if ref, _ := p.Resolve(entry.Name); ref.Prev {
			t.prev[t.Node(ref.Name)] = entry.Value
		} else {
			t.given[t.Node(ref.Name)] = entry.Value
		}
	}
	pipelines := t.prepare()
	untyped := slices.ContainsFunc(t.Nodes(), func(s *build.Node) bool { return !s.Source && s.Err != nil })
	err := t.Err()
	if untyped || t.fixtureMismatch { // the test did not run, so expect_error does not apply
		return []string{t.Err(t.readErrors.Err()).Error()}, false
	}
	if err == nil {
		err = t.RunPipelines(pipelines)
	}
	switch expected := test.ExpectError; {
	case !expected.Given() && err == nil:
		return t.checkExpectations()
	case !expected.Given():
		return []string{err.Error()}, true
	case err == nil:
		return []string{fmt.Sprintf("expected an error containing %q, but there was none", expected.Text)}, true
	case !strings.Contains(formatWithoutExcerpts(err), expected.Text):
		return []string{fmt.Sprintf("expected an error containing %q, but got:\n%v", expected.Text, err)}, true
	}
	return nil, true
}

// formatWithoutExcerpts formats err without the template excerpts, which could contain the expect_error text.
func formatWithoutExcerpts(err error) string {
	list, ok := errors.AsType[diag.List](err)
	if !ok {
		return err.Error()
	}
	var message strings.Builder
	for _, e := range list {
		fmt.Fprintln(&message, e.Err, e.Hint)
	}
	return message.String()
}

// listTargets returns the streams in the test's expect entries or, for
// expect_error, those downstream of its given entries.
func (t *testBuild) listTargets() (targets []*build.Node) {
	for _, entry := range t.test.Expect {
		ref, _ := t.project.Resolve(entry.Name)
		targets = append(targets, t.Node(ref.Name))
	}
	if !t.test.ExpectError.Given() {
		return targets
	}
	reached := map[*build.Node]bool{}
	for _, s := range t.Nodes() {
		_, prev := t.prev[s]
		reached[s] = len(t.test.Given) == 0 || t.isReplaced(s) || prev
		for _, ref := range s.Reads {
			reached[s] = reached[s] || reached[t.Node(ref.Name)]
		}
		if reached[s] {
			targets = append(targets, s)
		}
	}
	return targets
}

func (t *testBuild) isReplaced(s *build.Node) bool {
	_, ok := t.given[s]
	return ok
}

// prepare reads, schemas and replaces the streams that the test depends on, and returns the pipelines to run.
func (t *testBuild) prepare() []*build.Node {
	targets := t.listTargets()
	built, typed := t.FindUpstream(targets, t.isReplaced), t.FindUpstream(targets, nil)
	var pipelines []*build.Node
	for _, s := range t.Nodes() {
		if !typed[s] {
			continue
		}
		isBuilt := built[s] && !t.isReplaced(s)
		switch {
		case !s.Source:
			t.TypePipeline(s)
		case isBuilt:
			t.Schedule([]*build.Node{s}, t.ReadSource)
		default:
			t.Schedule([]*build.Node{s}, t.typeSource)
		}
		t.applyFixtures(s)
		if isBuilt && !s.Source {
			pipelines = append(pipelines, s)
		}
	}
	return pipelines
}
