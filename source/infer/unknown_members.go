package infer

import (
	"bytes"
	"encoding/json"

	"edk/internal/column"
)

// dropUnknownMembers returns JSON text without the struct members that t lacks. Text of another shape is returned as it is.
func dropUnknownMembers(data json.RawMessage, t column.Type) json.RawMessage {
	var members map[string]json.RawMessage
	var items []json.RawMessage
	var pruned any
	switch {
	case t.Kind == column.List && json.Unmarshal(data, &items) == nil:
		for i, item := range items {
			items[i] = dropUnknownMembers(item, t.Item())
		}
		pruned = items
	case t.Kind.Nested() && json.Unmarshal(data, &members) == nil:
		for name, value := range members {
			if t.Kind != column.Struct {
				members[name] = dropUnknownMembers(value, t.Item())
			} else if i := column.Lookup(t.Fields, name); i >= 0 {
				members[name] = dropUnknownMembers(value, t.Fields[i].Type)
			} else {
				delete(members, name)
			}
		}
		pruned = members
	default:
		return data
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(pruned) // its parts have just been decoded
	return bytes.TrimSpace(out.Bytes())
}
