package workspaces

import (
	"container/list"
	"context"
	"sync"
	"time"

	"edk/internal/parallel"
	"edk/store"
	"edk/workspaces/internal/catalog"
)

const (
	// feedPollInterval bounds the time to notice a commit of another process.
	feedPollInterval = 100 * time.Millisecond
	// maxIdleDiffBytes bounds a feed's cache of the diffs that no subscriber is reading.
	maxIdleDiffBytes = 8 << 20
	// maxPrefetchBytes bounds the diffs that are computed ahead of a subscriber that is catching up.
	maxPrefetchBytes = 1 << 20
	// maxFeedCacheBytes bounds a feed's cache of stored blocks.
	maxFeedCacheBytes = 32 << 20
	// diffOverheadBytes is charged for each diff, so that empty ones are bounded too.
	diffOverheadBytes = 4 << 10
)

// feeds maps a workspace's path to the feed that all its subscriptions in this process share.
var (
	feedsMu sync.Mutex
	feeds   = map[string]*changeFeed{}
)

// A changeFeed tracks a workspace's latest version, and computes each diff once for all subscribers. They pull
// from it, so a slow one has no queue.
type changeFeed struct {
	path       string
	workspace  *Workspace // resident, since each version would otherwise open and check the file
	closeStore func() error
	ctx        context.Context // ends with the last subscription, or with the error of a poll
	cancel     context.CancelCauseFunc
	goroutines sync.WaitGroup
	refCount   int // guarded by feedsMu

	mu        sync.Mutex
	latest    int
	advanced  chan struct{} // closed and replaced when latest grows
	diffs     map[diffKey]*sharedDiff
	idle      list.List // of the diffs with no references, least recently used first
	idleBytes int
}

// A diffKey names the diff of a stream from a version to the next. The time distinguishes the versions of a
// workspace from those of one that replaced it.
type diffKey struct {
	stream     string
	fromNumber int
	fromTime   int64
}

func newDiffKey(stream string, from store.Version) diffKey {
	return diffKey{stream, from.Number, from.Time.UnixNano()}
}

type sharedDiff struct {
	key      diffKey
	refCount int           // guarded by the feed's mu
	idle     *list.Element // likewise

	ready chan struct{} // closed once the fields below are set
	next  diffKey
	rows  changeSpool
	err   error
}

func (d *sharedDiff) size() int { return diffOverheadBytes + d.rows.size() }

func acquireFeed(w *Workspace, latest int) *changeFeed {
	feedsMu.Lock()
	defer feedsMu.Unlock()
	f := feeds[w.Path()]
	if f == nil || f.ctx.Err() != nil {
		f = &changeFeed{path: w.Path(), advanced: make(chan struct{}), diffs: map[diffKey]*sharedDiff{}}
		f.ctx, f.cancel = context.WithCancelCause(context.Background())
		f.workspace, f.closeStore = w.keepResident(maxFeedCacheBytes)
		f.goroutines.Go(func() { f.cancel(f.poll(f.workspace)) })
		feeds[f.path] = f
	}
	f.refCount++
	f.advance(latest)
	return f
}

func (f *changeFeed) release() {
	feedsMu.Lock()
	f.refCount--
	isUnused := f.refCount == 0
	if isUnused && feeds[f.path] == f {
		delete(feeds, f.path)
	}
	feedsMu.Unlock()
	if isUnused {
		f.cancel(nil)
		f.goroutines.Wait()
		f.evict(0)
		_ = f.closeStore() // it was only read
	}
}

// publishVersion wakes this process's subscribers after a durable commit, without waiting for a poll.
func (w *Workspace) publishVersion(number int) {
	feedsMu.Lock()
	defer feedsMu.Unlock()
	if f := feeds[w.Path()]; f != nil {
		f.advance(number)
	}
}

func (f *changeFeed) advance(number int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if number > f.latest {
		close(f.advanced)
		f.latest, f.advanced = number, make(chan struct{})
	}
}

func (f *changeFeed) getLatest() (number int, advanced <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.latest, f.advanced
}

func (f *changeFeed) waitForVersion(ctx context.Context, number int) error {
	for ctx.Err() == nil {
		latest, advanced := f.getLatest()
		if latest >= number {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
		case <-f.ctx.Done():
			return context.Cause(f.ctx)
		}
	}
	return context.Cause(ctx)
}

