package source

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"edk/internal/column"
	"edk/internal/spill"
	"edk/source/format"
	"edk/source/infer"
)

// A RowCheck rejects rows for a reason that only the caller of Read knows, such as a null key.
// It is given the fields of Rows, and returns a function that fails if any row of a batch is rejected.
type RowCheck func(fields []column.Field) func(*column.Batch) error

// isolateRows calls attempt with a copy of split. If that fails at a row, it does so with ever
// smaller parts, in order, and calls reject for each single row that fails.
func isolateRows(split format.Divisible, attempt func(format.Split) error, reject func(line int64, text string, cause error)) error {
	err := attempt(split.Copy())
	if _, isRowError := errors.AsType[*format.Error](err); !isRowError {
		return err
	}
	// With 16 parts, a row is parsed only a few times even if many fail.
	parts := bisect(split, 4)
	if len(parts) == 1 {
		line, text, ok := split.Describe(err)
		if !ok {
			return err
		}
		reject(line, text, err)
		return nil
	}
	for _, part := range parts {
		if err := isolateRows(part, attempt, reject); err != nil {
			return err
		}
	}
	return nil
}

// bisect divides split into at most 2^depth parts.
func bisect(split format.Divisible, depth int) []format.Divisible {
	if depth > 0 {
		if halves := split.Bisect(); halves != nil {
			return append(bisect(halves[0], depth-1), bisect(halves[1], depth-1)...)
		}
	}
	return []format.Divisible{split}
}

var errMisfit = &format.Error{Err: errors.New("a cell does not have its declared type")}

// inferSplit returns the state for the rows of split. With rejects, those that cannot be read do not affect the types.
func (r *reader) inferSplit(split format.Split) (*infer.State, error) {
	state := r.newState()
	divisible, isDivisible := split.(format.Divisible)
	if !isDivisible || !r.options.HasRejects {
		return state, split.Infer(state)
	}
	if err := divisible.CopyHeader().Infer(state); err != nil {
		return nil, err
	}
	return state, isolateRows(divisible, func(part format.Split) error {
		partState := r.newState()
		if err := part.Infer(partState); err != nil {
			return err
		}
		if partState.HasMisfit() {
			return errMisfit
		}
		return state.Merge(partState, "")
	}, func(int64, string, error) {})
}

const maxUncompactedParts = 64

// readSplit converts the rows of split. It rejects rows only if the types are final, since otherwise the types may be at fault.
func (r *reader) readSplit(input int, split format.Split, t *inference) (*column.Batch, error) {
	divisible, isDivisible := split.(format.Divisible)
	if !isDivisible || !r.options.HasRejects || !t.confirmed.Load() {
		return r.convertSplit(input, split, t, r.options.HasRejects)
	}
	var parts []*column.Batch
	compactedCount := 0
	lines, reasons, texts := column.New(column.Int.Type(), 0), column.OfStrings(), column.OfStrings()
	err := isolateRows(divisible, func(part format.Split) error {
		b, err := r.convertSplit(input, part, t, true)
		if err != nil {
			return err
		}
		// A batch of a few rows is mostly overhead, so runs of them are concatenated.
		if parts = append(parts, b); len(parts)-compactedCount == maxUncompactedParts {
			b, _, err = column.ChainBatches(parts[compactedCount:]...).Load()
			parts, compactedCount = append(slices.Delete(parts, compactedCount, len(parts)), b), compactedCount+1
		}
		return err
	}, func(line int64, text string, cause error) {
		lines.AppendInt(line)
		reasons.AppendString(strings.ToValidUTF8(cause.Error(), "\ufffd"))
		texts.AppendString(strings.ToValidUTF8(text, "\ufffd"))
	})
	if err == nil && lines.Len > 0 {
		files := column.OfStrings(r.inputs[input].name).Repeat(0, lines.Len)
		rejected := &column.Batch{Len: lines.Len, Key: column.Columns(lines), Fields: column.Columns(files, lines, reasons, texts)}
		err = t.rejects.add(r, int64(input)<<lineBits+lines.Ints[0], rejected)
	}
	if err != nil {
		return nil, err
	}
	return r.chainBatches(parts, t)
}

// convertSplit converts every row of split, or fails.
func (r *reader) convertSplit(input int, split format.Split, t *inference, isChecked bool) (*column.Batch, error) {
	rows, err := split.Read(t.parser)
	if err != nil {
		return nil, err
	}
	b, err := r.buildBatch(input, rows, t)
	if err != nil || !isChecked || t.checkRows == nil || b.Len == 0 {
		return b, err
	}
	if err := t.checkRows(b); err != nil {
		return nil, &format.Error{Line: rows.Line(0), Err: err}
	}
	return b, nil
}

// A rejectSpool keeps rejected rows in a temporary file.
type rejectSpool struct {
	mutex sync.Mutex
	file  *spill.File
	// streams has the rows of each split by the position of the first, so that a repeated pass adds none twice.
	streams map[int64]column.BatchStream
}

func (s *rejectSpool) add(r *reader, position int64, rows *column.Batch) (err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.file == nil {
		s.file, s.streams = spill.NewFile(r.job.TempDir), map[int64]column.BatchStream{}
		r.addCleanup(s.file.Close)
	}
	if s.streams[position] == nil {
		s.streams[position], err = s.file.Spool(r.job, column.NewStream(rows), nil)
	}
	return err
}

// list returns the rows in file order.
func (s *rejectSpool) list() column.BatchStream {
	var streams []column.BatchStream
	for _, position := range slices.Sorted(maps.Keys(s.streams)) {
		streams = append(streams, s.streams[position])
	}
	return column.ConcatStreams(streams...)
}
