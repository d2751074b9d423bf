// Package exec runs logical plans. The planner picks a physical operator for
// each node, and each operator turns its inputs' batch streams into its own.
package exec

import (
	"sync"

	"edk/internal/column"
	"edk/internal/expr"
	"edk/internal/memory"
	"edk/internal/parallel"
	"edk/internal/spill"
	"edk/pipeline/logical"
)

// An execution is the state that all operators of one run share.
type execution struct {
	plan     *logical.Plan
	tables   map[string]column.Table
	analyze  bool
	programs sync.Map // *expr.Expr to *expr.Program

	mu           sync.Mutex
	operators    map[*logical.Node]*operatorState
	reservations []*memory.Reservation // released by Close
}

// A Context is what an operator runs with. Close it after its streams have run.
type Context struct {
	*execution

	job   *parallel.Job
	spill *spill.File // the current operator's
	// largestInput is the row count of the longest table: an estimate of how many rows probe a join.
	largestInput   int
	lookups        map[string]func() (*expr.Input, error)
	partition      map[logical.PartitionSide]column.BatchStream
	recursion      *recursion // the innermost one that is running, or nil
	workingTables  map[string]column.BatchStream
	runtimeFilters map[int]*runtimeFilter // of the joins above, by id
	isFullRun      bool
	side           UpdateSide

	reports   Reports                                 // nil discards them
	saveState func(*logical.Node, column.BatchStream) // takes a stateful aggregate's state; may be nil
	// savesAnyState saves a state even if it is about as long as the aggregate's input.
	savesAnyState bool
	// locateRow, if not nil, names a row of a source that has no key yet.
	locateRow func(positions *column.Column, row int) string
}

// NewContext prepares to run plan. tables has each stream that it reads.
func NewContext(job *parallel.Job, plan *logical.Plan, tables map[string]column.Table) *Context {
	width := 0
	if plan.Root != nil {
		plan.Root.Find(func(n *logical.Node) bool {
			width = max(width, len(n.Schema.Fields)-len(n.Pruned))
			return false
		})
	}
	c := &Context{
		execution: &execution{plan: plan, tables: tables, operators: map[*logical.Node]*operatorState{}},
		job:       job.ScaleToWidth(width), lookups: map[string]func() (*expr.Input, error){},
	}
	for name, table := range tables {
		c.largestInput = max(c.largestInput, table.Len())
		c.lookups[name] = c.newLookup(table)
	}
	return c
}

// Close frees the operators' spill files.
func (c *Context) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, state := range c.operators {
		state.spill.Close()
	}
	for _, reservation := range c.reservations {
		reservation.Release()
	}
}

// reserveUntilClose returns a reservation that Close releases.
func (c *Context) reserveUntilClose() *memory.Reservation {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reservations = append(c.reservations, c.job.Pool.NewReservation())
	return c.reservations[len(c.reservations)-1]
}

// HasSpilled reports whether an operator has written to its spill file. Columns that it produced may then be unreadable after Close.
func (c *Context) HasSpilled() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, state := range c.operators {
		if state.spill.Size() > 0 {
			return true
		}
	}
	return false
}

// newLookup reads a table for expressions when one first needs it.
func (c *Context) newLookup(table column.Table) func() (*expr.Input, error) {
	return sync.OnceValues(func() (*expr.Input, error) {
		rows, err := column.Collect(c.job, table.Schema(), table.Scan())
		if err != nil {
			return nil, err
		}
		return expr.NewInput(table.Schema(), rows), nil
	})
}

func (c *Context) lookUpInput(name string) (*expr.Input, error) { return c.lookups[name]() }

// Output is the result of a run.
type Output struct {
	Rows column.BatchStream
	// State, called after Rows has run, gives the accumulators that speed up a
	// later update and are worth storing, by name.
	State func() map[string]SavedState
}

// A SavedState is the rows of an AggregateState.
type SavedState struct {
	Schema column.Schema
	Rows   column.BatchStream
}

// Run executes the whole plan. The output's streams and their batches are valid only until use returns.
func (c *Context) Run(use func(Output) error) ([]CheckReport, error) {
	states, saved := map[string]SavedState{}, c.plan.FindSavedAggregates()
	c.reports, c.saveState = Reports{}, func(n *logical.Node, rows column.BatchStream) {
		name := n.Op.(*logical.Aggregate).StateName
		if state, err := NewAggregateState(n); err == nil && saved[name] != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			states[name] = SavedState{state.Schema, rows}
		}
	}
	c.isFullRun = true
	rows, err := c.executeRoot()
	if err == nil {
		err = use(Output{Rows: rows, State: func() map[string]SavedState { return states }})
	}
	return c.reports.List(), err
}

// Execute returns n's rows. The stream can be ranged over more than once.
func (c *Context) Execute(n *logical.Node) column.BatchStream {
	if n.IsShared() { // it executes its input itself, once for all consumers
		return c.runOperator(n, nil)
	}
	inputs := make([]column.BatchStream, len(n.Inputs))
	for i, input := range n.Inputs {
		inputs[i] = c.Execute(input)
	}
	return c.runOperator(n, inputs)
}

// ExecuteOn runs n's operator alone, on the given rows of each input. reports may be nil.
func (c *Context) ExecuteOn(n *logical.Node, reports Reports, rows ...*column.Batch) column.BatchStream {
	inputs := make([]column.BatchStream, len(rows))
	for i, b := range rows {
		inputs[i] = column.NewStream(b)
	}
	partial := c.withoutSharing()
	partial.reports = reports
	return partial.runOperator(n, inputs)
}

// ExecuteOnStreams runs n's operator alone, on a stream for each input, and discards its reports.
func (c *Context) ExecuteOnStreams(n *logical.Node, inputs ...column.BatchStream) column.BatchStream {
	return c.withoutSharing().runOperator(n, inputs)
}

// withoutSharing returns a context for an operator that sees only part of its
// input, so that a join's build side is not worth storing once for all batches.
func (c *Context) withoutSharing() *Context {
	partial := *c
	partial.largestInput = 0
	return &partial
}

func (c *Context) runOperator(n *logical.Node, inputs []column.BatchStream) column.BatchStream {
	state, err := c.getOperator(n)
	if err != nil {
		return column.NewDeferredStream(func() (column.BatchStream, error) { return nil, err })
	}
	own := *c
	own.spill, own.job = state.spill, c.job.WithPool(state.pool)
	stream := state.run(&own, inputs)
	if c.analyze {
		return state.measure(stream)
	}
	return stream
}

// getOperator plans n's operator on first use.
func (c *Context) getOperator(n *logical.Node) (*operatorState, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if state := c.operators[n]; state != nil {
		return state, nil
	}
	name, run, err := planOperator(n)
	if err != nil {
		return nil, err
	}
	state := &operatorState{name: name, run: run, spill: spill.NewFile(c.job.TempDir), pool: c.job.Pool.NewChild()}
	c.operators[n] = state
	return state, nil
}
