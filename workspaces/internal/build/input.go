package build

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/pipeline"
	"edk/source"
	"edk/template"
)

// readInput calls use with the rows of in, keyed and sorted. Rows that
// are keyed by position are numbered from first.
func (b *Build) readInput(job *parallel.Job, s *Node, in source.Input, first int64, use func(column.BatchStream) error) error {
	spec := b.project.Spec(s.Decl.Source)
	spec.Input, spec.Exact = &in, &s.Schema
	return source.Read(job, spec, func(rows source.Rows) error {
		batches, keying := b.trackProgress(s, rows.Batches), b.project.newStoredKeying(s.Decl.Source, s.Schema, rows.Locate)
		keyed := func(_ column.Schema, rows column.BatchStream) error { return use(s.trackPositions(s.Schema, rows)) }
		switch keying.First = first; {
		case s.Schema.Plain():
			value, err := column.Collect(job, column.PositionalSchema(rows.Fields), batches)
			if err == nil && value.Len != 1 {
				err = fmt.Errorf("%s holds one value, but %s has %d", s.Qualified(), in.Name, value.Len)
			}
			if err != nil {
				return err
			}
			return use(column.NewStream(&column.Batch{Len: 1, Fields: value.Fields}))
		case rows.Keyed:
			return KeyExplicitly(job, keying, s.Schema, batches, keyed)
		case keying.Key == nil && !s.Schema.Positional:
			return use(parallel.Map(batches, func(b *column.Batch) (*column.Batch, error) {
				if b.Len > 0 {
					return nil, diag.Errorf(diag.Pos{}, "the rows of %s have no keys, and %s has no key expression", in.Name, s.Qualified()).
						Hintf(`write them as stream get does: [{"key":"k","value":{…}}], or with a field named key`)
				}
				return column.Empty(s.Schema), nil
			}))
		}
		return pipeline.Key(job, keying, rows.Fields, batches, keyed)
	})
}

// newStoredKeying is NewKeying for rows that join those of schema, whose key may be a table's primary key.
func (p *Project) newStoredKeying(s *template.Source, schema column.Schema, locate func(int64) string) pipeline.Keying {
	keying := p.NewKeying(s, locate)
	if s.Key == nil && s.IsReplicated() {
		keying.Key = source.NewFieldKey(column.Names(schema.Key))
	}
	return keying
}

// trackPositions keeps s.NextPosition greater than every position in rows, which have schema.
func (s *Node) trackPositions(schema column.Schema, rows column.BatchStream) column.BatchStream {
	if !schema.Positional {
		return rows
	}
	const limit = 1 << 62 // leaves room to append
	var mu sync.Mutex
	return parallel.Map(rows, func(b *column.Batch) (*column.Batch, error) {
		key, err := b.Key[0].Vector()
		if err != nil || b.Len == 0 {
			return b, err
		}
		if key.Ints[0] < 0 || key.Ints[b.Len-1] >= limit {
			return nil, errors.New("a key is out of range: positions count from 0")
		}
		mu.Lock()
		defer mu.Unlock()
		s.NextPosition = max(s.NextPosition, key.Ints[b.Len-1]+1)
		return b, nil
	})
}

// KeyExplicitly is pipeline.Key for rows whose key parts follow their fields. If k
// has key expressions, their values must equal those parts.
func KeyExplicitly(job *parallel.Job, k pipeline.Keying, schema column.Schema, rows column.BatchStream, use func(column.Schema, column.BatchStream) error) error {
	fields, hasKeyExpr := slices.Clone(schema.Fields), k.Key != nil
	for i, part := range schema.Key {
		name := "part " + strconv.Itoa(i+1)
		for column.Lookup(fields, name) >= 0 {
			name += "'"
		}
		if fields = append(fields, column.Field{Name: name, Type: part.Type}); !hasKeyExpr {
			k.Key = append(k.Key, template.Expr{Text: name})
		}
	}
	n := len(schema.Fields)
	return pipeline.Key(job, k, fields, rows, func(_ column.Schema, rows column.BatchStream) error {
		return use(schema, parallel.Map(rows, func(b *column.Batch) (*column.Batch, error) {
			parts, err := column.Vectors(slices.Concat(b.Key, b.Fields[n:]))
			if err != nil {
				return nil, err
			}
			computed, given := parts[:len(b.Key)], parts[len(b.Key):]
			for i := 0; hasKeyExpr && i < b.Len; i++ {
				if column.CompareRows(computed, i, given, i) != 0 {
					return nil, diag.Errorf(diag.Pos{}, "a row has the key %s, but its fields give it the key %s", text.Describe(given, i), text.Describe(computed, i)).
						Hintf("make the two agree, or write the rows without keys")
				}
			}
			return &column.Batch{Len: b.Len, Key: b.Key, Fields: b.Fields[:n:n]}, nil
		}))
	})
}
