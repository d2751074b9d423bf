package bind

import (
	"math"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/expr"
	"edk/pipeline/logical"
	"edk/template"
)

// A Query selects rows and fields of one collection.
type Query struct {
	Stream string
	// KeyPrefix has one value for each of the key's first parts.
	KeyPrefix []*column.Vector
	// Where is a CEL condition, or empty. CostLimit, if positive, bounds its work on one row.
	Where     string
	CostLimit int
	Offset    int
	Limit     *int  // nil is all rows
	Fields    []int // indexes; nil is all fields
}

// Bind returns the plan that answers q from a stream of the given schema.
func (q Query) Bind(schema column.Schema, env Env) (*logical.Plan, error) {
	b, scan := newBinder(env), &logical.Scan{Stream: q.Stream}
	for _, value := range q.KeyPrefix {
		scan.KeyPrefix = append(scan.KeyPrefix, expr.NewConstant(value))
	}
	root := newNode(scan, schema)
	if q.Where != "" {
		s := b.newRowScope(root)
		s.Limit = q.CostLimit
		pos := diag.Pos{File: &diag.File{Name: "where", Text: q.Where}, Line: 1, Column: 1}
		root = logical.NewFilter(root, s.bindCondition(template.Expr{Text: q.Where, Pos: pos}))
	}
	if q.Limit != nil || q.Offset > 0 {
		limit := &logical.Limit{Offset: q.Offset, Count: math.MaxInt, StopEarly: true}
		if q.Limit != nil {
			limit.Count = *q.Limit
		}
		root = newNode(limit, schema, root)
	}
	if q.Fields != nil {
		root = logical.NewProject(root, column.Gather(column.Names(schema.Fields), q.Fields), column.Gather(logical.NewFieldRefs(schema), q.Fields))
	}
	plan, err := b.finishPlan("the condition", root)
	if err == nil {
		plan.CostLimit = q.CostLimit
	}
	return plan, err
}
