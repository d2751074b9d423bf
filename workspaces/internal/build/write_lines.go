package build

import (
	"bytes"
	"encoding/json"
	"regexp"
	"sync"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source"
)

// A Body is the input of a write, in memory.
type Body struct {
	Data             []byte
	Format, Encoding string
}

// NewInput returns an input that reads the body from its start.
func (body Body) NewInput() source.Input {
	return source.Input{Name: "the request body", Reader: bytes.NewReader(body.Data), Format: body.Format, Encoding: body.Encoding}
}

// readBodies returns the keyed rows of each body, in order. Setting up a reader costs
// far more than parsing a row, so consecutive bodies of one JSON line share a reader.
func (b *Build) readBodies(job *parallel.Job, s *Node, bodies []Body) (batches []*column.Batch, _ error) {
	read := func(body Body) (rows *column.Batch, err error) {
		err = b.readInput(job, s, body.NewInput(), s.NextPosition, func(keyed column.BatchStream) (err error) {
			rows, err = column.Collect(job, s.Schema, keyed)
			return err
		})
		return rows, err
	}
	for len(bodies) > 0 {
		lines, count := Body{Format: "jsonl"}, 0
		for ; count < len(bodies) && isSelfContainedLine(s, bodies[count]); count++ {
			lines.Data = append(append(lines.Data, bytes.TrimSpace(bodies[count].Data)...), '\n')
		}
		if nextPosition := s.NextPosition; count > 1 {
			if rows, err := read(lines); err == nil && rows.Len == count {
				batches, bodies = append(batches, rows), bodies[count:]
				continue
			}
			s.NextPosition = nextPosition // a key is repeated or a row is invalid, which separate reads tell apart
		}
		count = max(count, 1)
		for _, body := range bodies[:count] {
			rows, err := read(body)
			if err != nil {
				return nil, err
			}
			batches = append(batches, rows)
		}
		bodies = bodies[count:]
	}
	return batches, nil
}

var isoDatePrefix = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^"\d{4}-\d\d-\d\d`) })

// isSelfContainedLine reports whether body is one JSON line whose meaning no neighbouring line can change:
// it has exactly the fields of s, and no value whose format a reader decides for a whole input.
func isSelfContainedLine(s *Node, body Body) bool {
	decl, line := s.Decl.Source, bytes.TrimSpace(body.Data)
	hasValueOptions := decl.NullValues != nil || decl.Decimal != "" || decl.DateFormat.All.Given() || decl.DateFormat.ByField != nil
	if hasValueOptions || body.Format != "jsonl" || body.Encoding != "" || bytes.ContainsAny(line, "\r\n") {
		return false
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(body.Data, &members) != nil || len(members) != len(s.Schema.Fields) {
		return false
	}
	for _, field := range s.Schema.Fields {
		value := members[field.Name]
		if len(value) == 0 || value[0] == '{' || value[0] == '[' {
			return false
		}
		if value[0] == '"' && field.Type.Kind != column.String && !isoDatePrefix().Match(value) {
			return false
		}
	}
	return true
}
