package templatetest

import (
	"crypto/rand"
	"fmt"
	"slices"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/pipeline"
	"edk/template"
	"edk/workspaces/internal/build"
	"edk/workspaces/internal/catalog"
)

// A schemaCache holds the inferred schemas of sources, so that later tests do not read them again.
type schemaCache map[*template.Source]column.Schema

// typeSource sets the schema of a source whose own rows the test does not use. It takes it from
// the declaration, else from the data, else from the test's fixture.
func (t *testBuild) typeSource(job *parallel.Job, s *build.Node) (err error) {
	decl := s.Decl.Source
	given, replaced := t.given[s]
	if t.useDeclaredFields && decl.Inline == nil && decl.Fields != nil {
		if s.Schema, err = t.project.BuildDeclaredSchema(decl, nil); err == nil && replaced {
			_, err = given.As(s.Schema)
		}
		if err == nil {
			return nil
		}
	}
	var known bool
	if s.Schema, known = t.schemas[decl]; known {
		return nil
	}
	if s.Schema, err = t.project.InferSchema(job, decl); err == nil {
		t.schemas[decl] = s.Schema
		return nil
	}
	if err = build.WrapStreamError(err, "source", decl.Name); !replaced || decl.Inline != nil {
		return err
	}
	t.readErrors.Add(err)
	var fixtureErr error
	if s.Schema, fixtureErr = t.project.BuildDeclaredSchema(decl, inferFields(given)); fixtureErr != nil {
		return err
	}
	return nil
}

// inferFields returns the fields of a list of rows, or nil for any other value.
func inferFields(rows template.Value) []column.Field {
	v, err := rows.Vector(column.Type{})
	if err != nil || v.Type.Kind != column.List || v.Type.Item().Kind != column.Struct {
		return nil
	}
	return slices.Clone(v.Type.Item().Fields)
}

// applyFixtures replaces the rows of s, which is typed, and of its @prev with the test's given entries.
func (t *testBuild) applyFixtures(s *build.Node) {
	t.Schedule([]*build.Node{s}, func(job *parallel.Job, s *build.Node) (err error) {
		if value, ok := t.prev[s]; ok {
			t.Pins[s.Name] = &catalog.Stream{}
			err = t.storeFixture(job, t.Pins[s.Name], s, value)
		}
		if value, ok := t.given[s]; ok && err == nil {
			err = t.storeFixture(job, &s.Stream, s, value)
		}
		return err
	})
}

// storeFixture converts value to the key and types of s, stores it, and points into at the table.
func (t *testBuild) storeFixture(job *parallel.Job, into *catalog.Stream, s *build.Node, value template.Value) error {
	in, err := value.As(s.Schema)
	if err != nil {
		t.fixtureMismatch = true
		return err
	}
	put := func(schema column.Schema, rows column.BatchStream) error {
		table, err := t.Writer.Put(job, schema, rows)
		if err == nil {
			into.Rows, into.Schema, into.ContentID = table.Ref(), schema, rand.Text()
		}
		return err
	}
	if !in.Schema.Positional || s.Schema.Positional || s.Source && s.Decl.Source.Key != nil {
		return t.project.KeyInline(job, asSource(s), in, put)
	}
	schema, rows := s.Schema, *in.Rows
	schema.Fields, rows.Fields = in.Schema.Fields, slices.Clone(rows.Fields)
	schema.Key = slices.Clone(schema.Key)
	for i, part := range schema.Key {
		c := deriveKeyPart(part, in)
		if c == nil {
			t.fixtureMismatch = true
			return diag.Errorf(value.Pos, "these rows do not show the key of %s, which is of type %s", s.Qualified(), part.Type).
				Hintf("write them as a mapping from key to row")
		}
		schema.Key[i].Type, rows.Fields = c.Type, append(rows.Fields, c)
	}
	return build.KeyExplicitly(job, pipeline.Keying{Source: s.Name, Locate: in.Locate}, schema, column.NewStream(&rows), put)
}

// asSource returns the declaration of s as a source. For a pipeline, that is a source with no key.
func asSource(s *build.Node) *template.Source {
	if s.Source {
		return s.Decl.Source
	}
	return &template.Source{Decl: s.Decl.Pipeline.Decl}
}

// deriveKeyPart returns the column for a key part of a list of rows: the field of that name, or else the
// rows' positions. It returns nil if the part's type cannot hold a position.
func deriveKeyPart(part column.Field, in *template.Inline) *column.Column {
	if at := column.Lookup(in.Schema.Fields, part.Name); at >= 0 && part.Name != "" {
		return in.Rows.Fields[at]
	}
	switch part.Type.Kind {
	case column.Int, column.Null:
		return in.Rows.Key[0]
	case column.String:
		positions := column.New(part.Type, in.Rows.Len)
		for i := range in.Rows.Len {
			positions.AppendString(fmt.Sprintf("%0*d", len(fmt.Sprint(in.Rows.Len-1)), i))
		}
		return positions.Column()
	default:
		return nil
	}
}
