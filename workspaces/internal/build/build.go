package build

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/internal/text"
	"edk/pipeline"
	"edk/source"
	"edk/store"
	"edk/template"
	"edk/workspaces/internal/catalog"
)

// Options set the version that a build starts from and what it may reuse or discard.
type Options struct {
	// Store and its latest version, Head, are nil for a build with no workspace.
	Store *store.Store
	Head  *catalog.Snapshot
	// Writer stores the new tables. If it is nil, they are temporary until Close.
	Writer *store.Writer

	Full      bool     // reuse nothing
	Overwrite []string // streams whose written rows or history may be discarded
	Reload    []string // sources to read from scratch
	// Select, if not empty, restricts the refresh to the sources upstream of these streams or sinks.
	Select []string
	// IsDue, if set, further restricts the refresh to the sources for which it returns true.
	IsDue func(*template.Source) bool
	// KeepGoing lets a source whose refresh leads to a failure keep its stored rows.
	KeepGoing bool
	Progress  func(Progress)
	// IsWrite keeps the stored value of now() in the pipelines that call it, so that they need only an update.
	IsWrite bool
	// Sinks, if set, adds the losses of table sinks to those of the streams.
	Sinks *SinkWriter
	// Slots, if set, lets replicated tables use and create replication slots.
	Slots *Slots
	// DownloadDir, if set, is where URL sources cache their downloads.
	DownloadDir string
}

// A Build computes the streams of one version. It must be closed.
type Build struct {
	Options

	job     *parallel.Job
	project *Project
	// scratch holds rebuilt tables until they have been compared with the stored ones.
	scratch *store.Writer
	session source.Session

	nodes              map[string]*Node
	sources, pipelines []*Node
	Pins               map[string]*catalog.Stream

	mu        sync.Mutex // guards the rest
	tables    map[store.Ref]*store.Table
	upstreams []*store.Store // the other workspaces that sources have opened
	doneCount int
}

// A Node is one stream in the dependency graph of a build. Its Stream starts as a copy of the head version's.
type Node struct {
	catalog.Stream

	Decl  template.Ref
	old   *catalog.Stream // in the head version; nil if it had none of this name and kind
	Reads map[string]template.Ref
	plan  *pipeline.Plan // nil until needed

	isUnselected bool          // a source that is not refreshed
	failed       bool          // it, or a transitive input, has an error
	conflict     conflictError // why the written rows were discarded; empty if they were not
	Err          error

	// change is the difference from the old rows to the new, or nil if it is unknown or exceeds the update limit.
	change          *column.Change
	records         []store.Record // to save with the version
	isContinued     bool           // a source has added to its stored base rows, whose keys are stable
	hasMissingFiles bool           // some file that a reloaded source had loaded no longer exists
	rejects         *rejectsDiff   // from the read of a source, if it has rejects
	task            Task
	progressRows    int64
}

// New returns a build of all of a project's streams.
func New(job *parallel.Job, p *Project, o Options) *Build {
	b := &Build{
		Options: o, job: job, project: p, scratch: store.Scratch(job, o.Store),
		nodes: map[string]*Node{}, Pins: map[string]*catalog.Stream{}, tables: map[store.Ref]*store.Table{},
	}
	if b.Head == nil {
		b.Head = catalog.NewSnapshot()
	}
	if b.Writer == nil {
		b.Writer = b.scratch
	}
	for _, s := range p.Sources {
		node := b.addNode(template.Ref{Name: s.Name.Text, Source: s}, s.Decl)
		if parent := s.RejectsOf; parent != nil {
			node.Reads = map[string]template.Ref{parent.Name.Text: {Name: parent.Name.Text, Source: parent}}
		}
		b.sources = append(b.sources, node)
	}
	for _, pl := range p.Ordered {
		s := b.addNode(template.Ref{Name: pl.Name.Text, Pipeline: pl}, pl.Decl)
		b.bindPipeline(s, pl)
		b.pipelines = append(b.pipelines, s)
	}
	return b
}

func (b *Build) addNode(ref template.Ref, d template.Decl) *Node {
	s := &Node{Decl: ref, old: b.Head.Find(ref.Qualified()), failed: d.Broken, task: Task{Time: time.Now().UTC()}}
	if s.old != nil {
		s.Stream = *s.old
	}
	s.Name, s.Source, s.Description = ref.Name, ref.Source != nil, d.Description
	if b.nodes[ref.Name] == nil { // a repeated name has been reported
		b.nodes[ref.Name] = s
	}
	return s
}

