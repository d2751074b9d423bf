package text

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"edk/internal/column"
)

// Parse appends s, read as into's type. It is the inverse of Append for values
// that are not null. After an error a nested vector is of no further use.
func Parse(into *column.Vector, s []byte) error {
	if into.Type.Kind.Nested() {
		if !json.Valid(s) {
			return fmt.Errorf("%s is not %s, written as JSON", Quote(s), formatWithArticle(into.Type))
		}
		return parseJSON(into, bytes.TrimSpace(s))
	}
	if !parseScalar(into, s) {
		return NotA(s, into.Type)
	}
	return nil
}

// NotA is the error for text that is not a valid value of type t.
func NotA(s []byte, t column.Type) error {
	return fmt.Errorf("%s is not %s", Quote(s), formatWithArticle(t))
}

func formatWithArticle(t column.Type) string {
	switch t.Kind {
	case column.Null:
		return "null"
	case column.Int:
		return "an int"
	case column.Bytes:
		return "bytes in base64"
	}
	return "a " + t.String()
}

func parseScalar(into *column.Vector, s []byte) (ok bool) {
	var n int64
	switch into.Type.Kind {
	case column.String:
		into.AppendText(s)
		return true
	case column.Bytes:
		decoded, err := base64.StdEncoding.AppendDecode(into.Bytes, s)
		if err == nil {
			into.Bytes = decoded
			into.EndText()
		}
		return err == nil
	case column.Bool:
		b, ok := ParseBool(s)
		if ok {
			into.AppendBool(b)
		}
		return ok
	case column.Double:
		f, ok := ParseDouble(s)
		if ok {
			into.AppendDouble(f)
		}
		return ok
	case column.Decimal:
		d, ok := ParseDecimal(s, into.Type.Scale)
		if ok {
			into.AppendDecimal(d)
		}
		return ok
	case column.Timestamp:
		micros, nanos, ok := ParseTimestamp(s)
		if ok {
			into.AppendTime(micros, nanos)
		}
		return ok
	case column.Int:
		n, ok = ParseInt(s)
	case column.Date:
		n, ok = ParseDate(s)
	case column.Duration:
		n, ok = ParseDuration(s)
	}
	if ok {
		into.AppendInt(n)
	}
	return ok
}

// parseJSON appends a valid JSON value. A scalar may be in quotes or not.
func parseJSON(into *column.Vector, s json.RawMessage) error {
	var (
		items   []json.RawMessage
		members map[string]json.RawMessage
		quoted  string
		t       = into.Type
	)
	switch {
	case len(s) == 0 || string(s) == "null":
		into.AppendNull()
		return nil
	case !t.Kind.Nested():
		if json.Unmarshal(s, &quoted) == nil {
			s = []byte(quoted)
		}
		return Parse(into, s)
	case t.Kind == column.List || IsTuple(t):
		if json.Unmarshal(s, &items) != nil || IsTuple(t) && len(items) != len(t.Fields) {
			return NotA(s, t)
		}
	case json.Unmarshal(s, &members) != nil:
		return NotA(s, t)
	case t.Kind == column.Map:
		return parseMap(into, members)
	default:
		for _, f := range t.Fields {
			items = append(items, members[f.Name])
			delete(members, f.Name)
		}
		if len(members) > 0 {
			return fmt.Errorf("%s has no field %q", t, slices.Min(slices.Collect(maps.Keys(members))))
		}
	}
	for i, item := range items {
		if err := parseJSON(into.Children[i%len(into.Children)], item); err != nil {
			return err
		}
	}
	into.EndNested()
	return nil
}

func parseMap(into *column.Vector, members map[string]json.RawMessage) error {
	names := slices.Sorted(maps.Keys(members))
	keys := column.New(into.Children[0].Type, len(names))
	order := make([]int, len(names))
	for i, name := range names {
		if err := Parse(keys, []byte(name)); err != nil {
			return err
		}
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return column.Compare(keys, a, keys, b) })
	for n, i := range order {
		if n > 0 && column.Compare(keys, order[n-1], keys, i) == 0 {
			return fmt.Errorf("the map key %q is repeated", names[i])
		}
		into.Children[0].AppendFrom(keys, i)
		if err := parseJSON(into.Children[1], members[names[i]]); err != nil {
			return err
		}
	}
	into.EndNested()
	return nil
}
