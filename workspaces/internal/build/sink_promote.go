package build

import (
	"maps"
	"slices"
	"strings"

	"edk/internal/column"
	"edk/internal/diag"
	"edk/internal/text"
	"edk/source/sink"
	"edk/template"
	"edk/workspaces/internal/catalog"
)

// formatSinkVars returns, as --var would set them, those of vars that a sink's address uses.
func (p *Project) formatSinkVars(vars template.Vars) map[string]string {
	settings := map[string]string{}
	for name, value := range vars {
		if !value.IsNull(0) && p.isSinkVar(name) {
			settings[name] = string(text.Append(nil, value, 0))
		}
	}
	return settings
}

// isSinkVar reports whether a sink's address depends on a variable.
func (p *Project) isSinkVar(name string) bool {
	marked := template.Vars{}
	for other := range p.Vars {
		marked[other] = column.OfStrings("")
	}
	marked[name] = column.OfStrings("\x00")
	return slices.ContainsFunc(p.Sinks, func(s *template.Sink) bool {
		address, _ := sink.AddressOf(s).Expand(marked, func(string) (string, bool) { return "", true })
		return strings.Contains(address.Real, "\x00")
	})
}

// RetargetSinks makes the sinks of next, a version that is being promoted, resolve with the target's variables:
// the overrides, then the values in the target's latest version, then the defaults. It returns the target's project.
func RetargetSinks(next, targetHead *catalog.Snapshot, targetRoot string, overrides map[string]string) (*Project, error) {
	p := Restore(next, targetRoot)
	settings := p.formatSinkVars(Restore(targetHead, targetRoot).sinkVars)
	for _, name := range slices.Sorted(maps.Keys(overrides)) {
		if p.Vars[name] != nil && !p.isSinkVar(name) {
			return nil, diag.Errorf(diag.Pos{}, "--var %s: no sink uses this variable, and a promote recomputes no stream", name).
				Hintf("deploy the template to the target instead")
		}
		settings[name] = overrides[name]
	}
	if len(overrides) > 0 {
		if err := p.CheckCredentials(overrides); err != nil {
			return nil, err
		}
	}
	var err error
	if p.sinkVars, err = p.Bind(formatSettings(settings)); err != nil {
		return nil, err
	}
	next.Setup.SinkVars = nil
	if settings = p.formatSinkVars(p.sinkVars); !maps.Equal(settings, p.formatSinkVars(p.Vars)) {
		next.Setup.SinkVars = settings
	}
	return p, nil
}

// CheckPromotion rejects a promote whose sinks do not resolve, or would take over a destination of the origin.
func (w SinkWriter) CheckPromotion(origin *Project, originName string) error {
	originIDs := map[string]bool{}
	for _, s := range origin.Sinks {
		if destination, err := origin.Destination(s); err == nil {
			originIDs[destination.ID(w.Root)] = true
		}
	}
	var diagnostics diag.List
	for _, s := range w.Project.Sinks {
		state, err := w.loadState(s)
		if err == nil && originIDs[state.ID(w.Root)] && state.record.Receipt == nil && !w.Adopt {
			err = diag.Errorf(s.Name.Pos, "sink %q would deliver to %s, which is the destination of the workspace %q", s.Name.Text, state.Destination, originName).
				Hintf("put a variable in the destination and give the target its own value with --var, or pass --adopt to take the destination over")
		}
		diagnostics.Add(err)
	}
	return diagnostics.Err()
}
