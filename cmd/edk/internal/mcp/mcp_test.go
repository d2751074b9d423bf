package mcp

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"edk/docs"
	"edk/internal/aggregate"
	"edk/internal/window"
	"edk/workspaces"
)

const shop = `# The user's own words.
sources:
  orders: {file: orders.csv, key: id}
`

type args map[string]any

// An testClient is an SDK client of a server over a project of its own.
type testClient struct {
	*testing.T

	dir       string
	project   *workspaces.Project
	workspace *workspaces.Workspace
	client    *sdk.ClientSession
}

func newTestClient(t *testing.T, template string) *testClient {
	t.Helper()
	a := &testClient{T: t, dir: filepath.Join(t.TempDir(), "shop")}
	a.write("template.yaml", template)
	a.write("orders.csv", "id,price\n1,2.675\n2,-4.5\n3,10\n")
	a.write("../outside.csv", "n\n1\n")
	a.write("../other.csv", "n\n2\n")
	root := &workspaces.Root{Dir: filepath.Join(a.dir, ".edk")}
	a.project = root.Project(filepath.Join(a.dir, "template.yaml"))
	var err error
	a.workspace, err = root.Workspace("dev")
	a.must(err)
	near, far := sdk.NewInMemoryTransports()
	_, err = New(a.workspace, a.project, "test").Connect(t.Context(), far, nil)
	a.must(err)
	a.client, err = sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(), near, nil)
	a.must(err)
	t.Cleanup(func() { a.client.Close() })
	return a
}

func (a *testClient) must(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

func (a *testClient) write(name, text string) {
	path := filepath.Join(a.dir, name)
	a.must(os.MkdirAll(filepath.Dir(path), 0o700))
	a.must(os.WriteFile(path, []byte(text), 0o600))
}

func (a *testClient) read(name string) string {
	data, err := os.ReadFile(filepath.Join(a.dir, name))
	a.must(err)
	return string(data)
}

func (a *testClient) call(fails bool, tool string, in args, parts []string) string {
	a.Helper()
	result, err := a.client.CallTool(a.Context(), &sdk.CallToolParams{Name: tool, Arguments: in})
	a.must(err)
	text := result.Content[0].(*sdk.TextContent).Text
	if result.IsError != fails || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) }) {
		a.Errorf("%s %.300v:\ngot failure %t, %.900s\nexpected %t, %q", tool, in, result.IsError, text, fails, parts)
	}
	if len(text) > maxResultBytes+100 {
		a.Errorf("%s gave %d bytes", tool, len(text))
	}
	return text
}

// expectSuccess and expectError call a tool, and expect those parts in its answer.
func (a *testClient) expectSuccess(tool string, in args, parts ...string) string {
	a.Helper()
	return a.call(false, tool, in, parts)
}

func (a *testClient) expectError(tool string, in args, parts ...string) string {
	a.Helper()
	return a.call(true, tool, in, parts)
}

