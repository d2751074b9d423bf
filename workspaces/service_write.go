package workspaces

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"

	"edk/internal/parallel"
	"edk/template"
	"edk/workspaces/internal/build"
	"edk/workspaces/internal/catalog"
	"edk/workspaces/internal/daemon"
)

// maxGroupBytes bounds the bodies of the writes that share a commit, whose rows are all in memory.
const maxGroupBytes = 4 << 20

// The errors of Service.Write that errors.Is can tell apart, besides ErrNotFound.
var (
	// ErrQueueFull is a write that was not queued. It may be retried.
	ErrQueueFull = daemon.ErrQueueFull
	// ErrStopped is a write that was not applied because the service has stopped.
	ErrStopped = daemon.ErrStopped
	// ErrRejected is a write that is invalid, or that fails a check or a pipeline.
	ErrRejected = errors.New("the write was rejected")
	// ErrKeyReused is a write whose idempotency key belongs to a different request.
	ErrKeyReused = errors.New("the idempotency key was already used for a different request")
)

// A rejectedError matches ErrRejected without changing the message.
type rejectedError struct{ error }

func (rejectedError) Is(target error) bool { return target == ErrRejected }
func (e rejectedError) Unwrap() error      { return e.error }

// An Operation is the kind of a Write.
type Operation string

// The operations, which are those of the Workspace methods with the same names.
const (
	OperationPatch   Operation = "patch"
	OperationReplace Operation = "replace"
	OperationDelete  Operation = "delete"
)

// A Write is a request to change one source.
type Write struct {
	Operation Operation
	Stream    string
	// Body has the rows, in Format and Encoding. It must not be modified afterwards.
	Body             []byte
	Format, Encoding string
	// A delete removes the rows with Keys, or else those that satisfy Where, or else those with the keys of the rows in Body.
	Keys  []string
	Where string
	// IdempotencyKey, if not empty, makes a repetition of the write return the first result.
	IdempotencyKey string
}

// A WriteResult describes the commit that made a write durable.
type WriteResult struct {
	Version  int  `json:"version"`
	Changed  bool `json:"changed"`            // whether that commit, which other writes may share, made Version
	IsReplay bool `json:"replayed,omitempty"` // an earlier request with the same key was applied instead
}

type queuedWrite struct {
	Write

	keyHash, requestHash string // empty without an idempotency key
	size                 int64

	done   chan struct{} // closed once result and err are set
	result WriteResult
	err    error
}

func (w *queuedWrite) Size() int64 { return w.size }

func (w *queuedWrite) finish(result WriteResult, err error) {
	w.result, w.err = result, err
	close(w.done)
}

func (w *queuedWrite) getBody() build.Body {
	return build.Body{Data: w.Body, Format: w.Format, Encoding: w.Encoding}
}

// Write queues a write, and returns once it is durable. Concurrent writes share a commit, and one that
// fails does not affect the others. If ctx ends first, the write may still be applied.
func (s *Service) Write(ctx context.Context, write Write) (WriteResult, error) {
	if !slices.Contains([]Operation{OperationPatch, OperationReplace, OperationDelete}, write.Operation) {
		return WriteResult{}, rejectedError{fmt.Errorf("the operation must be patch, replace or delete, not %q", write.Operation)}
	}
	w := &queuedWrite{Write: write, size: int64(len(write.Body) + len(write.Where)), done: make(chan struct{})}
	for _, key := range write.Keys {
		w.size += int64(len(key))
	}
	if write.IdempotencyKey != "" {
		parameters := append([]string{string(write.Operation), template.BareName(write.Stream), write.Format, write.Encoding, write.Where}, write.Keys...)
		w.keyHash, w.requestHash = catalog.Hash([]byte(write.IdempotencyKey)), catalog.Hash(catalog.Marshal(parameters), write.Body)
	}
	if err := s.queue.Push(w); err != nil {
		return WriteResult{}, err
	}
	select {
	case <-w.done:
		return w.result, w.err
	case <-ctx.Done():
		return WriteResult{}, context.Cause(ctx)
	}
}

// commitWrites commits the queued writes until ctx ends, which does not interrupt a commit.
func (s *Service) commitWrites(ctx context.Context) {
	for s.queue.Wait(ctx) {
		s.commitMu.Lock()
		s.commitGroup(context.WithoutCancel(ctx), s.queue.Pop(min(maxGroupBytes, s.workspace.root.job(ctx).Memory/64)))
		s.commitMu.Unlock()
	}
	for _, w := range s.queue.Close() {
		w.finish(WriteResult{}, ErrStopped)
	}
}

