package sink

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/internal/spill"
	"edk/internal/text"
	"edk/source"
	"edk/template"
)

const (
	maxPartitions          = 100_000
	maxDirectoryNameLength = 255
)

// A partitioner assigns rows to Hive-style directories. It is safe for concurrent use.
type partitioner struct {
	names      []string      // of the partition fields, escaped
	indexes    []int         // of the partition fields
	fileSchema column.Schema // without them
	fileFields []int

	mu          sync.Mutex
	ids         map[string]int64 // by directory
	directories []string         // by id
}

func newPartitioner(schema column.Schema, by []template.Name) (*partitioner, error) {
	p := &partitioner{fileSchema: schema, ids: map[string]int64{}}
	var fieldNames []string
	for _, f := range schema.Fields {
		fieldNames = append(fieldNames, f.Name)
	}
	for _, name := range by {
		index := slices.Index(fieldNames, name.Text)
		switch {
		case schema.Plain():
			return nil, diag.Errorf(name.Pos, "partition_by needs rows, but the stream is a plain value")
		case index < 0:
			return nil, diag.Errorf(name.Pos, "partition_by names %q, which is not a field of the stream", name.Text).Suggest(name.Text, fieldNames)
		case slices.Contains(p.indexes, index):
			return nil, diag.Errorf(name.Pos, "partition_by names %q twice", name.Text)
		case schema.Fields[index].Type.Kind.Nested() || schema.Fields[index].Type.Kind == column.Bytes:
			return nil, diag.Errorf(name.Pos, "partition_by names %q, whose type %s cannot be a directory name", name.Text, schema.Fields[index].Type)
		}
		p.names, p.indexes = append(p.names, escapePathSegment(name.Text)), append(p.indexes, index)
	}
	for i := range schema.Fields {
		if !slices.Contains(p.indexes, i) {
			p.fileFields = append(p.fileFields, i)
		}
	}
	if len(p.fileFields) == 0 {
		return nil, diag.Errorf(by[0].Pos, "partition_by names every field, which leaves none for the files")
	}
	p.fileSchema.Fields = column.Gather(schema.Fields, p.fileFields)
	return p, nil
}

// escapePathSegment percent-encodes all but ASCII letters, digits and -_.~. It also encodes a leading dot, which would hide
// the directory, a trailing dot, which Windows drops, and the first letter of any text that readers take for null.
func escapePathSegment(s string) string {
	escaped := strings.ReplaceAll(url.QueryEscape(s), "+", "%20")
	if strings.HasPrefix(s, ".") || s == source.HiveNull || strings.EqualFold(s, "null") {
		escaped = fmt.Sprintf("%%%02X%s", s[0], escaped[1:])
	}
	if trimmed, ok := strings.CutSuffix(escaped, "."); ok {
		return trimmed + "%2E"
	}
	return escaped
}

// formatDirectory returns the relative path for one row of the partition fields.
func (p *partitioner) formatDirectory(values []*column.Vector, row int) (string, error) {
	segments := make([]string, len(values))
	for i, v := range values {
		var value string
		switch {
		case v.IsNull(row) || v.Type.Kind == column.Null:
			value = source.HiveNull
		case v.Type.Kind == column.Double && v.Doubles[row] == 0: // -0 is in the same group
			value = string(text.AppendDouble(nil, 0))
		default:
			value = escapePathSegment(string(text.Append(nil, v, row)))
		}
		if segments[i] = p.names[i] + "=" + value; len(segments[i]) > maxDirectoryNameLength {
			return "", fmt.Errorf("the directory name %.60s… exceeds the limit of %d bytes; partition by a shorter value", segments[i], maxDirectoryNameLength)
		}
	}
	return strings.Join(segments, "/"), nil
}

// assignIDs returns the partition of each row. If add is not set, it is -1 for a partition that has no id yet.
func (p *partitioner) assignIDs(b *column.Batch, add bool) ([]int64, error) {
	values, err := column.Vectors(column.Gather(b.Fields, p.indexes))
	if err != nil || b.Len == 0 {
		return nil, err
	}
	groups, firstRows := column.NewGroupTable().Add(values, b.Len)
	ids := make([]int64, len(firstRows))
	for group, row := range firstRows {
		directory, err := p.formatDirectory(values, int(row))
		if err != nil {
			return nil, err
		}
		if ids[group] = p.findID(directory, add); ids[group] >= maxPartitions {
			return nil, fmt.Errorf("partition_by exceeds the limit of %d partitions; use fields with fewer distinct values", maxPartitions)
		}
	}
	return column.Gather(ids, groups), nil
}

func (p *partitioner) findID(directory string, add bool) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	id, found := p.ids[directory]
	switch {
	case found:
		return id
	case !add:
		return -1
	}
	p.ids[directory] = int64(len(p.directories))
	p.directories = append(p.directories, directory)
	return p.ids[directory]
}

// splitRows calls use, concurrently, with the rows of each partition in stream order, without the partition fields.
// If add is not set, it skips the partitions that have no id yet.
func (p *partitioner) splitRows(job *parallel.Job, rows column.BatchStream, add bool, use func(directory string, rows column.BatchStream) error) error {
	file := spill.NewFile(job.TempDir)
	defer file.Close()
	reservation := job.Pool.NewReservation()
	defer reservation.Release()
	keyed := parallel.Map(rows, func(b *column.Batch) (*column.Batch, error) {
		ids, err := p.assignIDs(b, add)
		if err != nil {
			return nil, err
		}
		selected := slices.DeleteFunc(column.RowRange(0, b.Len), func(row int32) bool { return ids[row] < 0 })
		key := append(column.Columns(column.OfInts(column.Int, ids...)), b.Key...)
		return (&column.Batch{Len: b.Len, Key: key, Fields: column.Gather(b.Fields, p.fileFields)}).Take(selected), nil
	})
	// Spooling makes the runs replayable, since a writer may read its rows twice.
	var runIDs []int64
	spooled, err := file.Spool(job, func(yield func(column.Task) bool) {
		for b, err := range parallel.RunOrdered(job, file.Sort(job, keyed, 1, nil)) {
			if err != nil {
				yield(parallel.Failed[*column.Batch](err))
				return
			}
			ids, _ := b.Key[0].Vector() // loaded, so it cannot fail
			for from := 0; from < b.Len; {
				to := column.Gallop(from, b.Len, func(i int) bool { return ids.Ints[i] != ids.Ints[from] })
				runIDs = append(runIDs, ids.Ints[from])
				if !yield(parallel.Done((&column.Batch{Len: b.Len, Key: b.Key[1:], Fields: b.Fields}).Slice(from, to))) {
					return
				}
				from = to
			}
		}
	}, reservation)
	if err != nil {
		return err
	}
	runs := make([][]column.Task, len(p.directories))
	for i, run := range slices.Collect(spooled) {
		runs[runIDs[i]] = append(runs[runIDs[i]], run)
	}
	return parallel.For(job, len(runs), func(id int) error {
		if runs[id] == nil {
			return nil
		}
		return use(p.directories[id], slices.Values(runs[id]))
	})
}
