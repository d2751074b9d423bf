package bind

import (
	"cmp"
	"slices"
	"time"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/pipeline/logical"
	"edk/template"
)

// History is what a snapshot stage continues from.
type History struct {
	// Schema describes the stored history. It is nil if there is none.
	Schema *column.Schema
	// AllowLoss discards the stored fields, or the whole history, that do not fit the input.
	AllowLoss bool
	// Now is the time of the changes that this run records. Unlike Env.Now, a write moves it.
	Now time.Time
}

// validityFields end every history's fields.
var validityFields = []column.Field{{Name: "valid_from", Type: column.Timestamp.Type()}, {Name: "valid_to", Type: column.Timestamp.Type()}}

func (b *binder) bindSnapshot(input *logical.Node, stage *template.Snapshot) *logical.Node {
	if !b.checkSnapshotInput(input, stage.Pos) {
		return nil
	}
	b.hasSnapshot = true
	schema, stored := b.mergeHistorySchema(input.Schema, stage.Pos)
	s := b.newRowScope(input)
	op := &logical.Snapshot{
		Current:   convertToHistory(input.Schema, schema.Key[:len(input.Schema.Key)], schema.Fields[:len(input.Schema.Fields)]),
		Stored:    convertToHistory(stored, schema.Key, schema.Fields),
		UpdatedAt: s.bindUpdatedAt(stage.UpdatedAt), Now: b.env.History.Now,
	}
	for _, name := range stage.Track {
		op.Tracked = append(op.Tracked, b.resolveField(s.fields, name))
	}
	for field := 0; stage.Track == nil && field < len(input.Schema.Fields); field++ {
		op.Tracked = append(op.Tracked, field)
	}
	for _, e := range slices.Concat(op.Current.Key, op.Current.Fields, op.Stored.Key, op.Stored.Fields) {
		e.Source = newSource("converting "+cmp.Or(e.Uncast().Name, "the key")+" to "+e.Type.String(), stage.Pos)
	}
	return newNode(op, schema, input, newNode(&logical.Scan{Stream: logical.HistoryStream}, stored))
}

func (b *binder) checkSnapshotInput(input *logical.Node, pos diag.Pos) bool {
	diagnosticCount := len(b.diagnostics)
	switch {
	case b.partition != nil:
		b.diagnostics.Addf(pos, "snapshot cannot be used inside partitionedTransform").Hintf("put it after; the key includes the partition values")
	case b.hasSnapshot:
		b.diagnostics.Addf(pos, "a pipeline can have only one snapshot stage").Hintf("put this one in another pipeline")
	case input.Schema.Positional:
		b.diagnostics.Addf(pos, "snapshot needs rows with a key, but its input is keyed by position").
			Hintf("give the source a key, or set output_key in a select stage")
	}
	for _, f := range validityFields {
		if column.Lookup(input.Schema.Fields, f.Name) >= 0 {
			b.diagnostics.Addf(pos, "snapshot adds the field %q, which its input already has", f.Name).Hintf("rename it first, with renameFields")
		}
	}
	return len(b.diagnostics) == diagnosticCount
}

// bindUpdatedAt binds the time of a change. It is evaluated only for the changes that
// this run records, so its now() is their time and is no reason to run the pipeline again.
func (s *scope) bindUpdatedAt(source template.Expr) *logical.Expr {
	e := logical.NewNull(logical.Source{})
	if source.Given() {
		usesNow := s.binder.usesNow
		s.Now = s.binder.env.History.Now
		e = s.bindFieldOrExpr(source)
		s.binder.usesNow = usesNow
	}
	if kind := e.Type.Kind; kind != column.Timestamp && kind != column.Date && kind != column.Null {
		s.binder.errorf(e, "updated_at must be a timestamp or a date, but %s is of type %s", source.Text, e.Type).
			Hintf("convert it with timestamp() or parseTime()")
	}
	return e
}

// mergeHistorySchema returns a schema that holds both the rows of input and the stored history, and that of the history to read.
func (b *binder) mergeHistorySchema(input column.Schema, pos diag.Pos) (merged, stored column.Schema) {
	history := b.env.History
	initial := column.Schema{
		Key:    slices.Concat(input.Key, []column.Field{{Type: column.Int.Type()}}),
		Fields: slices.Concat(input.Fields, validityFields),
	}
	if history.Schema == nil {
		return initial, initial
	}
	stored = *history.Schema
	key, ok := mergeHistoryKey(input, stored)
	if !ok {
		if !history.AllowLoss {
			b.diagnostics.Addf(pos, "pipeline %q has a history, and the key of its input has changed", b.pipelineName).
				Hintf("restore the key, or pass --overwrite %s to start a new history", diag.QuoteArgument(b.pipelineName))
		}
		return initial, initial
	}
	fields := slices.Clone(input.Fields)
	storedFields := stored.Fields[:len(stored.Fields)-len(validityFields)]
	for i, index := range column.MatchFields(storedFields, input.Fields) {
		old := storedFields[i]
		if index < 0 {
			if !history.AllowLoss {
				fields = append(fields, old)
			}
		} else if wide, ok := column.Unify(old.Type, fields[index].Type); ok {
			fields[index].Type = wide
		} else if !history.AllowLoss {
			b.diagnostics.Addf(pos, "pipeline %q has a history in which %q is of type %s, but it is now of type %s", b.pipelineName, old.Name, old.Type, fields[index].Type).
				Hintf("convert or rename the field before this stage, or pass --overwrite %s to discard its stored values", diag.QuoteArgument(b.pipelineName))
		}
	}
	for _, part := range key {
		if index := column.Lookup(fields, part.Name); part.Name != "" && index >= 0 {
			fields[index].Type = part.Type
		}
	}
	return column.Schema{Key: key, Fields: append(fields, validityFields...)}, stored
}

// mergeHistoryKey returns the key of the merged history. ok is false unless
// each part of input's key is the stored one, possibly widened or renamed.
func mergeHistoryKey(input, stored column.Schema) (key []column.Field, ok bool) {
	if len(stored.Key) != len(input.Key)+1 {
		return nil, false
	}
	key = slices.Clone(stored.Key)
	for i, part := range input.Key {
		old := stored.Key[i]
		isOtherField := part.Name != old.Name && (column.Lookup(stored.Fields, part.Name) >= 0 || column.Lookup(input.Fields, old.Name) >= 0)
		wide, ok := column.Unify(old.Type, part.Type)
		if !ok || isOtherField {
			return nil, false
		}
		key[i] = column.Field{Name: part.Name, Type: wide}
	}
	return key, true
}

// convertToHistory returns the expressions that give key and fields from rows of schema from. A field that from lacks is null.
func convertToHistory(from column.Schema, key, fields []column.Field) (input logical.SnapshotInput) {
	for i, part := range key {
		input.Key = append(input.Key, logical.NewKeyRef(from, i).CastTo(part.Type, logical.CastOrError))
	}
	for i, index := range column.MatchFields(fields, from.Fields) {
		e := logical.NewNull(logical.Source{})
		if part := column.Lookup(key, fields[i].Name); part >= 0 && fields[i].Name != "" {
			e = logical.NewKeyRef(from, part)
		} else if index >= 0 {
			if _, fits := column.Unify(from.Fields[index].Type, fields[i].Type); fits {
				e = logical.NewFieldRef(from, index)
			}
		}
		input.Fields = append(input.Fields, e.CastTo(fields[i].Type, logical.CastOrError))
	}
	return input
}
