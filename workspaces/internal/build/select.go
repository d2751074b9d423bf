package build

import (
	"cmp"
	"slices"

	"edk/internal/diag"
	"edk/source"
	"edk/template"
)

// readSelectedSources reads the sources upstream of Options.Select, or all if that is empty. It also reads
// those whose declarations are new or changed, since a version's rows must agree with its template.
func (b *Build) readSelectedSources() error {
	if err := b.checkReloadNames(); err != nil {
		return err
	}
	selected := b.sources
	if len(b.Select) > 0 || b.IsDue != nil {
		groups, err := b.findSelectedGroups()
		if err != nil {
			return err
		}
		selected = nil
		for _, s := range b.sources {
			if groups[b.getRefreshGroup(s)] {
				selected = append(selected, s)
			} else {
				s.task.Action, s.isUnselected = Reused, true
				b.doneCount++
			}
		}
	}
	if err := b.subscribe(selected); err != nil {
		return err
	}
	b.Schedule(selected, b.ReadSource)
	b.session.Close()
	return nil
}

func (b *Build) findSelectedGroups() (map[string]bool, error) {
	var targets []*Node
	for _, name := range b.Select {
		ref, err := b.project.Resolve(template.Name{Text: name})
		if index := slices.IndexFunc(b.project.Sinks, func(s *template.Sink) bool {
			return name == s.Name.Text && err != nil || name == SinkPrefix+s.Name.Text
		}); index >= 0 {
			ref, err = b.project.Resolve(b.project.Sinks[index].From)
		}
		if err != nil {
			var names []string
			for _, s := range b.Nodes() {
				names = append(names, s.Name)
			}
			return nil, diag.Errorf(diag.Pos{}, "--select %s: the template has no such stream or sink", name).Suggest(name, names)
		}
		targets = append(targets, b.nodes[ref.Name])
	}
	upstream, groups := b.FindUpstream(targets, nil), map[string]bool{}
	for _, s := range b.sources {
		isSelected := (upstream[s] || len(b.Select) == 0) && (b.IsDue == nil || b.IsDue(s.Decl.Source))
		if isSelected || s.Decl.Source.Inline != nil || !b.hasSameDeclaration(s) || namesStream(b.Head, s.old, b.Reload) {
			groups[b.getRefreshGroup(s)] = true
		}
	}
	return groups, nil
}

// hasSameDeclaration reports whether source s has stored rows that were read under its current declaration.
func (b *Build) hasSameDeclaration(s *Node) bool {
	return s.old != nil && s.old.DefinitionHash == b.project.hashDefinition(s.Decl.Source.Definition(), s.old.Vars)
}

// getRefreshGroup returns a name that is equal for the sources that must be refreshed in one version, or not at all.
func (b *Build) getRefreshGroup(s *Node) string {
	if parent := s.Decl.Source.RejectsOf; parent != nil {
		return b.getRefreshGroup(b.nodes[parent.Name.Text])
	}
	return cmp.Or(source.ReplicationGroup(b.project.Spec(s.Decl.Source)), s.Name)
}
