package build

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/pipeline"
	"edk/template"
	"edk/workspaces/internal/catalog"
)

// errAlreadyReported suppresses the diagnostics that follow from an earlier one.
var errAlreadyReported = errors.New("the stream has a mistake")

// ResolveView returns the view that ref names: for NAME@prev, that of the pinned stream.
func (b *Build) ResolveView(ref template.Ref) (catalog.View, error) {
	s := b.nodes[ref.Name]
	switch {
	case s == nil || s.failed:
		return catalog.View{}, errAlreadyReported
	case ref.Prev:
		return catalog.NewPrevView(&s.Stream, b.Pins[ref.Name]), nil
	}
	return catalog.NewView(&s.Stream), nil
}

// typePipelines calls TypePipeline on each of streams, which are in topological order.
func (b *Build) typePipelines(streams []*Node) {
	for _, s := range streams {
		b.TypePipeline(s)
	}
}

// TypePipeline sets the schema and fingerprint of pipeline s, or its Err. It compiles s
// only if the fingerprint or the rules version has changed.
func (b *Build) TypePipeline(s *Node) {
	if !s.Now.IsZero() {
		s.Now = b.getPipelineNow(s)
	}
	if !b.IsWrite {
		if s.ProgramHash, s.Err = b.project.hashProgramFiles(b.job, s.Decl.Pipeline); s.Err != nil {
			s.failed = true
			return
		}
	}
	mustCompile := s.old == nil || b.Full || b.project.HasAmbiguousZones || b.Head.IsOutdated() || b.allowsHistoryLoss(s)
	if !mustCompile && !s.failed && b.computeFingerprint(s) && s.PlanFingerprint == s.old.PlanFingerprint {
		return
	}
	if decl := s.Decl.Pipeline; !decl.From.Given() && (decl.SQL == nil || decl.Broken) {
		return
	}
	err := b.compile(s)
	if s.failed = s.failed || err != nil; !s.failed {
		s.Schema, s.Vars, s.Now = s.plan.Schema(), s.plan.Vars(), time.Time{}
		if s.plan.UsesNow() {
			s.Now = b.getPipelineNow(s)
		}
		s.failed = !b.computeFingerprint(s)
	}
	var diagnostics diag.List
	diagnostics.Add(err)
	diagnostics = slices.DeleteFunc(diagnostics, func(e *diag.Error) bool { return errors.Is(e, errAlreadyReported) })
	if len(diagnostics) > 0 {
		b.addPrevHint(s, diagnostics[0])
		b.addMismatchHint(s, diagnostics[0])
	}
	s.Err = diagnostics.Err()
}

// getPipelineNow returns the value of now() in the expressions of s.
func (b *Build) getPipelineNow(s *Node) time.Time {
	if b.IsWrite && s.old != nil && !s.old.Now.IsZero() {
		return s.old.Now
	}
	return b.project.Now
}

// addPrevHint adds a hint to diagnostic if s reads a NAME@prev whose types differ from the current ones.
func (b *Build) addPrevHint(s *Node, diagnostic *diag.Error) {
	for _, name := range slices.Sorted(maps.Keys(s.Reads)) {
		if in, _ := b.ResolveView(s.Reads[name]); in.TypeMismatch != "" { // a failed input has none
			diagnostic.Hintf("%s; if that is the cause, convert it, or deploy once without reading %s", in.TypeMismatch, name)
		}
	}
}

// computeFingerprint sets the DefinitionHash and PlanFingerprint of s. It returns false if an input has failed.
func (b *Build) computeFingerprint(s *Node) bool {
	s.DefinitionHash = b.project.hashDefinition(s.Decl.Pipeline.Definition(), s.Vars)
	parts := [][]byte{[]byte(s.DefinitionHash), []byte(strconv.Itoa(pipeline.Semantics))}
	for _, name := range slices.Sorted(maps.Keys(s.Reads)) {
		in, err := b.ResolveView(s.Reads[name])
		if err != nil {
			return false
		}
		parts = append(parts, catalog.Marshal(in.Schema))
	}
	if !s.Now.IsZero() {
		parts = append(parts, catalog.Marshal(s.Now))
	}
	if s.ProgramHash != "" {
		parts = append(parts, []byte(s.ProgramHash))
	}
	s.PlanFingerprint = catalog.Hash(parts...)
	return true
}

