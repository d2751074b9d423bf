package main

import "edk/workspaces"

func explainVerb() verb {
	return verb{
		name:    "explain",
		args:    "STREAM",
		summary: "print a pipeline's optimized plan, writing nothing",
		example: "edk template explain revenue\nedk template explain revenue --analyze",
		flags:   templateFlags(switchFlag("analyze", "run the plan, and add each operator's rows, time, memory and spilled bytes"), allowExecFlag(), jsonFlag()),
		run:     inProject(runExplain),
	}
}

func runExplain(s *session, p *workspaces.Project) error {
	w, err := s.optionalWorkspace()
	if err != nil {
		return err
	}
	console.Busy("planning " + s.arg(0))
	plan, err := p.Explain(s.ctx, w, s.arg(0), s.Bool("analyze"))
	if err != nil {
		return err
	}
	return printPlan(plan, s.Bool("json"))
}

func printPlan(plan *workspaces.Explanation, asJSON bool) error {
	if asJSON {
		return printJSON(plan)
	}
	return printText(plan.String())
}
