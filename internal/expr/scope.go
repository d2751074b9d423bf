package expr

import (
	"context"
	"time"

	"edk/internal/column"
	"edk/internal/diag"
)

// A Scope declares the names that an expression may use. It indexes wide field lists as it is used, so it is
// not safe for concurrent use. Between uses, a field list may be replaced or appended to, but not renamed in place.
type Scope struct {
	// Row gives the fields and, if it has one, `key`. The zero Schema is no row.
	Row column.Schema
	// Variables are a stage's own names, such as item, index and value.
	Variables []column.Field
	// Records are rows that are read a field at a time, such as left and right.
	Records []Record
	Vars    map[string]*column.Vector
	// Now is the value of now(). If it is zero, a call is an error.
	Now time.Time
	// Inputs returns the schema of another stream. If it is nil, `inputs` is not available.
	Inputs func(name string) (column.Schema, error)

	// ResolveAggregateCall claims a function that the stage computes: an aggregate or a window function. It returns
	// the function that types a call, which may replace elements of args, and the scope of the arguments.
	// For any other name it returns nil. It is not consulted for method calls such as list.all(…).
	ResolveAggregateCall func(name string) (inferType func(args []*Expr) (column.Type, error), inner *Scope)
	// AggregateNames lists the names that ResolveAggregateCall claims, as suggestions for a misspelled one.
	AggregateNames []string
	// Explain returns the diagnostic for a name or function that this scope
	// lacks, or "" for the default diagnostic. It may be nil.
	Explain func(name string, call bool) (problem, hint string)

	// Zone is the template's top-level timezone: the default of every function that takes a zone. If it
	// is empty the default is UTC, and omitting the zone is an error for a timestamp whose type has a Zone.
	Zone string

	// Limit bounds constant folding in place of DefaultLimit, if it is positive.
	Limit int

	indexes   [4]fieldIndex // of the most recently seen wide field lists
	nextIndex int           // the element of indexes to replace next
}

// DefaultLimit bounds the work and memory of an expression on one row, as the
// bytes of all the values that its operations read and build.
const DefaultLimit = 256 << 20

// A Record is a named row.
type Record struct {
	Name   string
	Fields []column.Field
}

// A Call is a call that Scope.ResolveAggregateCall claimed.
type Call struct {
	Name string      `json:"name"`
	Args []*Expr     `json:"args,omitempty"`
	Type column.Type `json:"type"`
	Pos  diag.Pos    `json:"-"`
}

// A Frame holds the values of what a Scope names. Every column has Batch.Len rows.
type Frame struct {
	Batch     *column.Batch // nil is one row with no fields
	Variables []*column.Column
	Records   [][]*column.Column
	Calls     []*column.Column                  // one for each of Expr.Calls
	Inputs    func(name string) (*Input, error) // must return the same *Input each time, or its index is rebuilt
	Context   context.Context                   // cancels a long evaluation; may be nil
}

func (f *Frame) column(ref ColumnRef) *column.Column {
	switch ref.Kind {
	case FieldColumn:
		return f.Batch.Fields[ref.Index]
	case KeyColumn:
		return f.Batch.Key[ref.Index]
	case VariableColumn:
		return f.Variables[ref.Index]
	case RecordColumn:
		return f.Records[ref.Record][ref.Index]
	default:
		return f.Calls[ref.Index]
	}
}

// A fieldIndex maps the names of a field list to their indexes.
type fieldIndex struct {
	first       *column.Field // identifies the list
	lookupCount int
	size        int // the number of fields in byName
	byName      map[string]int
}

// lookup is column.Lookup in amortized constant time, so that checking an expression
// for each field of a wide row takes time linear in the number of fields.
func (s *Scope) lookup(fields []column.Field, name string) int {
	const minIndexedFields, minIndexedLookups = 64, 16
	if len(fields) < minIndexedFields {
		return column.Lookup(fields, name)
	}
	index := s.findIndex(fields)
	if index.lookupCount++; index.lookupCount < minIndexedLookups {
		return column.Lookup(fields, name)
	}
	if index.byName == nil {
		index.byName = make(map[string]int, len(fields))
	}
	for ; index.size < len(fields); index.size++ {
		if _, exists := index.byName[fields[index.size].Name]; !exists {
			index.byName[fields[index.size].Name] = index.size
		}
	}
	i, found := index.byName[name]
	switch {
	case !found:
		return -1
	case i < len(fields) && fields[i].Name == name:
		return i
	}
	return column.Lookup(fields, name) // a copy of s has appended other fields to the same array
}

func (s *Scope) findIndex(fields []column.Field) *fieldIndex {
	for i := range s.indexes {
		if index := &s.indexes[i]; index.first == &fields[0] && index.size <= len(fields) {
			return index
		}
	}
	index := &s.indexes[s.nextIndex]
	*index, s.nextIndex = fieldIndex{first: &fields[0]}, (s.nextIndex+1)%len(s.indexes)
	return index
}
