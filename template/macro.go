package template

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"edk/internal/diag"
)

// Limits on macro expansion. docs/limits.md lists them.
const (
	maxMacroStages = 1000      // that macros add to one pipeline
	maxMacroValues = 1_000_000 // that macros add to one template
)

// A macro is a list of stages with parameters.
type macro struct {
	Decl
	Parameters []Name    `key:"parameters" doc:"The names that the stages write as ${name}."`
	Stages     macroBody `key:"stages,required" doc:"The stages that use splices into a pipeline."`
}

// A macroBody is stages that cannot be decoded until the arguments are known.
type macroBody struct{ *node }

// A macroUse stands for a macro's stages. Decoding replaces it, so no Stages holds one.
type macroUse struct {
	Head
	Macro Name           `key:"macro,required,short" doc:"The macro's name."`
	With  []Entry[Value] `key:"with" doc:"An argument for each of its parameters."`
}

// macroExpansion is the decoder's state for macros.
type macroExpansion struct {
	macros     map[string]*macro
	uses       []*macroUse // being expanded, outermost first
	stageCount int         // added to the current declaration
	valueCount int         // added to the template
}

func (b *macroBody) decode(d *decoder, n *node, what string) {
	if d.expect(n, list, what, "a list") {
		b.node = n
	}
	if n.containsInvalid {
		d.failures++
	}
}

func (*macroBody) jsonSchema() schema {
	return schema{"type": "array", "items": anyOf(definition("stage"), schema{"type": []string{"object", "string"}})}
}

func (m *macro) check(d *decoder, _ *node, valid bool) {
	if d.checkParameters(m.Parameters); valid {
		d.checkPlaceholders(m.Stages.node, Texts(m.Parameters))
	}
}

// checkPlaceholders reports each ${name} in n that is neither a parameter nor a variable.
func (d *decoder) checkPlaceholders(n *node, parameters []string) {
	for _, child := range slices.Concat(n.keys, n.items) {
		d.checkPlaceholders(child, parameters)
	}
	for _, p := range findPlaceholders(n.text) {
		if p.name != "" && !slices.Contains(parameters, p.name) && !slices.Contains(d.vars, p.name) {
			d.failf(Expr{Text: n.text, Quoted: n.isQuoted(), node: n}.At(p.start), "unknown parameter %s", quoteTruncated(p.name)).
				Hintf("list it under parameters, or write $${ for the characters themselves").Suggest(p.name, parameters)
		}
	}
}

func (l *loader) declareMacros() {
	l.macros = map[string]*macro{}
	for name, n := range l.declarations("macros", map[string]Name{}) {
		m := &macro{}
		l.decodeDecl(m, &m.Decl, "macro", name, n)
		l.macros[name.Text] = m
	}
}

// expandMacro returns the stages that use stands for, up to the first invalid one.
func (d *decoder) expandMacro(use *macroUse) (stages Stages) {
	m := d.resolveMacro(use)
	if m == nil {
		return nil
	}
	s := &substitution{decoder: d, arguments: map[string]*node{}}
	if !d.succeeds(func() { s.bindArguments(m, use) }) {
		return nil
	}
	d.uses = append(d.uses, use)
	defer func() { d.uses = d.uses[:len(d.uses)-1] }()
	diagnosticCount := len(d.errs)
	var body *node
	isValid := d.succeeds(func() { body = s.substitute(m.Stages.node) })
	if d.stageCount += len(body.items); d.checkExpansionLimits(body) && isValid {
		stages.decode(d, body, "stages")
	}
	d.errs[diagnosticCount:].AddNotes(use.newNote())
	return stages
}

func (use *macroUse) newNote() diag.Note {
	return diag.Note{Pos: use.Macro.Pos, Text: fmt.Sprintf("the macro %s is used here", quoteTruncated(use.Macro.Text))}
}

// listUseNotes returns a note for each macro that is being expanded, innermost first.
func (d *decoder) listUseNotes() (notes []diag.Note) {
	for _, use := range slices.Backward(d.uses) {
		notes = append(notes, use.newNote())
	}
	return notes
}

// resolveMacro returns the macro that use names, or nil if it cannot be expanded.
func (d *decoder) resolveMacro(use *macroUse) *macro {
	name := use.Macro
	m := d.macros[name.Text]
	first := slices.IndexFunc(d.uses, func(outer *macroUse) bool { return outer.Macro.Text == name.Text })
	switch {
	case m == nil && d.partial, m != nil && m.Broken, d.stageCount > maxMacroStages, d.valueCount > maxMacroValues:
		d.failures++ // the cause has been reported
	case m == nil:
		d.failf(name.Pos, "unknown macro %s", quoteTruncated(name.Text)).Hintf("declare it under macros").Suggest(name.Text, slices.Sorted(maps.Keys(d.macros)))
	case first >= 0:
		var cycle []string
		for _, outer := range d.uses[first:] {
			cycle = append(cycle, outer.Macro.Text)
		}
		d.failf(name.Pos, "the macro %s is recursive: %s -> %s", quoteTruncated(name.Text), strings.Join(cycle, " -> "), name.Text).
			Hintf("a macro cannot use itself; to follow parent links, use the hierarchy stage")
	default:
		return m
	}
	return nil
}

// checkExpansionLimits reports whether body, the innermost macro's stages, is within the limits.
func (d *decoder) checkExpansionLimits(body *node) bool {
	const hint = "use fewer or smaller macros, or compute the shared part once, as a pipeline"
	switch pos := d.uses[0].Macro.Pos; {
	case d.valueCount > maxMacroValues:
		d.failf(pos, "macros expand to more than the limit of %d values in one template", maxMacroValues).Hintf(hint)
	case d.stageCount > maxMacroStages:
		d.failf(pos, "macros expand to more than the limit of %d stages in one pipeline", maxMacroStages).Hintf(hint)
	case len(d.uses) > maxDepth || body.height > maxDepth:
		d.failf(pos, "macros are nested more than the limit of %d levels deep", maxDepth).Hintf(hint)
	default:
		return true
	}
	return false
}
