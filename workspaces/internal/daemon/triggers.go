package daemon

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"edk/internal/column"
	"edk/internal/parallel"
	"edk/source"
	"edk/source/remote"
	"edk/template"
	"edk/workspaces/internal/build"
)

const (
	replicationInterval = 500 * time.Millisecond
	upstreamInterval    = 200 * time.Millisecond
	// maxSleep bounds a wait for a cron time, since timers ignore a suspend and a change of the wall clock.
	maxSleep = 30 * time.Second
)

// A trigger is the state from which one source's next refresh follows.
type trigger struct {
	source *template.Source
	name   string // qualified

	scheduledAt  time.Time // by refresh; zero if never
	pollAt       time.Time // of replication or an upstream workspace, or the retry after a failure; zero if never
	failureCount int       // consecutive
	upstreamID   string    // the content id of the upstream stream before the last refresh

	// A probe reads the source without the writer lock, so that a server that is down delays no other commit.
	needsProbe bool
	probe      chan error // nil unless one has started
}

// Triggers decides when to refresh each source of a project. It is not safe for concurrent use.
type Triggers struct {
	// Probed is signalled when TakeDue has the result of a probe to act on.
	Probed Signal

	job      *parallel.Job
	cancel   context.CancelFunc
	probes   sync.WaitGroup
	project  *build.Project
	triggers []*trigger
}

// NewTriggers returns the triggers of a project that has just been deployed. They own job, and must be closed.
func NewTriggers(job *parallel.Job, p *build.Project, now time.Time) *Triggers {
	t := &Triggers{Probed: NewSignal(), job: job, project: p}
	job.Context, t.cancel = context.WithCancel(job.Context)
	for _, s := range p.Sources {
		if s.Inline == nil && s.RejectsOf == nil {
			entry := &trigger{source: s, name: QualifySource(s), scheduledAt: p.FindNextRefresh(s, now)}
			entry.recordOutcome(nil, now)
			t.triggers = append(t.triggers, entry)
		}
	}
	return t
}

// Close ends the probes.
func (t *Triggers) Close() {
	t.cancel()
	t.probes.Wait()
}

// IsLog reports whether path is a line-oriented file of a source that accumulates rows, and so tolerates an unfinished line.
func IsLog(p *build.Project, path string) bool {
	extensionFormat, _ := source.FormatOf(path) // an unknown one is no line format
	return slices.ContainsFunc(p.Sources, func(s *template.Source) bool {
		return s.Accumulates() && slices.Contains([]string{"csv", "tsv", "jsonl"}, cmp.Or(s.Format, extensionFormat)) &&
			!slices.Contains([]string{".gz", ".zst"}, filepath.Ext(path)) && source.Matches(p.Spec(s), path)
	})
}

// QualifySource returns the name of s in build.Outcomes.
func QualifySource(s *template.Source) string {
	return template.Ref{Name: s.Name.Text, Source: s}.Qualified()
}

// ReadsLocalFiles reports whether a change of some watched file can change s.
func ReadsLocalFiles(p *build.Project, s *template.Source) bool {
	paths, _ := source.Paths(p.Spec(s)) // a deploy reports the error
	return len(paths) > 0
}

func (t *trigger) recordOutcome(err error, now time.Time) {
	if err != nil {
		t.failureCount++
		t.pollAt = now.Add(ComputeBackoff(t.failureCount))
		return
	}
	t.failureCount, t.pollAt = 0, time.Time{}
	switch {
	case t.source.Refresh.Given(): // it replaces polling
	case t.source.IsReplicated():
		t.pollAt = now.Add(replicationInterval)
	case t.source.Workspace.Given():
		t.pollAt = now.Add(upstreamInterval)
	}
}

func isReached(deadline, now time.Time) bool { return !deadline.IsZero() && !deadline.After(now) }

// TakeDue returns the qualified names of the sources to refresh now, whose outcomes must then be recorded.
// isPoll says that all of them are only being polled.
func (t *Triggers) TakeDue(now time.Time, hasFileChange bool) (due map[string]bool, isPoll bool, probeFailures build.Outcomes) {
	due, isPoll, probeFailures = map[string]bool{}, true, build.Outcomes{}
	for _, entry := range t.triggers {
		isScheduled := isReached(entry.scheduledAt, now)
		if isScheduled {
			if entry.scheduledAt = t.project.FindNextRefresh(entry.source, entry.scheduledAt); isReached(entry.scheduledAt, now) {
				entry.scheduledAt = t.project.FindNextRefresh(entry.source, now) // missed times are skipped
			}
		}
		switch {
		case isScheduled && entry.failureCount == 0 || hasFileChange && ReadsLocalFiles(t.project, entry.source):
			due[entry.name], isPoll = true, false
		case len(entry.probe) > 0:
			if err := <-entry.probe; err != nil {
				entry.recordOutcome(err, now)
				probeFailures[entry.name] = err
			} else {
				due[entry.name] = true
			}
		case !isReached(entry.pollAt, now):
		case entry.needsProbe:
			t.startProbe(entry)
		case entry.failureCount > 0 || entry.source.IsReplicated():
			due[entry.name] = true
		default:
			id, err := t.project.ReadUpstreamContentID(t.job, entry.source)
			if err != nil || id != entry.upstreamID {
				due[entry.name], isPoll = true, false
			}
			entry.upstreamID, entry.pollAt = id, now.Add(upstreamInterval)
		}
	}
	return due, isPoll, probeFailures
}

func (t *Triggers) startProbe(entry *trigger) {
	result := make(chan error, 1)
	entry.probe, entry.pollAt = result, time.Time{}
	t.probes.Go(func() {
		_, err := parallel.RecoverPanic(func() (column.Schema, error) { return t.project.InferSchema(t.job, entry.source) })
		if !remote.IsUnavailable(err) { // only a refresh can tell whether any other error is real, since it has the stored state
			err = nil
		}
		result <- build.WrapStreamError(err, "source", entry.source.Name)
		t.Probed.Notify()
	})
}

// RecordOutcomes schedules the polls and retries that follow a refresh.
func (t *Triggers) RecordOutcomes(outcomes build.Outcomes, now time.Time) {
	for _, entry := range t.triggers {
		if err, ok := outcomes[entry.name]; ok {
			entry.recordOutcome(err, now)
			entry.needsProbe = remote.IsUnavailable(err)
		}
	}
}

// IsFailing reports whether the last refresh of the source with a qualified name failed.
func (t *Triggers) IsFailing(name string) bool {
	for _, entry := range t.triggers {
		if entry.name == name {
			return entry.failureCount > 0
		}
	}
	return false
}

// ComputeDelay returns the time until TakeDue should next be called.
func (t *Triggers) ComputeDelay(now time.Time) time.Duration {
	delay := maxSleep
	for _, entry := range t.triggers {
		for _, deadline := range []time.Time{entry.scheduledAt, entry.pollAt} {
			if !deadline.IsZero() {
				delay = min(delay, deadline.Sub(now))
			}
		}
	}
	return delay
}
