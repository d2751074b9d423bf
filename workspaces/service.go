package workspaces

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"math"
	"strings"
	"sync"
	"time"

	"edk/workspaces/internal/build"
	"edk/workspaces/internal/catalog"
	"edk/workspaces/internal/daemon"
)

const (
	defaultQueueLength = 4096
	// stopTimeout is how long a refresh, a delivery or a webhook may continue once a service is stopping.
	stopTimeout = 10 * time.Second
	// templateName is the name of the template's Health.
	templateName = "template"
)

// RunOptions adjust a Service.
type RunOptions struct {
	// DeployOptions are those of the first deploy. KeepGoing is implied. Later deploys ignore
	// Full, Overwrite and Reload, and Adopt covers each sink's first delivery.
	DeployOptions

	Logger      *slog.Logger // nil logs nothing
	QueueLength int          // writes that may wait for a commit; 0 is 4,096
	// OnDeploy, if set, is called after each deploy or refresh.
	OnDeploy func(*Result, error)
	// OnCommit, if set, is called for each new version with the time that it took. It delays the next commit.
	OnCommit func(*Result, time.Duration)
}

// Health is the state of a stream, a sink or the template in a Service.
type Health = daemon.Health

// Status is the state of a Service. Its streams and sinks have qualified names.
type Status struct {
	Version, QueueLength int
	Streams, Sinks       []Health
	Template             Health // fails while an edit cannot be deployed
}

// A Service keeps a workspace current with its template and sources, and commits writes. It is safe for concurrent use.
type Service struct {
	workspace *Workspace
	project   *Project
	options   RunOptions
	health    daemon.HealthTable
	queue     *daemon.Queue[*queuedWrite]
	sinks     *sinkScheduler
	done      chan struct{}
	err       error // set before done is closed

	commitMu sync.Mutex // held for each transaction; guards the next two fields
	restored build.ProjectCache
	keys     daemon.KeyLog

	mu            sync.Mutex // guards the rest
	latest        *catalog.Snapshot
	webhook       *daemon.Webhook
	unnotified    build.Outcomes
	hasUnnotified daemon.Signal
}

// Run deploys a project, and then keeps the workspace current in the background until ctx ends. It
// fails if that first deploy does, except for sources that have stored rows to keep.
func (w *Workspace) Run(ctx context.Context, p *Project, o RunOptions) (*Service, error) {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	w, release := w.keepResident(math.MaxInt64)
	s := &Service{
		workspace: w, project: p, options: o, done: make(chan struct{}), keys: daemon.KeyLog{Capacity: daemon.MaxIdempotencyKeys},
		queue:      daemon.NewQueue[*queuedWrite](cmp.Or(max(o.QueueLength, 0), defaultQueueLength), w.root.job(ctx).Memory/4),
		unnotified: build.Outcomes{}, hasUnnotified: daemon.NewSignal(),
	}
	s.sinks = newSinkScheduler(s)
	refresher := &refresher{Service: s, filesChanged: daemon.NewSignal()}
	if err := refresher.start(ctx); err != nil {
		_ = release() // every write was synced
		return nil, err
	}
	go func() {
		s.err = errors.Join(s.runLoops(ctx, refresher), release())
		close(s.done)
	}()
	return s, nil
}

// runLoops stops each loop after those that give it work: the commits, then the sinks, then the webhook.
func (s *Service) runLoops(ctx context.Context, r *refresher) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	work, cancelWork := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelWork()

	var commits, sinks, webhook sync.WaitGroup
	commitsDone, sinksDone := make(chan struct{}), make(chan struct{})
	commits.Go(func() { s.commitWrites(ctx) })
	commits.Go(func() { r.run(ctx, work) })
	commits.Go(func() { s.pruneVersions(ctx) })
	sinks.Go(func() { s.sinks.run(work, commitsDone) })
	webhook.Go(func() { s.sendNotifications(work, sinksDone) })
	err := r.watchFiles(ctx)
	stop()
	defer time.AfterFunc(stopTimeout, cancelWork).Stop()
	commits.Wait()
	close(commitsDone)
	sinks.Wait()
	close(sinksDone)
	webhook.Wait()
	return err
}

// Wait blocks until the service has stopped. The error is nil if the end of its context stopped it.
func (s *Service) Wait() error {
	<-s.done
	return s.err
}

