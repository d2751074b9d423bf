package template

import (
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"edk/internal/diag"
)

// parseNodes returns the root of each YAML document in the file. A file that cannot be parsed gives one invalid node.
func (d *document) parseNodes(errs *diag.List, aliased *int) []*node {
	r := resolver{d, errs, aliased, map[*yaml.Node]*node{}}
	parsed, err := d.parse()
	if err != nil {
		return []*node{r.fail(&node{}, err)}
	}
	var roots []*node
	for _, y := range parsed {
		if root := r.resolve(y, 0, false); !root.isNull() {
			roots = append(roots, root)
		}
	}
	return roots
}

// A resolver turns the library's nodes into ours.
type resolver struct {
	doc     *document
	errs    *diag.List
	aliased *int                 // the weight that aliases have added to the template
	anchors map[*yaml.Node]*node // those that are complete
}

func (r *resolver) fail(n *node, err *diag.Error) *node {
	if err != nil {
		r.errs.Add(err)
	}
	return &node{doc: r.doc, start: n.start, kind: invalid, containsInvalid: true, expandedSize: 1}
}

func (r *resolver) resolve(y *yaml.Node, depth int, inFlow bool) *node {
	n := &node{
		doc: r.doc, start: r.doc.index(y.Line, y.Column), text: y.Value,
		style: y.Style &^ yaml.FlowStyle, inFlow: inFlow, expandedSize: 1 + len(y.Value)/bytesPerValue,
	}
	if y.Anchor != "" && y.Kind == yaml.ScalarNode && r.doc.at(n.start) == '&' {
		n.start = r.doc.skip(n.start+1+len(y.Anchor), " \t\n")
	}
	switch {
	case depth > maxDepth:
		n = r.fail(n, newDepthError(n.pos()))
	case y.Kind == yaml.AliasNode:
		n = r.resolveAlias(y, n, depth)
	case y.Style&yaml.TaggedStyle != 0 && (y.Tag != "!!str" || y.Kind != yaml.ScalarNode),
		y.Style&yaml.TaggedStyle == 0 && y.Kind == yaml.ScalarNode && r.doc.at(n.start) == '!':
		n = r.fail(n, r.newTagError(n))
	case y.Kind != yaml.ScalarNode:
		r.resolveCollection(y, n, depth)
	}
	if y.Anchor != "" {
		r.anchors[y] = n
	}
	return n
}

func (r *resolver) newTagError(n *node) *diag.Error {
	tag := string(r.doc.runes[n.start:r.doc.find(n.start, " \n")])
	return diag.Errorf(n.pos(), "YAML reads %s as a tag, not as part of the value", quoteTruncated(tag)).
		Hintf("%s", r.doc.quoteHint(n.start, r.doc.valueEnd(n.start, n.inFlow)))
}

func (r *resolver) resolveAlias(y *yaml.Node, n *node, depth int) *node {
	target := r.anchors[y.Alias]
	switch {
	case target == nil:
		return r.fail(n, diag.Errorf(n.pos(), "the alias *%s is inside the value that it stands for", y.Value).
			Hintf("move it out of the value marked &%s", y.Value))
	case depth+int(target.height) > maxDepth:
		return r.fail(n, newDepthError(n.pos()))
	case *r.aliased > maxAliased:
		return r.fail(n, nil)
	}
	if *r.aliased += target.expandedSize; *r.aliased > maxAliased {
		return r.fail(n, diag.Errorf(n.pos(), "aliases expand to more than %d values", maxAliased).
			Hintf("declare shared data once, as a source"))
	}
	return target
}

func (r *resolver) resolveCollection(y *yaml.Node, n *node, depth int) {
	children := make([]*node, len(y.Content))
	for i, child := range y.Content {
		children[i] = r.resolve(child, depth+1, y.Style&yaml.FlowStyle != 0)
	}
	if y.Style&yaml.FlowStyle != 0 {
		children = r.reportSplitValues(children, y.Kind == yaml.MappingNode)
	}
	for _, c := range children {
		n.expandedSize, n.height, n.containsInvalid = n.expandedSize+c.expandedSize, max(n.height, c.height+1), n.containsInvalid || c.containsInvalid
	}
	if n.kind, n.items = list, children; y.Kind == yaml.MappingNode {
		r.buildMapping(n, children)
	}
}

