package build

import (
	"context"
	"encoding/json"
	"errors"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source"
	"edk/store"
	"edk/template"
	"edk/workspaces/internal/catalog"
)

// An Upstream is a stream of another workspace. Its Store must be closed.
type Upstream struct {
	Store   *store.Store
	Version int
	Stream  *catalog.Stream
}

// An UpstreamOpener opens a stream of the version at of a workspace.
type UpstreamOpener func(ctx context.Context, workspace, at, stream string) (Upstream, error)

// An upstreamPosition is the Checkpoint.Position of a source that copies an Upstream.
type upstreamPosition struct {
	Version int `json:"version"`
	// ContentID tells whether that version is still the one that was copied, since a workspace can be re-created.
	ContentID string `json:"content"`
}

func (p *Project) openUpstream(ctx context.Context, s *template.Source) (Upstream, error) {
	variables := source.Variables{Vars: p.Vars}
	name, nameErr := variables.Expand(s.Workspace)
	at, atErr := variables.Expand(s.At)
	if err := errors.Join(nameErr, atErr); err != nil {
		return Upstream{}, err
	}
	upstream, err := p.OpenUpstream(ctx, name.Real, at.Real, s.Stream.Text)
	return upstream, name.Redact(at.Redact(err))
}

// ReadUpstreamContentID returns a value that changes with the rows that s copies from another workspace.
func (p *Project) ReadUpstreamContentID(ctx context.Context, s *template.Source) (string, error) {
	upstream, err := p.openUpstream(ctx, s)
	if err != nil {
		return "", err
	}
	return upstream.Stream.ContentID, upstream.Store.Close()
}

func (p *Project) readUpstreamSchema(ctx context.Context, s *template.Source) (column.Schema, error) {
	upstream, err := p.openUpstream(ctx, s)
	if err != nil {
		return column.Schema{}, err
	}
	return upstream.Stream.Schema, upstream.Store.Close()
}

// readWorkspace is readBase for a stream of another workspace. It reads only the diff
// from the version that it last copied, or compares every row if that version is gone.
func (b *Build) readWorkspace(job *parallel.Job, s *Node, previous source.Previous) (r tableDiff, _ *source.Checkpoint, err error) {
	upstream, err := b.project.openUpstream(job, s.Decl.Source)
	if err != nil {
		return r, nil, err
	}
	b.mu.Lock()
	b.upstreams = append(b.upstreams, upstream.Store) // the change may refer to its blocks
	b.mu.Unlock()

	checkpoint := &source.Checkpoint{Position: catalog.Marshal(upstreamPosition{upstream.Version, upstream.Stream.ContentID})}
	var last upstreamPosition
	if previous.Rows != nil && !previous.IsRedefined && !b.Full {
		if err := json.Unmarshal(previous.Position, &last); err != nil {
			return r, nil, err
		}
	}
	if last.ContentID == upstream.Stream.ContentID {
		return tableDiff{unchanged: true}, checkpoint, nil
	}
	current, err := upstream.Store.Table(upstream.Stream.Rows)
	if err != nil {
		return r, nil, err
	}
	if schema := current.Schema(); schema.Positional && current.Len() > 0 { // a filter leaves gaps between positions
		if _, err := column.Collect(job, schema, s.trackPositions(schema, current.ScanFrom(current.Len()-1))); err != nil {
			return r, nil, err
		}
	}
	copied, err := upstream.openCopied(last)
	if err != nil {
		return r, nil, err
	}
	if copied == nil || !copied.Schema().Equal(current.Schema()) || current.Schema().Plain() {
		r, err = b.putRows(job, s.BaseRows, current.Schema(), b.trackProgress(s, current.Scan()))
		return r, checkpoint, err
	}
	old, err := b.Table(s.BaseRows)
	if err != nil {
		return r, nil, err
	}
	r, err = b.patchRows(job, old, func(yield func(parallel.Task[column.Change]) bool) {
		for change, err := range store.Diff(job, copied, current) {
			if !yield(func() (column.Change, error) { return change, err }) {
				return
			}
		}
	})
	return r, checkpoint, err
}

// openCopied returns the stream's rows at last, or nil if the workspace no longer has them.
func (u Upstream) openCopied(last upstreamPosition) (*store.Table, error) {
	if last.Version == 0 {
		return nil, nil
	}
	version, err := u.Store.Version(last.Version)
	if errors.Is(err, store.ErrNoVersion) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	snap, err := catalog.ReadSnapshot(u.Store, version)
	if err != nil {
		return nil, err
	}
	stream := snap.Streams[u.Stream.Name]
	if stream == nil || stream.ContentID != last.ContentID {
		return nil, nil
	}
	return u.Store.Table(stream.Rows)
}
