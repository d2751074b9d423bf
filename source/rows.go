package source

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/source/format"
	"edk/template"
)

// lineBits is the number of low bits of a row position that hold the line. The others hold the input index.
const lineBits = 40

func (r *reader) locate(position int64) string {
	return fmt.Sprintf("%s:%d", r.inputs[position>>lineBits].name, position&(1<<lineBits-1))
}

// newRows returns the source's rows, read as t says.
func (r *reader) newRows(t *inference) Rows {
	rows := Rows{
		Fields: r.listFields(t), Batches: r.streamBatches(t), Locate: r.locate, ListMessages: r.listMessages, ListRejects: t.rejects.list, GetOrder: r.getOrder,
	}
	if r.accumulation != nil {
		rows.Files = r.accumulation.finish()
	}
	switch stored := r.spec.Exact; {
	case stored == nil:
		rows.Checkpoint, rows.IsAppended, rows.IsDelta, rows.Key = &r.checkpoint, r.isAppended, r.load.IsDelta, r.getKey()
		if r.checkpoint.ObjectHash != "" {
			rows.Checkpoint.Inference = t.state
		}
	case stored.Plain():
		rows.Fields, rows.Batches = stored.Fields, r.collectScalar(rows.Fields, rows.Batches)
	case len(rows.Fields) > len(stored.Fields):
		rows.Fields, rows.Keyed, rows.Batches = stored.Fields, true, parallel.Map(rows.Batches, r.expandKey)
	}
	return rows
}

func (r *reader) listFields(t *inference) []column.Field {
	fields := slices.Clone(t.parser.Type.Fields)
	for _, f := range t.partitions {
		fields = append(fields, f.Field)
	}
	if name := r.fileField(); name != "" {
		fields = append(fields, column.Field{Name: name, Type: column.String.Type()})
	}
	return fields
}

// getKey returns the declared key, or else the connector's default.
func (r *reader) getKey() []template.Expr {
	if r.source.Key != nil {
		return r.source.Key
	}
	return NewFieldKey(r.load.DefaultKey)
}

// NewFieldKey returns the key that consists of the named fields.
func NewFieldKey(names []string) (key []template.Expr) {
	for _, name := range names {
		if name == "key" { // alone, it is the row's position
			name = "fields.key"
		}
		key = append(key, template.Expr{Text: name})
	}
	return key
}

// streamBatches reads the splits, and confirms t once it has read them all.
func (r *reader) streamBatches(t *inference) column.BatchStream {
	// A row takes memory for every field, even those that its text omits.
	job := *r.job
	job.Memory /= int64(1 + countFields(t.parser.Type)/256)
	tasks := mapSplits(r, &job, func(input int, split format.Split) (*column.Batch, error) {
		return r.readSplit(input, split, t)
	})
	return func(yield func(column.Task) bool) {
		var unfinished atomic.Int64
		finish := func() {
			if unfinished.Add(-1) < 0 {
				t.confirmed.Store(true)
			}
		}
		for task := range tasks {
			unfinished.Add(1)
			read := func() (*column.Batch, error) {
				batches, err := task()
				if err != nil {
					return nil, err
				}
				finish()
				return r.chainBatches(batches, t)
			}
			if !yield(read) {
				return
			}
		}
		finish()
	}
}

func (r *reader) chainBatches(batches []*column.Batch, t *inference) (*column.Batch, error) {
	if len(batches) == 0 {
		return r.buildBatch(0, &format.Rows{Fields: make([]*column.Column, len(t.parser.Fields))}, t)
	}
	return column.ChainBatches(batches...), nil
}

func countFields(t column.Type) int {
	n := 1
	for _, f := range t.Fields {
		n += countFields(f.Type)
	}
	return n
}

