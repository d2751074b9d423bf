package source

import (
	"fmt"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source/format"
	"edk/source/infer"
)

// inferAccumulated returns the types of the new rows of files in mode append or merge, given those of the
// earlier ones. It holds back each unterminated last line, or tail, that cannot be read.
func (r *reader) inferAccumulated() (*inference, error) {
	r.storedType = r.getStoredType()
	terminated, err := r.inferTypes(false)
	if terminated == nil {
		return nil, err
	}
	// A tail may be incomplete, so later loads do not take it as evidence. It may resolve err.
	r.checkpoint.Inference = terminated.state
	t, isComplete := terminated, !slices.ContainsFunc(r.inputs, func(in input) bool { return in.progress.tail != nil })
	for !isComplete {
		if t, err = r.inferTails(terminated); err != nil {
			return nil, err
		}
		isComplete = r.readTails(t)
	}
	if err != nil {
		return nil, err
	}
	r.appendTailSplits()
	if earlier, err := r.mergeStates(r.evidence); err == nil {
		if parser, err := earlier.Resolve(); err == nil {
			return t, t.parser.CheckDecimalMarks(parser)
		}
	}
	return t, nil
}

// getStoredType returns the struct of the stored fields, without those to which only a revoked tail may have given a type.
func (r *reader) getStoredType() column.Type {
	if r.spec.Previous.Rows == nil {
		return column.Type{}
	}
	fields := slices.Clone(r.spec.Previous.Rows.Schema().Fields)
	if r.evidence != nil && len(r.accumulation.RevokedTails) > 0 {
		for _, state := range r.evidence.Fields {
			if i := column.Lookup(fields, state.Name); i >= 0 && state.Seen == 0 {
				fields[i].Type = column.Type{}
			}
		}
	}
	return column.StructOf(fields...)
}

// mergeStates returns a new state that holds those of states that are not nil.
func (r *reader) mergeStates(states ...*infer.State) (*infer.State, error) {
	merged := r.newState()
	for _, state := range states {
		if state == nil {
			continue
		}
		if err := merged.Merge(state, ""); err != nil {
			return nil, err
		}
	}
	merged.KeepStrings(r.storedType)
	return merged, nil
}

// inferTails returns the types of the terminated rows together with the tails that fit them.
func (r *reader) inferTails(terminated *inference) (*inference, error) {
	states := []*infer.State{terminated.state}
	for _, in := range r.inputs {
		if in.progress.tail == nil {
			continue
		}
		state := r.newState()
		err := in.progress.tail.Copy().Infer(state)
		if err == nil && terminated.parser != nil {
			err = r.checkTailTypes(terminated, state, in.format)
		}
		if err != nil {
			in.progress.holdTail(err)
		} else {
			states = append(states, state)
		}
	}
	state, err := r.mergeStates(states...)
	if err != nil {
		return nil, err
	}
	t := &inference{state: state}
	t.confirmed.Store(true)
	return t, r.resolveInference(t)
}

// checkTailTypes fails if a tail, whose state is given, conflicts with the other rows. The last cell of
// a delimited line may be cut short, so that cell may widen its field's type but not make it a string.
func (r *reader) checkTailTypes(terminated *inference, tail *infer.State, formatName string) error {
	state, err := r.mergeStates(terminated.state, tail)
	if err != nil {
		return err
	}
	parser, err := state.Resolve()
	if err != nil || isJSON(formatName) {
		return err
	}
	name := tail.Fields[len(tail.Fields)-1].Name
	actual := lookupType(parser.Type, name)
	for _, expected := range []column.Type{lookupType(terminated.parser.Type, name), lookupType(r.storedType, name)} {
		if _, ok := column.Unify(expected, actual); !ok && !tail.Fields[len(tail.Fields)-1].IsDeclared() {
			return fmt.Errorf("field %q is not of type %s, as it is in the other rows", name, expected)
		}
	}
	return nil
}

// lookupType returns the type of the named field of a struct, or the null type.
func lookupType(row column.Type, name string) column.Type {
	if i := column.Lookup(row.Fields, name); i >= 0 {
		return row.Fields[i].Type
	}
	return column.Type{}
}

func (p *fileProgress) holdTail(cause error) { p.tail, p.warning = nil, cause.Error() }

// readTails converts the tails, and reports whether it held back none, which would have affected t.
func (r *reader) readTails(t *inference) (isComplete bool) {
	r.accumulation.Tails, isComplete = nil, true
	for i, in := range r.inputs {
		if in.progress.tail == nil {
			continue
		}
		if b, err := r.convertSplit(i, in.progress.tail.Copy(), t, true); err != nil {
			in.progress.holdTail(err)
			isComplete = false
		} else if r.source.KeepsLastDuplicate() {
			r.accumulation.Tails = append(r.accumulation.Tails, b)
		}
	}
	return isComplete
}

// appendTailSplits makes each tail the last split of its input, unless it is in FileLoad.Tails.
func (r *reader) appendTailSplits() {
	for i, in := range r.inputs {
		if in.progress.tail == nil || r.source.KeepsLastDuplicate() {
			continue
		}
		r.inputs[i].splits = func(job *parallel.Job) format.Splits {
			return func(yield func(parallel.Task[format.Split]) bool) {
				for task := range in.splits(job) {
					if !yield(task) {
						return
					}
				}
				yield(parallel.Done[format.Split](in.progress.tail.Copy()))
			}
		}
	}
}