func TestFivePipelines(t *testing.T) {
	a := newTestClient(t, shop)
	a.expectSuccess("list_streams", nil, `"streams":[]`)
	a.expectSuccess("deploy", nil, `"version":1`)
	a.expectSuccess("list_streams", nil, `{"stream":"Writable.orders","rows":3,"fields":["id: int","price: double"]}`)
	a.expectSuccess("describe_stream", args{"stream": "orders"}, `"min":"-4.5","max":"10.0"`)
	null := math.NaN()
	for _, c := range []struct {
		name, topic, stage string
		expected           []float64
	}{
		{"plus_ten", "withFields", `withFields: {price: price + 10}`, []float64{12.675, 5.5, 20}},
		{"rounded", "round", `withFields: {price: "round(price, 2)"}`, []float64{2.68, -4.5, 10}},
		{"absolute", "abs", `withFields: {price: abs(price)}`, []float64{2.675, 4.5, 10}},
		{"sine", "sin", `withFields: {price: sin(price)}`, []float64{math.Sin(2.675), math.Sin(-4.5), math.Sin(10)}},
		{"change", "diff", `window: {order_by: [id], selections: {price: diff(price)}}`, []float64{null, -7.175, 14.5}},
	} {
		add := fmt.Sprintf("pipelines:\n  %s:\n    from: orders\n    stages:\n      - %s\n", c.name, c.stage)
		a.expectSuccess("guide", args{"topic": c.topic}, "`"+c.topic)
		a.expectSuccess("validate", args{"add": add}, "Pipeline."+c.name)
		previewed := a.expectSuccess("preview", args{"add": add, "stream": c.name})
		a.expectError("sample_stream", args{"stream": c.name}, "no stream")
		a.expectSuccess("deploy", args{"add": add}, `"changed":true`, `"saved"`)
		for _, answer := range []string{previewed, a.expectSuccess("sample_stream", args{"stream": c.name})} {
			var page workspaces.Page
			a.must(json.Unmarshal([]byte(answer), &page))
			if !slices.EqualFunc(page.Rows, c.expected, func(row []*string, expected float64) bool {
				if row[1] == nil {
					return math.IsNaN(expected)
				}
				got, _ := strconv.ParseFloat(*row[1], 64)
				return math.Abs(got-expected) < 1e-12
			}) {
				t.Errorf("%s: got %s, expected %v", c.name, answer, c.expected)
			}
		}
	}

	// The user's next deploy finds nothing to do, and their own text as they left it.
	result, err := a.workspace.Deploy(t.Context(), a.project, workspaces.DeployOptions{})
	if err != nil || result.Changed || len(result.Streams) != 6 || !strings.HasPrefix(a.read("template.yaml"), shop) {
		t.Errorf("got %+v, %v from\n%s", result, err, a.read("template.yaml"))
	}
}

func TestFailureChangesNothing(t *testing.T) {
	a := newTestClient(t, shop)
	a.expectSuccess("deploy", nil)
	a.expectError("validate", args{"add": "pipelines: {p: {from: orders, stages: [{filter: prise > 1}]}}"}, "template.yaml:5:", `did you mean "price"`)
	a.expectError("deploy", args{"add": "pipelines: {p: {from: orders, stages: [{filter: int(1 / (id - 2)) > 0}]}}"}, "zero")
	a.expectError("deploy", args{"add": "sources: {orders: {value: 1}}"}, "orders")
	a.expectError("deploy", args{"add": "x", "template": "y"}, "not both")
	a.expectError("deploy", args{"adopt": true}, "adopt")
	if head, _ := a.workspace.Head(t.Context()); head != 1 || a.read("template.yaml") != shop {
		t.Errorf("got version %d and\n%s", head, a.read("template.yaml"))
	}
}

func TestCredentialsAreNotStored(t *testing.T) {
	a := newTestClient(t, shop+"---\nsources: {rates: {url: 'http://user:hunter2@127.0.0.1:0/rates.csv'}}\n")
	if answer := a.expectError("deploy", args{}, "${env.NAME}"); strings.Contains(answer, "hunter2") {
		t.Errorf("the error contains the password: %s", answer)
	}
}

func TestLossNeedsAnArgument(t *testing.T) {
	a := newTestClient(t, shop+"pipelines: {p: {from: orders}, q: {from: orders}}\n")
	a.expectSuccess("deploy", nil)
	a.expectSuccess("read_template", nil, "own words")
	less := shop + "pipelines: {p: {from: orders, stages: [{dropFields: [price]}]}}\n"
	a.expectError("deploy", args{"template": less}, `drop the field "price" of Pipeline.p`, "drop Pipeline.q")
	a.expectError("deploy", args{"template": less, "drop": []string{"p"}}, "drop Pipeline.q")
	a.expectSuccess("deploy", args{"template": less, "drop": []string{"p", "Pipeline.q"}}, `"dropped":["Pipeline.q"]`)

	_, err := a.workspace.DeleteKeys(t.Context(), "orders", []string{"1"}, workspaces.CommitOptions{})
	a.must(err)
	a.write("orders.csv", "id,price\n1,7.5\n")
	a.expectError("deploy", args{"drop": []string{"orders"}}, "overwrite")
	a.expectSuccess("deploy", args{"overwrite": []string{"orders"}})

	a.write("notes.csv", "the user's")
	a.expectError("deploy", args{"add": "sinks: {k: {from: orders, file: notes.csv}}"})
	if a.read("notes.csv") != "the user's" {
		t.Error("a sink replaced the user's file")
	}
}

