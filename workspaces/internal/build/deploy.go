package build

import (
	"slices"

	"edk/workspaces/internal/catalog"
)

// Deploy builds every stream, for a workspace in the absolute directory root. If
// there are losses, it calls confirm before any pipeline runs.
func (b *Build) Deploy(root string, confirm func([]Loss) error) (*catalog.Draft, error) {
	if err := CheckOverwrite(b.Head, b.Overwrite); err != nil {
		return nil, err
	}
	var confirmed []Loss
	buildPipelines := func() error {
		b.pinPrev()
		b.typePipelines(b.pipelines)
		if err := b.Err(b.findConflicts().Err(), b.findRemovedHistories().Err(), b.checkSinkSchemas()); err != nil {
			return err
		}
		if losses := b.findLosses(); slices.ContainsFunc(losses, func(l Loss) bool { return !slices.Contains(confirmed, l) }) {
			if err := confirm(losses); err != nil {
				return err
			}
			confirmed = append(confirmed, losses...)
		}
		return b.RunPipelines(b.pipelines)
	}
	if b.KeepGoing {
		buildPipelines = b.newSourceFallback(root, buildPipelines).run
	}
	b.removeUnusedDownloads()
	if err := b.readSelectedSources(); err != nil {
		return nil, err
	}
	if err := buildPipelines(); err != nil {
		return nil, err
	}
	next, p := b.buildSnapshot(), b.project
	next.Template = catalog.Marshal(storedTemplate{p.Files, p.overrides})
	next.Setup = catalog.Setup{Vars: map[string]string{}, Sinks: map[string]string{}}
	for name, value := range p.Vars {
		next.Setup.Vars[name] = formatVar(value)
	}
	for _, sink := range p.Sinks {
		next.Setup.Sinks[sink.Name.Text] = catalog.Hash([]byte(sink.Definition()))
	}
	if definition := p.ServiceDefinition(); definition != "" {
		next.Setup.Service = catalog.Hash([]byte(definition))
	}
	var err error
	if len(p.Sinks) > 0 || p.ListExecStages() != nil {
		next.Setup.Home, err = p.computeHome(root)
	}
	draft := catalog.NewDraft(b.Head, next)
	draft.Changes = draft.Changes || b.requiresUpgradeCommit(root)
	return draft, err
}

// buildSnapshot returns the current streams, with the head version's template and setup.
func (b *Build) buildSnapshot() *catalog.Snapshot {
	next := &catalog.Snapshot{
		Streams: map[string]*catalog.Stream{}, Pins: b.Pins, Setup: b.Head.Setup, Template: b.Head.Template, RulesVersion: catalog.CurrentRulesVersion,
	}
	for name, s := range b.nodes {
		next.Streams[name] = new(s.Stream)
	}
	return next
}
