package build

import (
	"slices"

	"edk/template"
	"edk/workspaces/internal/catalog"
)

// pinPrev resolves each NAME@prev, after the sources have been read. It is the head version's stream if a
// source's rows or any definition have changed, or now() has for one of them, and otherwise the head version's pin.
func (b *Build) pinPrev() {
	var named []template.Ref
	for _, s := range b.pipelines {
		for _, ref := range s.Reads {
			named = append(named, ref)
		}
	}
	for _, sink := range b.project.Sinks {
		ref, _ := b.project.Resolve(sink.From) // an unknown name has been reported
		named = append(named, ref)
	}
	named = slices.DeleteFunc(named, func(ref template.Ref) bool { return !ref.Prev })
	advance := len(named) > 0 && (b.advancesPrev() || slices.ContainsFunc(named, b.dependsOnNewTime))
	for _, ref := range named {
		pin, pinned := b.Head.Pins[ref.Name]
		if s := b.Head.Streams[ref.Name]; advance || !pinned {
			if pin = nil; s != nil {
				pin = &catalog.Stream{Schema: s.Schema, RowCount: s.RowCount, ContentID: s.ContentID, Rows: s.Rows}
			}
		}
		b.Pins[ref.Name] = pin
	}
}

// dependsOnNewTime reports whether the stream that ref names is computed from a now() that this build moves.
func (b *Build) dependsOnNewTime(ref template.Ref) bool {
	if b.nodes[ref.Name] == nil {
		return false
	}
	for s := range b.FindUpstream([]*Node{b.nodes[ref.Name]}, nil) {
		if s.old != nil && !s.old.Now.IsZero() && !s.old.Now.Equal(b.getPipelineNow(s)) {
			return true
		}
	}
	return false
}

func (b *Build) advancesPrev() bool {
	return len(b.nodes) != len(b.Head.Streams) ||
		slices.ContainsFunc(b.sources, func(s *Node) bool {
			return s.old == nil || s.old.DefinitionHash != s.DefinitionHash || s.old.ContentID != s.ContentID
		}) ||
		slices.ContainsFunc(b.project.Ordered, func(pl *template.Pipeline) bool {
			old := b.nodes[pl.Name.Text].old
			return old == nil || old.DefinitionHash != b.project.hashDefinition(pl.Definition(), old.Vars)
		})
}
