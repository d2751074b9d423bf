package template

import (
	"cmp"
	"iter"
	"path/filepath"
	"strings"
	"unicode"
)

// declare decodes the gathered sections. root is the root file's directory.
func (l *loader) declare(root string) {
	t := l.t
	for name, n := range l.declarations("vars", map[string]Name{}) {
		t.Vars = append(t.Vars, l.decodeVariable(name, n))
	}
	l.declareRequiredVars()
	l.declareFunctions()
	l.declareMacros()
	streams := map[string]Name{}
	for name, n := range l.declarations("sources", streams) {
		s := &Source{}
		l.decodeDecl(s, &s.Decl, "source", name, n)
		s.home, s.Timezone = relativeDir(root, s.Dir), cmp.Or(s.Timezone, t.Timezone)
		t.Sources = append(t.Sources, s)
		t.HasAmbiguousZones = t.HasAmbiguousZones || s.AmbiguousZone() != ""
		l.registerStream(&s.Decl, Ref{Name: name.Text, Source: s})
		if s.Rejects != nil && s.Rejects.Stream.Given() {
			l.declareRejects(s, streams)
		}
	}
	for name, n := range l.declarations("pipelines", streams) {
		p := &Pipeline{}
		l.decodeDecl(p, &p.Decl, "pipeline", name, n)
		l.addPipeline(p)
	}
	for _, file := range l.sqlFiles {
		l.declareSQLFile(file, streams)
	}
	destinations := map[string]*Sink{}
	for name, n := range l.declarations("sinks", map[string]Name{}) {
		s := &Sink{}
		l.decodeDecl(s, &s.Decl, "sink", name, n)
		s.home = relativeDir(root, s.Dir)
		s.Broken = !l.succeeds(func() { l.linkSink(s, destinations) }) || s.Broken
		t.Sinks = append(t.Sinks, s)
	}
	for name, n := range l.declarations("tests", map[string]Name{}) {
		test := &Test{}
		l.decodeDecl(test, &test.Decl, "test", name, n)
		test.Broken = !l.succeeds(func() { l.linkTest(test.Given); l.linkTest(test.Expect) }) || test.Broken
		t.Tests = append(t.Tests, test)
	}
}

func (l *loader) addPipeline(p *Pipeline) {
	if p.SQL != nil {
		p.SQL.template = l.t
	}
	l.t.Pipelines = append(l.t.Pipelines, p)
	l.registerStream(&p.Decl, Ref{Name: p.Name.Text, Pipeline: p})
}

func relativeDir(root, dir string) string {
	if rel, err := filepath.Rel(root, dir); err == nil {
		dir = rel
	}
	return filepath.ToSlash(dir)
}

// declarations yields a section's entries from all files, reporting those whose names are taken.
func (l *loader) declarations(section string, taken map[string]Name) iter.Seq2[Name, *node] {
	return func(yield func(Name, *node) bool) {
		for _, n := range l.sections[section] {
			for i, key := range n.keys {
				if l.claimName(key.name(), taken) && !yield(key.name(), n.items[i]) {
					return
				}
			}
		}
	}
}

// claimName adds name to taken, or else reports that it is there.
func (l *loader) claimName(name Name, taken map[string]Name) bool {
	first, isTaken := taken[name.Text]
	if isTaken {
		l.failf(name.Pos, "the name %s is already declared at %s", quoteTruncated(name.Text), formatLine(first.Pos)).Hintf("rename one of them")
	} else {
		taken[name.Text] = name
	}
	return !isTaken
}

func (l *loader) checkName(kind string, name Name) {
	if strings.TrimSpace(name.Text) == "" || strings.ContainsFunc(name.Text, unicode.IsControl) {
		l.failf(name.Pos, "a %s cannot be named %s", kind, quoteTruncated(name.Text)).Hintf("give it a name of visible characters on one line")
	}
}

func (l *loader) declareRejects(s *Source, streams map[string]Name) {
	if !l.claimName(s.Rejects.Stream, streams) {
		s.Broken = true
		return
	}
	rejects := s.newRejectsSource()
	l.checkName("stream", rejects.Name)
	l.t.Sources = append(l.t.Sources, rejects)
	l.registerStream(&rejects.Decl, Ref{Name: rejects.Name.Text, Source: rejects})
}

func (l *loader) initDecl(decl *Decl, name Name) {
	decl.Name, decl.Dir = name, filepath.Dir(filepath.FromSlash(name.Pos.File.Name))
	decl.DefaultZone, l.stageCount = l.t.Timezone.Text, 0
}

// decodeDecl decodes n into target, which embeds decl.
func (l *loader) decodeDecl(target any, decl *Decl, kind string, name Name, n *node) {
	l.initDecl(decl, name)
	decl.Broken = !l.succeeds(func() {
		l.checkName(kind, name)
		l.into(target, n, kind+" "+quoteTruncated(name.Text))
	})
}

func (l *loader) registerStream(decl *Decl, ref Ref) {
	if strings.Contains(ref.Name, "@") {
		l.failf(decl.Name.Pos, "the name %s holds @, which is kept for @prev", quoteTruncated(ref.Name)).Hintf("rename it")
		decl.Broken = true
	}
	l.t.streams[ref.Name] = ref
}

func (l *loader) linkSink(s *Sink, destinations map[string]*Sink) {
	if s.From.Given() {
		_, err := l.t.Resolve(s.From)
		l.fail(err)
	}
	if s.Broken {
		return
	}
	if first := destinations[s.destination()]; first != nil {
		l.failf(s.Name.Pos, "sinks %s and %s have the same destination", quoteTruncated(first.Name.Text), quoteTruncated(s.Name.Text)).Hintf("give each its own")
	}
	destinations[s.destination()] = s
}

// destination is equal for two sinks that are written with the same one.
func (s *Sink) destination() string {
	switch {
	case s.Postgres != nil:
		return s.Postgres.DSN.Text + "\x00" + s.Postgres.Table.Text
	case s.MySQL != nil:
		return s.MySQL.DSN.Text + "\x00" + s.MySQL.Table.Text
	case s.SQLite != nil:
		return filepath.Join(s.home, s.SQLite.File.Text) + "\x00" + s.SQLite.Table.Text
	case s.File.Given():
		return filepath.Join(s.home, s.File.Text)
	}
	return s.URL.Text
}

func (l *loader) linkTest(entries []Entry[Value]) {
	seen := map[Ref]bool{}
	for _, e := range entries {
		ref, err := l.t.Resolve(e.Name)
		if l.fail(err); err == nil && seen[ref] {
			l.failf(e.Name.Pos, "the stream %s is named twice", quoteTruncated(ref.Name)).Hintf("remove one of them")
		}
		seen[ref] = true
	}
}
