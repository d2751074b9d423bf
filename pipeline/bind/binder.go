// Package bind resolves names and types in a template's stages, and turns them into a logical plan.
package bind

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/pipeline/logical"
	"edk/template"
)

// Env is what a pipeline may name.
type Env struct {
	// Schemas describes a stream, given its name as the template writes it.
	Schemas func(name string) (column.Schema, error)
	Vars    template.Vars
	// Zone is the template's top-level timezone, or empty. A pipeline brings its own.
	Zone string
	// Now is the value of now(). If it is zero, a call is an error.
	Now     time.Time
	History History
}

// A binder records a diagnostic and continues, giving the invalid expression the
// null type, which causes no further diagnostics. A method that cannot tell its
// result's fields returns nil.
type binder struct {
	*planState

	sourceName string // the stream that the stages start from

	// Inside a partitionedTransform, stages run once over all partitions, and treat
	// the first partitionParts parts of each key as one more thing to group by.
	partitionParts int
	partition      *partitionScope // nil outside one
}

// planState is shared by the binders of one plan.
type planState struct {
	env                  Env
	diagnostics          diag.List
	vars                 map[string]bool
	nonIncrementalInputs map[string]bool
	reportCount          int
	execCount            int
	hasSnapshot          bool
	usesNow              bool
	pipelineName         string
	macroNotes           []diag.Note // of the stage being bound
}

func newBinder(env Env) *binder {
	return &binder{planState: &planState{env: env, vars: map[string]bool{}, nonIncrementalInputs: map[string]bool{}}}
}

func (b *binder) finishPlan(owner string, root *logical.Node) (*logical.Plan, error) {
	if err := b.diagnostics.Err(); err != nil {
		return nil, err
	}
	return &logical.Plan{
		Owner: owner, Root: root, Vars: slices.Sorted(maps.Keys(b.vars)), UsesNow: b.usesNow,
		NonIncrementalInputs: slices.Sorted(maps.Keys(b.nonIncrementalInputs)),
	}, nil
}

// ListInputs returns every stream that p names, in stages or expressions.
func ListInputs(p *template.Pipeline) (names []template.Name) {
	p.Walk(func(n template.Name) { names = append(names, n) }, func(e template.Expr, isLocal func(string) bool) {
		for _, input := range listExprInputs(e) {
			if !isLocal(input.Name) {
				names = append(names, template.Name{Text: input.Name, Pos: input.Pos})
			}
		}
	})
	return names
}

// Pipeline binds p. The error is a diag.List of all its diagnostics.
func Pipeline(p *template.Pipeline, env Env) (*logical.Plan, error) {
	env.Zone = p.DefaultZone
	b := newBinder(env)
	b.sourceName, b.pipelineName = template.BareName(p.From.Text), p.Name.Text
	root := b.bindStream(p.From)
	if root != nil {
		root = b.bindStages(root, p.Stages)
	}
	return b.finishPlan(fmt.Sprintf("pipeline %q", p.Name.Text), root)
}

func (b *binder) bindStream(name template.Name) *logical.Node {
	if side := b.partition.findSide(name.Text); side != nil {
		return side
	}
	schema, err := b.env.Schemas(name.Text)
	if err != nil {
		diagnostic := &diag.Error{Err: err}
		if known, ok := errors.AsType[*diag.Error](err); ok {
			*diagnostic = *known
		}
		diagnostic.Pos = name.Pos
		b.diagnostics.Add(diagnostic)
		return nil
	}
	if b.partition != nil {
		b.nonIncrementalInputs[name.Text] = true
	}
	return &logical.Node{Op: &logical.Scan{Stream: name.Text}, Schema: schema, Scalar: schema.Plain()}
}