// reportSplitValues reports the values that a comma inside [] or {} has split,
// and replaces the parts with one invalid node.
func (r *resolver) reportSplitValues(children []*node, pairs bool) []*node {
	kept, step := children[:0], 1
	if pairs {
		step = 2
	}
	for i := 0; i < len(children); i += step {
		last := i + step - 1
		kept = append(kept, children[i:last+1]...)
		value := children[last]
		if key := children[i]; pairs && lacksColon(key, value) && strings.Contains(key.text, ":") {
			r.errs.Addf(key.pos(), "YAML reads %s as a key with no value", quoteTruncated(key.text)).Hintf(spaceHint)
			kept[len(kept)-2] = r.fail(key, nil)
		}
		if last+1 == len(children) || !value.isPlain() || value.isEmpty() {
			continue
		}
		end := value.start
		if isTruncated(value.text) {
			end = r.doc.valueEnd(value.start, true)
		}
		for ; i+step < len(children); i += step {
			next := children[i+step]
			if pairs && lacksColon(next, children[i+3]) && (!strings.Contains(next.text, ":") || strings.Contains(value.text, "<")) {
				end = max(end, next.end()) // a key with no colon is the rest of a value
			} else if next.start <= value.start || next.start >= end {
				break
			}
		}
		if i+step-1 > last {
			kept[len(kept)-1] = r.fail(value, diag.Errorf(r.doc.pos(value.end()), "inside [] or {}, YAML ends a value at a comma").
				Hintf("%s", r.doc.quoteHint(value.start, end)))
		}
	}
	return kept
}

// lacksColon reports whether a pair was written as its key alone.
func lacksColon(key, value *node) bool {
	return value.isEmpty() && key.isPlain() && key.doc.at(key.doc.skip(key.end(), " \t\n")) != ':'
}

// end returns the index after a plain scalar on one line.
func (n *node) end() int { return min(n.start+utf8.RuneCountInString(n.text), len(n.doc.runes)) }

// isTruncated reports whether text stops inside a call or a string.
func isTruncated(text string) bool {
	call := strings.IndexByte(text, '(')
	return call > 0 && text[call-1] != ' ' && text[call-1] != ':' && strings.Count(text, "(") > strings.Count(text, ")") ||
		call >= 0 && strings.Count(text, "(") > max(strings.Count(text, ")"), 1) ||
		strings.Count(text, `"`)%2 == 1 && strings.Contains(text, ` "`)
}

// buildMapping fills in a mapping from its keys and values in turn.
func (r *resolver) buildMapping(n *node, children []*node) {
	n.kind, n.keys, n.items = mapping, make([]*node, 0, len(children)/2), make([]*node, 0, len(children)/2)
	indexes := map[string]int{}
	merged := map[string]bool{}
	add := func(key, value *node) {
		indexes[key.text] = len(n.keys)
		n.keys, n.items = append(n.keys, key), append(n.items, value)
	}
	for i := 0; i < len(children); i += 2 {
		key, value := children[i], children[i+1]
		at, seen := indexes[key.text]
		switch {
		case !r.checkKey(key):
			n.ambiguous, n.containsInvalid = true, true
		case key.isPlain() && key.text == "<<":
			for _, from := range r.mergeSources(n, value) {
				for j, k := range from.keys {
					if _, seen := indexes[k.text]; !seen {
						add(k, from.items[j])
						merged[k.text] = true
					}
				}
			}
		case !seen:
			add(key, value)
		case merged[key.text]:
			n.keys[at], n.items[at], merged[key.text] = key, value, false
		default:
			r.errs.Addf(key.pos(), "the key %s is repeated; it is first at %s", quoteTruncated(key.text), formatLine(n.keys[at].pos())).
				Hintf("remove or rename one of them")
			first := *n.items[at]
			first.ambiguous, n.items[at] = true, &first
		}
	}
}

// checkKey reports whether key can be a key, and says why if not.
func (r *resolver) checkKey(key *node) bool {
	switch {
	case key.kind == list || key.kind == mapping:
		r.errs.Addf(key.pos(), "a key must be text, not %s", key.describe()).Hintf("put it in quotes")
	case key.isPlain() && strings.HasPrefix(key.text, "\u00a0"):
		r.errs.Addf(key.pos(), "this line is indented with no-break spaces").Hintf("indent with ordinary spaces")
	default:
		return key.kind == scalar
	}
	return false
}

// mergeSources returns the mappings that a merge key of n names.
func (r *resolver) mergeSources(n, value *node) []*node {
	sources := value.oneOrMany()
	for _, from := range sources {
		if from.kind == mapping {
			continue
		}
		if from.kind != invalid {
			r.errs.Addf(from.pos(), "<< merges mappings, not %s", from.describe()).Hintf("write <<: *NAME, where &NAME marks a mapping")
		}
		n.ambiguous, n.containsInvalid = true, true
	}
	return sources
}
