package json

import (
	"io"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/source/format"
)

// Write writes the wire form: an array with a row a line, or a plain value alone.
func Write(job *parallel.Job, w io.Writer, out format.Output) error {
	if out.Schema.Plain() {
		return writePlain(job, w, out, true)
	}
	names, started := memberNames(out.Schema.Fields), false
	appendRows := func(dst []byte, b *column.Batch) ([]byte, error) {
		key, err := column.Vectors(b.Key)
		if err != nil {
			return dst, err
		}
		printKey := printer(text.Tuple(key), true)
		printFields, err := objects(names, b, true)
		for i := 0; i < b.Len && err == nil; i++ {
			dst = printKey(append(dst, ",\n{\"key\":"...), i)
			dst = append(printFields(append(dst, `,"value":`...), i), '}')
		}
		return dst, err
	}
	err := format.WriteText(job, out.Batches, appendRows, func(rows []byte) error {
		if !started {
			rows, started = rows[1:], true
			rows[0] = '['
		}
		return format.EmitTo(w)(rows)
	})
	if err != nil {
		return err
	}
	if !started {
		return format.EmitTo(w)([]byte("[]\n"))
	}
	return format.EmitTo(w)([]byte("]\n"))
}

// WriteLines writes an object a line, or a plain value alone, with ints as numbers.
func WriteLines(job *parallel.Job, w io.Writer, out format.Output) error {
	if out.Schema.Plain() {
		return writePlain(job, w, out, false)
	}
	names := memberNames(out.Schema.Fields)
	return format.WriteText(job, out.Batches, func(dst []byte, b *column.Batch) ([]byte, error) {
		printFields, err := objects(names, b, false)
		for i := 0; i < b.Len && err == nil; i++ {
			dst = append(printFields(dst, i), '\n')
		}
		return dst, err
	}, format.EmitTo(w))
}

func writePlain(job *parallel.Job, w io.Writer, out format.Output, wire bool) error {
	return format.WriteText(job, out.Batches, func(dst []byte, b *column.Batch) ([]byte, error) {
		v, err := b.Fields[0].Vector()
		if err != nil {
			return dst, err
		}
		return append(text.AppendJSON(dst, v, 0, wire), '\n'), nil
	}, format.EmitTo(w))
}

// memberNames returns what goes before each field's value.
func memberNames(fields []column.Field) [][]byte {
	names := make([][]byte, len(fields))
	for i, f := range fields {
		if i > 0 {
			names[i] = []byte{','}
		}
		names[i] = append(text.AppendQuoted(names[i], f.Name), ':')
	}
	return names
}

// objects returns a printer of a batch's fields.
func objects(names [][]byte, b *column.Batch, wire bool) (format.Printer, error) {
	vectors, err := column.Vectors(b.Fields)
	if err != nil {
		return nil, err
	}
	printers := make([]format.Printer, len(vectors))
	for c, v := range vectors {
		printers[c] = printer(v, wire)
	}
	return func(dst []byte, i int) []byte {
		dst = append(dst, '{')
		for c, printValue := range printers {
			dst = printValue(append(dst, names[c]...), i)
		}
		return append(dst, '}')
	}, nil
}

func printer(v *column.Vector, wire bool) format.Printer {
	if v.Type.Kind == column.Int && !wire {
		return format.NewPlainPrinter(v, "null")
	}
	return format.NewMemoizedPrinter(v, "null", func(v *column.Vector) format.Printer {
		return func(dst []byte, i int) []byte { return text.AppendJSON(dst, v, i, wire) }
	})
}
