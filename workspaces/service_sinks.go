package workspaces

import (
	"context"
	"slices"
	"sync"
	"time"

	"edk/template"
	"edk/workspaces/internal/build"
	"edk/workspaces/internal/catalog"
	"edk/workspaces/internal/daemon"
)

// headPollInterval bounds the time for a service to notice another process's commit.
const headPollInterval = time.Second

// A sinkScheduler runs one sinkWorker for each sink of the latest version.
type sinkScheduler struct {
	service    *Service
	hasVersion daemon.Signal
	// lossConsents maps a sink's name to the version whose deploy was allowed to drop and retype its columns.
	lossConsents sync.Map
}

func newSinkScheduler(s *Service) *sinkScheduler {
	return &sinkScheduler{service: s, hasVersion: daemon.NewSignal()}
}

func (c *sinkScheduler) allowLoss(snap *catalog.Snapshot) {
	for name := range snap.Setup.Sinks {
		c.lossConsents.Store(name, snap.Version.Number)
	}
}

// run returns once stop is closed and each worker has made its last attempt.
func (c *sinkScheduler) run(ctx context.Context, stop <-chan struct{}) {
	var goroutines sync.WaitGroup
	defer goroutines.Wait()
	workers := map[string]*sinkWorker{}
	poll := time.NewTicker(headPollInterval)
	defer poll.Stop()
	for isStopping := false; !isStopping; {
		select {
		case <-poll.C:
			c.service.readLatest(ctx)
			continue
		case <-c.hasVersion:
		case <-stop:
			isStopping = true
		}
		definitions := c.service.getLatest().Setup.Sinks
		for name, worker := range workers {
			if definitions[name] != worker.definition { // a new worker skips the backoff of a corrected sink
				close(worker.stop)
				delete(workers, name)
			}
		}
		for name, definition := range definitions {
			if workers[name] == nil {
				worker := &sinkWorker{
					sinkScheduler: c, name: name, definition: definition, adopt: c.service.options.Adopt,
					wake: daemon.NewSignal(), stop: make(chan struct{}),
				}
				workers[name] = worker
				goroutines.Go(func() { runWithRetries(worker.wake, worker.stop, func() error { return worker.attempt(ctx) }) })
			}
			c.service.health.MarkDue(build.SinkPrefix + name)
			workers[name].wake.Notify()
		}
	}
	for _, worker := range workers {
		close(worker.stop)
	}
}

// A sinkWorker delivers the latest version to one sink, skipping those committed during a delivery.
type sinkWorker struct {
	*sinkScheduler

	name, definition string
	wake             daemon.Signal
	stop             chan struct{}

	restored  build.ProjectCache
	adopt     bool
	delivered string // identifies the rows and the destination of the last delivery
}

func (w *sinkWorker) attempt(ctx context.Context) error {
	version, err := w.deliver(ctx)
	if w.service.getLatest().Setup.Sinks[w.name] == w.definition && ctx.Err() == nil {
		w.service.recordOutcome(build.SinkPrefix+w.name, version, err)
	}
	return err
}

func (w *sinkWorker) deliver(ctx context.Context) (version int, err error) {
	s, latest, err := w.service.workspace.openAt(ctx, head)
	if err != nil {
		return 0, err
	}
	defer s.close()
	version = latest.Version.Number
	p := w.restored.Restore(latest, s.dir)
	index := slices.IndexFunc(p.Sinks, func(sink *template.Sink) bool { return sink.Name.Text == w.name })
	if index < 0 || latest.Setup.Sinks[w.name] != w.definition {
		return version, p.Err()
	}
	if w.delivered != "" && w.delivered == p.IdentifyDelivery(latest, p.Sinks[index]) {
		return version, nil
	}
	consent, hasConsent := w.lossConsents.Load(w.name)
	hasConsent = hasConsent && consent.(int) <= version
	s.job.TempDir, w.delivered = s.dir, ""
	writer := build.SinkWriter{Job: s.job, Project: p, Workspace: s.Name, Root: s.dir, Store: s.store, Head: latest, Adopt: w.adopt, AllowLoss: hasConsent}
	result, err := writer.Deliver(latest, p.Sinks[index])
	if err != nil || result.Snapshot == nil {
		return version, err
	}
	w.delivered, w.adopt = p.IdentifyDelivery(result.Snapshot, p.Sinks[index]), false
	if hasConsent {
		w.lossConsents.CompareAndDelete(w.name, consent)
	}
	if result.IsDelivered {
		w.service.options.Logger.Debug("delivered", "sink", w.name, "version", result.Snapshot.Version.Number)
	}
	return result.Snapshot.Version.Number, nil
}
