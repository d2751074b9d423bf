package workspaces

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"edk/internal/diag"
	"edk/internal/parallel"
	"edk/source"
	"edk/store"
	"edk/template"
	"edk/workspaces/internal/build"
	"edk/workspaces/internal/catalog"
	"edk/workspaces/internal/transfer"
)

// A Workspace is a handle on one workspace file. It holds no lock between
// calls, needs no closing, and is safe for concurrent use.
type Workspace struct {
	Name string

	root *Root
	dir  string // the root's, absolute

	resident *residentState // nil unless the handle came from keepResident
}

// Path returns the workspace's file.
func (w *Workspace) Path() string { return filepath.Join(w.dir, w.Name+extension) }

// getDownloadDir returns the directory of the workspace's download cache.
func (w *Workspace) getDownloadDir() string {
	return filepath.Join(w.dir, ".downloads", w.Name+extension)
}

// Exists reports whether the workspace has been created.
func (w *Workspace) Exists() bool {
	_, err := os.Stat(w.Path())
	return err == nil
}

// Create makes the workspace, with no versions.
func (w *Workspace) Create(_ context.Context) error {
	if err := w.root.create(); err != nil {
		return err
	}
	return w.wrapError(store.Create(w.Path()))
}

// Delete removes the workspace and all its versions, and drops its replication slots unless it shares them with a remote.
func (w *Workspace) Delete(ctx context.Context) error {
	slots := w.listSlots(ctx)
	for _, slot := range slots {
		if err := slot.Ping(ctx); err != nil {
			return newErrorf("%w", err).Hintf("the workspace was kept; to delete it without the slot, remove %s", w.Path())
		}
	}
	if err := store.Delete(ctx, w.Path()); err != nil {
		return w.wrapError(err)
	}
	failures := []error{os.RemoveAll(w.getDownloadDir()), os.RemoveAll(w.getPullDir())}
	for _, slot := range slots {
		failures = append(failures, slot.Drop(ctx))
	}
	return errors.Join(failures...)
}

// listSlots returns the replication slots that the workspace alone owns: none if it is unreadable, since it must still be deletable.
func (w *Workspace) listSlots(ctx context.Context) []source.Slot {
	s, err := w.open(ctx)
	if err != nil {
		return nil
	}
	defer s.close()
	if hasRemote, err := transfer.HasRemote(s.store); err != nil || hasRemote { // other copies continue from the slots
		return nil
	}
	slots, err := build.LoadSlots(s.store, w.Path())
	if err != nil {
		return nil
	}
	return slots.List()
}

// openUpstream is the build.UpstreamOpener for the workspaces in r.
func (r *Root) openUpstream(ctx context.Context, name, at, streamName string) (build.Upstream, error) {
	w, err := r.Workspace(name)
	if err != nil {
		return build.Upstream{}, err
	}
	if !w.Exists() {
		return build.Upstream{}, newErrorf("there is no workspace %q in %s", name, w.dir).Hintf("deploy it first, in the same root")
	}
	s, snap, err := w.openAt(ctx, at)
	if err != nil {
		return build.Upstream{}, err
	}
	stream, err := s.find(snap, streamName)
	if err != nil {
		_ = s.close() // it was only read
		return build.Upstream{}, err
	}
	return build.Upstream{Store: s.store, Version: snap.Version.Number, Stream: stream}, nil
}

// wrapError restates the store's errors about the file in terms of the workspace.
func (w *Workspace) wrapError(err error) error {
	switch {
	case errors.Is(err, store.ErrExists):
		return fmt.Errorf("%q: %w", w.Name, ErrExists)
	case errors.Is(err, store.ErrNotFound):
		failure := notFoundErrorf("there is no workspace %q in %s", w.Name, w.dir).Hintf("pass -c when deploying or promoting to create it, or --root if it is in another directory")
		names, _ := w.root.Names() // only for the hint
		if near, ok := diag.Nearest(w.Name, names); ok {
			failure.Hintf("did you mean %q? If not, %s", near, failure.Hint)
		}
		return failure
	}
	return err
}

// A session is a workspace held open for one call.
type session struct {
	*Workspace

	job   *parallel.Job
	store *store.Store
}

func (w *Workspace) open(ctx context.Context) (*session, error) {
	options := store.Options{Warn: w.root.Warn}
	if waiting := w.root.Waiting; waiting != nil {
		options.Waiting = sync.OnceFunc(func() {
			waiting(fmt.Sprintf("waiting for another command to finish with the workspace %q", w.Name))
		})
	}
	var s *store.Store
	var err error
	job := w.root.job(ctx)
	if w.resident == nil {
		s, err = store.Open(ctx, w.Path(), options)
	} else {
		s, err = w.resident.store.Open(ctx, options)
		job.SetMemory(job.Memory - job.Memory/cacheMemoryDivisor)
	}
	if err != nil {
		return nil, w.wrapError(err)
	}
	return &session{w, job, s}, nil
}

// openAt opens the workspace and reads one version of it.
func (w *Workspace) openAt(ctx context.Context, ref string) (*session, *catalog.Snapshot, error) {
	s, err := w.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	snap, err := s.snapshot(ref)
	if err != nil {
		return nil, nil, errors.Join(err, s.close())
	}
	return s, snap, nil
}

func (s *session) close() error { return s.store.Close() }

func (s *session) snapshot(ref string) (*catalog.Snapshot, error) {
	v, err := s.resolve(ref)
	if err != nil {
		return nil, err
	}
	return s.readSnapshot(v)
}

// find returns a stream of a version.
func (s *session) find(snap *catalog.Snapshot, name string) (*catalog.Stream, error) {
	if stream := snap.Find(name); stream != nil {
		return stream, nil
	}
	if snap.Version.Number == 0 {
		return nil, s.newUndeployedError()
	}
	var bare, qualified []string
	for _, stream := range snap.ListStreams() {
		bare, qualified = append(bare, stream.Name), append(qualified, stream.Qualified())
	}
	failure := notFoundErrorf("there is no stream %q in version %d of the workspace %q", name, snap.Version.Number, s.Name)
	if other := template.BareName(name); snap.Streams[other] != nil {
		return nil, failure.Hintf("did you mean %q?", snap.Streams[other].Qualified())
	} else if other != name {
		return nil, failure.Suggest(name, qualified)
	}
	return nil, failure.Suggest(name, bare)
}

func (s *session) newUndeployedError() error {
	return notFoundErrorf("the workspace %q has no versions yet", s.Name).Hintf("deploy a template to it")
}
