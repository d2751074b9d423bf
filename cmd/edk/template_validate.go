package main

import "edk/workspaces"

func validateVerb() verb {
	return verb{
		name:    "validate",
		aliases: []string{"build"},
		summary: "report every error in the template",
		example: "edk template validate -t template.yaml",
		flags:   templateFlags(switchFlag("offline", "open no connection: use declared types, or those stored in the workspace"), jsonFlag()),
		run:     inProject(runValidate),
	}
}

type validation struct {
	Valid       bool                    `json:"valid"`
	Diagnostics []diagnostic            `json:"mistakes"`
	Streams     []workspaces.StreamInfo `json:"streams"`
}

type diagnostic struct {
	File    string   `json:"file,omitempty"`
	Line    int      `json:"line,omitempty"`
	Column  int      `json:"column,omitempty"`
	Message string   `json:"message"`
	Hint    string   `json:"hint,omitempty"`
	Notes   []string `json:"notes,omitempty"`
}

// listDiagnostics returns the JSON form of each error in err. It is never nil.
func listDiagnostics(err error) []diagnostic {
	var all workspaces.Mistakes
	all.Add(err)
	list := make([]diagnostic, len(all))
	for i, e := range all {
		list[i] = diagnostic{Line: e.Pos.Line, Column: e.Pos.Column, Message: e.Err.Error(), Hint: e.Hint}
		if e.Pos.File != nil {
			list[i].File = e.Pos.File.Name
		}
		for _, note := range e.Notes {
			list[i].Notes = append(list[i].Notes, note.String())
		}
	}
	return list
}

func validateProject(s *session, p *workspaces.Project) ([]workspaces.StreamInfo, error) {
	if !s.Bool("offline") {
		return p.Validate(s.ctx)
	}
	w, err := s.optionalWorkspace()
	if err != nil {
		return nil, err
	}
	return p.ValidateOffline(s.ctx, w)
}

func runValidate(s *session, p *workspaces.Project) error {
	console.Busy("validating")
	streams, err := validateProject(s, p)
	report := validation{Valid: err == nil, Diagnostics: listDiagnostics(err), Streams: append([]workspaces.StreamInfo{}, streams...)}
	if err == nil {
		return printOutcome(s, report, "%s is valid: %s", s.String("template"), formatCount(len(streams), "stream"))
	}
	if s.Bool("json") {
		_ = printJSON(report) // err decides the exit code
	}
	return err
}