// commitGroup finishes every write. It bisects a group that is rejected, until each write that causes that is alone.
func (s *Service) commitGroup(ctx context.Context, writes []*queuedWrite) {
	if len(writes) == 0 {
		return
	}
	var repeated []*queuedWrite
	r, err := parallel.RecoverPanic(func() (*Result, error) {
		return s.transact(ctx, false, func(t *transaction) (_ *Result, err error) {
			if slices.ContainsFunc(writes, func(w *queuedWrite) bool { return w.keyHash != "" }) {
				if err := s.keys.Sync(t.store); err != nil {
					return nil, err
				}
			}
			if writes, repeated = s.admitWrites(t, writes); len(writes) == 0 {
				return nil, nil
			}
			return s.applyWrites(t, writes)
		})
	})
	switch {
	case r != nil:
		s.options.Logger.Debug("committed", "version", r.Version, "writes", len(writes))
		for _, w := range writes {
			w.finish(WriteResult{Version: r.Version, Changed: r.Changed}, nil)
		}
	case errors.Is(err, ErrRejected) && len(writes) > 1:
		s.commitGroup(ctx, writes[:len(writes)/2])
		s.commitGroup(ctx, writes[len(writes)/2:])
	default:
		if err != nil && !errors.Is(err, ErrRejected) {
			s.options.Logger.Error("a commit failed", "writes", len(writes), "error", err.Error())
		}
		for _, w := range writes {
			w.finish(WriteResult{}, err)
		}
	}
	s.commitGroup(ctx, repeated)
}

// admitWrites finishes the replays and the writes to no source. Of the others, repeated are those whose key an admitted one has.
func (s *Service) admitWrites(t *transaction, writes []*queuedWrite) (admitted, repeated []*queuedWrite) {
	isAdmitted := map[string]bool{}
	for _, w := range writes {
		receipt, isReplay := s.keys.Find(w.keyHash)
		stream, err := t.findWritable(w.Stream)
		switch {
		case isReplay && receipt.RequestHash != w.requestHash:
			w.finish(WriteResult{}, ErrKeyReused)
		case isReplay:
			w.finish(WriteResult{receipt.Version, receipt.Changed, true}, nil)
		case errors.Is(err, ErrNotFound):
			w.finish(WriteResult{}, err)
		case err != nil:
			w.finish(WriteResult{}, rejectedError{err})
		case w.keyHash != "" && isAdmitted[w.keyHash]:
			repeated = append(repeated, w)
		default:
			w.Stream, isAdmitted[w.keyHash] = stream.Name, true
			admitted = append(admitted, w)
		}
	}
	return admitted, repeated
}

func (s *Service) applyWrites(t *transaction, writes []*queuedWrite) (*Result, error) {
	bySource, requests := map[string][]*queuedWrite{}, map[string]string{}
	for _, w := range writes {
		bySource[w.Stream] = append(bySource[w.Stream], w)
		if w.keyHash != "" {
			requests[w.keyHash] = w.requestHash
		}
	}
	edits := map[string]build.Edit{}
	for name, sourceWrites := range bySource {
		edits[name] = combineWrites(sourceWrites)
	}
	message := fmt.Sprintf("%d writes", len(writes))
	if len(writes) == 1 {
		message = fmt.Sprintf("%s %s", writes[0].Operation, writes[0].Stream)
	}
	options := t.options()
	options.IsWrite, options.Progress, t.isQuiet = true, nil, true
	return t.run(s.restored.Restore(t.head, t.dir), options, message, func(b *build.Build) (*catalog.Draft, error) {
		draft, err := b.Write(edits)
		if _, isSystemError := errors.AsType[syscall.Errno](err); isSystemError || errors.Is(err, ErrDamaged) {
			return nil, err
		} else if err != nil {
			return nil, rejectedError{err}
		}
		if version := t.head.Version.Number; len(requests) > 0 {
			if draft.Changes {
				version++
			}
			t.records = s.keys.Add(requests, version, draft.Changes)
		}
		return draft, nil
	})
}

// combineWrites returns the edit that applies writes to their source in order. Consecutive patches become one change.
func combineWrites(writes []*queuedWrite) build.Edit {
	var edits []build.Edit
	var patches []build.Body
	for i, w := range writes {
		switch {
		case w.Operation == OperationPatch:
			if patches = append(patches, w.getBody()); i+1 == len(writes) || writes[i+1].Operation != OperationPatch {
				edits, patches = append(edits, build.PatchAll(patches)), nil
			}
		case w.Operation == OperationReplace:
			edits = append(edits, build.Replace(w.getBody().NewInput()))
		case len(w.Keys) > 0:
			edits = append(edits, build.DeleteKeys(w.Keys))
		case w.Where != "":
			edits = append(edits, build.DeleteWhere(w.Where))
		default:
			edits = append(edits, build.DeleteRows(w.getBody()))
		}
	}
	return build.ChainEdits(edits)
}
