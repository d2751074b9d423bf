package main

import (
	"edk/workspaces"
)

func planVerb() verb {
	return verb{
		name:    "plan",
		args:    "[STREAM...]",
		summary: "say what a deploy would do and why, writing nothing",
		details: "STREAM arguments continue the list that --select starts.",
		example: "edk template plan -w prod",
		flags:   templateFlags(switchFlag("full", "plan a deploy that reuses nothing"), selectFlag(), overwriteFlag(), reloadFlag(), nowFlag(), jsonFlag()),
		run:     inProject(runPlan),
	}
}

func runPlan(s *session, p *workspaces.Project) error {
	w, err := s.optionalWorkspace()
	if err != nil {
		return err
	}
	selection, err := s.parseSelection()
	if err != nil {
		return err
	}
	console.Busy("planning")
	plan, err := p.Plan(s.ctx, w, workspaces.DeployOptions{
		CommitOptions: workspaces.CommitOptions{Now: s.now}, Full: s.Bool("full"), Overwrite: s.StringSlice("overwrite"),
		Reload: s.StringSlice("reload"), Select: selection,
	})
	if err != nil {
		return err
	}
	if s.Bool("json") {
		err = printJSON(plan)
	} else {
		err = printList(s, plan.Steps, []string{"ACTION", "=STREAM", "WHY"}, func(step workspaces.Step) []string {
			return []string{step.Action, step.Stream, step.Why}
		})
	}
	if w != nil && !w.Exists() {
		warn("there is no workspace " + w.Name + " yet; the deploy will need -c")
	}
	for _, loss := range plan.Losses {
		warn("the deploy will ask to " + loss.String())
	}
	for _, conflict := range plan.Conflicts {
		warn("the deploy will stop: " + conflict)
	}
	return err
}
