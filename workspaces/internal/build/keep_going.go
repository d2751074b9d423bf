package build

import (
	"maps"
	"slices"

	"edk/internal/diag"
	"edk/template"
)

// A sourceFallback builds the pipelines repeatedly, with some sources back at their stored rows, until that succeeds.
type sourceFallback struct {
	build *Build
	root  string // the workspace's directory
	// buildPipelines makes one attempt with the sources as they are.
	buildPipelines func() error

	initial   map[*Node]Node   // every node before the sources were read
	refreshed map[*Node]Node   // every source afterwards
	failures  map[string]error // why each refresh group keeps its stored rows
}

func copyNodes(nodes []*Node) map[*Node]Node {
	copies := map[*Node]Node{}
	for _, s := range nodes {
		copies[s] = *s
	}
	return copies
}

// newSourceFallback must be called before the sources are read, and run after.
func (b *Build) newSourceFallback(root string, buildPipelines func() error) *sourceFallback {
	return &sourceFallback{build: b, root: root, buildPipelines: buildPipelines, initial: copyNodes(b.Nodes()), failures: map[string]error{}}
}

// run fails if an error remains for which no further source can be blamed.
func (f *sourceFallback) run() error {
	f.refreshed = copyNodes(f.build.sources)
	var ambiguous []string // the groups that were blamed for a pipeline's failure together with others
	for err := f.attempt(); err != nil; err = f.attempt() {
		suspects, isAmbiguous := f.findSuspects(err)
		if len(suspects) == 0 || f.build.job.Err() != nil {
			return err
		}
		if maps.Copy(f.failures, suspects); isAmbiguous {
			ambiguous = append(ambiguous, slices.Sorted(maps.Keys(suspects))...)
		}
	}
	var err error
	for _, group := range ambiguous {
		delete(f.failures, group)
		if err = f.attempt(); err != nil {
			f.failures[group] = err
		}
	}
	if err != nil {
		if err := f.attempt(); err != nil {
			return err
		}
	}
	f.recordFailures()
	return nil
}

// attempt builds the pipelines from every refresh that has not failed.
func (f *sourceFallback) attempt() error {
	b := f.build
	for _, s := range b.sources {
		if *s = f.refreshed[s]; f.failures[b.getRefreshGroup(s)] != nil {
			*s = f.initial[s]
		}
	}
	for _, s := range b.pipelines {
		*s = f.initial[s]
	}
	b.doneCount = len(b.sources)
	return f.buildPipelines()
}

// findSuspects returns the refresh groups that may have caused failure, that of the last attempt, each with its error.
// isAmbiguous says that some of them may not have.
func (f *sourceFallback) findSuspects(failure error) (suspects map[string]error, isAmbiguous bool) {
	b, suspects := f.build, map[string]error{}
	blame := func(s *Node, err error) {
		if group := b.getRefreshGroup(s); f.failures[group] == nil && f.canKeepGroup(group) {
			suspects[group] = err
		}
	}
	for _, s := range b.sources {
		if s.Err != nil {
			blame(s, s.Err)
		} else if conflicts := b.findConflictsOf(s); conflicts != nil {
			blame(s, conflicts)
		}
	}
	if len(suspects) == 0 && b.Err() == nil { // the losses were declined
		for s, losses := range b.findSchemaLosses() {
			if s.Source && len(losses) > 0 && b.hasSameDeclaration(s) {
				blame(s, failure)
			}
		}
	}
	if len(suspects) > 0 {
		return suspects, false
	}
	for _, failed := range b.pipelines {
		if failed.Err == nil {
			continue
		}
		for _, s := range filterNodes(b.sources, b.FindUpstream([]*Node{failed}, nil)) {
			if s.old != nil && s.ContentID != s.old.ContentID {
				blame(s, failed.Err)
			}
		}
	}
	return suspects, len(suspects) > 1
}

// findConflictsOf returns the error for the written rows that the refresh of source s would discard, if any.
func (b *Build) findConflictsOf(s *Node) error {
	if s.conflict == "" || namesStream(b.Head, s.old, b.Overwrite) || writesCancelOut(b.job, b.Store, s.old) {
		return nil
	}
	return newConflictError(s.old, string(s.conflict))
}

// canKeepGroup reports whether each source of a refresh group has stored rows, with the keys that the template gives them.
func (f *sourceFallback) canKeepGroup(group string) bool {
	b := f.build
	return !slices.ContainsFunc(b.sources, func(s *Node) bool {
		return b.getRefreshGroup(s) == group && !b.hasSameDeclaration(s) && !f.hasSameKey(s)
	})
}

func (f *sourceFallback) hasSameKey(s *Node) bool {
	if s.old == nil {
		return false
	}
	stored := Restore(f.build.Head, f.root)
	ref, err := stored.Resolve(template.Name{Text: s.Name})
	return err == nil && ref.Source != nil &&
		slices.EqualFunc(ref.Source.Key, s.Decl.Source.Key, func(a, b template.Expr) bool { return a.Text == b.Text }) &&
		stored.hashDefinition("", s.old.Vars) == f.build.project.hashDefinition("", s.old.Vars)
}

// recordFailures gives each source that kept its stored rows the error that caused that.
func (f *sourceFallback) recordFailures() {
	for _, s := range f.build.sources {
		s.Err = f.failures[f.build.getRefreshGroup(s)]
	}
}

// ListFailedSources returns, after a successful Deploy with KeepGoing, the
// qualified names of the sources that kept their stored rows, and their distinct errors.
func (b *Build) ListFailedSources() (names []string, _ error) {
	var failures diag.List
	isListed := map[string]bool{}
	for _, s := range b.sources {
		if s.Err == nil {
			continue
		}
		if names = append(names, s.Qualified()); !isListed[s.Err.Error()] {
			isListed[s.Err.Error()] = true
			failures.Add(s.Err)
		}
	}
	return names, failures.Err()
}