// Status returns the current state.
func (s *Service) Status() Status {
	status := Status{Version: s.getLatest().Version.Number, QueueLength: s.queue.Len()}
	for _, h := range s.health.List() {
		switch {
		case h.Name == templateName:
			status.Template = h
		case strings.HasPrefix(h.Name, build.SinkPrefix):
			status.Sinks = append(status.Sinks, h)
		default:
			status.Streams = append(status.Streams, h)
		}
	}
	return status
}

func (s *Service) getLatest() *catalog.Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

// readLatest is getLatest after looking for another process's commit. It leaves errors for a transaction to report.
func (s *Service) readLatest(ctx context.Context) *catalog.Snapshot {
	if number, err := s.workspace.Head(ctx); err == nil && number != s.getLatest().Version.Number {
		if session, latest, err := s.workspace.openAt(ctx, head); err == nil {
			_ = session.close() // it was only read
			s.setLatest(latest)
		}
	}
	return s.getLatest()
}

// setLatest records a version, unless a later one is known, and wakes the sinks.
func (s *Service) setLatest(snap *catalog.Snapshot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest == nil || snap.Version.Number > s.latest.Version.Number || snap.Version.Time.After(s.latest.Version.Time) {
		s.latest = snap
		s.sinks.hasVersion.Notify()
	}
}

// transact is Workspace.transact with the deliveries and webhooks left to their loops. The caller holds commitMu.
func (s *Service) transact(ctx context.Context, create bool, f func(*transaction) (*Result, error)) (*Result, error) {
	start := time.Now()
	var current *transaction
	r, err := s.workspace.transact(ctx, create, s.options.CommitOptions, func(t *transaction) (*Result, error) {
		current, t.isService = t, true
		return f(t)
	})
	if r == nil {
		return nil, err
	}
	if current.allowLoss {
		s.sinks.allowLoss(current.latest)
	}
	s.setLatest(current.latest)
	for _, warning := range r.Warnings {
		s.options.Logger.Warn(warning)
	}
	if r.Changed && s.options.OnCommit != nil {
		s.options.OnCommit(r, time.Since(start))
	}
	return r, err
}

// recordOutcome updates the health of name, and logs and notifies a change of it.
func (s *Service) recordOutcome(name string, version int, err error) {
	previous := s.health.Record(name, version, err)
	switch {
	case err != nil && err.Error() != previous.Error:
		s.options.Logger.Error("failing", "name", name, "error", err.Error())
	case err == nil && previous.Error != "":
		s.options.Logger.Info("recovered", "name", name, "version", version)
	case err != nil || !previous.LastSuccess.IsZero(): // a first success may end a failure of an earlier process
		return
	}
	if name != templateName {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unnotified[name] = err
		s.hasUnnotified.Notify()
	}
}

// sendNotifications posts the changes of health, with retries, and once more after stop is closed.
func (s *Service) sendNotifications(ctx context.Context, stop <-chan struct{}) {
	pending := build.Outcomes{}
	runWithRetries(s.hasUnnotified, stop, func() error {
		s.mu.Lock()
		webhook := s.webhook
		if webhook != nil {
			maps.Copy(pending, s.unnotified)
			clear(s.unnotified)
		}
		s.mu.Unlock()
		if webhook == nil || len(pending) == 0 {
			return nil
		}
		session, err := s.workspace.open(ctx)
		if err == nil {
			err = errors.Join(webhook.Notify(ctx, session.store, s.workspace.Name, pending), session.close())
		}
		if err != nil {
			s.options.Logger.Warn("the webhook failed", "error", err.Error())
			return err
		}
		clear(pending)
		return nil
	})
}

// runWithRetries calls attempt after each signal, or after a backoff if it has failed. It makes
// a last call once stop is closed, unless it is backing off.
func runWithRetries(signal daemon.Signal, stop <-chan struct{}, attempt func() error) {
	for failureCount := 0; ; {
		wake, retry := signal, (<-chan time.Time)(nil)
		if failureCount > 0 {
			wake, retry = nil, time.After(daemon.ComputeBackoff(failureCount))
		}
		select {
		case <-wake:
		case <-retry:
		case <-stop:
			if failureCount == 0 {
				_ = attempt() // it logs its failure
			}
			return
		}
		if failureCount++; attempt() == nil {
			failureCount = 0
		}
	}
}
