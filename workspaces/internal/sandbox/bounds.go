// Package sandbox decides which paths and connections a template may use.
package sandbox

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"

	"edk/internal/diag"
	"edk/source"
	"edk/template"
	"edk/workspaces/internal/build"
)

// Bounds restrict a template to the visible files under a project's directory, and to the other
// resources that the project's own template used when they were taken.
type Bounds struct {
	sandbox  pathSandbox
	err      error // from resolving the sandbox directory
	targets  map[string]bool
	includes PathSet
}

// NewBounds records the resources that the template at path uses now. No later edit of it widens them.
func NewBounds(path string, vars map[string]string) *Bounds {
	dir, err := resolveSymlinks(filepath.Dir(path))
	b := &Bounds{sandbox: pathSandbox(dir), err: err, targets: map[string]bool{}}
	own := b.includes.LoadTemplate(path, vars)
	for _, r := range listAccesses(own) {
		b.targets[r.target] = true
	}
	for _, stage := range own.ListExecStages() {
		b.targets[formatExecTarget(stage)] = true
	}
	return b
}

// Load loads the template at path, and rejects it if it exceeds b, before any source is opened.
func Load(b *Bounds, path string, files template.FileReader, vars map[string]string) (*build.Project, error) {
	reader := &sandboxedFileReader{FileReader: files, bounds: b}
	p := build.Load(path, reader, vars)
	var diagnostics diag.List
	var own []string // patterns that may match files outside the sandbox
	diagnostics.Add(b.err)
	for _, r := range listAccesses(p) {
		var err error
		switch known := b.targets[r.target]; {
		case !known && (r.path == "" || r.readsEnv):
			err = errors.New("the project's own template does not use this URL, database, workspace or environment variable in this way")
		case r.sink != nil:
			err = b.checkSink(p, r.sink, known, reader.includes)
		case !known:
			err = b.sandbox.checkGlob(r.path)
		case r.path != "":
			paths, _ := source.Paths(p.Spec(&template.Source{Decl: r.decl, File: []template.Pattern{r.pattern}})) // reading the source reports the error
			own = append(own, paths...)
		}
		if err != nil {
			diagnostics.Addf(r.pattern.Pos, "%w", err).Hintf("only the project's owner can allow it, by adding it to the template file before starting edk")
		}
	}
	for _, stage := range p.ListExecStages() { // once saved, a new command would run in the owner's next deploy
		if !b.targets[formatExecTarget(stage)] {
			diagnostics.Addf(stage.Pos, "the project's own template has no exec stage with this command and depends_on").
				Hintf("only the project's owner can add one to the template file, and run it with --allow-exec")
		}
	}
	p.Allow = func(path string) error {
		if slices.ContainsFunc(own, func(pattern string) bool { return pattern == path || doublestar.PathMatchUnvalidated(pattern, path) }) {
			return nil
		}
		return b.sandbox.checkPath(path)
	}
	return p, diagnostics.Err()
}

func formatExecTarget(stage *template.Exec) string {
	return fmt.Sprintf("exec %q %q", template.Texts(stage.Command), template.Texts(stage.DependsOn))
}

func (b *Bounds) checkSink(p *build.Project, s *template.Sink, known bool, includes PathSet) error {
	if s.Broken {
		return nil // never delivered
	}
	to, err := p.Destination(s)
	if err != nil || to.Path() == "" {
		return err
	}
	// Rows delivered as JSON could be read back as a template, outside the sandbox.
	resolved, _ := resolveSymlinks(to.Path())
	for _, path := range []string{to.Path(), to.SamplePath(), resolved} {
		if includes.Match(path) || b.includes.Match(path) {
			return errors.New("this would write a part of the template")
		}
	}
	if known {
		return nil
	}
	if err := b.sandbox.checkPath(to.Path()); err != nil {
		return err
	}
	if _, err := source.FormatOf(resolved); err != nil {
		return errors.New("a new sink's file must have the extension of a data format, such as .csv")
	}
	return nil
}

// A sandboxedFileReader reads only the includes that bounds allow, and records their paths.
type sandboxedFileReader struct {
	template.FileReader

	bounds   *Bounds
	includes PathSet
}

