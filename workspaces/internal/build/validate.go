package build

import (
	"errors"
	"slices"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/pipeline"
	"edk/source"
	"edk/template"
	"edk/workspaces/internal/catalog"
)

// Validate reports every diagnostic that can be found without running a pipeline,
// and otherwise returns the streams with their schemas.
func Validate(job *parallel.Job, p *Project) ([]*catalog.Stream, error) {
	b := New(job, p, Options{})
	defer b.Close()
	return b.validate(func(job *parallel.Job, s *Node) (err error) {
		s.Schema, err = p.InferSchema(job, s.Decl.Source)
		return err
	}, p.checkSinks())
}

// ValidateOffline is Validate with no connection and no environment variable needed. head, which may be nil, has the stored types.
func ValidateOffline(job *parallel.Job, p *Project, head *catalog.Snapshot) ([]*catalog.Stream, error) {
	b := New(job, p, Options{Head: head, Full: true})
	defer b.Close()
	var sinkErrors diag.List
	sinkErrors.Add(p.checkSinks())
	return b.validate(b.typeSourceOffline, slices.DeleteFunc(sinkErrors, func(e *diag.Error) bool { return errors.Is(e, template.ErrUnsetEnv) }).Err())
}

func (b *Build) validate(typeSource func(*parallel.Job, *Node) error, sinkErr error) ([]*catalog.Stream, error) {
	b.Schedule(b.sources, func(job *parallel.Job, s *Node) error {
		return WrapStreamError(typeSource(job, s), "source", s.Decl.Source.Name)
	})
	b.pinPrev()
	b.typePipelines(b.pipelines)
	return b.buildSnapshot().ListStreams(), b.Err(sinkErr, b.checkSinkSchemas(), b.project.CheckTests())
}

// typeSourceOffline sets the schema of s from its local files or workspace if they can be read, and otherwise from its declared and stored fields.
func (b *Build) typeSourceOffline(job *parallel.Job, s *Node) (err error) {
	decl := s.Decl.Source
	if paths, _ := source.Paths(b.project.Spec(decl)); decl.Inline != nil || decl.Workspace.Given() || len(paths) > 0 {
		if s.Schema, err = b.project.InferSchema(job, decl); err == nil || decl.Inline != nil || s.old == nil && decl.Fields == nil {
			return err
		}
	}
	if s.old == nil && decl.Fields == nil {
		return diag.Errorf(diag.Pos{}, "its types are neither declared nor stored, and --offline does not read it").
			Hintf("declare its fields, or name a workspace that has it with -w")
	}
	var stored column.Schema
	if s.old != nil {
		stored = s.old.Schema
	}
	if s.Schema, err = b.project.BuildDeclaredSchema(decl, slices.Clone(stored.Fields)); decl.Key == nil && s.old != nil && b.hasSameDeclaration(s) {
		s.Schema = stored // its connector may have given it a key
	}
	return err
}

// BuildDeclaredSchema returns the schema of fields, overridden and extended by the fields that decl declares. It modifies fields.
func (p *Project) BuildDeclaredSchema(decl *template.Source, fields []column.Field) (column.Schema, error) {
	declared := make([]column.Field, len(decl.Fields))
	for i, f := range decl.Fields {
		declared[i] = column.Field{Name: f.Name.Text, Type: f.Value.Type}
	}
	if name := decl.FileField; name.Given() && column.Lookup(declared, name.Text) < 0 {
		declared = append(declared, column.Field{Name: name.Text, Type: column.String.Type()})
	}
	for i, index := range column.MatchFields(declared, fields) {
		if index >= 0 {
			fields[index] = declared[i]
		} else {
			fields = append(fields, declared[i])
		}
	}
	return pipeline.KeySchema(p.NewKeying(decl, nil), fields)
}
