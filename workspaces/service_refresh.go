package workspaces

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"edk/internal/diag"
	"edk/internal/watch"
	"edk/template"
	"edk/workspaces/internal/build"
	"edk/workspaces/internal/daemon"
)

// A refresher deploys a Service's template again after an edit, and when a source is due.
type refresher struct {
	*Service

	filesChanged daemon.Signal
	running      atomic.Pointer[build.Project] // the last template that was deployed
	triggers     *daemon.Triggers

	// storedTemplate is that of the latest version when the template was last loaded.
	storedTemplate []byte

	editFailureCount int
	editRetry        <-chan time.Time // nil unless a valid edit has failed to deploy
}

func (r *refresher) start(ctx context.Context) error {
	loaded, err := r.project.loadValidProject(ctx)
	if err != nil {
		return err
	}
	return r.deployTemplate(ctx, loaded, r.options.DeployOptions, nil)
}

// watchFiles signals each change of a file that the running or the edited template reads, until ctx ends. It
// also signals once at the start, for the changes made during the first deploy.
func (r *refresher) watchFiles(ctx context.Context) error {
	return watch.Run(ctx, func() watch.Files {
		watched := r.project.listWatched(r.running.Load())
		return watch.Files{Dirs: watched.Dirs, Match: watched.Match, IsLog: func(path string) bool { return daemon.IsLog(r.running.Load(), path) }}
	}, r.filesChanged.Notify)
}

// run starts deploys until ctx ends. They run under work.
func (r *refresher) run(ctx, work context.Context) {
	defer func() { r.triggers.Close() }()
	for {
		hasFileChange := false
		select {
		case <-ctx.Done():
		case <-r.filesChanged:
			hasFileChange = true
		case <-r.editRetry:
			hasFileChange = true
		case <-r.triggers.Probed:
		case <-time.After(r.triggers.ComputeDelay(time.Now())):
		}
		if ctx.Err() != nil {
			return
		}
		if !hasFileChange || !r.reloadTemplate(work) {
			r.refreshSources(work, hasFileChange)
		}
	}
}

// reloadTemplate reports whether it has deployed an edit.
func (r *refresher) reloadTemplate(ctx context.Context) bool {
	r.editRetry = nil
	loaded, err := r.project.loadValidProject(ctx)
	if err == nil && slices.EqualFunc(loaded.Files, r.running.Load().Files, func(a, b *diag.File) bool { return a.Name == b.Name && a.Text == b.Text }) {
		r.editFailureCount = 0
		r.recordOutcome(templateName, r.getLatest().Version.Number, nil)
		return false
	}
	if err == nil {
		err = r.deployTemplate(ctx, loaded, r.getRedeployOptions(), func(s *template.Source) bool {
			return daemon.ReadsLocalFiles(loaded, s) || r.triggers.IsFailing(daemon.QualifySource(s))
		})
		if err != nil { // the cause may be a new source that is unavailable
			r.editFailureCount++
			r.editRetry = time.After(daemon.ComputeBackoff(r.editFailureCount))
		}
	}
	if err != nil && ctx.Err() == nil {
		r.recordOutcome(templateName, 0, err)
	}
	return err == nil
}

func (r *refresher) getRedeployOptions() DeployOptions {
	return DeployOptions{Select: r.options.Select, Confirm: r.options.Confirm, CommitOptions: r.options.CommitOptions}
}

// deployTemplate makes p the running template, unless its deploy fails.
func (r *refresher) deployTemplate(ctx context.Context, p *build.Project, o DeployOptions, isDue func(*template.Source) bool) error {
	webhook, err := daemon.NewWebhook(p)
	if err != nil {
		return err
	}
	isFirst := r.triggers == nil
	result, outcomes, err := r.deploy(ctx, o.Create, func(t *transaction) (*Result, error) {
		result, err := t.deploy(p, o, refreshOptions{keepGoing: true, isDue: isDue, isQuiet: r.editFailureCount > 0})
		t.isService = result != nil || !isFirst // no loop will notify the failure of a first deploy
		return result, err
	})
	if result == nil {
		return err
	}
	r.running.Store(p)
	if !isFirst {
		r.triggers.Close()
	}
	r.triggers, r.editFailureCount = daemon.NewTriggers(r.workspace.root.job(context.WithoutCancel(ctx)), p, time.Now()), 0
	r.mu.Lock()
	r.webhook = webhook
	r.mu.Unlock()
	r.hasUnnotified.Notify()
	latest := r.getLatest()
	r.storedTemplate = latest.Template
	r.health.Retain(func(name string) bool {
		sink, isSink := strings.CutPrefix(name, build.SinkPrefix)
		return name == templateName || latest.Find(name) != nil || isSink && latest.Setup.Sinks[sink] != ""
	})
	r.recordOutcome(templateName, result.Version, nil)
	r.recordOutcomes(outcomes)
	r.options.Logger.Info("deployed", "version", result.Version, "changed", result.Changed)
	return nil
}

func (r *refresher) refreshSources(ctx context.Context, hasFileChange bool) {
	if stored := r.readLatest(ctx).Template; !bytes.Equal(stored, r.storedTemplate) {
		// Another command may have deployed an edit that is still being debounced, which a refresh would undo.
		r.storedTemplate = stored
		r.reloadTemplate(ctx)
	}
	due, isPoll, probeFailures := r.triggers.TakeDue(time.Now(), hasFileChange)
	for name, err := range probeFailures {
		r.recordOutcome(name, 0, err)
	}
	if len(due) == 0 {
		return
	}
	for name := range due {
		r.health.MarkDue(name)
	}
	result, outcomes, err := r.deploy(ctx, false, func(t *transaction) (*Result, error) {
		return t.deploy(r.running.Load(), r.getRedeployOptions(), refreshOptions{
			keepGoing: true, keepsNow: isPoll, isSameTemplate: true, isQuiet: true,
			isDue: func(s *template.Source) bool { return due[daemon.QualifySource(s)] },
		})
	})
	if ctx.Err() != nil {
		return
	}
	if result != nil {
		err = nil
	} else {
		maps.DeleteFunc(outcomes, func(_ string, err error) bool { return err == nil })
	}
	for name := range due {
		if _, ok := outcomes[name]; !ok { // the whole deploy has failed, or Select excludes the source
			outcomes[name] = err
		}
	}
	r.recordOutcomes(outcomes)
	if result != nil && result.Changed {
		r.options.Logger.Info("refreshed", "version", result.Version, "sources", slices.Sorted(maps.Keys(due)))
	}
}

func (r *refresher) deploy(ctx context.Context, create bool, f func(*transaction) (*Result, error)) (*Result, build.Outcomes, error) {
	outcomes := build.Outcomes{}
	r.commitMu.Lock()
	result, err := r.transact(ctx, create, func(t *transaction) (*Result, error) {
		defer func() { maps.Copy(outcomes, t.outcomes) }()
		return f(t)
	})
	r.commitMu.Unlock()
	if r.options.OnDeploy != nil {
		r.options.OnDeploy(result, err)
	}
	return result, outcomes, err
}

func (r *refresher) recordOutcomes(outcomes build.Outcomes) {
	r.triggers.RecordOutcomes(outcomes, time.Now())
	version := r.getLatest().Version.Number
	for _, name := range slices.Sorted(maps.Keys(outcomes)) {
		r.recordOutcome(name, version, outcomes[name])
	}
}
