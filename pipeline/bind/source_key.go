package bind

import (
	"maps"
	"slices"

	"edk/internal/column"
	"edk/pipeline/logical"
	"edk/template"
)

// A SourceKey is a source's bound key.
type SourceKey struct {
	// Exprs expect each row's position in its file as a hidden key. They are nil for a source keyed by position.
	Exprs      []*logical.Expr
	Schema     column.Schema // of the keyed rows
	DeleteWhen *logical.Expr // nil if the source has none
	Vars       []string
}

// NewSourceKey binds key and deleteWhen over a source's fields, whose timestamps are in sourceZone.
func NewSourceKey(key []template.Expr, deleteWhen template.Expr, fields []column.Field, sourceZone string, env Env) (SourceKey, error) {
	if key == nil {
		return SourceKey{Schema: column.PositionalSchema(fields)}, nil
	}
	b := newBinder(env)
	scope := b.newScope(column.PositionalSchema(fields).WithZone(sourceZone), 1)
	exprs := scope.bindTuple(key...)
	var condition *logical.Expr
	if deleteWhen.Given() {
		condition = scope.bindCondition(deleteWhen)
	}
	schema := column.Schema{Key: b.describeKey(exprs), Fields: fields}
	return SourceKey{exprs, schema, condition, slices.Sorted(maps.Keys(b.vars))}, b.diagnostics.Err()
}