// bindCollection returns a stage's further input, and how many parts of its key
// are partition values: none, for a stream that every partition reads whole.
func (b *binder) bindCollection(name template.Name) (n *logical.Node, partitionParts int) {
	if n = b.bindStream(name); n == nil {
		return nil, 0
	}
	if n.Scalar {
		b.diagnostics.Addf(name.Pos, "%q is a plain value, not a collection", name.Text).
			Hintf("read it in an expression, as inputs[%q]", name.Text)
		return nil, 0
	}
	if b.partition.findSide(name.Text) != nil {
		partitionParts = b.partitionParts
	}
	return mergePartitions(n), partitionParts
}

func (b *binder) bindStages(input *logical.Node, stages template.Stages) *logical.Node {
	for _, stage := range stages {
		diagnosticCount := len(b.diagnostics)
		b.macroNotes = stage.Header().MacroNotes
		input = b.bindStage(input, stage)
		if b.diagnostics[diagnosticCount:].AddNotes(stage.Header().MacroNotes...); input == nil {
			return nil
		}
	}
	return input
}

func (b *binder) bindStage(input *logical.Node, stage template.Stage) *logical.Node {
	switch s := stage.(type) {
	case *template.Transform:
		return b.bindTransform(input, s)
	case *template.Check:
		return b.bindCheck(mergePartitions(input), s)
	case *template.Disaggregate:
		return b.bindDisaggregate(mergePartitions(input), s)
	}
	if head := stage.Header(); input.Scalar {
		b.diagnostics.Addf(head.Pos, "%s needs a collection, but its input is a plain value of type %s", head.Keyword, input.Schema.Fields[0].Type).
			Hintf("compute one value from another with transform")
		return nil
	}
	if s, ok := stage.(*template.PartitionedTransform); ok {
		return b.bindPartitionedTransform(input, s)
	}
	return b.bindCollectionStage(mergePartitions(input), stage)
}

func (b *binder) bindCollectionStage(input *logical.Node, stage template.Stage) *logical.Node {
	switch s := stage.(type) {
	case *template.Filter:
		return logical.NewFilter(input, b.newRowScope(input).bindCondition(s.Condition))
	case *template.WithFields:
		return b.bindWithFields(input, s)
	case *template.Select:
		names, exprs := b.newRowScope(input).bindSelections(s.Selections)
		return b.bindOutputKey(logical.NewProject(input, names, exprs), s.OutputKey)
	case *template.DropFields:
		return b.bindDropFields(input, s)
	case *template.RenameFields:
		return b.bindRenameFields(input, s)
	case *template.Distinct:
		return b.bindDistinct(input, s)
	case *template.Sort:
		return b.bindSort(input, s)
	case *template.Limit:
		return newNode(&logical.Limit{Count: s.Rows, PartitionParts: b.partitionParts}, input.Schema, input)
	case *template.Aggregate:
		return b.bindAggregate(input, s)
	case *template.Hierarchy:
		return b.bindHierarchy(input, s)
	case *template.Exec:
		return b.bindExec(input, s)
	case *template.Pivot:
		return b.bindPivot(input, s)
	case *template.Unpivot:
		return b.bindUnpivot(input, s)
	case *template.Window:
		return b.bindWindow(input, s)
	case *template.Join:
		return b.bindJoin(input, s)
	case *template.AsOfJoin:
		return b.bindAsOfJoin(input, s)
	case *template.Concatenate:
		return b.bindConcatenate(input, s)
	case *template.Snapshot:
		return b.bindSnapshot(input, s)
	case *template.PartitionBy:
		return b.bindPartitionBy(input, s)
	default: // merge, which the caller has applied
		return input
	}
}

func newNode(op logical.Operation, schema column.Schema, inputs ...*logical.Node) *logical.Node {
	return &logical.Node{Op: op, Schema: schema, Inputs: inputs}
}

// newReport numbers the report of the stage being bound.
func (b *binder) newReport(level, message string, pos diag.Pos) logical.Report {
	b.reportCount++
	return logical.Report{Index: b.reportCount, Level: level, Message: message, Pos: logical.Position(pos)}
}
