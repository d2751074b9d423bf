package main

func createVerb() verb {
	return verb{
		name:    "create",
		args:    "[NAME]",
		summary: "create an empty workspace",
		example: "edk workspace create dev",
		run:     runCreate,
	}
}

func runCreate(s *session) error {
	name := s.arg(0)
	if s.NArg() == 0 {
		if name = s.String("workspace"); name == "" {
			return usagef("missing NAME: edk workspace create NAME")
		}
	}
	w, err := s.root.Workspace(name)
	if err != nil {
		return err
	}
	if err := w.Create(s.ctx); err != nil {
		return err
	}
	console.Printf("created workspace %s", w.Name)
	return nil
}
