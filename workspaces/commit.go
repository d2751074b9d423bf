package workspaces

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"edk/store"
	"edk/workspaces/internal/build"
	"edk/workspaces/internal/catalog"
	"edk/workspaces/internal/daemon"
)

// CommitOptions are common to everything that makes a version.
type CommitOptions struct {
	Message string
	// Now is the value of now() in a deploy or write, and the time of the changes that snapshot stages record. Zero is the current time.
	Now time.Time
	// Adopt lets sinks replace destinations that this workspace did not write.
	Adopt bool
	// Progress may be called often and from any goroutine, but never concurrently.
	Progress func(Progress)
}

// A Result is what a deploy, write, rollback or promote did.
type Result struct {
	Workspace string   `json:"workspace"`
	Version   int      `json:"version"` // the latest afterwards
	Changed   bool     `json:"changed"` // whether Version is new
	Streams   []Task   `json:"streams"`
	Dropped   []string `json:"dropped,omitempty"`
	// Failed is the sources that kept their stored rows under KeepGoing.
	Failed []string `json:"failed,omitempty"`
	Sinks  []string `json:"sinks,omitempty"` // those delivered now
	// Overwritten is those of Sinks that had been changed outside the workspace, and that Adopt replaced.
	Overwritten []string `json:"overwritten,omitempty"`
	// Warnings are the failures after the commit that the next deploy makes up for.
	Warnings []string `json:"warnings,omitempty"`
}

// A transaction is a session that is the workspace's only writer, so head stays the latest version.
type transaction struct {
	*session
	CommitOptions

	writer *store.Writer
	head   *catalog.Snapshot
	logged bool // a failed run
	// allowLoss lets table sinks drop and retype columns.
	allowLoss bool
	slots     *build.Slots

	isService bool           // a Service delivers the sinks and calls the webhook
	isQuiet   bool           // a run that makes no version is not logged
	records   []store.Record // to commit with the run's own

	project  *build.Project    // set by run and commit
	latest   *catalog.Snapshot // set by commit
	outcomes build.Outcomes
}

// slotTimeout bounds the time to advance and drop replication slots after a transaction.
const slotTimeout = 10 * time.Minute

// transact calls f with the workspace's writer lock held, creating the workspace if create is set. A workspace
// that it created is removed after a failure, unless it holds that run's task log.
func (w *Workspace) transact(ctx context.Context, create bool, o CommitOptions, f func(*transaction) (*Result, error)) (r *Result, err error) {
	t := &transaction{CommitOptions: o, outcomes: build.Outcomes{}}
	s, err := w.open(ctx)
	// Another command's failure may remove what this one has just seen created.
	for create && errors.Is(err, ErrNotFound) {
		if err = w.Create(ctx); err == nil {
			defer func() {
				if r == nil && !t.logged {
					_ = store.DeleteIfEmpty(context.WithoutCancel(ctx), w.Path()) // at worst an empty workspace stays
				}
			}()
		} else if _, linked := os.Readlink(w.Path()); !errors.Is(err, ErrExists) || linked == nil {
			return nil, err
		}
		s, err = w.open(ctx)
	}
	if err != nil {
		return nil, err
	}
	defer s.close()
	s.job.TempDir = w.dir // on the disk that the data is bound for, where the system's folder may be memory
	t.session = s
	if t.writer, err = s.store.Writer(s.job); err != nil {
		return nil, err
	}
	defer t.writer.Close()
	if t.head, err = s.snapshot(head); err != nil {
		return nil, err
	}
	if t.slots, err = build.LoadSlots(s.store, w.Path()); err != nil {
		return nil, err
	}
	r, err = f(t)
	if r != nil && r.Changed {
		w.publishVersion(r.Version)
	}
	// A cancelled deploy must still drop the slot that it has just created.
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), slotTimeout)
	defer cancel()
	if slotErr := t.slots.Reconcile(cleanup, t.writer, r != nil); slotErr != nil && r != nil {
		r.Warnings = append(r.Warnings, slotErr.Error())
	} else if slotErr != nil {
		t.logged = true // the workspace has the only record of the slot
	}
	_ = t.writer.Close() // it only releases the lock
	if t.isService {
		return r, err
	}
	if r != nil {
		if sinkErr := t.deliverSinks(r); err == nil {
			err = sinkErr
		} else if sinkErr != nil {
			err = errors.Join(err, sinkErr)
		}
	}
	if notifyErr := t.notify(r != nil); notifyErr != nil && r != nil {
		r.Warnings = append(r.Warnings, notifyErr.Error())
	} else if notifyErr != nil {
		err = errors.Join(err, notifyErr)
	}
	if r != nil {
		if _, pruneErr := t.prune(getRetention(t.project)); pruneErr != nil {
			r.Warnings = append(r.Warnings, "applying retention: "+pruneErr.Error())
		}
	}
	return r, err
}