// bindPipeline sets pl as the declaration of s, and resolves the names that it reads.
func (b *Build) bindPipeline(s *Node, pl *template.Pipeline) {
	s.Decl.Pipeline, s.Reads = pl, map[string]template.Ref{}
	for _, name := range pipeline.ListInputs(pl) {
		if ref, err := b.project.Resolve(name); err == nil {
			s.Reads[name.Text] = ref
		} else {
			s.failed = true
		}
	}
}

// Close frees the tables that were not given to a Writer.
func (b *Build) Close() error {
	b.session.Close()
	for _, upstream := range b.upstreams {
		_ = upstream.Close() // it was only read
	}
	return b.scratch.Close()
}

// FindUpstream returns targets and their transitive inputs. It omits the
// inputs of a node for which stop returns true.
func (b *Build) FindUpstream(targets []*Node, stop func(*Node) bool) map[*Node]bool {
	found := map[*Node]bool{}
	var visit func(s *Node)
	visit = func(s *Node) {
		if found[s] {
			return
		}
		if found[s] = true; stop == nil || !stop(s) {
			for _, ref := range s.Reads {
				visit(b.nodes[ref.Name])
			}
		}
	}
	for _, s := range targets {
		visit(s)
	}
	return found
}

func filterNodes(streams []*Node, keep map[*Node]bool) []*Node {
	return slices.DeleteFunc(slices.Clone(streams), func(s *Node) bool { return !keep[s] })
}

// Err returns the template's diagnostics, every node's error, and more, or the cause of a cancellation.
func (b *Build) Err(more ...error) error {
	if err := context.Cause(b.job); err != nil {
		return err
	}
	all := slices.Clone(b.project.diagnostics)
	for _, s := range slices.Concat(b.sources, b.pipelines) {
		all.Add(s.Err)
	}
	for _, err := range more {
		all.Add(err)
	}
	return all.Err()
}

// Table opens a stream's rows.
func (b *Build) Table(ref store.Ref) (*store.Table, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if t := b.tables[ref]; t != nil {
		return t, nil
	}
	t, err := b.Writer.Table(ref)
	if err == nil {
		b.tables[ref] = t
	}
	return t, err
}

// accept sets the rows of s to those of r, and records action in its task.
func (s *Node) accept(r tableDiff, action string) {
	if s.task.Action = action; action == Updated {
		s.task.Counts = r.counts
	}
	if !r.unchanged {
		s.Rows, s.Schema, s.RowCount = r.table.Ref(), r.table.Schema(), r.table.Len()
		s.ContentID, s.change = rand.Text(), r.change
	}
}

// hashDefinition hashes definition together with the values of vars.
func (p *Project) hashDefinition(definition string, vars []string) string {
	parts := [][]byte{[]byte(definition)}
	for _, name := range vars {
		parts = append(parts, []byte(name), []byte(formatVar(p.Vars[name])))
	}
	return catalog.Hash(parts...)
}

// formatVar formats the type and value of a var.
func formatVar(v *column.Vector) string {
	if v == nil {
		return ""
	}
	return string(text.AppendJSON([]byte(v.Type.String()+" "), v, 0, false))
}

// WrapStreamError adds the kind, name and template position of a stream to err, unless err has a position.
func WrapStreamError(err error, kind string, name template.Name) error {
	if positioned, ok := errors.AsType[*diag.Error](err); err == nil || ok && positioned.Pos.File != nil {
		return err
	}
	failure := diag.Errorf(name.Pos, "%s %q: %w", kind, name.Text, err)
	if hinted, ok := err.(*diag.Error); ok { //nolint:errorlint // a wrapped error keeps its wrapper's message
		failure = diag.Errorf(name.Pos, "%s %q: %w", kind, name.Text, hinted.Err)
		failure.Hint = hinted.Hint
	}
	return failure
}

// Node returns the stream with a bare name, or nil.
func (b *Build) Node(name string) *Node { return b.nodes[name] }

// Nodes returns the sources and then the pipelines, each after its inputs.
func (b *Build) Nodes() []*Node { return slices.Concat(b.sources, b.pipelines) }
