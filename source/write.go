package source

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/source/format"
)

// WriteOptions adjust the output.
type WriteOptions struct {
	WithKey  bool   // put the key first, in a flat format
	Width    int    // of the terminal; 0 if there is none
	FileName string // if it ends in .gz or .zst, the output is compressed
}

// Write encodes a stream in the named format.
func Write(job *parallel.Job, w io.Writer, name string, schema column.Schema, rows column.BatchStream, options WriteOptions) error {
	f, err := lookupFormat(name)
	if err != nil {
		return err
	}
	if name != "json" && (name != "jsonl" || !schema.Plain()) {
		schema, rows = flatten(schema, rows, options.WithKey, !f.typed)
	}
	output := format.Output{Schema: schema, Batches: rows, Width: options.Width}
	var compressor io.WriteCloser
	switch compressionOf(options.FileName) {
	case "":
		return f.write(job, w, output)
	case ".gz":
		compressor = gzip.NewWriter(w)
	default:
		if compressor, err = zstd.NewWriter(w); err != nil {
			return err
		}
	}
	return cmp.Or(f.write(job, compressor, output), compressor.Close())
}

// Flatten gives a stream the fields that it has in a database table. The rows may be nil if only the schema is needed.
func Flatten(schema column.Schema, rows column.BatchStream, withKey bool) (column.Schema, column.BatchStream) {
	return flatten(schema, rows, withKey, true)
}

// keyName returns what a flat format calls the key, beside those fields.
func keyName(fields []column.Field) string {
	name := "key"
	for column.Lookup(fields, name) >= 0 {
		name = "row_" + name
	}
	return name
}

// flatten gives a stream the fields of a flat format. A plain struct is expanded
// into its own. withKey puts a collection's key first: if it has several parts,
// as a tuple, which prints as an array, or else as a struct of key0, key1 and so on.
func flatten(schema column.Schema, rows column.BatchStream, withKey, keyAsTuple bool) (column.Schema, column.BatchStream) {
	if schema.Plain() {
		return expandStruct(schema, rows)
	}
	if !withKey {
		return schema, rows
	}
	key, fields := column.Field{Type: text.TupleType(schema.Key)}, slices.Clone(schema.Fields)
	if !keyAsTuple && len(schema.Key) > 1 {
		for i := range key.Type.Fields {
			key.Type.Fields[i].Name = fmt.Sprint("key", i)
		}
	}
	keyIndex := -1 // the field that is the key already, under that name
	if len(schema.Key) == 1 && schema.Key[0].Name == "key" {
		keyIndex = column.Lookup(fields, "key")
	}
	key.Name = keyName(removeAt(fields, keyIndex))
	schema.Fields = append([]column.Field{key}, removeAt(fields, keyIndex)...)
	return schema, parallel.Map(rows, func(b *column.Batch) (*column.Batch, error) {
		parts, err := column.Vectors(b.Key)
		if err != nil {
			return nil, err
		}
		tuple := *text.Tuple(parts)
		tuple.Type = key.Type
		return &column.Batch{Len: b.Len, Key: b.Key, Fields: append(column.Columns(&tuple), removeAt(b.Fields, keyIndex)...)}, nil
	})
}

// removeAt returns items without the one at i, if i is not negative.
func removeAt[T any](items []T, i int) []T {
	if i < 0 {
		return items
	}
	return slices.Concat(items[:i], items[i+1:])
}

func expandStruct(schema column.Schema, rows column.BatchStream) (column.Schema, column.BatchStream) {
	t := schema.Fields[0].Type
	if t.Kind != column.Struct || len(t.Fields) == 0 {
		return schema, rows
	}
	return column.Schema{Fields: t.Fields}, parallel.Map(rows, func(b *column.Batch) (*column.Batch, error) {
		v, err := b.Fields[0].Vector()
		if err != nil {
			return nil, err
		}
		expanded := &column.Batch{Len: b.Len}
		for i := range t.Fields {
			expanded.Fields = append(expanded.Fields, v.Field(i).Column())
		}
		return expanded, nil
	})
}
