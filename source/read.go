package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync/atomic"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/infer"
)

// ErrRetyped is returned by Read when the files that follow Spec.Previous change the types; the caller must read again without it.
var ErrRetyped = errors.New("the new files change the source's types")

// Read calls use with the rows.
//
// The types are those that every row calls for, but they are guessed from the
// first few so that rows can stream at once. If the guess proves wrong, the stream
// fails, Read infers over every row, and it calls use again. The last call counts,
// and only if Read succeeds: it fails if a file changed in the meantime.
func Read(job *parallel.Job, spec Spec, use func(Rows) error) error {
	return withReader(job, spec, func(r *reader) error {
		if r.isAppended {
			return r.readAppended(use)
		}
		guess, err := r.inferAnyTypes(!r.isMixed)
		if err != nil {
			return err
		}
		err = use(r.newRows(guess))
		if guess.confirmed.Load() || context.Cause(job) != nil {
			return err
		}
		final, failed := r.inferTypes(false)
		if failed != nil || final.parser.Equal(guess.parser) && !r.options.HasRejects {
			return cmp.Or(failed, err)
		}
		return use(r.newRows(final))
	})
}

// Describe returns the Fields and Key that Read would give, without building any rows.
func Describe(job *parallel.Job, spec Spec) (rows Rows, err error) {
	err = withReader(job, spec, func(r *reader) error {
		t, err := r.inferAnyTypes(false)
		if err == nil {
			rows = r.newRows(t)
		}
		return err
	})
	return Rows{Fields: rows.Fields, Key: rows.Key}, err
}

// An inference is an inference state and the parsers that it resolves to.
type inference struct {
	state      *infer.State
	parser     *infer.FieldParser
	partitions []*infer.FieldParser      // the fields that directory names add
	confirmed  atomic.Bool               // every row is known to fit, or is rejected
	checkRows  func(*column.Batch) error // nil if there is no check
	rejects    rejectSpool
}

// maxSampleTasks bounds the tasks that a guess reads to find a field's first value.
const maxSampleTasks = 3

// inferAnyTypes is inferTypes for any mode. The types of accumulated rows are never guessed.
func (r *reader) inferAnyTypes(guess bool) (*inference, error) {
	if r.accumulation != nil {
		return r.inferAccumulated()
	}
	return r.inferTypes(guess)
}

// inferTypes looks at every row or, for a guess, at only as many as give a stable parser.
func (r *reader) inferTypes(guess bool) (*inference, error) {
	type found struct {
		state *infer.State
		file  string
	}
	tasks := mapSplits(r, r.job, func(input int, split format.Split) (found, error) {
		state, err := r.inferSplit(split)
		return found{state, r.inputs[input].name}, err
	})
	state, err := r.mergeStates(r.evidence)
	if err != nil {
		return nil, err
	}
	t := &inference{state: state}
	merge := func(splits []found) error {
		for _, f := range splits {
			if err := t.state.Merge(f.state, f.file); err != nil {
				return fmt.Errorf("%s: %w", f.file, err)
			}
		}
		return nil
	}
	if !guess {
		if err := parallel.Each(r.job, tasks, merge); err != nil {
			return nil, err
		}
	} else {
		done := 0
		for task := range tasks {
			splits, err := parallel.RecoverPanic(task)
			if err = cmp.Or(err, merge(splits)); err != nil {
				return nil, err
			}
			if done++; done < maxSampleTasks && t.state.HasEmptyField() {
				continue
			}
			if r.resolveInference(t) != nil || !t.parser.Stable || len(t.state.FindAliases()) > 0 {
				return r.inferTypes(false)
			}
			return t, nil
		}
	}
	if aliases := t.state.FindAliases(); len(aliases) > 0 && r.options.Aliases == nil {
		r.options.Aliases = aliases
		return r.inferTypes(false)
	}
	t.confirmed.Store(true)
	return t, r.resolveInference(t)
}

// resolveInference sets the parsers of t from its state.
func (r *reader) resolveInference(t *inference) (err error) {
	t.state.KeepStrings(r.storedType)
	if t.parser, err = r.resolve(t.state); err == nil {
		t.partitions, err = r.inferPartitions(t.parser)
	}
	if err == nil && r.spec.CheckRows != nil {
		t.checkRows = r.spec.CheckRows(r.listFields(t))
	}
	return err
}

// readAppended reads new files as the old ones were read, if they fit.
func (r *reader) readAppended(use func(Rows) error) error {
	state, err := r.mergeStates(r.evidence)
	t := &inference{state: state}
	if err == nil {
		err = r.resolveInference(t)
	}
	if err == nil && r.options.HasRejects {
		final, err := r.inferTypes(false)
		if err != nil || !final.parser.Equal(t.parser) {
			return cmp.Or(context.Cause(r.job), ErrRetyped)
		}
		return use(r.newRows(final))
	}
	if err != nil || !t.parser.Stable {
		return ErrRetyped
	}
	// Any error may be caused by the types, and a full read reports the other errors.
	if err = use(r.newRows(t)); !t.confirmed.Load() {
		return cmp.Or(context.Cause(r.job), ErrRetyped)
	}
	return err
}

// mapSplits makes a task of each split of a large input, and of each run of small
// inputs, so that those too are opened and read in parallel.
func mapSplits[T any](r *reader, job *parallel.Job, do func(input int, split format.Split) (T, error)) iter.Seq[parallel.Task[[]T]] {
	run := func(input int, task parallel.Task[format.Split], results []T) ([]T, error) {
		var result T
		split, err := task()
		if err == nil {
			result, err = do(input, split)
		}
		if err != nil {
			return nil, r.inputs[input].wrapError(err)
		}
		return append(results, result), nil
	}
	runAll := func(from, to int) (results []T, err error) {
		for i := from; i < to; i++ {
			for task := range r.inputs[i].splits(job) {
				if results, err = run(i, task, results); err != nil {
					return nil, err
				}
			}
		}
		return results, nil
	}
	return func(yield func(parallel.Task[[]T]) bool) {
		for next := 0; next < len(r.inputs); {
			from, room := next, int64(format.SplitSize(job)/8)
			for ; next < len(r.inputs) && r.inputs[next].weight < room; next++ {
				room -= r.inputs[next].weight + 2<<10 // the fixed cost of opening a file
			}
			if to := next; to > from {
				if !yield(func() ([]T, error) { return runAll(from, to) }) {
					return
				}
				continue
			}
			for task := range r.inputs[from].splits(job) {
				if !yield(func() ([]T, error) { return run(from, task, nil) }) {
					return
				}
			}
			next++
		}
	}
}
