package main

import (
	"github.com/urfave/cli/v2"

	"edk/workspaces"
)

func graphVerb() verb {
	return verb{
		name:    "graph",
		summary: "print which streams feed which",
		example: "edk template graph --format dot | dot -Tsvg > lineage.svg",
		flags:   templateFlags(&cli.StringFlag{Name: "format", Value: "mermaid", Usage: "`FORMAT`: mermaid, dot, json"}, jsonFlag()),
		run:     inProject(runGraph),
	}
}

func runGraph(s *session, p *workspaces.Project) error {
	format, err := s.format()
	if err != nil {
		return err
	}
	graph, err := p.Graph()
	if err != nil {
		return err
	}
	switch format {
	case "json":
		return printJSON(graph)
	case "dot":
		return printText(graph.DOT())
	}
	return printText(graph.Mermaid())
}
