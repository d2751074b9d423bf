//go:build unix

package main

import (
	"io"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const pricesTemplate = "sources: {orders: {value: [{price: 1}, {price: 2}]}}\n"

func TestServe(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("template.yaml", pricesTemplate)
	p.mustRun("template", "deploy", "-c")
	server := p.start("serve", "--listen", "127.0.0.1:0")
	server.waitForOutput("serving at")
	address, token, _ := strings.Cut(strings.Fields(server.lines.Text())[2], "?token=")
	request, _ := http.NewRequest(http.MethodGet, address+"api/workspaces/demo/rows?stream=orders", nil) // Do fails on nil
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || !strings.Contains(string(body), `[["1"],["2"]]`) {
		t.Errorf("got %s, %v", body, err)
	}
	p.mustRun("workspace", "gc", "--keep", "1", "-y")
	server.interrupt(0)
}

func TestMCPOverStandardStreams(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("template.yaml", pricesTemplate)
	client, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), &sdk.CommandTransport{Command: p.command("edk", "mcp")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	add := "pipelines: {dearer: {from: orders, stages: [{withFields: {price: price + 10}}]}}"
	result, err := client.CallTool(t.Context(), &sdk.CallToolParams{Name: "deploy", Arguments: map[string]string{"add": add}})
	if err != nil || result.IsError {
		t.Fatalf("got %+v, %v", result, err)
	}
	if err := client.Close(); err != nil {
		t.Errorf("the server ended with %v", err)
	}
	p.mustRun("template", "deploy") // which would decline to drop the pipeline
	if got := p.mustRun("stream", "get", "dearer", "--format", "csv"); got != "price\n11\n12\n" {
		t.Errorf("got %q", got)
	}
}
