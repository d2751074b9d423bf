package build

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/pipeline"
	"edk/source/program"
	"edk/store"
	"edk/workspaces/internal/catalog"
)

// resultCachePrefix starts the names, in catalog.Stream.State, of the stored results of exec stages.
const resultCachePrefix = "exec-"

// withPrograms returns the job under which the exec stages of s run, if it has any. caches may be nil.
func (b *Build) withPrograms(job *parallel.Job, s *Node, caches map[int]*pipeline.ResultCache) (*parallel.Job, error) {
	stages := s.Decl.Pipeline.Stages.ListExecStages()
	if stages == nil {
		return job, nil
	}
	if !job.AllowExec {
		return nil, diag.Errorf(stages[0].Pos, "pipeline %q runs the program %q, which needs --allow-exec", s.Name, stages[0].Command[0].Text).
			Hintf("if you trust the template, pass --allow-exec or set EDK_ALLOW_EXEC=1; the MCP server never runs a program")
	}
	// An update that fails falls back to a rebuild, which must not run the failed program again.
	var firstFailure atomic.Pointer[diag.Error]
	prepare := func(job *parallel.Job, op *pipeline.Program, rows column.BatchStream) (pipeline.StartProcess, error) {
		if failure := firstFailure.Load(); failure != nil {
			return nil, failure
		}
		p, err := program.New(job, program.Spec{
			Command: op.Command, Dir: b.project.GetProgramDir(), Format: op.Format, Input: op.Input, Output: op.Output, RequiredOutput: op.RequiredOutput,
			IsRowScope: !op.IsStreamScope, Timeout: op.Timeout, MaxOutputBytes: op.MaxOutputBytes,
		}, rows)
		return func(job *parallel.Job, rows column.BatchStream) column.BatchStream {
			return func(yield func(column.Task) bool) {
				more := true
				err := p.Run(job, rows, func(b *column.Batch) bool {
					more = yield(parallel.Done(b))
					return more
				})
				if failure, ok := errors.AsType[*program.Error](err); ok {
					positioned := op.Pos.Errorf("pipeline %q: the program %q %v", s.Name, strings.Join(op.Command, " "), failure).Hintf("%s", failure.Hint)
					firstFailure.CompareAndSwap(nil, positioned)
					err = positioned
				}
				if err != nil && more {
					yield(parallel.Failed[*column.Batch](err))
				}
			}
		}, err
	}
	return pipeline.WithPrograms(job, &pipeline.Programs{Prepare: prepare, Caches: caches}), nil
}

// A namedCache is the stored results of one exec stage.
type namedCache struct {
	*pipeline.ResultCache

	name  string
	table *store.Table // nil if none is stored
}

// runWithPrograms is updateOrRebuild for a pipeline that may have exec stages, whose result caches it maintains.
func (b *Build) runWithPrograms(job *parallel.Job, s *Node, tables pipeline.Tables) error {
	if s.Decl.Pipeline.Stages.ListExecStages() == nil {
		return b.updateOrRebuild(job, s, tables)
	}
	caches := map[int]*pipeline.ResultCache{}
	job, err := b.withPrograms(job, s, caches)
	if err != nil {
		return err
	}
	if b.IsWrite { // only a write that reaches the pipeline reads its files
		if s.ProgramHash, err = b.project.hashProgramFiles(job, s.Decl.Pipeline); err != nil {
			return err
		}
		b.computeFingerprint(s)
	}
	schemas, canUpdate := s.plan.ListCacheSchemas()
	var named []*namedCache
	for op, schema := range schemas {
		cache, err := b.openResultCache(job, s, op, schema)
		if err != nil {
			return err
		}
		caches[op.Index], named, canUpdate = cache.ResultCache, append(named, cache), canUpdate && cache.table != nil
	}
	s.State = maps.Clone(s.State)
	maps.DeleteFunc(s.State, func(name string, _ store.Ref) bool { return strings.HasPrefix(name, resultCachePrefix) })
	if len(s.State) == 0 {
		s.State = nil
	}
	if canUpdate {
		err = b.updateOrRebuild(job, s, tables)
	} else if err = b.rebuild(job, s, tables); b.hasSameFingerprint(s) {
		s.task.Reason = "its exec stage depends on every input row"
	}
	if err != nil {
		return err
	}
	return b.saveResultCaches(job, s, named)
}

// openResultCache names the cache after all that determines op's result for a row, so that it survives edits to other stages.
func (b *Build) openResultCache(job *parallel.Job, s *Node, op *pipeline.Program, schema column.Schema) (_ *namedCache, err error) {
	identity := fmt.Appendf(nil, "%d %q %s %t %q %s", op.Index, op.Command, op.Format, op.IsStreamScope, op.RequiredOutput, s.ProgramHash)
	name := resultCachePrefix + catalog.Hash(identity, catalog.Marshal(slices.Concat(op.Input, op.Output)), catalog.Marshal(schema))
	cache := &namedCache{ResultCache: &pipeline.ResultCache{Schema: schema}, name: name}
	stored, isStored := s.State[name]
	cache.Replace = func(entries column.BatchStream) (column.Table, error) {
		r, err := b.putRows(job, stored, schema, entries)
		cache.table = r.table
		return r.table, err
	}
	if isStored && !b.Full {
		cache.table, err = b.Table(stored)
		cache.Stored = cache.table
	}
	return cache, err
}

func (b *Build) saveResultCaches(job *parallel.Job, s *Node, caches []*namedCache) error {
	for _, cache := range caches {
		if s.task.Action == Updated {
			change, err := cache.ComputeChange()
			if err == nil && !change.Empty() {
				cache.table, err = b.Writer.Patch(job, cache.table, change)
			}
			if err != nil {
				return err
			}
		}
		if s.State == nil {
			s.State = map[string]store.Ref{}
		}
		if cache.table != nil {
			s.State[cache.name] = cache.table.Ref()
		}
	}
	return nil
}
