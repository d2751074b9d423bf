package infer

import (
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// FoldName returns a key that is equal for names that differ only in letter case or Unicode normalization.
func FoldName(name string) string { return norm.NFC.String(cases.Fold().String(norm.NFD.String(name))) }

// A nameGroup is the top-level fields whose names have the same FoldName.
type nameGroup struct {
	fields     []*State
	isDistinct bool // one file has several of them
}

// recordName records that the named file has field, a top-level field. Files arrive in order.
func (row *rowState) recordName(field *State, file string) {
	if field.group == nil {
		key := FoldName(field.Name)
		if row.groups[key] == nil {
			if row.groups == nil {
				row.groups = map[string]*nameGroup{}
			}
			row.groups[key] = &nameGroup{}
		}
		field.group = row.groups[key]
		field.group.fields = append(field.group.fields, field)
	}
	field.lastFile = file
	for _, other := range field.group.fields {
		if field.group.isDistinct {
			break
		}
		field.group.isDistinct = other != field && other.lastFile == file
	}
}

// FindAliases maps each top-level name that is another file's variant of a name to that name:
// the declared one, or else the first. The result is for Options.Aliases.
func (e *State) FindAliases() map[string]string {
	aliases := map[string]string{}
	for _, group := range e.row.groups {
		canonical, declaredCount := group.fields[0], 0
		for _, field := range group.fields {
			if field.declared != nil || field.isLayoutForced {
				canonical = field
				declaredCount++
			}
		}
		for _, field := range group.fields {
			if field != canonical && !group.isDistinct && declaredCount < 2 {
				aliases[field.Name] = canonical.Name
			}
		}
	}
	return aliases
}
