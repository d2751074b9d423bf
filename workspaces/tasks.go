package workspaces

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"edk/store"
	"edk/template"
	"edk/workspaces/internal/build"
	"edk/workspaces/internal/catalog"
)

// runRecord prefixes the record of a run's tasks. The key continues with the
// version that the run committed or would have.
const runRecord = "runs/"

// maxLoggedReuses is the most reused streams that a run's record lists, so that its size does not grow with unchanged streams.
const maxLoggedReuses = 16

// A compactRun is the record of a run with more reused streams than that. Any other record is a list of tasks.
type compactRun struct {
	Tasks []Task `json:"tasks"` // those that were not reused
	// Reused is the first task that was. It stands for every other stream of the version Snapshot, which is 0 if the run failed.
	Reused   Task `json:"reused"`
	Snapshot int  `json:"snapshot"`
}

func formatRunPrefix(version int) string { return fmt.Sprintf("%s%010d/", runRecord, version) }

func (t *transaction) runRecord(tasks []Task) store.Record {
	record := store.Record{Key: fmt.Sprintf("%s%020d", formatRunPrefix(t.head.Version.Number+1), time.Now().UnixNano())}
	var run compactRun
	for _, task := range tasks {
		if task.Status != build.Reused || len(task.Messages) > 0 {
			run.Tasks = append(run.Tasks, task)
		} else if run.Reused.Stream == "" {
			run.Reused = task
		}
	}
	if len(tasks)-len(run.Tasks) <= maxLoggedReuses {
		record.Value = catalog.Marshal(tasks)
		return record
	}
	if !slices.ContainsFunc(run.Tasks, func(task Task) bool { return task.Status == "error" }) {
		run.Snapshot = cmp.Or(run.Reused.Version, t.head.Version.Number)
	}
	record.Value = catalog.Marshal(run)
	return record
}

// decodeRun returns the tasks in a run's record.
func (s *session) decodeRun(data []byte) ([]Task, error) {
	var run compactRun
	var target any = &run.Tasks
	if bytes.HasPrefix(data, []byte("{")) {
		target = &run
	}
	if err := json.Unmarshal(data, target); err != nil {
		return nil, fmt.Errorf("%w: the task log: %w", ErrDamaged, err)
	}
	if run.Snapshot == 0 {
		return run.Tasks, nil
	}
	v, err := s.store.Version(run.Snapshot)
	if errors.Is(err, store.ErrNoVersion) {
		return run.Tasks, nil
	} else if err != nil {
		return nil, err
	}
	snap, err := s.readSnapshot(v)
	if err != nil {
		return nil, err
	}
	isListed := map[string]bool{}
	for _, task := range run.Tasks {
		isListed[task.Stream] = true
	}
	for _, stream := range snap.ListStreams() {
		if task := run.Reused; !isListed[stream.Qualified()] {
			task.Stream, task.Rows, task.Duration = stream.Qualified(), stream.RowCount, 0
			run.Tasks = append(run.Tasks, task)
		}
	}
	return run.Tasks, nil
}

// parseRunVersion returns the version in the key of a run's record, or 0 for any other key.
func parseRunVersion(key string) (version int) {
	if rest, ok := strings.CutPrefix(key, runRecord); ok {
		number, _, _ := strings.Cut(rest, "/")
		version, _ = strconv.Atoi(number)
	}
	return version
}

// Tasks lists the runs of one stream, or of all if stream is empty: the newest
// deploy or write first, failed ones too. A limit of 0 is none.
func (w *Workspace) Tasks(ctx context.Context, stream string, limit int) ([]Task, error) {
	s, latest, err := w.openAt(ctx, head)
	if err != nil {
		return nil, err
	}
	defer s.close()
	records, err := s.store.Records(runRecord)
	if err != nil {
		return nil, err
	}
	tasks := []Task{}
	for _, record := range slices.Backward(records) {
		run, err := s.decodeRun(record.Value)
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, slices.DeleteFunc(run, func(t Task) bool {
			return stream != "" && t.Stream != stream && template.BareName(t.Stream) != stream
		})...)
		if limit > 0 && len(tasks) >= limit {
			return tasks[:limit], nil
		}
	}
	if stream != "" && len(tasks) == 0 {
		_, err = s.find(latest, stream)
	}
	return tasks, err
}
