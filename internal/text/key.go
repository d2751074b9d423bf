package text

import (
	"fmt"
	"slices"
	"strings"

	"edk/internal/column"
)

// ParseKeys parses texts as keys with the given parts, and returns them sorted and unique. A key
// of several parts is a JSON array, or its parts separated by commas.
func ParseKeys(parts []column.Field, texts ...string) ([]*column.Vector, error) {
	keys := make([]*column.Vector, len(parts))
	for i, part := range parts {
		keys[i] = column.New(part.Type, len(texts))
	}
	for _, s := range texts {
		if err := parseKey(keys, s); err != nil {
			return nil, fmt.Errorf("key %s: %w; stream describe shows the key's types", Quote([]byte(s)), err)
		}
	}
	order := column.SortIndices(keys, nil, len(texts), 1)
	order = slices.CompactFunc(order, func(i, j int32) bool { return column.CompareRows(keys, int(i), keys, int(j)) == 0 })
	return column.TakeAll(keys, order), nil
}

func parseKey(keys []*column.Vector, s string) error {
	if len(keys) == 1 {
		return ParseKeyPart(keys[0], s)
	}
	if strings.HasPrefix(s, "[") {
		tuple := column.New(Tuple(keys).Type, 1)
		if err := Parse(tuple, []byte(s)); err != nil {
			return err
		}
		for i, key := range keys {
			key.AppendFrom(tuple.Children[i], 0)
		}
		return nil
	}
	parts := strings.Split(s, ",")
	if len(parts) != len(keys) {
		return fmt.Errorf(`it needs %d parts, written like ["a", 1]`, len(keys))
	}
	for i, part := range parts {
		if err := ParseKeyPart(keys[i], part); err != nil {
			return err
		}
	}
	return nil
}

// ParseKeyPart parses s and appends it to into. Unless into holds strings, "null" is null.
func ParseKeyPart(into *column.Vector, s string) error {
	if kind := into.Type.Kind; kind == column.Null || s == "null" && kind != column.String {
		into.AppendNull()
		return nil
	}
	return Parse(into, []byte(s))
}
