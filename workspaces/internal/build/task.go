package build

import (
	"slices"
	"time"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/workspaces/internal/catalog"
)

// A Task is one run of one stream.
type Task struct {
	Stream   string        `json:"stream"`  // Writable.NAME or Pipeline.NAME
	Version  int           `json:"version"` // 0 if the run made none
	Time     time.Time     `json:"time"`
	Duration time.Duration `json:"duration_ns"`
	Status   string        `json:"status"`           // success, warn, error or reused
	Action   string        `json:"action,omitempty"` // reused, updated or rebuilt
	Rows     int           `json:"rows"`
	Counts                 // of an update
	// Reason says why the run rebuilt the stream, or read all of its input, instead of updating it.
	Reason   string            `json:"reason,omitempty"`
	Messages []catalog.Message `json:"messages,omitempty"`
}

// The actions of a Task.
const (
	Reused  = "reused"
	Updated = "updated"
	Rebuilt = "rebuilt"
)

// Counts is the number of rows added, changed and removed.
type Counts struct {
	Added   int `json:"added"`
	Changed int `json:"changed"`
	Removed int `json:"removed"`
}

// Add counts the rows of a change.
func (c *Counts) Add(change column.Change) error {
	if len(change.After.Key) == 0 { // a plain value
		both := min(change.Before.Len, change.After.Len)
		*c = Counts{c.Added + change.After.Len - both, c.Changed + both, c.Removed + change.Before.Len - both}
		return nil
	}
	added, changed, removed, err := change.Count()
	*c = Counts{c.Added + added, c.Changed + changed, c.Removed + removed}
	return err
}

// Tasks describes the streams that have run or failed so far.
func (b *Build) Tasks() []Task {
	tasks := []Task{}
	for _, s := range b.Nodes() {
		t := s.task
		t.Stream, t.Rows, t.Messages = s.Qualified(), s.RowCount, append(s.Messages(), t.Messages...)
		switch {
		case s.Err != nil:
			t.Status, t.Action, t.Rows, t.Messages = "error", "", 0, []catalog.Message{{Level: "error", Text: s.Err.Error()}}
		case t.Action == "":
			continue
		case t.Action == Reused:
			t.Status = Reused
		case slices.ContainsFunc(t.Messages, func(m catalog.Message) bool { return m.Level == "warn" }):
			t.Status = "warn"
		default:
			t.Status = "success"
		}
		tasks = append(tasks, t)
	}
	return tasks
}

// Progress is the state of a running build.
type Progress struct {
	Stream      string // one that is being built
	Done, Total int    // streams
	Rows        int64  // of Stream, so far
}

func (b *Build) reportProgress(s *Node, rows, done int) {
	if b.Progress == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	s.progressRows, b.doneCount = s.progressRows+int64(rows), b.doneCount+done
	b.Progress(Progress{s.Qualified(), b.doneCount, len(b.nodes), s.progressRows})
}

// trackProgress reports the number of rows of s produced so far.
func (b *Build) trackProgress(s *Node, rows column.BatchStream) column.BatchStream {
	s.progressRows = 0
	return parallel.Map(rows, func(batch *column.Batch) (*column.Batch, error) {
		b.reportProgress(s, batch.Len, 0)
		return batch, nil
	})
}
