package build

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Plan is what a deploy would do.
type Plan struct {
	Steps  []Step `json:"steps"`
	Losses []Loss `json:"losses"`
	// Conflicts are the written rows and histories that would stop it.
	Conflicts []string `json:"conflicts"`
}

// A Step is what a deploy would do to one stream.
type Step struct {
	Stream string `json:"stream"`
	Action string `json:"action"` // add, drop, retype, recompute or reuse
	Why    string `json:"why"`
}

// Plan reads the sources that may have changed, but runs no pipeline. It assumes that a recomputed pipeline changes.
func (b *Build) Plan() (*Plan, error) {
	if err := CheckOverwrite(b.Head, b.Overwrite); err != nil {
		return nil, err
	}
	if err := b.readSelectedSources(); err != nil {
		return nil, err
	}
	b.pinPrev()
	b.typePipelines(b.pipelines)
	if err := b.Err(b.project.checkSinks(), b.checkSinkSchemas()); err != nil {
		return nil, err
	}
	next, within := b.buildSnapshot(), b.findSchemaLosses()
	plan := &Plan{Steps: []Step{}, Losses: append([]Loss{}, b.findLosses()...), Conflicts: []string{}}
	for _, c := range slices.Concat(b.findConflicts(), b.findRemovedHistories()) {
		plan.Conflicts = append(plan.Conflicts, c.Error())
	}
	for _, s := range b.Nodes() {
		if !s.Source && !b.tryReuse(s) {
			s.ContentID = rand.Text()
		}
		action, why := b.describeStep(s, within[s])
		plan.Steps = append(plan.Steps, Step{s.Qualified(), action, why})
	}
	for _, old := range b.Head.ListStreams() {
		if next.Find(old.Qualified()) == nil {
			plan.Steps = append(plan.Steps, Step{old.Qualified(), "drop", "the template no longer has it"})
		}
	}
	for _, loss := range plan.Losses {
		if strings.HasPrefix(loss.Stream, SinkPrefix) {
			plan.Steps = append(plan.Steps, Step{loss.Stream, "retype", loss.String()})
		}
	}
	return plan, nil
}

func (b *Build) describeStep(s *Node, losses []Loss) (action, why string) {
	if s.old == nil {
		return "add", "it is new"
	}
	if len(losses) > 0 {
		reasons := make([]string, len(losses))
		for i, l := range losses {
			reasons[i] = l.String()
		}
		return "retype", strings.Join(reasons, "; ")
	}
	switch {
	case s.isUnselected:
		return "reuse", "--select leaves it out"
	case b.Full:
		return "recompute", "--full reuses nothing"
	case s.task.Action == Reused && s.Source:
		return "reuse", "it gives the same rows"
	case s.task.Action == Reused:
		return "reuse", "its definition and inputs are the same"
	case s.task.Action == Updated:
		return "recompute", fmt.Sprintf("rows differ: %d added, %d changed, %d removed", s.task.Added, s.task.Changed, s.task.Removed)
	case s.DefinitionHash != s.old.DefinitionHash:
		return "recompute", b.describeRedefinition(s)
	case s.Source:
		return "recompute", "its rows have changed"
	}
	if s.ProgramHash != s.old.ProgramHash {
		return "recompute", "a file of its exec stage has changed"
	}
	if !s.Now.Equal(s.old.Now) {
		return "recompute", "it calls now()"
	}
	if b.allowsHistoryLoss(s) {
		return "recompute", "--overwrite names it"
	}
	changed := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Inputs)), func(name string) bool { return s.Inputs[name] == s.old.Inputs[name] })
	if len(changed) == 0 {
		return "recompute", "it was built by another release of edk"
	}
	return "recompute", "it reads " + strings.Join(changed, ", ") + ", which may change"
}

func (b *Build) describeRedefinition(s *Node) string {
	for _, name := range s.Vars {
		if was, ok := b.Head.Setup.Vars[name]; ok && was != formatVar(b.project.Vars[name]) {
			return fmt.Sprintf("the variable %s has changed", name)
		}
	}
	return "its definition has changed"
}
