package workspaces

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"edk/store"
	"edk/workspaces/internal/build"
	"edk/workspaces/internal/transfer"
)

// The errors of Push and Pull that errors.Is can tell apart.
var (
	// ErrNotFastForward is a push or pull that would lose versions.
	ErrNotFastForward = transfer.ErrNotFastForward
	// ErrRemoteDamaged is a remote with a missing or corrupt object.
	ErrRemoteDamaged = transfer.ErrCorrupt
)

// A TransferResult is what a push or pull did.
type TransferResult struct {
	Workspace string `json:"workspace"`
	Version   int    `json:"version"`  // the latest of the receiving side, afterwards
	Versions  int    `json:"versions"` // how many were copied
	Changed   bool   `json:"changed"`  // whether any version, tag or checkpoint was
	Requests  int64  `json:"requests"`
	Bytes     int64  `json:"bytes"` // sent and received
	// Clone names the workspace that holds the history that PullOptions.Overwrite replaced.
	Clone string `json:"clone,omitempty"`
}

func (w *Workspace) newTransferResult(remote *transfer.Remote, r transfer.Result) *TransferResult {
	traffic := remote.GetTraffic()
	return &TransferResult{Workspace: w.Name, Version: r.Version, Versions: r.Versions, Changed: r.Changed, Requests: traffic.Requests, Bytes: traffic.Bytes}
}

func (w *Workspace) newTransferPolicy() transfer.Policy {
	owner := build.NewRecordOwner(w.Name, w.Path())
	return transfer.Policy{HistoryPrefix: runRecord, FormatHistoryPrefix: formatRunPrefix, Export: owner.Export, Import: owner.Import}
}

// Push sends a remote, which is s3://bucket/prefix or a directory, the versions, tags and checkpoints that it lacks.
// It fails with ErrNotFastForward if the remote has a version that the workspace never had.
func (w *Workspace) Push(ctx context.Context, address string) (*TransferResult, error) {
	s, err := w.open(ctx)
	if err != nil {
		return nil, err
	}
	defer s.close()
	remote, err := transfer.Open(s.job, address)
	if err != nil {
		return nil, err
	}
	if latest, err := s.store.Latest(); err != nil {
		return nil, err
	} else if latest.Number == 0 {
		return nil, s.newUndeployedError()
	}
	r, err := remote.Push(s.store, w.newTransferPolicy())
	if err != nil {
		return nil, err
	}
	return w.newTransferResult(remote, r), nil
}

// PullOptions are the options of Pull.
type PullOptions struct {
	Create bool // the workspace, if it is missing
	// Overwrite replaces a history that has versions that the remote lacks, after cloning it.
	Overwrite bool
	Depth     int // take only this many of the newest versions; 0 is all
}

// getPullDir returns the directory in which a pull keeps objects until they are stored.
func (w *Workspace) getPullDir() string { return w.getDownloadDir() + ".pull" }

// Pull takes from a remote the versions, tags and checkpoints that the workspace lacks, atomically. It runs no pipeline
// and delivers no sink. Without Overwrite, it fails with ErrNotFastForward if each side has versions that the other lacks.
func (w *Workspace) Pull(ctx context.Context, address string, o PullOptions) (_ *TransferResult, err error) {
	if o.Depth < 0 {
		return nil, fmt.Errorf("%w: Depth is %d, and must not be negative", fs.ErrInvalid, o.Depth)
	}
	job := w.root.job(ctx)
	remote, err := transfer.Open(job, address)
	if err != nil {
		return nil, err
	}
	if !o.Create && !w.Exists() {
		return nil, notFoundErrorf("there is no workspace %q in %s", w.Name, w.dir).Hintf("pass -c to create it from the remote")
	}
	pull, err := remote.StartPull(w.newTransferPolicy(), o.Depth, w.getPullDir())
	if errors.Is(err, transfer.ErrNoRemote) {
		return nil, notFoundErrorf("%w", err).Hintf("check the address, or push a workspace to it first")
	} else if err != nil {
		return nil, err
	}
	defer func() { pull.Close(err == nil) }()
	err = store.ErrExists
	if o.Create && !w.Exists() {
		if err := w.root.create(); err != nil {
			return nil, err
		}
		err = store.CreateFrom(job, w.Path(), func() (*store.Addition, error) { return pull.PrepareWhole(nil) })
	}
	if errors.Is(err, store.ErrExists) {
		err = w.pullFastForward(ctx, pull, o.Overwrite)
	}
	var cloneName string
	if o.Overwrite && errors.Is(err, ErrNotFastForward) {
		err = store.Replace(job, w.Path(), pull.PrepareWhole, func(old *store.Store) (err error) {
			cloneName, err = w.cloneReplaced(ctx, old)
			return err
		})
	}
	if err != nil {
		return nil, w.wrapError(err)
	}
	r := w.newTransferResult(remote, pull.Result)
	if r.Clone = cloneName; r.Versions > 0 {
		w.publishVersion(r.Version)
	}
	return r, nil
}

func (w *Workspace) pullFastForward(ctx context.Context, pull *transfer.Pull, isExact bool) error {
	s, err := w.open(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	return s.store.Receive(s.job, func() (*store.Addition, error) { return pull.PrepareFastForward(s.store, isExact) })
}

// cloneReplaced copies old to the first free name of NAME-local, NAME-local-2 and so on.
func (w *Workspace) cloneReplaced(ctx context.Context, old *store.Store) (name string, err error) {
	stem := []rune(w.Name)
	for len(string(stem)) > 80 { // leaves room for the suffix in a valid name
		stem = stem[:len(stem)-1]
	}
	for n := 1; ; n++ {
		if name = string(stem) + "-local"; n > 1 {
			name += "-" + strconv.Itoa(n)
		}
		clone, err := w.root.Workspace(name)
		if err == nil {
			err = old.Clone(w.root.job(ctx), clone.Path(), isClonedRecord)
		}
		if !errors.Is(err, store.ErrExists) {
			return name, err
		}
	}
}
