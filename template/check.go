package template

import (
	"reflect"
	"slices"
	"strings"
)

// This file holds the rules that span several options of one declaration.

// checkExclusive reports all but the first of the keys that exclude each other, and returns that first, or "".
func (d *decoder) checkExclusive(n *node, keys ...string) string {
	first := ""
	for _, key := range n.keys {
		if !slices.Contains(keys, key.text) {
			continue
		}
		if first == "" {
			first = key.text
		} else {
			d.failf(key.pos(), "%s cannot be given with %s", key.text, first).Hintf("keep one of them")
		}
	}
	return first
}

// rejectKeys reports each of the keys that n has.
func (d *decoder) rejectKeys(n *node, where, hint string, keys ...string) {
	for _, key := range n.keys {
		if slices.Contains(keys, key.text) {
			d.failf(key.pos(), "%s has no meaning %s", key.text, where).Hintf("%s", hint)
		}
	}
}

func (d *decoder) checkDistinctNames(names []Name, what string) {
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		if name.Given() && seen[name.Text] {
			d.failf(name.Pos, "%s names %s twice", what, quoteTruncated(name.Text)).Hintf("remove or rename one of them")
		}
		seen[name.Text] = true
	}
}

func (s *Source) check(d *decoder, n *node, valid bool) {
	valid = d.succeeds(func() { s.checkForm(d, n, valid) }) && valid
	if valid && s.File == nil && !s.URL.Given() && s.Postgres == nil && s.MySQL == nil && s.SQLite == nil && !s.Workspace.Given() {
		var err error
		s.Inline, err = s.inline()
		d.fail(err)
	}
}

func (s *Source) checkForm(d *decoder, n *node, valid bool) {
	origin := d.checkExclusive(n, "value", "file", "url", "postgres", "mysql", "sqlite", "workspace")
	if origin == "" && !valid {
		return
	}
	if origin == "" && s.Type == nil && s.Fields == nil {
		d.failf(s.Name.Pos, "source %s does not say what it holds", quoteTruncated(s.Name.Text)).
			Hintf("give it one of value, file, url, postgres, mysql, sqlite and workspace; or fields or type, to write to it later")
		return
	}
	where := "for a source with " + origin
	if origin == "" {
		where = "for a source with no file or url"
	}
	if origin != "file" && origin != "url" {
		options := append(keysOf(optionsOf(reflect.TypeFor[Reading]())), "file_field", "allow_empty")
		if isDatabase(origin) {
			options = slices.DeleteFunc(options, func(name string) bool { return name == "timezone" || name == "ambiguous_time" })
		}
		d.rejectKeys(n, where, "it applies to file and url", options...)
	}
	if origin != "url" {
		d.rejectKeys(n, where, "it applies to url", "headers")
	}
	switch {
	case origin != "" && origin != "value":
		d.rejectKeys(n, where, "declare the types of its rows with fields", "type")
	case s.Type != nil:
		d.rejectKeys(n, "for a plain value", "remove type to make the source a collection", "fields", "key", "on_duplicate")
	}
	if valid && s.Key == nil && s.Type == nil && origin != "workspace" {
		d.rejectKeys(n, "without key", "add key, to say which rows are duplicates", "on_duplicate")
	}
	if valid {
		s.checkLoading(d, n, origin, where)
		s.checkRefresh(d, n, origin, where)
	}
	for _, file := range s.File {
		d.checkLocalPath(file)
	}
	d.checkURLScheme(s.URL, "https://", "http://", "s3://")
}

func (s *Sink) check(d *decoder, n *node, valid bool) {
	switch to := d.checkExclusive(n, "file", "url", "postgres", "mysql", "sqlite"); {
	case to == "" && valid:
		d.failf(s.Name.Pos, "sink %s has no destination", quoteTruncated(s.Name.Text)).Hintf("give it one of file, url, postgres, mysql and sqlite")
	case to == "postgres" || to == "mysql" || to == "sqlite":
		d.rejectKeys(n, "for a table", "it applies to file and url", "format", "partition_by")
	}
	d.checkLocalPath(s.File)
	d.checkURLScheme(s.URL, "s3://")
}

