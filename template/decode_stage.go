package template

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// stageSynonyms gives the stage for what other tools call by another word.
var stageSynonyms = map[string]string{
	"where": "filter", "join": "innerJoin", "fulljoin": "outerJoin", "groupby": "aggregate", "orderby": "sort",
	"withcolumns": "withFields", "mutate": "withFields", "rename": "renameFields", "drop": "dropFields",
	"union": "concatenate", "concat": "concatenate", "explode": "disaggregate", "unnest": "disaggregate",
	"melt": "unpivot", "unique": "distinct", "head": "limit", "assert": "error",
}

// decode keeps the stages before the first invalid one, and reports the diagnostics of all.
func (s *Stages) decode(d *decoder, n *node, what string) {
	if n.isNull() || !d.expect(n, list, what, "a list") {
		return
	}
	*s = Stages{}
	valid := true
	for _, item := range n.items {
		var stage Stage
		if !d.succeeds(func() { stage = d.decodeStage(item) }) {
			valid = false
			continue
		}
		stages, isComplete := Stages{stage}, true
		if use, ok := stage.(*macroUse); ok {
			isComplete = d.succeeds(func() { stages = d.expandMacro(use) })
		}
		if valid {
			*s, valid = append(*s, stages...), isComplete
		}
	}
}

func (d *decoder) decodeStage(n *node) Stage {
	if !d.isReadable(n) {
		return nil
	}
	key, body := n, &node{doc: n.doc, start: n.start} // a bare word, as in `- merge`
	switch {
	case len(n.keys) > 1:
		d.failf(n.keys[1].pos(), "a stage is a mapping with one key, but %s follows %s", quoteTruncated(n.keys[1].text), quoteTruncated(n.keys[0].text)).
			Hintf("indent it further if it belongs to %s, or put - before it if it is the next stage", n.keys[0].text)
		return nil
	case len(n.keys) == 1:
		key, body = n.keys[0], n.items[0]
	case n.kind != scalar || n.isNull():
		d.failf(n.pos(), "a stage is a mapping with one key, not %s", n.describe()).Hintf("for example, - filter: price > 0")
		return nil
	}
	at := slices.IndexFunc(stageKinds, func(k stageKind) bool { return k.keyword == key.text })
	if at < 0 {
		d.reportUnknownStage(key)
		return nil
	}
	v := reflect.New(reflect.TypeOf(stageKinds[at].zero).Elem())
	stage, _ := reflect.TypeAssert[Stage](v)
	*stage.Header() = Head{key.text, key.pos(), d.listUseNotes()}
	d.decodeValue(v.Elem(), body, key.text)
	return stage
}

func (d *decoder) reportUnknownStage(key *node) {
	keywords := make([]string, len(stageKinds))
	for i, k := range stageKinds {
		keywords[i] = k.keyword
	}
	err := d.failf(key.pos(), "unknown stage %s", quoteTruncated(key.text)).Suggest(key.text, keywords)
	if synonym, ok := stageSynonyms[strings.ToLower(strings.ReplaceAll(key.text, "_", ""))]; ok {
		err.Hintf("did you mean %q?", synonym)
	} else if word, _, cut := strings.Cut(key.text, ":"); cut && slices.Contains(keywords, word) {
		err.Hintf(spaceHint)
	}
}

func (s *Selections) decode(d *decoder, n *node, what string) {
	*s = Selections{}
	for _, item := range n.oneOrMany() {
		if item.kind == scalar {
			var name Name
			if d.into(&name, item, what); name.Given() {
				*s = append(*s, Selection{name, Expr{Text: "fields[" + strconv.Quote(name.Text) + "]", Pos: name.Pos}, true})
			}
		} else if d.expect(item, mapping, "an item of "+what, "a field's name or name: expression") {
			for i, key := range item.keys {
				selection := Selection{Name: key.name()}
				d.into(&selection.Expr, item.items[i], quoteTruncated(key.text))
				*s = append(*s, selection)
			}
		}
	}
	names := make([]Name, len(*s))
	for i, selection := range *s {
		names[i] = selection.Name
	}
	d.checkDistinctNames(names, what)
}

func (t *SortTerm) decode(d *decoder, n *node, what string) {
	if n.kind != mapping {
		d.into(&t.Expr, n, what)
		return
	}
	if len(n.keys) != 1 || n.keys[0].text != "desc" && n.keys[0].text != "asc" {
		d.failf(n.pos(), "an item of %s is an expression or {desc: expression}", what).Hintf("for example, %s: [region, {desc: price}]", what)
		return
	}
	t.Desc = n.keys[0].text == "desc"
	d.into(&t.Expr, n.items[0], n.keys[0].text)
}
