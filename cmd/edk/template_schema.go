package main

import (
	"strings"

	"github.com/urfave/cli/v2"

	"edk/workspaces"
)

func schemaVerb() verb {
	return verb{
		name:    "schema",
		summary: "print the JSON Schema of templates, for editors",
		example: "edk template schema > edk.schema.json",
		flags:   []cli.Flag{jsonFlag()},
		run: func(*session) error {
			schema, err := workspaces.JSONSchema()
			if err != nil {
				return err
			}
			return printText(strings.TrimSpace(string(schema)) + "\n")
		},
	}
}
