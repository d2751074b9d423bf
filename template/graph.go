package template

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"edk/internal/diag"
)

const (
	sourcePrefix   = "Writable."
	pipelinePrefix = "Pipeline."
	prevSuffix     = "@prev"
)

// A Ref is a resolved stream name. Exactly one of Source and Pipeline is set.
type Ref struct {
	Name     string // bare
	Source   *Source
	Pipeline *Pipeline
	Prev     bool
}

// Qualified returns Writable.NAME or Pipeline.NAME.
func (r Ref) Qualified() string {
	if r.Source != nil {
		return sourcePrefix + r.Name
	}
	return pipelinePrefix + r.Name
}

// Broken reports whether the stream's declaration has an error.
func (r Ref) Broken() bool {
	if r.Source != nil {
		return r.Source.Broken
	}
	return r.Pipeline.Broken
}

// BareName strips Writable. or Pipeline., and @prev.
func BareName(name string) string {
	name = strings.TrimSuffix(name, prevSuffix)
	if bare, ok := strings.CutPrefix(name, sourcePrefix); ok {
		return bare
	}
	return strings.TrimPrefix(name, pipelinePrefix)
}

// Resolve finds the stream that a name means: NAME, Writable.NAME or Pipeline.NAME, each with or without @prev.
// The error is a *diag.Error with the nearest name. If part of the template
// could not be read, an unknown name may be declared there, and gives a broken source.
func (t *Template) Resolve(name Name) (Ref, error) {
	raw, prev := strings.CutSuffix(name.Text, prevSuffix)
	bare := BareName(name.Text)
	ref, ok := t.streams[bare]
	if !ok || ref.Qualified() != raw {
		if ref, ok = t.streams[raw]; !ok && t.partial {
			ref, ok = Ref{Name: bare, Source: &Source{Decl: Decl{Name: name, Broken: true}}}, true
		}
	}
	if ref.Prev = prev; ok {
		return ref, nil
	}
	err := diag.Errorf(name.Pos, "unknown stream %s", quoteTruncated(name.Text))
	switch other, ok := t.streams[bare]; {
	case ok:
		err.Hintf("did you mean %q?", other.Qualified())
	case strings.Contains(bare, "@"):
		err.Hintf("the only suffix is @prev, and it is written once")
	case bare == This || bare == Other:
		err.Hintf("this and other name partitions inside partitionedTransform; other needs the option other")
	default:
		err.Hintf("declare it under sources or pipelines").Suggest(bare, slices.Sorted(maps.Keys(t.streams)))
	}
	return Ref{}, err
}

// Order returns the pipelines so that each follows those it reads. The error is
// a diag.List of unknown names and cycles; pipelines in a cycle are left out and marked Broken.
func (t *Template) Order(reads func(*Pipeline) []Name) ([]*Pipeline, error) {
	var (
		errs        diag.List
		order, path []*Pipeline
		depth       = map[*Pipeline]int{} // the index in path, or -1 once done
		cyclic      = map[*Pipeline]bool{}
		visit       func(p *Pipeline)
	)
	visit = func(p *Pipeline) {
		if _, seen := depth[p]; seen {
			return
		}
		depth[p], path = len(path), append(path, p)
		for _, name := range reads(p) {
			ref, err := t.Resolve(name)
			if errs.Add(err); ref.Pipeline == nil {
				continue
			}
			visit(ref.Pipeline)
			if at := depth[ref.Pipeline]; at >= 0 && !cyclic[p] {
				errs.Add(newCycleError(path[at:], name, ref.Prev))
				for _, member := range path[at:] {
					cyclic[member], member.Broken = true, true
				}
			}
		}
		if depth[p], path = -1, path[:len(path)-1]; !cyclic[p] {
			order = append(order, p)
		}
	}
	for _, p := range t.Pipelines {
		visit(p)
	}
	return order, errs.Err()
}

func newCycleError(members []*Pipeline, closing Name, prev bool) *diag.Error {
	var names strings.Builder
	for _, p := range members {
		names.WriteString(p.Name.Text + " -> ")
	}
	err := diag.Errorf(closing.Pos, "pipelines read each other in a cycle: %s%s", &names, closing.Text)
	if prev {
		return err.Hintf("@prev does not break a cycle; read a source's @prev instead")
	}
	return err.Hintf("make one of them read another stream")
}

// Walk visits every stream that the pipeline names outside expressions (From
// first), and every expression, nested stages included. local reports the names
// that are not streams where the expression stands: this and other.
func (p *Pipeline) Walk(stream func(Name), expr func(e Expr, local func(name string) bool)) {
	walker{stream: stream, expr: expr}.walk(reflect.ValueOf(p))
}

type walker struct {
	stream      func(Name)
	expr        func(Expr, func(string) bool)
	this, other bool
}

func (w walker) isLocal(name string) bool { return w.this && name == This || w.other && name == Other }

func (w walker) walk(v reflect.Value) {
	switch x := v.Interface().(type) {
	case Expr:
		if x.Given() {
			w.expr(x, w.isLocal)
		}
	case *SQL:
	case Selection:
		w.walk(reflect.ValueOf(x.Expr))
	case SortTerm:
		w.walk(reflect.ValueOf(x.Expr))
	case *PartitionedTransform:
		w.visitName(x.Other)
		w.this, w.other = true, w.other || x.Other.Given()
		w.walk(reflect.ValueOf(x.Stages))
	default:
		w.walkChildren(v)
	}
}

func (w walker) walkChildren(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		w.walk(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			w.walk(v.Index(i))
		}
	case reflect.Struct:
		for _, o := range optionsOf(v.Type()) {
			field := v.FieldByIndex(o.index)
			if name, ok := reflect.TypeAssert[Name](field); ok && o.stream {
				w.visitName(name)
			} else {
				w.walk(field)
			}
		}
	default:
	}
}

func (w walker) visitName(n Name) {
	if n.Given() && !w.isLocal(n.Text) {
		w.stream(n)
	}
}