func (d *decoder) checkLocalPath(file Pattern) {
	for _, scheme := range []string{"https://", "http://", "s3://"} {
		if strings.HasPrefix(file.Text, scheme) {
			d.failf(file.Pos, "file takes a path, not a URL").Hintf("write url in place of file")
		}
	}
}

// checkURLScheme checks an address's scheme, unless a variable may supply it.
func (d *decoder) checkURLScheme(url Pattern, schemes ...string) {
	head, _, expands := strings.Cut(strings.ToLower(url.Text), "${")
	fits := func(s string) bool { return strings.HasPrefix(head, s) || expands && strings.HasPrefix(s, head) }
	if url.Given() && !slices.ContainsFunc(schemes, fits) {
		d.failf(url.Pos, "url must start with %s", strings.Join(schemes, " or ")).Hintf("for a path on this machine, write file in place of url")
	}
}

func (t *Test) check(d *decoder, n *node, valid bool) {
	if d.checkExclusive(n, "expect", "expect_error"); valid && len(t.Expect) == 0 && !t.ExpectError.Given() {
		d.failf(t.Name.Pos, "test %s expects nothing", quoteTruncated(t.Name.Text)).Hintf("add expect or expect_error")
	}
}

func (p *Pairing) check(d *decoder, n *node, _ bool) {
	d.checkExclusive(n, "using", "left_key")
	d.checkExclusive(n, "using", "right_key")
	d.checkDistinctNames(p.Using, "using")
}

func (j *Join) check(d *decoder, n *node, valid bool) {
	j.Pairing.check(d, n, valid)
	if j.Kind() == SemiJoin || j.Kind() == AntiJoin {
		d.rejectKeys(n, "in "+j.Keyword+", which only filters", "use another join, or a select after this one",
			"left_selections", "right_selections", "right_prefix", "many", "output_key")
	}
}

func (a *Aggregate) check(d *decoder, n *node, valid bool) {
	if valid && a.Rollup && len(a.GroupBy) == 0 {
		d.rejectKeys(n, "without group_by", "add group_by, the fields to give subtotals for", "rollup")
	}
	if valid && len(a.GroupBy)+len(a.Aggregations) == 0 {
		d.failf(a.Pos, "aggregate needs group_by or aggregations").Hintf("for example, aggregations: {rows: count()}")
	}
}

func (u *Unpivot) check(d *decoder, n *node, valid bool) {
	if d.checkExclusive(n, "fields", "except") == "" && valid {
		d.failf(u.Pos, "unpivot needs fields or except").Hintf("list the fields that become rows, or those that do not")
	}
	d.checkDistinctNames(u.Fields, "fields")
	d.checkDistinctNames([]Name{u.Name, u.Value}, "unpivot")
}

func (p *Pivot) check(d *decoder, _ *node, valid bool) {
	if !valid {
		return
	}
	var names []Name
	for _, v := range p.Values {
		if v.node.kind != scalar {
			d.failf(v.Pos, "a value of pivot names a field, so it cannot be %s", v.node.describe()).Hintf("list single values")
			return
		}
		names = append(names, Name{v.Text(), v.Pos})
	}
	d.checkDistinctNames(names, "values")
}

func (p *PartitionBy) check(d *decoder, _ *node, _ bool) { d.checkDistinctNames(p.Fields, p.Keyword) }

func (p *PartitionedTransform) check(d *decoder, n *node, valid bool) {
	if !valid || p.Other.Given() {
		return
	}
	const hint = "add other, the partitioned stream to pair with"
	if p.From == Other {
		d.failf(n.findKey("from").pos(), "from is other, but there is no other").Hintf(hint)
	}
	if p.Unpaired != "drop" {
		d.rejectKeys(n, "without other", hint, "unpaired")
	}
}
