// Package watch calls a function again whenever a set of files changes.
package watch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	// debounceInterval is the time without a change after which files count as saved.
	debounceInterval = 300 * time.Millisecond
	// maxDebounce bounds the delay for files that keep changing.
	maxDebounce = 3 * time.Second
	// openFileTimeout bounds the delay for a file that is open for writing, as a log may always be.
	openFileTimeout = 10 * time.Second
	// pollInterval is the minimum time between two scans of the files.
	pollInterval = 150 * time.Millisecond
	// pollBackoff is the minimum ratio of that time to the duration of a scan.
	pollBackoff = 20
)

// Files is a set of files, some of which may not exist yet.
type Files struct {
	Dirs  []string // absolute directories that may contain them
	Match func(path string) bool
	// IsLog, if set, reports whether a file may be read while it is open for writing.
	IsLog func(path string) bool
}

// Run calls action, and again after each change to the files, until ctx ends. It calls listFiles before each
// action, because a change may add files to the set.
//
// Notifications miss a symlink's target, a renamed ancestor and another machine's writes, so Run also polls.
// Polling alone would miss a write that preserves the size and the modification time.
func Run(ctx context.Context, listFiles func() Files, action func()) error {
	notify, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watching for changes: %w", err)
	}
	defer notify.Close()
	w := &watcher{notify: notify, listFiles: listFiles}
	if err := w.refresh(); err != nil {
		return err
	}
	for ctx.Err() == nil {
		action()
		if err := w.waitForChange(ctx); err != nil {
			return fmt.Errorf("watching for changes: %w", err)
		}
	}
	return nil
}

type watcher struct {
	notify    *fsnotify.Watcher
	listFiles func() Files
	files     Files
	snapshot  map[string]fs.FileInfo // the matching paths at the last scan, with symlinks followed

	firstChange, lastChange time.Time // zero if nothing has changed since the last action
}

// waitForChange returns when the files have changed and the debounce has ended, or ctx has.
func (w *watcher) waitForChange(ctx context.Context) error {
	w.firstChange = time.Time{}
	poll := time.After(pollInterval)
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-w.notify.Errors:
			if !errors.Is(err, fsnotify.ErrEventOverflow) {
				return err
			}
			w.recordChange()
		case event := <-w.notify.Events:
			if event.Op != fsnotify.Chmod && w.files.Match(event.Name) {
				w.recordChange()
			}
		case <-poll:
			start := time.Now()
			w.scan()
			poll = time.After(max(pollInterval, pollBackoff*time.Since(start)))
			if !w.isDue() {
				continue
			}
			// Files that the change added to the set are debounced too.
			if err := w.refresh(); err != nil || w.isDue() {
				return err
			}
		}
	}
}

func (w *watcher) recordChange() {
	w.lastChange = time.Now()
	if w.firstChange.IsZero() {
		w.firstChange = w.lastChange
	}
}

// isDue reports whether there is a change whose debounce has ended.
func (w *watcher) isDue() bool {
	delay := time.Since(w.firstChange)
	if w.firstChange.IsZero() || delay < maxDebounce && time.Since(w.lastChange) < debounceInterval {
		return false
	}
	for path := range w.snapshot {
		if delay < openFileTimeout && (w.files.IsLog == nil || !w.files.IsLog(path)) && isOpenForWriting(path) {
			return false
		}
	}
	return true
}

// refresh lists the files again and subscribes to their directories. A subscription to a file would end when an
// editor renames a new file over it.
func (w *watcher) refresh() error {
	w.files = w.listFiles()
	for _, dir := range w.files.Dirs {
		if err := w.notify.Add(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s cannot be watched: %w", dir, err)
		}
	}
	w.scan()
	return nil
}

// scan replaces the snapshot, and records a change if the new one differs.
func (w *watcher) scan() {
	snapshot := map[string]fs.FileInfo{}
	for _, dir := range w.files.Dirs {
		entries, _ := os.ReadDir(dir) // a missing directory has no entries
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			if !w.files.Match(path) {
				continue
			}
			if info, err := os.Stat(path); err == nil {
				snapshot[path] = info
			}
		}
	}
	if !maps.EqualFunc(w.snapshot, snapshot, isUnchanged) {
		w.recordChange()
	}
	w.snapshot = snapshot
}

func isUnchanged(before, after fs.FileInfo) bool {
	sameContents := before.Size() == after.Size() && before.ModTime().Equal(after.ModTime())
	return os.SameFile(before, after) && (sameContents || !after.Mode().IsRegular())
}
