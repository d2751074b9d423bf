// Package incremental computes how a plan's result changes from the changes to
// its inputs. It runs each node's own operator twice, on the input rows that the
// change affects as they were and as they are, so no operator is written twice.
// It finds those rows by key, or through state tables that it builds on first need.
package incremental

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/memory"
	"edk/internal/parallel"
	"edk/pipeline/exec"
	"edk/pipeline/logical"
)

// Input is a stream that a plan reads, now, and how it changed since the last run.
type Input struct {
	New    column.Table
	Change *column.Change // nil if it did not
}

// Previous is what the last run left beside its rows.
type Previous struct {
	RowCount int
	Reports  []exec.CheckReport
	State    map[string]column.Table
	Writer   StateWriter // for the next State
}

// An Update turns the last run's rows into exactly those of a new run.
// For a plain value, each side of Rows has one row, or neither has any.
type Update struct {
	Rows    column.Change
	Reports []exec.CheckReport
	State   map[string]column.Table // already stored
}

// A RebuildError says that a full run is needed or would be faster, and why.
type RebuildError struct{ Reason string }

func (e *RebuildError) Error() string { return e.Reason }

func rebuildErrorf(format string, args ...any) error {
	return &RebuildError{fmt.Sprintf(format, args...)}
}

type updater struct {
	plan     *Plan
	job      *parallel.Job
	exec     *exec.Context // reads the new tables
	inputs   map[string]Input
	previous Previous

	changedRowCount int // of all inputs
	maxFetchRows    int // above this, a full run is faster
	errTooManyRows  error
	reservation     *memory.Reservation
	countedInSize   map[*column.Column]bool

	changes       map[*logical.Node]column.Change
	states        map[*stateDefinition]*stateTable
	before, after exec.Reports
}

// Propagate computes the update to the plan's result.
func (p *Plan) Propagate(job *parallel.Job, previous Previous, inputs map[string]Input) (*Update, error) {
	u := &updater{
		plan: p, job: job, inputs: inputs, previous: previous, before: exec.Reports{}, after: exec.Reports{},
		reservation: job.Pool.NewReservation(), countedInSize: map[*column.Column]bool{},
		changes: map[*logical.Node]column.Change{}, states: map[*stateDefinition]*stateTable{},
	}
	defer u.reservation.Release()
	if err := u.measureInputs(); err != nil {
		return nil, err
	}
	tables := map[string]column.Table{}
	for name, input := range inputs {
		tables[name] = input.New
	}
	u.exec = exec.NewContext(job, p.logical, tables)
	defer u.exec.Close()
	u.openState(p)

	rows, err := u.propagatePlan()
	if failure, ok := errors.AsType[*diag.Error](err); ok { // only a full run finds the first failing row, and counts them all
		return nil, rebuildErrorf("a row fails: %v", failure.Err)
	}
	if err != nil {
		return nil, err
	}
	reports, err := updateReports(previous.Reports, u.before, u.after)
	if err != nil {
		return nil, err
	}
	return &Update{Rows: rows, State: u.listState(), Reports: reports}, nil
}

// measureInputs sets the limits that depend on the inputs' sizes, and rejects a change that is too large.
func (u *updater) measureInputs() error {
	for _, name := range u.plan.logical.NonIncrementalInputs {
		if u.inputs[name].Change != nil {
			return rebuildErrorf("%s changed, and an expression or a partitionedTransform reads all of it", name)
		}
	}
	largest := 0
	for _, input := range u.inputs {
		largest = max(largest, input.New.Len())
	}
	for _, name := range slices.Sorted(maps.Keys(u.inputs)) {
		if c := u.inputs[name].Change; c != nil {
			// An added row is processed once, and a replaced one is also sought, retracted and compared.
			if u.changedRowCount += max(c.Before.Len, c.After.Len); c.After.Len+2*c.Before.Len > largest/4+300 {
				return rebuildErrorf("too many rows of %s changed", name)
			}
		}
	}
	u.maxFetchRows = max(largest/4, maxScannedChunks*u.job.ChunkRows, 4096)
	u.errTooManyRows = rebuildErrorf("the change affects more than %d rows of an input", u.maxFetchRows)
	return nil
}

func (u *updater) isChangedScan(n *logical.Node) bool {
	scan, ok := n.Op.(*logical.Scan)
	return ok && u.inputs[scan.Stream].Change != nil
}

// propagateNode returns how n's rows change, and updates its indexes.
func (u *updater) propagateNode(n *logical.Node) (column.Change, error) {
	if change, ok := u.changes[n]; ok {
		return change, nil
	}
	change, err := u.computeChange(n)
	if err == nil && !change.Empty() {
		err = u.updateIndexes(n, change)
	}
	u.changes[n] = change
	return change, err
}

func (u *updater) computeChange(n *logical.Node) (result column.Change, err error) {
	if u.isChangedScan(n) {
		if result = *u.inputs[n.Op.(*logical.Scan).Stream].Change; n.Pruned == nil {
			return result, nil
		}
		return trimChange(n, result)
	}
	s := u.plan.steps[n]
	if s.rule == nil && n.Find(u.isChangedScan) != nil {
		return result, rebuildErrorf("its %s depends on every input row", n.OpName())
	}
	changes := make([]column.Change, len(s.inputs))
	for i, input := range s.inputs {
		changes[i], err = u.propagateNode(input)
		if err == nil && needsTrimmedInput(s.rule, i) {
			changes[i], err = trimChange(input, changes[i])
			u.changes[input] = changes[i]
		}
		if err != nil {
			return result, err
		}
	}
	if !slices.ContainsFunc(changes, func(c column.Change) bool { return !c.Empty() }) {
		return newEmptyChange(n.Schema), nil
	}
	return s.rule.propagate(u, changes)
}

// needsTrimmedInput reports whether comparing every column of an input pays, because a changed row brings in many more.
func needsTrimmedInput(r rule, input int) bool {
	switch r := r.(type) {
	case rowRule:
		return false
	case probeRule:
		return input == logical.Secondary
	case *statefulAggregate:
		return len(r.buffers) > 0
	}
	return true
}

// propagateTrimmed returns the rows of n that differ.
func (u *updater) propagateTrimmed(n *logical.Node) (column.Change, error) {
	change, err := u.propagateNode(n)
	if err != nil {
		return change, err
	}
	return trimChange(n, change)
}
