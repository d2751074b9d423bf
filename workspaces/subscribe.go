package workspaces

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"strconv"
	"sync"

	"edk/store"
	"edk/workspaces/internal/catalog"
)

// ErrExpired is a subscription whose next changes are in versions that retention or gc has dropped.
var ErrExpired = errors.New("the subscription has expired")

// A Subscription reads the changes of one stream, version by version. It must be closed. It holds no lock
// while its reader is busy, so it never delays a writer, retention or gc.
type Subscription struct {
	Stream string // the qualified name
	From   int    // the version after which the changes start

	ctx      context.Context
	feed     *changeFeed
	position diffKey
	close    func()
}

// Changes is some of the rows that one version changed, in key order.
type Changes struct {
	Version int
	Rows    []RowChange
	// IsLast is set on a version's last Changes. That has no Rows if the version did not change the stream.
	IsLast bool
}

// AppendJSON appends Rows[i] as one line of JSON that starts with the version, without the newline.
func (c Changes) AppendJSON(dst []byte, i int) []byte {
	dst = strconv.AppendInt(append(dst, `{"version":`...), int64(c.Version), 10)
	return c.Rows[i].appendMembers(append(dst, ','))
}

// Subscribe follows a stream from the version after from, whichever process commits. If from is "0", the first
// changes are those of version 1.
func (w *Workspace) Subscribe(ctx context.Context, stream, from string) (*Subscription, error) {
	s, latest, err := w.openAt(ctx, head)
	if err != nil {
		return nil, err
	}
	defer s.close()
	start := latest
	if number, numberErr := strconv.Atoi(from); numberErr == nil && 0 <= number && number < latest.Version.Number {
		start, err = s.readRetainedSnapshot(number)
	} else if from != "" {
		start, err = s.snapshot(from)
	}
	if err != nil {
		return nil, err
	}
	found, err := s.find(latest, stream)
	if found = cmp.Or(found, start.Find(stream)); found == nil {
		return nil, err
	}
	feed := acquireFeed(w, latest.Version.Number)
	return &Subscription{
		Stream: found.Qualified(), From: start.Version.Number,
		ctx: ctx, feed: feed, position: newDiffKey(found.Name, start.Version), close: sync.OnceFunc(feed.release),
	}, nil
}

// readRetainedSnapshot reads a version that was committed, or the empty version 0.
func (s *session) readRetainedSnapshot(number int) (*catalog.Snapshot, error) {
	if number == 0 {
		return catalog.NewSnapshot(), nil
	}
	v, err := s.store.Version(number)
	if errors.Is(err, store.ErrNoVersion) {
		return nil, newErrorf("%w: retention or gc has dropped version %d of the workspace %q", ErrExpired, number, s.Name).
			Hintf("read the stream at the latest version, and subscribe from that version")
	} else if err != nil {
		return nil, err
	}
	return catalog.ReadSnapshot(s.store, v)
}

// All yields the changes of every version in order, waiting for new ones, until an error such as the end of the
// context or ErrExpired. A later call starts after the last version that was yielded whole.
func (s *Subscription) All() iter.Seq2[Changes, error] {
	return func(yield func(Changes, error) bool) {
		for {
			hasMore, err := s.yieldVersion(yield)
			if err != nil {
				yield(Changes{}, err)
			}
			if !hasMore {
				return
			}
		}
	}
}

func (s *Subscription) yieldVersion(yield func(Changes, error) bool) (hasMore bool, err error) {
	if err := s.feed.waitForVersion(s.ctx, s.position.fromNumber+1); err != nil {
		return false, err
	}
	diff := s.feed.acquireDiff(s.position)
	defer s.feed.releaseDiff(diff)
	select {
	case <-s.ctx.Done():
		return false, context.Cause(s.ctx)
	case <-diff.ready:
	}
	if diff.err != nil {
		return false, diff.err
	}
	for page := range diff.rows.countPages() {
		changes := Changes{Version: diff.next.fromNumber, IsLast: page == diff.rows.countPages()-1}
		if changes.Rows, err = diff.rows.readPage(page); err != nil {
			return false, err
		}
		if changes.IsLast {
			s.position = diff.next
		}
		if !yield(changes, nil) {
			return false, nil
		}
	}
	return true, nil
}

// Close ends the subscription. It must not be called during All.
func (s *Subscription) Close() error {
	s.close()
	return nil
}
