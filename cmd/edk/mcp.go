package main

import (
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"edk/cmd/edk/internal/mcp"
	"edk/workspaces"
)

func mcpVerb() verb {
	return verb{
		name:    "mcp",
		summary: "let an assistant read streams and add pipelines, over MCP",
		details: "Speaks the Model Context Protocol on standard input and output. What it deploys is saved to the template.",
		example: "edk mcp -w dev\nedk mcp -w dev -t shop/template.yaml --root shop/.edk",
		flags:   templateFlags(),
		run:     inProject(runMCP),
	}
}

func runMCP(s *session, p *workspaces.Project) error {
	s.root.AllowExec = false // an assistant never runs a program
	w, err := s.workspace()
	if err != nil {
		return err
	}
	if err := mcp.New(w, p, s.App.Version).Run(s.ctx, &sdk.StdioTransport{}); s.ctx.Err() == nil {
		return err
	}
	return nil
}