func (f *sandboxedFileReader) checkInclude(path string, check func(string) error) error {
	f.includes.Add(path)
	if abs, err := filepath.Abs(path); err == nil && f.bounds.includes.Match(abs) {
		return nil
	}
	return check(path)
}

func (f *sandboxedFileReader) ReadFile(path string) ([]byte, error) {
	if err := f.checkInclude(path, f.bounds.sandbox.checkPath); err != nil {
		return nil, err
	}
	return f.FileReader.ReadFile(path)
}

func (f *sandboxedFileReader) Glob(dir, pattern string) ([]string, error) {
	if err := f.checkInclude(joinPath(dir, pattern), f.bounds.sandbox.checkGlob); err != nil {
		return nil, err
	}
	return f.FileReader.Glob(dir, pattern)
}

// A resourceAccess is one use of a file, a URL or a database.
type resourceAccess struct {
	target   string // identifies the resource and the request
	path     string // of an ordinary file or glob; otherwise empty
	readsEnv bool   // whether it reads the environment
	pattern  template.Pattern
	decl     template.Decl
	sink     *template.Sink
}

func listAccesses(p *build.Project) (all []resourceAccess) {
	// Vars are expanded, since a changed default changes the target. The
	// environment is not read: its variables expand to placeholders.
	expand := func(pattern template.Pattern) template.Expanded {
		e, err := pattern.Expand(p.Vars, func(name string) (string, bool) { return "\x00" + name + "\x00", true })
		if err != nil {
			return template.Expanded{Real: pattern.Text}
		}
		return e
	}
	formatTarget := func(e template.Expanded) string { return fmt.Sprintf("%q %q", e.Real, e.Secrets) }
	add := func(d template.Decl, sink *template.Sink, at template.Pattern, kind string, details ...string) {
		if !at.Given() {
			return
		}
		e := expand(at)
		r := resourceAccess{readsEnv: len(e.Secrets) > 0, pattern: at, decl: d, sink: sink}
		if kind == "file" {
			r.path = joinPath(d.Dir, e.Real)
		}
		if kind == "file" || kind == "sqlite" {
			details = append(details, d.Dir)
		}
		r.target = fmt.Sprintf("%t %s %s %q", sink != nil, kind, formatTarget(e), details)
		all = append(all, r)
	}
	addURL := func(d template.Decl, kind string, url template.Pattern, headers []template.Entry[template.Pattern]) {
		var details []string
		for _, h := range headers {
			details = append(details, h.Name.Text, formatTarget(expand(h.Value)))
		}
		add(d, nil, url, kind, details...)
	}
	if p.Retention != nil { // it deletes versions, so only the owner may set it
		versionCount, age := p.Retention.GetLimits()
		limits := fmt.Sprintf("retention of %d versions and %s", versionCount, age)
		add(template.Decl{}, nil, template.Pattern{Text: limits, Pos: p.Retention.Age.Pos}, "retention")
	}
	if p.Notify != nil {
		addURL(template.Decl{}, "notify", p.Notify.URL, p.Notify.Headers)
	}
	for _, s := range p.Sources {
		for _, path := range s.File {
			add(s.Decl, nil, path, "file")
		}
		addURL(s.Decl, "url", s.URL, s.Headers)
		if db := s.Postgres; db != nil { // SQL can itself open files, so the query is part of the target
			add(s.Decl, nil, db.DSN, "postgres", db.Query.Text, db.Table.Text)
		}
		if db := s.MySQL; db != nil {
			add(s.Decl, nil, db.DSN, "mysql", db.Query.Text)
		}
		add(s.Decl, nil, s.Workspace, "workspace", s.Stream.Text, formatTarget(expand(s.At)))
		if db := s.SQLite; db != nil {
			add(s.Decl, nil, db.File, "sqlite", db.Query.Text)
		}
	}
	for _, s := range p.Sinks {
		add(s.Decl, s, s.File, "file")
		add(s.Decl, s, s.URL, "url")
		if db := s.Postgres; db != nil {
			add(s.Decl, s, db.DSN, "postgres", db.Table.Text)
		}
		if db := s.MySQL; db != nil {
			add(s.Decl, s, db.DSN, "mysql", db.Table.Text)
		}
		if db := s.SQLite; db != nil {
			add(s.Decl, s, db.File, "sqlite", db.Table.Text)
		}
	}
	return all
}
