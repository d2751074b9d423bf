package workspaces

import (
	"context"
	"fmt"
	"strings"

	"edk/template"
	"edk/workspaces/internal/build"
	"edk/workspaces/internal/catalog"
	"edk/workspaces/internal/daemon"
)

// DeployOptions adjust a deploy.
type DeployOptions struct {
	CommitOptions

	Create    bool     // the workspace, if it does not exist
	Full      bool     // reuse nothing
	Overwrite []string // streams whose written rows or history may be discarded
	// Reload names the sources to read from scratch. One that would lose accumulated rows must be in Overwrite too.
	Reload []string
	// Select, if not empty, refreshes only the sources upstream of these streams or sinks. Every dependent is still updated.
	Select []string
	// KeepGoing commits all but the sources whose refresh leads to a failure, and then returns a *SourceError.
	KeepGoing bool
	// SinkVars sets, for a promote, the target's values of the variables that sinks use.
	SinkVars map[string]string
	// Confirm is asked once, before any pipeline runs, if the deploy would drop
	// or retype anything. Its error ends the deploy. Nil refuses, with ErrDeclined.
	Confirm func([]Loss) error
}

// Deploy builds every stream of a project and commits one version, or none if
// nothing has changed. A failure leaves the latest version as it was, unless it
// is a *SinkError or a *SourceError.
func (w *Workspace) Deploy(ctx context.Context, p *Project, o DeployOptions) (*Result, error) {
	project, err := p.loadValidProject(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := daemon.NewWebhook(project); err != nil { // now, rather than when there is a failure to report
		return nil, err
	}
	return w.transact(ctx, o.Create, o.CommitOptions, func(t *transaction) (*Result, error) {
		return t.deploy(project, o, refreshOptions{keepGoing: o.KeepGoing})
	})
}

// refreshOptions are what a Service changes in a deploy.
type refreshOptions struct {
	keepGoing bool
	isDue     func(*template.Source) bool // nil refreshes every source
	keepsNow  bool                        // now() stays as it is stored, as in a write
	// isSameTemplate skips the check of the sinks, so that a failing one does not stop the refresh.
	isSameTemplate bool
	isQuiet        bool // as in transaction
}

func (t *transaction) deploy(p *build.Project, o DeployOptions, refresh refreshOptions) (*Result, error) {
	sinks := t.newSinkWriter(p)
	options := t.options()
	if !refresh.isSameTemplate {
		if err := sinks.Check(); err != nil {
			return nil, err
		}
	}
	options.Full, options.Overwrite, options.Sinks = o.Full, o.Overwrite, &sinks
	options.Reload, options.Select, options.KeepGoing = o.Reload, o.Select, refresh.keepGoing
	options.IsDue, options.IsWrite, t.isQuiet = refresh.isDue, refresh.keepsNow, refresh.isQuiet
	confirm := func(losses []Loss) error { return t.confirmLosses(o.Confirm, losses) }
	return t.run(p, options, "deploy", func(b *build.Build) (*catalog.Draft, error) {
		draft, err := b.Deploy(t.dir, confirm)
		t.outcomes = b.ListOutcomes(err == nil)
		return draft, err
	})
}

func declineLosses(losses []Loss) error {
	var list strings.Builder
	for _, l := range losses {
		list.WriteString("\n  " + l.String())
	}
	return fmt.Errorf("%w, since it would:%s", ErrDeclined, &list)
}
