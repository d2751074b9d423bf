package incremental

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync"

	"edk/internal/column"
	"edk/pipeline/logical"
)

// A StateWriter stores the tables that speed up later updates.
type StateWriter interface {
	Put(schema column.Schema, rows column.BatchStream) (column.Table, error)
	Patch(table column.Table, change column.Change) (column.Table, error)
}

// A stateDefinition describes a table that is derived from the rows of one node. Every such table is a
// cache: an update builds one when it first needs it, and discards one that it has not brought up to date.
type stateDefinition struct {
	source *logical.Node
	schema column.Schema
	// kind starts the name of a table that is named by its contents. It is empty for one that a full run saves.
	kind    string
	getName func() string
}

// A stateTable is the table of a stateDefinition during one update.
type stateTable struct {
	column.Table // nil if there is none

	isCurrent bool // it reflects the change to its source
}

// defineState registers a table that is named by a hash of source and arguments, so
// that it is never read by a plan, perhaps of another release, that would fill it differently.
func (p *Plan) defineState(kind string, source *logical.Node, schema column.Schema, arguments ...any) *stateDefinition {
	suffix := len(p.states)
	d := &stateDefinition{source: source, schema: schema, kind: kind}
	d.getName = sync.OnceValue(func() string {
		name := kind + "-" + hashValues(hashNode(source), arguments)
		if slices.ContainsFunc(p.states[:suffix], func(other *stateDefinition) bool { return other.kind == kind && other.getName() == name }) {
			name += "-" + strconv.Itoa(suffix) // equal subplans each maintain their own table
		}
		return name
	})
	p.states = append(p.states, d)
	return d
}

func hashNode(root *logical.Node) string {
	var hash func(*logical.Node) string
	hash = logical.MemoizeShared(func(n *logical.Node) string {
		values := []any{n.OpName(), n.Op, n.Schema, n.Pruned}
		for _, input := range n.Inputs {
			values = append(values, hash(input))
		}
		return hashValues(values...)
	})
	return hash(root)
}

func hashValues(values ...any) string {
	hash := sha256.New()
	if err := json.NewEncoder(hash).Encode(values); err != nil {
		panic(err) // every plan has a JSON form
	}
	return hex.EncodeToString(hash.Sum(nil)[:12])
}

// openState finds the stored table of each of p's definitions.
func (u *updater) openState(p *Plan) {
	hasTable := map[string]bool{"": true}
	for name := range u.previous.State {
		kind, _, _ := strings.Cut(name, "-")
		hasTable[kind] = true
	}
	for _, d := range p.states {
		s := &stateTable{}
		if u.states[d] = s; hasTable[d.kind] { // hashing is skipped for a pipeline with no such tables
			if table := u.previous.State[d.getName()]; table != nil && table.Schema().Equal(d.schema) {
				s.Table = table
			}
		}
	}
}

// listState returns the tables that are up to date, by name.
func (u *updater) listState() map[string]column.Table {
	tables := map[string]column.Table{}
	for d, s := range u.states {
		if change, ok := u.changes[d.source]; s.Table != nil && (s.isCurrent || ok && change.Empty()) {
			tables[d.getName()] = s.Table
		}
	}
	return tables
}

// putState stores the first rows of d's table. isCurrent says whether they follow the change to its source.
func (u *updater) putState(d *stateDefinition, rows column.BatchStream, isCurrent bool) error {
	table, err := u.previous.Writer.Put(d.schema, rows)
	if err == nil {
		*u.states[d] = stateTable{table, isCurrent}
	}
	return err
}

func (u *updater) patchState(d *stateDefinition, change column.Change) (err error) {
	s := u.states[d]
	if s.isCurrent = true; !change.Empty() {
		s.Table, err = u.previous.Writer.Patch(s.Table, change)
	}
	return err
}

// A rowLayout stores some fields of a node's rows, keyed by leading values and then by the node's key.
type rowLayout struct {
	node    *logical.Node
	leading []*logical.Expr
	fields  []int
}

func newRowLayout(n *logical.Node, leading []*logical.Expr) rowLayout {
	if len(leading)+len(n.Schema.Key) == 0 { // a stored table needs a key
		leading = []*logical.Expr{logical.NewNull(logical.Source{})}
	}
	return rowLayout{n, leading, slices.Collect(n.RequiredFields().All())}
}

func (l rowLayout) getSchema() (s column.Schema) {
	for _, e := range slices.Concat(l.leading, logical.NewKeyRefs(l.node.Schema)) {
		s.Key = append(s.Key, column.Field{Type: e.Type})
	}
	for _, field := range l.fields {
		s.Fields = append(s.Fields, column.Field{Name: strconv.Itoa(field), Type: l.node.Schema.Fields[field].Type})
	}
	return s
}

// encodeRows lays out rows of l.node, and leaves them in their order.
func (u *updater) encodeRows(l rowLayout, b *column.Batch) (*column.Batch, error) {
	if b.Len == 0 {
		return column.Empty(l.getSchema()), nil
	}
	values, err := u.exec.EvaluateVectors(l.leading, b)
	if err != nil {
		return nil, err
	}
	leading := column.Columns(values...)
	return &column.Batch{Len: b.Len, Key: slices.Concat(leading, b.Key), Fields: column.Gather(b.Fields, l.fields)}, nil
}

// decodeRows is the inverse of encodeRows.
func (l rowLayout) decodeRows(stored *column.Batch) *column.Batch {
	fields := slices.Repeat([]*column.Column{column.Pruned}, len(l.node.Schema.Fields))
	for i, field := range l.fields {
		fields[field] = stored.Fields[i]
	}
	return &column.Batch{Len: stored.Len, Key: stored.Key[len(l.leading):], Fields: fields}
}

// seekState returns the rows of d's table whose keys start with one of groups.
func (u *updater) seekState(d *stateDefinition, groups *groupSet) (*column.Batch, error) {
	return u.seekTable(u.states[d].Table, groups)
}

func (u *updater) seekTable(table column.Table, groups *groupSet) (rows *column.Batch, err error) {
	switch {
	case groups.len() == 0:
		return column.Empty(table.Schema()), nil
	case len(groups.keys) > 0:
		rows, err = table.Seek(u.job, groups.sortKeys())
	case table.Len() > u.maxFetchRows:
		return nil, u.errTooManyRows
	default:
		rows, err = column.Collect(u.job, table.Schema(), table.Scan())
	}
	if err == nil && rows.Len > u.maxFetchRows {
		return nil, u.errTooManyRows
	}
	return rows, err
}
