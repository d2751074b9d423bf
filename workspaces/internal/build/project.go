// Package build turns a template into the streams of a version. Deploys,
// writes, plans, previews, tests and validation all take the same three steps:
// read the sources, type the pipelines, and run those that are out of date.
package build

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"edk/internal/diag"
	"edk/pipeline"
	"edk/source"
	"edk/store"
	"edk/template"
	"edk/workspaces/internal/catalog"
)

// A Project is a template with its variables bound and its names resolved.
type Project struct {
	*template.Template

	Vars template.Vars
	// Now is the timestamp of the command.
	Now time.Time
	// Ordered is the pipelines in topological order, without those in a cycle.
	Ordered []*template.Pipeline
	// Allow, if set, may reject each file that a source would read.
	Allow func(path string) error
	// OpenUpstream must be set before a source that copies another workspace is read.
	OpenUpstream UpstreamOpener

	sinkVars    template.Vars // Vars, or the target's values in a promoted version
	overrides   map[string]string
	home        string // the directory of a restored template; empty if it was loaded from files
	diagnostics diag.List
	plans       *planCache
}

// Load reads the template at path. The project holds every declaration that
// was parsed, and Err returns the diagnostics.
func Load(path string, files template.FileReader, vars map[string]string) *Project {
	t, err := template.Load(path, files)
	return bindProject(t, err, vars)
}

func bindProject(t *template.Template, err error, vars map[string]string) *Project {
	p := &Project{Template: t, Now: ReadClock(), overrides: vars, plans: &planCache{}}
	p.diagnostics.Add(err)
	p.diagnostics.Add(t.CheckCredentials(vars))
	p.diagnostics.Add(pipeline.CheckFunctions(t.Functions))
	p.Vars, err = t.Bind(formatSettings(vars))
	p.sinkVars = p.Vars
	p.diagnostics.Add(err)
	p.Ordered, err = t.Order(pipeline.ListInputs)
	p.diagnostics.Add(err)
	for _, s := range t.Sinks {
		if s.From.Given() {
			_, err := t.Resolve(s.From)
			p.diagnostics.Add(err)
		}
	}
	return p
}

// ReadClock returns the current time to the microsecond, which every sink can store.
func ReadClock() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

func formatSettings(vars map[string]string) (settings []string) {
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		settings = append(settings, name+"="+vars[name])
	}
	return settings
}

// Err returns the diagnostics that do not depend on types.
func (p *Project) Err() error { return p.diagnostics.Err() }

// Spec returns the options for reading source s.
func (p *Project) Spec(s *template.Source) source.Spec {
	return source.Spec{Source: s, Vars: p.Vars, Allow: p.Allow}
}

// Inputs returns the streams that a pipeline reads, each once.
func (p *Project) Inputs(pl *template.Pipeline) (refs []template.Ref) {
	seen := map[template.Ref]bool{}
	for _, name := range pipeline.ListInputs(pl) {
		if ref, err := p.Resolve(name); err == nil && !seen[ref] {
			seen[ref] = true
			refs = append(refs, ref)
		}
	}
	return refs
}

// dir returns the directory of the main template file, relative if its path was.
func (p *Project) dir() string { return filepath.Dir(filepath.FromSlash(p.Files[0].Name)) }

// computeHome returns the project's directory, for a workspace in root. It is relative to root if
// root is beside or above the project, so that the two can be moved together.
func (p *Project) computeHome(root string) (string, error) {
	dir, err := filepath.Abs(p.dir())
	if rel, failed := filepath.Rel(filepath.Dir(root), dir); failed == nil && filepath.IsLocal(rel) {
		dir = filepath.Join("..", rel)
	}
	return filepath.ToSlash(dir), err
}

// relocate resolves the relative paths of a restored template against home.
func (p *Project) relocate(root, home string) {
	if home = filepath.FromSlash(home); !filepath.IsAbs(home) {
		home = filepath.Join(root, home)
	}
	p.home = home
	move := func(d *template.Decl) {
		if rel, err := filepath.Rel(p.dir(), d.Dir); err == nil {
			d.Dir = filepath.Join(home, rel)
		}
	}
	for _, s := range p.Sources {
		move(&s.Decl)
	}
	for _, s := range p.Sinks {
		move(&s.Decl)
	}
}

// storedTemplate is the JSON form of catalog.Snapshot.Template.
type storedTemplate struct {
	Files []*diag.File      `json:"files"`
	Vars  map[string]string `json:"vars,omitempty"`
}

// Restore loads the template that snap stores, for a workspace in the absolute directory root.
func Restore(snap *catalog.Snapshot, root string) *Project {
	var stored storedTemplate
	if snap.Template != nil {
		if err := json.Unmarshal(snap.Template, &stored); err != nil {
			return bindProject(&template.Template{}, fmt.Errorf("%w: %w", store.ErrDamaged, err), nil)
		}
	}
	t, err := template.Restore(stored.Files)
	p := bindProject(t, err, stored.Vars)
	if snap.Setup.SinkVars != nil {
		p.sinkVars, err = t.Bind(formatSettings(snap.Setup.SinkVars))
		p.diagnostics.Add(err)
	}
	if snap.Setup.Home != "" {
		p.relocate(root, snap.Setup.Home)
	}
	return p
}

// CheckTests reports the names in tests that are not streams, and a now that is not a timestamp.
func (p *Project) CheckTests() error {
	var diagnostics diag.List
	for _, t := range p.Tests {
		if !t.Broken {
			_, err := t.ParseNow()
			diagnostics.Add(err)
		}
		for _, entry := range slices.Concat(t.Given, t.Expect) {
			_, err := p.Resolve(entry.Name)
			diagnostics.Add(err)
		}
	}
	return diagnostics.Err()
}
