package workspaces

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"time"

	"edk/pipeline"
	"edk/source/sink"
	"edk/template"
	"edk/workspaces/internal/build"
	"edk/workspaces/internal/catalog"
	"edk/workspaces/internal/sandbox"
	"edk/workspaces/internal/templatetest"
)

// A Project is a template and the values of its variables. Each call reads its files afresh.
type Project struct {
	Path string
	Vars map[string]string
	// Text, if not empty, overrides the contents of the file at Path.
	Text string
	// Within, if set, confines the template.
	Within *Bounds

	root *Root
}

// Project returns the project whose template is at path, by default template.yaml.
func (r *Root) Project(path string) *Project {
	return &Project{Path: cmp.Or(path, "template.yaml"), root: r}
}

// Bounds restrict a template to the visible files under a project's directory, and
// to the other resources that the project's own template used when they were taken.
type Bounds = sandbox.Bounds

// Bounds records the resources that the file at Path uses now. No later change to it widens them.
func (p *Project) Bounds() *Bounds { return sandbox.NewBounds(p.Path, p.Vars) }

// overlayFileReader reads files from disk, except for one.
type overlayFileReader struct {
	template.Disk

	path, text string
}

func (f overlayFileReader) ReadFile(path string) ([]byte, error) {
	if f.text != "" && filepath.Clean(path) == filepath.Clean(f.path) {
		return []byte(f.text), nil
	}
	return f.Disk.ReadFile(path)
}

// load returns the project, which may have diagnostics. The error is for
// one that exceeds its bounds and must not be run.
func (p *Project) load() (loaded *build.Project, err error) {
	files := overlayFileReader{path: p.Path, text: p.Text}
	if p.Within != nil {
		loaded, err = sandbox.Load(p.Within, p.Path, files, p.Vars)
	} else {
		loaded = build.Load(p.Path, files, p.Vars)
	}
	loaded.OpenUpstream = p.root.openUpstream
	return loaded, err
}

// Files returns the text of each of the template's files that can be read, and the name of the main one.
func (p *Project) Files() (main string, texts map[string]string) {
	loaded, _ := p.load() // a template with diagnostics can still be read
	texts = map[string]string{}
	for _, f := range loaded.Files {
		texts[f.Name] = f.Text
	}
	return filepath.ToSlash(filepath.Clean(p.Path)), texts
}

// Save atomically replaces the file at Path with Text.
func (p *Project) Save() error {
	if p.Text == "" {
		return nil
	}
	return sink.ReplaceFile(p.Path, func(w io.Writer) error {
		_, err := io.WriteString(w, p.Text)
		return err
	})
}

// loadWithRequiredVars is load for a project that will read its sources, which must not see the defaults of required variables.
func (p *Project) loadWithRequiredVars() (*build.Project, error) {
	loaded, err := p.load()
	if err != nil {
		return loaded, err
	}
	return loaded, loaded.CheckRequiredVars(p.Vars)
}

// loadValidProject is load for a project with no diagnostics. If it has any, it reports those of every phase.
func (p *Project) loadValidProject(ctx context.Context) (*build.Project, error) {
	loaded, err := p.loadWithRequiredVars()
	if err == nil && loaded.Err() != nil {
		_, err = build.Validate(p.root.job(ctx), loaded)
	}
	return loaded, err
}

// Validate reports every diagnostic at once, as Mistakes. It reads the sources for their
// types, and returns each stream's; Rows, Size and Version are 0.
func (p *Project) Validate(ctx context.Context) ([]StreamInfo, error) {
	loaded, err := p.loadWithRequiredVars()
	if err != nil {
		return nil, err
	}
	return listSchemas(build.Validate(p.root.job(ctx), loaded))
}

// ValidateOffline is Validate without opening a connection. A source that needs one, or whose files cannot
// be read, has the types that it declares, over those stored in w. w may be nil, or not exist.
func (p *Project) ValidateOffline(ctx context.Context, w *Workspace) ([]StreamInfo, error) {
	loaded, err := p.loadWithRequiredVars()
	if err != nil {
		return nil, err
	}
	var latest *catalog.Snapshot
	if w != nil && w.Exists() {
		var s *session
		if s, latest, err = w.openAt(ctx, head); err != nil {
			return nil, err
		}
		defer s.close()
	}
	return listSchemas(build.ValidateOffline(p.root.job(ctx), loaded, latest))
}

