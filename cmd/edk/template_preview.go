package main

import "edk/workspaces"

func previewVerb() verb {
	return verb{
		name:    "preview",
		args:    "STREAM",
		summary: "compute one stream and show its first rows, writing nothing",
		example: "edk template preview revenue\nedk template preview revenue --stage 1 --format csv",
		flags: templateFlags(
			numberFlag("stage", 0, "run only the first `N` stages"),
			numberFlag("limit", 20, "show `N` rows; 0 shows all"),
			nowFlag(), allowExecFlag(), formatFlag("table"), withKeyFlag(), switchFlag("json", "short for --format json"),
		),
		run: inProject(runPreview),
	}
}

func runPreview(s *session, p *workspaces.Project) error {
	output, err := s.output()
	if err != nil {
		return err
	}
	w, err := s.optionalWorkspace()
	if err != nil {
		return err
	}
	console.Busy("computing " + s.arg(0))
	limit := s.Int("limit")
	rows, err := p.Preview(s.ctx, w, s.arg(0), workspaces.PreviewOptions{Stages: optional(s, "stage", s.Int), Limit: limit, Now: s.now})
	if err != nil {
		return err
	}
	defer rows.Close()
	if err := printRows(rows, output); err != nil {
		return err
	}
	printMessages(rows.Messages)
	if limit > 0 && rows.Total > limit {
		console.Printf("the first %s of %s; --limit 0 shows all", formatNumber(limit), formatCount(rows.Total, "row"))
	}
	return nil
}
