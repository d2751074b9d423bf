package workspaces

import (
	"bytes"
	"encoding/json"

	"edk/internal/column"
	"edk/internal/text"
	"edk/store"
)

const (
	added   = "added"
	changed = "changed"
	removed = "removed"
)

// A RowChange is one row of a Diff. Before and After are JSON objects, or plain values, or null.
type RowChange struct {
	Change string          `json:"change"` // added, removed or changed
	Key    json.RawMessage `json:"key"`
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
}

// AppendJSON appends the change as one line of JSON, without the newline.
func (c RowChange) AppendJSON(dst []byte) []byte { return c.appendMembers(append(dst, '{')) }

// appendMembers appends the JSON that follows the opening brace.
func (c RowChange) appendMembers(dst []byte) []byte {
	dst = text.AppendQuoted(append(dst, `"change":`...), c.Change)
	dst = append(append(dst, `,"key":`...), c.Key...)
	dst = append(append(dst, `,"before":`...), c.Before...)
	return append(append(append(dst, `,"after":`...), c.After...), '}')
}

// alignRows is column.Align for sides that may be empty, or plain values.
func alignRows(a, b rowFormatter) (inA, inB []int32) {
	if a.rowCount > 0 && b.rowCount > 0 && len(a.key) > 0 {
		return column.Align(a.key, b.key)
	}
	row := func(i, rows int) int32 {
		if i >= rows {
			return -1
		}
		return int32(i)
	}
	for i := range max(a.rowCount, b.rowCount) {
		inA, inB = append(inA, row(i, a.rowCount)), append(inB, row(i, b.rowCount))
	}
	return inA, inB
}

// compareRows compares row i of before with row j of after; -1 is an absent
// row. Change is empty if their JSON is equal.
func compareRows(before rowFormatter, i int, after rowFormatter, j int) RowChange {
	row := RowChange{Before: before.formatRow(i), After: after.formatRow(j)}
	switch {
	case i < 0 && j < 0:
	case i < 0:
		row.Change, row.Key = added, after.formatKey(j)
	case j < 0:
		row.Change, row.Key = removed, before.formatKey(i)
	case !bytes.Equal(row.Before, row.After):
		row.Change, row.Key = changed, after.formatKey(j)
	}
	return row
}

// A rowFormatter formats a batch's rows as JSON.
type rowFormatter struct {
	rowCount int
	key      []*column.Vector
	tuple    *column.Vector // the key as one value
	value    *column.Vector // a struct of the fields, or the plain value
}

func newRowFormatter(t *store.Table, b *Batch) (p rowFormatter, err error) {
	if b.Len == 0 {
		return p, nil
	}
	all, err := column.Vectors(b.All())
	if err != nil {
		return p, err
	}
	if t.Schema().Plain() {
		return rowFormatter{rowCount: b.Len, tuple: column.Nulls(Type{}, b.Len), value: all[0]}, nil
	}
	key, fields := all[:len(b.Key)], all[len(b.Key):]
	return rowFormatter{b.Len, key, text.Tuple(key), &column.Vector{Type: column.StructOf(t.Schema().Fields...), Len: b.Len, Children: fields}}, nil
}

func (p rowFormatter) formatKey(i int) []byte { return text.AppendJSON(nil, p.tuple, i, false) }

func (p rowFormatter) formatRow(i int) []byte {
	if i < 0 {
		return []byte("null")
	}
	return text.AppendJSON(make([]byte, 0, 128), p.value, i, false)
}