// poll follows the commits of other processes until the feed ends or the workspace cannot be read.
func (f *changeFeed) poll(w *Workspace) error {
	for {
		select {
		case <-f.ctx.Done():
			return nil
		case <-time.After(feedPollInterval):
		}
		known, _ := f.getLatest()
		s, err := w.open(f.ctx)
		if err != nil {
			return err
		}
		latest, err := s.store.Latest()
		_ = s.close() // it was only read
		if err != nil {
			return err
		}
		if latest.Number < known {
			return w.newReplacedError()
		}
		f.advance(latest.Number)
	}
}

func (w *Workspace) newReplacedError() error {
	return newErrorf("%w: the workspace %q was replaced by one with other versions", ErrExpired, w.Name)
}

// acquireDiff returns a diff that is cached or being computed. The caller must release it.
func (f *changeFeed) acquireDiff(key diffKey) *sharedDiff {
	f.mu.Lock()
	defer f.mu.Unlock()
	d := f.diffs[key]
	if d == nil {
		d = f.addDiff(key)
		f.goroutines.Go(func() { f.load(f.workspace, d) })
	} else if d.idle != nil {
		f.removeIdle(d)
	}
	d.refCount++
	return d
}

// addDiff adds a diff with one reference, which belongs to the goroutine that computes it.
func (f *changeFeed) addDiff(key diffKey) *sharedDiff {
	f.diffs[key] = &sharedDiff{key: key, refCount: 1, ready: make(chan struct{})}
	return f.diffs[key]
}

func (f *changeFeed) releaseDiff(d *sharedDiff) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if d.refCount--; d.refCount > 0 {
		return
	}
	if d.err != nil {
		f.discard(d)
		return
	}
	d.idle = f.idle.PushBack(d)
	f.idleBytes += d.size()
	f.evict(maxIdleDiffBytes)
}

func (f *changeFeed) evict(maxBytes int) {
	for f.idleBytes > maxBytes {
		d := f.idle.Front().Value.(*sharedDiff)
		f.removeIdle(d)
		f.discard(d)
	}
}

func (f *changeFeed) removeIdle(d *sharedDiff) {
	f.idle.Remove(d.idle)
	f.idleBytes -= d.size()
	d.idle = nil
}

func (f *changeFeed) discard(d *sharedDiff) {
	delete(f.diffs, d.key)
	d.rows.close()
}

// load computes d and then some of the diffs that follow it, which share the open workspace.
func (f *changeFeed) load(w *Workspace, d *sharedDiff) {
	var loader diffLoader
	defer loader.close()
	for loadedBytes := 0; d != nil; {
		current := d
		current.next, current.err = parallel.RecoverPanic(func() (diffKey, error) { return loader.load(f.ctx, w, current) })
		loadedBytes += current.size()
		f.mu.Lock()
		if d = nil; current.err == nil && loadedBytes < maxPrefetchBytes && current.next.fromNumber < f.latest && f.diffs[current.next] == nil {
			d = f.addDiff(current.next)
		}
		f.mu.Unlock()
		close(current.ready)
		f.releaseDiff(current)
	}
}

// A diffLoader computes the diffs of consecutive versions.
type diffLoader struct {
	session *session
	before  *catalog.Snapshot
}

// load fills d.rows, and returns the key of the diff that follows.
func (l *diffLoader) load(ctx context.Context, w *Workspace, d *sharedDiff) (next diffKey, err error) {
	if l.session == nil {
		if l.session, err = w.open(ctx); err != nil {
			return next, err
		}
		if l.before, err = l.session.readRetainedSnapshot(d.key.fromNumber); err != nil {
			return next, err
		}
	}
	if newDiffKey(d.key.stream, l.before.Version) != d.key {
		return next, w.newReplacedError()
	}
	after, err := l.session.readRetainedSnapshot(d.key.fromNumber + 1)
	if err != nil {
		return next, err
	}
	before := l.before
	l.before, next = after, newDiffKey(d.key.stream, after.Version)
	if getContentID(before, d.key.stream) == getContentID(after, d.key.stream) {
		return next, nil
	}
	diff, err := l.session.diffSnapshots(d.key.stream, l.session, before, after)
	if err != nil {
		return next, err
	}
	return next, d.rows.write(diff.All(), l.session.job.TempDir)
}

func getContentID(snap *catalog.Snapshot, name string) string {
	if stream := snap.Streams[name]; stream != nil {
		return stream.ContentID
	}
	return ""
}

func (l *diffLoader) close() {
	if l.session != nil {
		_ = l.session.close() // it was only read
	}
}
