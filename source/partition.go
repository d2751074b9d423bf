package source

import (
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"edk/internal/column"
	"edk/source/infer"
)

// A partition is one NAME=VALUE directory of a file's path, as Hive writes them.
type partition struct {
	name, value string
	isNull      bool
}

// HiveNull is the directory value that stands for null.
const HiveNull = "__HIVE_DEFAULT_PARTITION__"

// parsePartitions returns the partitions among the directories that the wildcards of a glob matched, and those below.
func parsePartitions(relativePath string) (partitions []partition) {
	unescape := func(s string) string {
		if unescaped, err := url.PathUnescape(s); err == nil {
			s = unescaped
		}
		return strings.ToValidUTF8(s, "\ufffd")
	}
	for directory := range strings.SplitSeq(path.Dir(relativePath), "/") {
		if name, value, ok := strings.Cut(directory, "="); ok && name != "" {
			partitions = append(partitions, partition{unescape(name), unescape(value), value == HiveNull || value == ""})
		}
	}
	return partitions
}

// inferPartitions returns the parsers of the partition fields that are not among the files' own.
func (r *reader) inferPartitions(own *infer.FieldParser) ([]*infer.FieldParser, error) {
	state := r.newState()
	for _, in := range r.inputs {
		if in.partitions == nil {
			continue
		}
		fileState := r.newState()
		for _, p := range in.partitions {
			if p.name == r.fileField() || slices.ContainsFunc(own.Fields, p.matches) {
				continue
			}
			field, err := fileState.GetField([]byte(p.name))
			if err != nil {
				return nil, err
			}
			if !p.isNull {
				field.Add([]byte(p.value), infer.Cell, 0)
			}
		}
		if err := state.Merge(fileState, in.name); err != nil {
			return nil, err
		}
	}
	if len(state.Fields) == 0 {
		return nil, nil
	}
	state.KeepStrings(r.storedType)
	parser, err := state.Resolve()
	if err != nil {
		return nil, err
	}
	aliases := state.FindAliases()
	return slices.DeleteFunc(parser.Fields, func(f *infer.FieldParser) bool { return aliases[f.Name] != "" }), nil
}

func (p partition) matches(field *infer.FieldParser) bool {
	return strings.EqualFold(p.name, field.Name)
}

// parsePartitionValue returns the value that the input's path gives a field, or nil. The innermost directory decides.
func (in *input) parsePartitionValue(field *infer.FieldParser) (*column.Vector, error) {
	for _, p := range slices.Backward(in.partitions) {
		if !p.matches(field) {
			continue
		}
		if p.isNull {
			break
		}
		b := infer.NewBuilder(field, 1)
		if err := b.Add([]byte(p.value), infer.Cell); err != nil {
			return nil, fmt.Errorf("the directory %s=%s: %w", p.name, p.value, err)
		}
		if !b.Vector.IsNull(0) {
			return b.Vector, nil
		}
	}
	return nil, nil
}
