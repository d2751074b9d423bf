package infer

import (
	"fmt"

	"edk/internal/column"
)

// This file relates the state of new rows to the rows that a source has accumulated.

// KeepStrings makes each value that stored, the type of earlier rows, holds as a string resolve to a string, with its text unchanged.
func (e *State) KeepStrings(stored column.Type) {
	switch {
	case e.IsDeclared():
	case stored.Kind == column.String && e.Seen&shapeFlags == seenScalar && !e.isLayoutForced:
		e.RuledOut, e.Seen = anyFormat, e.Seen|seenValue
	case stored.Kind == column.List && e.Items != nil:
		e.Items.KeepStrings(stored.Item())
	case stored.Kind == column.Struct:
		for _, f := range stored.Fields {
			if own := e.index[f.Name]; own != nil {
				own.KeepStrings(f.Type)
			}
		}
	}
}

// CheckDecimalMarks fails if r reads a field with a decimal comma that earlier read with a decimal point.
func (r *FieldParser) CheckDecimalMarks(earlier *FieldParser) error {
	for _, f := range earlier.Fields {
		if i, ok := r.index[f.Name]; ok && i != Ignored && f.format&pointFormats != 0 && r.Fields[i].format&commaFormats != 0 && f.Type.Kind == column.Double && !f.IsDeclared() {
			return fmt.Errorf(`field %q has decimal commas in the new rows, but its stored rows were read with a decimal point; `+
				`add decimal: "," and, if they were misread, pass --reload`, f.Name)
		}
	}
	return nil
}