func TestUsersEditsAreKept(t *testing.T) {
	a := newTestClient(t, shop)
	fullText := args{"template": shop + "pipelines: {p: {from: orders}}\n"}
	a.expectError("deploy", fullText, "read_template")
	a.expectSuccess("read_template", nil)
	a.write("template.yaml", shop+"# a later thought")
	a.expectError("deploy", fullText, "read_template")
	a.expectSuccess("deploy", args{"add": "pipelines: {p: {from: orders}}"})
	a.expectError("deploy", fullText, "read_template")
	a.expectSuccess("read_template", nil, `a later thought\n---\npipelines`)
	a.expectSuccess("deploy", fullText, `"saved"`)
	a.expectSuccess("deploy", args{"template": shop, "drop": []string{"p"}})
}

func TestTemplateStaysInBounds(t *testing.T) {
	var mu sync.Mutex
	var requested []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		requested = append(requested, r.URL.String()+" "+r.Header.Get("Key")+r.Header.Get("Other"))
		fmt.Fprint(w, "n\n1\n")
	}))
	defer server.Close()
	t.Setenv("EDK_TEST_KEY", "allowed")
	t.Setenv("EDK_TEST_OTHER", "private")
	at := func(text string) string { return strings.ReplaceAll(text, "SERVER", server.URL) }
	diskText := shop + at(`  feed: {url: "SERVER/${name}.csv", headers: {Key: "${env.EDK_TEST_KEY}"}}
  beyond: {file: ../outs*.csv}
vars: {name: feed}
`)
	a := newTestClient(t, diskText)
	a.write(".env", "KEY\nprivate\n")
	a.write("parts/a.json", "{}")
	a.write("parts/new.yaml", at(`sources: {s: {url: SERVER/new.csv}}`))
	a.expectSuccess("deploy", args{"add": "sinks: {k: {from: beyond, file: out/beyond.csv}}"})
	a.expectSuccess("read_template", nil)

	for text, expected := range map[string]string{
		`sources: {s: {file: ../other.csv}}`:                                            "outside",
		`sources: {s: {file: ../*.csv}}`:                                                "outside",
		`sources: {s: {file: .env, format: csv}}`:                                       "hidden",
		`sources: {s: {file: ".e*", format: csv}}`:                                      "hidden",
		`include: [.env]`:                                                               "hidden",
		`include: [../other.csv]`:                                                       "outside",
		`include: [parts/new.yaml]`:                                                     "own template",
		`sources: {s: {file: "${env.EDK_TEST_OTHER}.csv"}}`:                             "own template",
		`sources: {s: {url: SERVER/new.csv, headers: {Key: "${env.EDK_TEST_KEY}"}}}`:    "own template",
		`sources: {s: {url: SERVER/feed.csv, headers: {Other: "${env.EDK_TEST_KEY}"}}}`: "own template",
		`sources: {s: {url: SERVER/feed.csv, headers: {Key: "${env.EDK_TEST_OTHER}"}}}`: "own template",
		`sources: {s: {sqlite: {file: a.db, query: select 1}}}`:                         "own template",
		`sinks: {s: {from: orders, sqlite: {file: a.db, table: t}}}`:                    "own template",
		`sinks: {s: {from: orders, file: ../new.csv}}`:                                  "outside",
		`sinks: {s: {from: orders, file: .edk/new.csv}}`:                                "hidden",
		`sinks: {s: {from: orders, file: Makefile, format: csv}}`:                       "extension",
		`sinks: {s: {from: orders, file: template.yaml, format: json}}`:                 "part of the template",
		"include: [parts/*.json]\nsinks: {s: {from: orders, file: parts/b.json}}":       "part of the template",
	} {
		for _, tool := range []string{"validate", "preview", "deploy"} {
			in := args{"add": at(text)}
			if tool == "preview" {
				in["stream"] = "s"
			}
			if answer := a.expectError(tool, in, expected); strings.Contains(answer, "private") {
				t.Errorf("%s gave away a secret: %s", text, answer)
			}
		}
	}
	moved := strings.Replace(diskText, "name: feed", "name: new", 1)
	a.expectError("deploy", args{"template": moved}, "own template")
	a.expectError("read_template", args{"file": "../other.csv"}, "no file")

	// Saving a template by other means widens nothing.
	a.write("template.yaml", moved)
	a.expectError("deploy", nil, "own template")
	a.expectError("validate", args{"template": moved}, "own template")
	if got := slices.Compact(requested); !slices.Equal(got, []string{"/feed.csv allowed"}) {
		t.Errorf("the server was asked for %q", got)
	}
}

