package format

import (
	"io"
	"slices"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/text"
)

// shortStringSize is the maximum length of a string that is copied as two words.
const shortStringSize = 16

// A Printer appends row i of one vector to some text.
type Printer func(dst []byte, i int) []byte

// NewMemoizedPrinter prints each entry of a coded vector once, if that saves work.
// printer makes the printer for v, or for its entries.
func NewMemoizedPrinter(v *column.Vector, null string, printer func(*column.Vector) Printer) Printer {
	if v.Codes == nil || len(v.Offsets) > v.Len/2 {
		return printer(v)
	}
	entries := v.Entries()
	printed, printEntry := column.New(column.String.Type(), entries.Len), printer(entries)
	for e := range entries.Len {
		printed.Bytes = printEntry(printed.Bytes, e)
		printed.EndText()
	}
	printed.Codes, printed.Nulls, printed.Bytes = v.Codes, v.Nulls, slices.Grow(printed.Bytes, shortStringSize)
	return NewVerbatimPrinter(printed, null)
}

// NewVerbatimPrinter prints strings that need no escaping.
func NewVerbatimPrinter(v *column.Vector, null string) Printer {
	return func(dst []byte, i int) []byte {
		if v.IsNull(i) {
			return append(dst, null...)
		}
		s, at := v.Text(i), len(dst)
		if len(s) > shortStringSize || at+shortStringSize > cap(dst) || cap(s) < shortStringSize {
			return append(dst, s...)
		}
		*(*[shortStringSize]byte)(dst[at : at+shortStringSize]) = [shortStringSize]byte(s[:shortStringSize])
		return dst[:at+len(s)]
	}
}

// WriteText prints batches in parallel and hands their text to emit in order.
func WriteText(job *parallel.Job, stream column.BatchStream, printRows func(dst []byte, b *column.Batch) ([]byte, error), emit func([]byte) error) error {
	pieces := parallel.Map(stream, func(b *column.Batch) (buffer *[]byte, err error) {
		buffer = buffers.Get(0)
		if b.Len > 0 {
			*buffer, err = printRows(*buffer, b)
		}
		return buffer, err
	})
	return parallel.Each(job, pieces, func(buffer *[]byte) error {
		defer buffers.Put(buffer)
		if len(*buffer) == 0 {
			return nil
		}
		return emit(*buffer)
	})
}

// EmitTo returns an emit for WriteText that writes to w.
func EmitTo(w io.Writer) func([]byte) error {
	return func(part []byte) error {
		_, err := w.Write(part)
		return err
	}
}

// NewPlainPrinter prints values as text.Append does, with the commonest types decided once.
func NewPlainPrinter(v *column.Vector, null string) Printer {
	var printValue Printer
	switch v.Type.Kind {
	case column.Int:
		printValue = func(dst []byte, i int) []byte { return text.AppendInt(dst, v.Ints[i]) }
	case column.Double:
		printValue = func(dst []byte, i int) []byte { return text.AppendDouble(dst, v.Doubles[i]) }
	default:
		printValue = func(dst []byte, i int) []byte { return text.Append(dst, v, i) }
	}
	if len(v.Nulls) == 0 {
		return printValue
	}
	return func(dst []byte, i int) []byte {
		if v.IsNull(i) {
			return append(dst, null...)
		}
		return printValue(dst, i)
	}
}
