// Package pipeline binds a declared pipeline to a logical plan, and runs the plan
// over tables: in full, or on only the rows that a change affects. It knows
// nothing of where tables are stored.
package pipeline

import (
	"edk/internal/column"
	"edk/internal/parallel"
	"edk/pipeline/bind"
	"edk/pipeline/exec"
	"edk/pipeline/incremental"
	"edk/pipeline/logical"
	"edk/pipeline/optimize"
	"edk/template"
	"sync/atomic"
)

// Semantics is raised whenever the same definition and inputs would give other
// rows, so that stored streams are rebuilt.
const Semantics = 1

// The types of the sub-packages that callers need.
type (
	Env          = bind.Env
	Query        = bind.Query
	Explanation  = logical.Plan
	Output       = exec.Output
	CheckReport  = exec.CheckReport
	Input        = incremental.Input
	Previous     = incremental.Previous
	Update       = incremental.Update
	RebuildError = incremental.RebuildError
)

// Tables has each stream that a plan reads, by its name as the template writes it.
type Tables = map[string]column.Table

// A Plan is a pipeline or query that has been checked against its inputs' types.
type Plan struct {
	logical *logical.Plan
	rules   []optimize.Rule
	update  atomic.Pointer[updatePlan]
}

func newPlan(plan *logical.Plan, err error) (*Plan, error) {
	if err != nil {
		return nil, err
	}
	plan.Root = plan.Root.MarkStateful()
	return &Plan{logical: plan, rules: optimize.Rules}, nil
}

// ListInputs returns every stream that p names, in stages or expressions.
func ListInputs(p *template.Pipeline) []template.Name {
	if p.SQL != nil {
		return listSQLInputs(p.SQL)
	}
	return bind.ListInputs(p)
}

// Compile checks p. The error is a diag.List of all its diagnostics.
func Compile(p *template.Pipeline, env Env) (*Plan, error) {
	if p.SQL != nil {
		return compileSQLPipeline(p, env)
	}
	return newPlan(bind.Pipeline(p, env))
}

// CompileQuery checks q against the schema of its stream.
func CompileQuery(q Query, schema column.Schema, env Env) (*Plan, error) {
	return newPlan(q.Bind(schema, env))
}

// Schema describes the result.
func (p *Plan) Schema() column.Schema { return p.logical.Root.Schema }

// Vars returns the sorted names of the vars that the plan reads.
func (p *Plan) Vars() []string { return p.logical.Vars }

// Explain returns the optimized plan, given the row count of each input for which that is known.
func (p *Plan) Explain(rowCounts map[string]int) *Explanation {
	return optimize.Apply(p.logical, p.rules, optimize.Statistics{RowCounts: rowCounts})
}

// ExplainOn returns the optimized plan that Run executes on tables.
func (p *Plan) ExplainOn(tables Tables) *Explanation {
	statistics := optimize.Statistics{RowCounts: map[string]int{}}
	for name, table := range tables {
		statistics.RowCounts[name] = table.Len()
	}
	statistics.SampleScan = func(scan *logical.Node) ([]*column.Batch, float64) {
		return exec.SampleScan(tables[scan.Op.(*logical.Scan).Stream], scan)
	}
	return optimize.Apply(p.logical, p.rules, statistics)
}

func (p *Plan) newContext(job *parallel.Job, tables Tables) *exec.Context {
	return exec.NewContext(job, p.ExplainOn(tables), tables)
}

// Analyze runs the plan, discards its rows, and returns the optimized plan with each operator's metrics.
func (p *Plan) Analyze(job *parallel.Job, tables Tables) (*Explanation, error) {
	c := p.newContext(job, tables)
	defer c.Close()
	return c.Analyze()
}

// Run computes the result. The output's streams and their batches are valid only until use returns.
func (p *Plan) Run(job *parallel.Job, tables Tables, use func(Output) error) ([]CheckReport, error) {
	c := p.newContext(job, tables)
	defer c.Close()
	return c.Run(use)
}

// Stream returns the result as a stream that runs the plan each time it is ranged over.
func (p *Plan) Stream(job *parallel.Job, tables Tables) column.BatchStream {
	return func(yield func(column.Task) bool) {
		_, _ = p.Run(job, tables, func(out Output) error { // a failure is one of the tasks
			out.Rows(yield)
			return nil
		})
	}
}

// ScanFirst returns the first rowCount rows of a table, and reads no further.
func ScanFirst(job *parallel.Job, table column.Table, rowCount int) column.BatchStream {
	plan, _ := CompileQuery(Query{Limit: &rowCount}, table.Schema(), Env{}) // only a condition can be invalid
	return plan.Stream(job, Tables{"": table})
}