func listSchemas(streams []*catalog.Stream, err error) ([]StreamInfo, error) {
	if err != nil {
		return nil, err
	}
	list := make([]StreamInfo, len(streams))
	for i, s := range streams {
		s.RowCount, s.ChangedVersion = 0, 0
		list[i] = newStreamInfo(s)
	}
	return list, nil
}

// A dryRun is a build that commits nothing, over the latest version of a workspace if there is one.
type dryRun struct {
	*build.Build

	project *build.Project
	session *session // nil without a workspace
}

func (p *Project) startDryRun(ctx context.Context, w *Workspace, now time.Time, o build.Options) (r dryRun, err error) {
	loaded, err := p.loadValidProject(ctx)
	if err != nil {
		return r, err
	}
	loaded.Now = resolveNow(now)
	if w != nil && w.Exists() {
		if r.session, o.Head, err = w.openAt(ctx, head); err != nil {
			return r, err
		}
		o.Store = r.session.store
	}
	r.Build, r.project = build.New(p.root.job(ctx), loaded, o), loaded
	return r, nil
}

func (r dryRun) close() error {
	if r.session == nil {
		return r.Close()
	}
	return errors.Join(r.Close(), r.session.close())
}

// Plan says what deploying to w would do, and writes nothing. w may be nil, or not exist.
func (p *Project) Plan(ctx context.Context, w *Workspace, o DeployOptions) (*Plan, error) {
	r, err := p.startDryRun(ctx, w, o.Now, build.Options{Full: o.Full, Overwrite: o.Overwrite, Reload: o.Reload, Select: o.Select, Progress: o.Progress})
	if err != nil {
		return nil, err
	}
	defer r.close()
	if w != nil {
		r.Sinks = &build.SinkWriter{Job: p.root.job(ctx), Project: r.project, Workspace: w.Name, Root: w.dir, Store: r.Store, Head: r.Head, Adopt: o.Adopt}
	}
	return r.Plan()
}

// PreviewOptions adjust a preview.
type PreviewOptions struct {
	Stages *int      // the number of stages to run; nil is all
	Limit  int       // rows to show; 0 is all
	Now    time.Time // as in CommitOptions
}

// Preview computes one stream as a deploy to w would, and writes nothing. w may
// be nil, or not exist. Close the rows.
func (p *Project) Preview(ctx context.Context, w *Workspace, stream string, o PreviewOptions) (*Rows, error) {
	r, err := p.startDryRun(ctx, w, o.Now, build.Options{})
	if err != nil {
		return nil, err
	}
	s, table, err := r.Preview(stream, o.Stages)
	if err != nil {
		r.close()
		return nil, err
	}
	rows := newRows(p.root.job(ctx), s, table, r.close)
	if o.Limit > 0 {
		rows.page = pipeline.ScanFirst(rows.job, table, o.Limit)
	}
	return rows, nil
}

// An Explanation is a pipeline's optimized plan. Its String method gives a line
// for each operator, root first, and it marshals to JSON. Both forms may change between releases.
type Explanation = pipeline.Explanation

// Explain returns the plan that a deploy to w would run to rebuild a pipeline. With
// analyze it runs the plan, writing nothing, and adds each operator's metrics. w may be nil, or not exist.
func (p *Project) Explain(ctx context.Context, w *Workspace, stream string, analyze bool) (*Explanation, error) {
	r, err := p.startDryRun(ctx, w, time.Time{}, build.Options{})
	if err != nil {
		return nil, err
	}
	defer r.close()
	return r.Explain(stream, analyze)
}

// Test runs the template's tests with those names, or all of them. A test that
// fails is a result; the error is for a template that cannot be run.
func (p *Project) Test(ctx context.Context, names ...string) ([]TestResult, error) {
	loaded, err := p.loadValidProject(ctx)
	if err != nil {
		return nil, err
	}
	var known []string
	var chosen []*template.Test
	for _, t := range loaded.Tests {
		if known = append(known, t.Name.Text); len(names) == 0 || slices.Contains(names, t.Name.Text) {
			chosen = append(chosen, t)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, notFoundErrorf("there is no test %q", name).Suggest(name, known)
		}
	}
	return templatetest.Run(p.root.job(ctx), loaded, chosen)
}

// Graph returns the template's lineage. It reads no data.
func (p *Project) Graph() (*Graph, error) {
	loaded, err := p.load()
	if err != nil {
		return nil, err
	}
	if err := loaded.Err(); err != nil {
		return nil, err
	}
	return buildGraph(loaded)
}

// JSONSchema returns the JSON Schema of template files, for editors.
func JSONSchema() ([]byte, error) { return template.JSONSchema(), nil }
