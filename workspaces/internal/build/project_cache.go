package build

import (
	"bytes"
	"reflect"
	"sync"

	"edk/pipeline"
	"edk/workspaces/internal/catalog"
)

// A ProjectCache keeps the last restored project, and so its compiled plans. It is not safe for concurrent use.
type ProjectCache struct {
	snapshot *catalog.Snapshot
	project  *Project
}

// Restore is the function Restore, for versions of one workspace.
func (c *ProjectCache) Restore(snap *catalog.Snapshot, root string) *Project {
	if c.project == nil || !hasSameTemplate(c.snapshot, snap) {
		c.project = Restore(snap, root)
	}
	c.snapshot = snap
	return c.project
}

func hasSameTemplate(a, b *catalog.Snapshot) bool {
	return bytes.Equal(a.Template, b.Template) && reflect.DeepEqual(a.Setup, b.Setup)
}

// A planCache has the latest plan of each of a project's pipelines.
type planCache struct{ entries sync.Map }

type cachedPlan struct {
	fingerprint string
	plan        *pipeline.Plan
}

// loadPlan sets the plan of s, which is typed, compiling it only if no earlier build of the project has.
func (b *Build) loadPlan(s *Node) error {
	entries := &b.project.plans.entries
	if entry, ok := entries.Load(s.Decl.Pipeline); ok && s.plan == nil && entry.(cachedPlan).fingerprint == s.PlanFingerprint {
		s.plan = entry.(cachedPlan).plan
		return nil
	}
	err := b.compile(s)
	if err == nil && s.plan.HistorySchemas() == nil { // the plan of a snapshot stage has the time of its build
		entries.Store(s.Decl.Pipeline, cachedPlan{s.PlanFingerprint, s.plan})
	}
	return err
}