func (b *Build) compile(s *Node) (err error) {
	schemas := func(name string) (column.Schema, error) {
		ref, ok := s.Reads[name]
		if !ok {
			return column.Schema{}, errAlreadyReported
		}
		in, err := b.ResolveView(ref)
		return b.annotateZones(b.nodes[ref.Name], in.Schema), err
	}
	if s.plan == nil {
		s.plan, err = parallel.RecoverPanic(func() (*pipeline.Plan, error) {
			return pipeline.Compile(s.Decl.Pipeline, pipeline.Env{
				Schemas: schemas, Vars: b.project.Vars, Now: b.getPipelineNow(s),
				History: pipeline.History{Schema: s.HistorySchema, AllowLoss: b.allowsHistoryLoss(s), Now: b.project.Now},
			})
		})
	}
	return err
}

// RunPipelines reuses, updates or rebuilds each of nodes, which are typed and in topological order.
func (b *Build) RunPipelines(nodes []*Node) error {
	// A pipeline that is known to be reused is not scheduled, so that it takes no share of the memory.
	var scheduled []*Node
	isScheduled := map[string]bool{}
	for _, s := range nodes {
		hasScheduledInput := false
		for _, ref := range s.Reads {
			hasScheduledInput = hasScheduledInput || isScheduled[ref.Name]
		}
		if !hasScheduledInput && b.tryReuse(s) {
			b.reportProgress(s, 0, 1)
			continue
		}
		isScheduled[s.Name] = true
		scheduled = append(scheduled, s)
	}
	b.Schedule(scheduled, func(job *parallel.Job, s *Node) error {
		if b.tryReuse(s) {
			return nil
		}
		return b.runPipeline(job, s)
	})
	return b.Err()
}

// tryReuse records the content ids of the inputs of s, and marks it
// reused if they and its fingerprint are unchanged.
func (b *Build) tryReuse(s *Node) bool {
	s.Inputs = map[string]string{}
	for name, ref := range s.Reads {
		in, _ := b.ResolveView(ref) // it was typed
		s.Inputs[name] = in.ContentID
	}
	if !b.hasSameFingerprint(s) || !maps.Equal(s.Inputs, s.old.Inputs) {
		return false
	}
	s.task.Action = Reused
	return true
}

func (b *Build) hasSameFingerprint(s *Node) bool {
	return !b.Full && s.old != nil && s.old.PlanFingerprint == s.PlanFingerprint && s.old.Schema.Equal(s.Schema) &&
		!b.hasOutdatedRows(s) && !b.allowsHistoryLoss(s)
}

// openInputs compiles a pipeline and opens the streams that it reads.
func (b *Build) openInputs(s *Node) (pipeline.Tables, error) {
	if err := b.loadPlan(s); err != nil {
		return nil, err
	}
	tables := pipeline.Tables{}
	for _, name := range slices.Sorted(maps.Keys(s.Reads)) {
		in, err := b.ResolveView(s.Reads[name])
		if err == nil {
			tables[name], err = in.Open(b.Table)
		}
		if err != nil {
			return nil, err
		}
	}
	return tables, nil
}

func (b *Build) runPipeline(job *parallel.Job, s *Node) error {
	tables, err := b.openInputs(s)
	if err != nil {
		return err
	}
	history, err := b.openHistory(job, s)
	if err != nil {
		return err
	}
	history.addTo(tables)
	if err := b.runWithPrograms(job, s, tables); err != nil {
		return err
	}
	s.acceptHistory(history)
	return nil
}

func (b *Build) updateOrRebuild(job *parallel.Job, s *Node, tables pipeline.Tables) error {
	if b.hasOutdatedRows(s) {
		s.task.Reason = "it calls a function whose results differ in this release"
	}
	if !b.hasSameFingerprint(s) {
		return b.rebuild(job, s, tables)
	}
	update, err := b.update(job, s, tables)
	if fallback, ok := errors.AsType[*pipeline.RebuildError](err); ok {
		s.task.Reason = fallback.Reason
		return b.rebuild(job, s, tables)
	}
	if err != nil {
		return err
	}
	return b.applyUpdate(job, s, update)
}

func (b *Build) rebuild(job *parallel.Job, s *Node, tables map[string]column.Table) (err error) {
	var r tableDiff
	s.Reports, err = s.plan.Run(job, tables, func(out pipeline.Output) (err error) {
		if r, err = b.putRows(job.ScaleToWidth(len(s.Schema.Fields)), s.Rows, s.Schema, b.trackProgress(s, out.Rows)); err != nil {
			return err
		}
		if s.State = nil; b.Writer == b.scratch {
			return nil
		}
		tables := map[string]column.Table{}
		for name, state := range out.State() {
			if tables[name], err = b.Writer.Put(job, state.Schema, state.Rows); err != nil {
				return err
			}
		}
		s.setState(tables)
		return nil
	})
	if err == nil {
		s.accept(r, Rebuilt)
	}
	return err
}
