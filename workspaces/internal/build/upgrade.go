package build

import (
	"slices"

	"edk/internal/diag"
	"edk/internal/expr/cel"
	"edk/pipeline"
	"edk/source"
	"edk/template"
)

// revisedFunctions are those whose results, or errors, differ from those under the previous rules version.
var revisedFunctions = []string{"parseTime", "addDays", "addMonths", "pctChange", "getMilliseconds"}

// hasOutdatedRows reports whether an earlier release computed the stored rows of pipeline s with one of revisedFunctions.
func (b *Build) hasOutdatedRows(s *Node) (found bool) {
	if s.old == nil || !b.Head.IsOutdated() {
		return false
	}
	s.Decl.Pipeline.Walk(func(template.Name) {}, func(e template.Expr, _ func(string) bool) {
		found = found || cel.CallsAny(cel.Source{Text: e.Text}, revisedFunctions)
	})
	return found
}

// requiresUpgradeCommit reports whether a deploy must commit a version even if nothing has changed: to record
// that outdated rows were recomputed, or to replace a stored template that blocks writes. root is the workspace's directory.
func (b *Build) requiresUpgradeCommit(root string) bool {
	return b.Head.IsOutdated() && (slices.ContainsFunc(b.pipelines, b.hasOutdatedRows) || Restore(b.Head, root).Err() != nil)
}

// validateStoredTemplate fails if the head version's template, which an earlier release may have accepted, is invalid in this one.
func (b *Build) validateStoredTemplate() error {
	if !b.Head.IsOutdated() {
		return b.Err()
	}
	check := New(b.job, b.project, Options{Head: b.Head})
	defer check.Close()
	check.Pins = b.Head.Pins
	for _, s := range check.sources {
		if s.Err = source.CheckOptions(s.Decl.Source.Reading); s.Err == nil {
			_, s.Err = pipeline.KeySchema(b.project.NewKeying(s.Decl.Source, nil), s.Schema.Fields)
		}
	}
	check.typePipelines(check.pipelines)
	if err := check.Err(); err == nil || b.job.Err() != nil {
		return err
	}
	return check.Err(diag.Errorf(diag.Pos{}, "cannot write to version %d: its template is invalid in this release of edk", b.Head.Version.Number).
		Hintf("edit the template as described below, run edk template deploy, and repeat the write"))
}