func TestResultsAreBounded(t *testing.T) {
	template := shop
	for i := range 150 {
		template += fmt.Sprintf("  s%d: {value: %d, description: %s}\n", i, i, strings.Repeat("é", 150))
	}
	a := newTestClient(t, template)
	a.write("orders.csv", "id,note\n9007199254740993,a\n")
	a.expectSuccess("preview", args{"stream": "orders"}, `"9007199254740993"`)
	orders := "id,note\n"
	for i := range 300 {
		orders += fmt.Sprintf("%d,%s\n", i, strings.Repeat("x", 5000))
	}
	a.write("orders.csv", orders)
	a.expectSuccess("deploy", nil)
	a.expectError("sample_stream", args{"stream": "orders", "limit": 201}, "200")
	a.expectSuccess("sample_stream", args{"stream": "orders", "where": "id > 5", "fields": []string{"id"}, "offset": 1, "limit": 2}, `"rows":[["7"],["8"]]`)
	if page := a.expectSuccess("sample_stream", args{"stream": "orders", "limit": 200}, `x…"`, `"cut":true`); !json.Valid([]byte(page)) {
		t.Error("a page was cut in the middle")
	}
	a.expectSuccess("describe_stream", args{"stream": "orders"}, `x…"`)
	a.expectError("validate", args{"add": "pipelines: {p: {from: orders, stages: [" + strings.Repeat("{"+strings.Repeat("z", 900)+": 1},\n", 200) + "]}}"})

	streams, text := 0, ""
	for offset, more := 0, true; more; more = offset > 0 {
		var page listing
		a.must(json.Unmarshal([]byte(a.expectSuccess("list_streams", args{"offset": offset})), &page))
		streams, offset = streams+len(page.Streams), page.NextOffset
	}
	for offset, more := 0, true; more; more = offset > 0 {
		var page templateText
		a.must(json.Unmarshal([]byte(a.expectSuccess("read_template", args{"offset": offset})), &page))
		text, offset = text+page.Text, page.NextOffset
	}
	if streams != 151 || text != template {
		t.Errorf("the pages hold %d streams and %d of %d bytes", streams, len(text), len(template))
	}
}

func TestGuide(t *testing.T) {
	a := newTestClient(t, shop)
	a.expectSuccess("guide", nil, "leftJoin;", "regexExtract;", "Sinks;")
	a.expectError("guide", args{"topic": "leftJion"}, `did you mean "leftJoin"`)
	a.expectSuccess("guide", args{"topic": "filter"}, "### `filter`", "list.filter(")
	a.expectSuccess("guide", args{"topic": "sinks"}, "## Sinks")

	// An answer is the manual's own text, to the end of its section.
	stages, err := docs.Pages.ReadFile("stages.md")
	a.must(err)
	_, text, _ := strings.Cut(a.expectSuccess("guide", args{"topic": "semiJoin"}, "```console"), "\n\n")
	if !strings.Contains(strings.ReplaceAll(string(stages), "\r", ""), text+"### `asOfJoin`") {
		t.Errorf("got %s", text)
	}

	schema, err := workspaces.JSONSchema()
	a.must(err)
	for _, stage := range listTopicNames("stage") {
		if !strings.Contains(string(schema), strconv.Quote(stage)) {
			t.Errorf("%s is no stage", stage)
		}
	}
	for _, name := range slices.Concat(aggregate.Names(), window.Names(), []string{"asOfJoin", "merge", "warn", "math.abs", "split", "join", "cel.bind"}) {
		a.expectSuccess("guide", args{"topic": name}, name)
	}
}