func (r *reader) buildBatch(input int, rows *format.Rows, t *inference) (*column.Batch, error) {
	n, lines := rows.Len, rows.Lines
	lazy := func(t column.Type, load func() *column.Vector) *column.Column {
		return column.Lazy(t, n, column.LoadFunc(func() (*column.Vector, error) { return load(), nil }))
	}
	positions := lazy(column.Int.Type(), func() *column.Vector {
		v := column.Sequence(int64(input)<<lineBits+lines.First, n)
		for i, line := range lines.Each {
			v.Ints[i] = int64(input)<<lineBits + line
		}
		return v
	})
	b := &column.Batch{Len: n, Key: []*column.Column{positions}, Fields: rows.Fields}
	b.Fields = append(b.Fields, make([]*column.Column, len(t.partitions))...)
	for i, f := range slices.Concat(t.parser.Fields, t.partitions) {
		if b.Fields[i] != nil {
			continue
		}
		if n > 0 {
			value, err := r.inputs[input].parsePartitionValue(f)
			if err != nil {
				return nil, err
			}
			if value != nil {
				b.Fields[i] = lazy(f.Type, func() *column.Vector { return value.Repeat(0, n) })
				continue
			}
		}
		if f.Required && n > 0 {
			return nil, &format.Error{Line: lines.Line(0), Err: fmt.Errorf("%w This file does not have it", f.NewNullError())}
		}
		b.Fields[i] = lazy(f.Type, func() *column.Vector { return column.Nulls(f.Type, n) })
	}
	if r.fileField() != "" {
		b.Fields = append(b.Fields, lazy(column.String.Type(), func() *column.Vector {
			if n == 0 {
				return column.OfStrings()
			}
			in := &r.inputs[input]
			return column.OfStrings(strings.TrimSuffix(in.name, in.sheet)).Repeat(0, n)
		}))
	}
	if r.load.IsDelta {
		b.Fields = append(b.Fields, lazy(column.Bool.Type(), func() *column.Vector {
			isDeleted := column.OfInts(column.Bool, make([]int64, n)...)
			for row := range rows.Deleted.All() {
				isDeleted.Ints[row] = 1
			}
			return isDeleted
		}))
	}
	return b, nil
}

// expandKey replaces a write's last field, its key, by the key's parts.
func (r *reader) expandKey(b *column.Batch) (*column.Batch, error) {
	n := len(r.spec.Exact.Fields)
	key, err := b.Fields[n].Vector()
	if err != nil || !text.IsTuple(key.Type) {
		return b, err
	}
	return &column.Batch{Len: b.Len, Key: b.Key, Fields: append(b.Fields[:n:n], column.Columns(key.Children...)...)}, nil
}

// collectScalar makes a plain value of the one row of a write.
func (r *reader) collectScalar(fields []column.Field, stream column.BatchStream) column.BatchStream {
	read := func() (*column.Batch, error) {
		b, err := column.Collect(r.job, column.PositionalSchema(fields), stream)
		if err != nil {
			return nil, err
		}
		if b.Len != 1 {
			return nil, r.inputs[0].wrapError(errors.New("the source is a plain value, so the input must hold exactly one"))
		}
		if !r.expandsStruct() {
			return b, nil
		}
		children, err := column.Vectors(b.Fields)
		value := &column.Vector{Type: r.spec.Exact.Fields[0].Type, Len: 1, Children: children}
		return &column.Batch{Len: 1, Key: b.Key, Fields: column.Columns(value)}, err
	}
	return func(yield func(column.Task) bool) { yield(read) }
}

// An inputMessage is a reader's message about one input.
type inputMessage struct {
	input int
	text  string
}

func (r *reader) addMessage(input int, text string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.messages == nil {
		r.messages = map[inputMessage]bool{}
	}
	r.messages[inputMessage{input, text}] = true
}

// listMessages returns the first messages in input order, and a count of the rest.
func (r *reader) listMessages() (messages []string) {
	const maxMessages = 10
	r.mutex.Lock()
	defer r.mutex.Unlock()
	sorted := slices.SortedFunc(maps.Keys(r.messages), func(a, b inputMessage) int { return cmp.Or(a.input-b.input, cmp.Compare(a.text, b.text)) })
	for _, m := range sorted[:min(len(sorted), maxMessages)] {
		messages = append(messages, r.inputs[m.input].name+": "+m.text)
	}
	if len(sorted) > maxMessages {
		messages = append(messages, fmt.Sprintf("and %d more such messages about later files", len(sorted)-maxMessages))
	}
	return messages
}