// deliverSinks delivers the sinks that are out of date, and adds them to r. One failure does not stop the rest.
func (t *transaction) deliverSinks(r *Result) error {
	var failures Mistakes
	for _, s := range t.project.Sinks {
		delivery, err := t.newSinkWriter(t.project).Deliver(t.latest, s)
		if failures.Add(err); err != nil || delivery.Snapshot != nil {
			t.outcomes[build.SinkPrefix+s.Name.Text] = err
		}
		if delivery.IsDelivered {
			r.Sinks = append(r.Sinks, s.Name.Text)
		}
		if delivery.IsOverwritten {
			r.Overwritten = append(r.Overwritten, s.Name.Text)
		}
	}
	if err := failures.Err(); err != nil {
		return &SinkError{r.Version, err}
	}
	return nil
}

// notify calls the template's webhook for the streams and sinks that have started failing or, if the run isCommitted, recovered.
func (t *transaction) notify(isCommitted bool) error {
	maps.DeleteFunc(t.outcomes, func(_ string, err error) bool { return err == nil && !isCommitted })
	if len(t.outcomes) == 0 || t.job.Err() != nil {
		return nil
	}
	webhook, err := daemon.NewWebhook(t.project)
	if webhook == nil {
		return err
	}
	return webhook.Notify(t.job, t.store, t.Name, t.outcomes)
}

func (t *transaction) options() build.Options {
	return build.Options{Store: t.store, Head: t.head, Writer: t.writer, Progress: t.Progress, Slots: t.slots, DownloadDir: t.getDownloadDir()}
}

func (t *transaction) newSinkWriter(p *build.Project) build.SinkWriter {
	return build.SinkWriter{
		Job: t.job, Project: p, Workspace: t.Name, Root: t.dir, Store: t.store, Head: t.head,
		Adopt: t.Adopt, AllowLoss: t.allowLoss,
	}
}

// confirmLosses asks confirm, which may be nil, and applies its consent to the sinks if it covers any.
func (t *transaction) confirmLosses(confirm func([]Loss) error, losses []Loss) error {
	if len(losses) == 0 {
		return nil
	}
	if confirm == nil {
		return declineLosses(losses)
	}
	t.allowLoss = slices.ContainsFunc(losses, func(l Loss) bool { return strings.HasPrefix(l.Stream, build.SinkPrefix) })
	return confirm(losses)
}

// resolveNow returns now, or the current time if that is zero.
func resolveNow(now time.Time) time.Time {
	if now.IsZero() {
		return build.ReadClock()
	}
	return now.UTC()
}

// run commits what a build of a project makes. Its tasks are logged even if it fails.
func (t *transaction) run(p *build.Project, o build.Options, message string, steps func(*build.Build) (*catalog.Draft, error)) (*Result, error) {
	p.Now = resolveNow(t.Now) // after the writer lock, so that it does not precede the previous version's
	t.project = p
	b := build.New(t.job, p, o)
	defer b.Close()
	draft, err := steps(b)
	tasks := b.Tasks()
	if err != nil {
		if slices.ContainsFunc(tasks, func(task Task) bool { return task.Status == "error" }) && t.job.Err() == nil && !t.isQuiet {
			t.logged = t.writer.Save(t.runRecord(tasks)) == nil // the failure matters more than its log
		}
		return nil, err
	}
	draft.Now = p.Now
	if draft.Changes {
		for i := range tasks {
			tasks[i].Version = t.head.Version.Number + 1
		}
	}
	records := append(b.Records(), t.records...)
	if draft.Changes || !t.isQuiet {
		records = append(records, t.runRecord(tasks))
	}
	r, err := t.commit(draft, p, message, tasks, records...)
	failed, cause := b.ListFailedSources()
	if r == nil || failed == nil {
		return r, err
	}
	r.Failed = failed
	return r, &SourceError{failed, cause}
}

// commit adds the draft, if it changes anything.
func (t *transaction) commit(draft *catalog.Draft, p *build.Project, message string, tasks []Task, records ...store.Record) (*Result, error) {
	latest, err := t.head, error(nil)
	if draft.Changes {
		latest, err = draft.Commit(t.writer, cmp.Or(t.Message, message), records)
	} else if len(records) > 0 {
		err = t.writer.Save(records...)
	}
	if err != nil {
		return nil, err
	}
	t.resident.cacheSnapshot(latest)
	t.project, t.latest = p, latest
	return &Result{Workspace: t.Name, Version: latest.Version.Number, Changed: draft.Changes, Streams: tasks, Dropped: draft.Dropped}, nil
}
