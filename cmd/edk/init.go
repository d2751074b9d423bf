package main

import (
	"cmp"

	"edk/cmd/edk/internal/scaffold"
)

func initVerb() verb {
	return verb{
		name:    "init",
		args:    "[DIR]",
		summary: "write a small working project",
		example: "edk init shop",
		run:     runInit,
	}
}

func runInit(s *session) error {
	written, err := scaffold.Write(cmp.Or(s.arg(0), "."))
	if err != nil {
		return err
	}
	for _, path := range written {
		console.Printf("wrote %s", path)
	}
	console.Printf("\nNext, in that folder:\n  edk template test\n  edk template deploy -cw dev\n  edk stream get revenue -w dev --format table")
	return nil
}
