package server

import (
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"edk/workspaces"
)

const (
	markup = `<img src=x onerror="document.title='run'">`
	// specialName is a stream whose name is trouble in a path, a header and a page.
	specialName = `../a"b; <i>é</i>`
	secret      = "a token of some length"

	shop = `
sources:
  orders: {file: orders.csv, key: id}
  rate: {value: 0.5}
  '` + specialName + `':
    value:
      - {big: 9007199254740993, note: '<img src=x onerror="document.title=''run''">'}
      - {big: -9223372036854775808, note: '=1+1'}
      - {big: null, note: ''}
pipelines:
  totals:
    from: orders
    stages:
      - withFields: {total: price * inputs.rate}
      - warn: {if: id == 7, message: '"unlucky"'}
      - error: {if: price < 0, message: '"negative price"'}
sinks:
  report: {from: totals, file: out/totals.csv}
`
)

// A testServer is a server on a loopback port, over a workspace "shop" with 5,000 orders.
type testServer struct {
	*testing.T
	*Server

	shop *workspaces.Workspace
}

func newTestServer(t *testing.T, adjust ...func(*Server)) testServer {
	t.Helper()
	dir := t.TempDir()
	orders := []byte("id,day,shop,price\n")
	for id := range 5000 {
		orders = fmt.Appendf(orders, "%d,2024-01-%02d,%c,%d.5\n", id+1, id%28+1, 'a'+id%3, id%100)
	}
	must(t, os.WriteFile(filepath.Join(dir, "orders.csv"), orders, 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "template.yaml"), []byte(shop), 0o600))
	root := &workspaces.Root{Dir: filepath.Join(dir, ".edk"), ChunkRows: 512}
	w, err := root.Workspace("shop")
	must(t, err)
	_, err = w.Deploy(t.Context(), root.Project(filepath.Join(dir, "template.yaml")), workspaces.DeployOptions{Create: true})
	must(t, err)

	s, err := Listen(Options{Root: root, Address: "127.0.0.1:0"})
	must(t, err)
	for _, f := range adjust {
		f(s)
	}
	stopped := make(chan error)
	go func() { stopped <- s.Serve(t.Context()) }()
	t.Cleanup(func() { must(t, <-stopped) })
	return testServer{t, s, w}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s testServer) patch(rows string) error {
	in := workspaces.Input{Reader: strings.NewReader("id,day,shop,price\n" + rows), Format: "csv"}
	_, err := s.shop.Patch(s.Context(), "orders", in, workspaces.CommitOptions{Message: markup})
	return err
}

type response struct {
	status int
	header http.Header
	body   string
}

// do follows no redirect. Headers are pairs of name and value.
func (s testServer) do(method, path string, headers ...string) response {
	s.Helper()
	return s.sendRequest(method, path, nil, headers...)
}

func (s testServer) sendRequest(method, path string, content io.Reader, headers ...string) response {
	s.Helper()
	r, err := http.NewRequestWithContext(s.Context(), method, s.URL()+path, content)
	must(s.T, err)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	r.Host = r.Header.Get("Host")
	got, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	must(s.T, err)
	defer got.Body.Close()
	body, err := io.ReadAll(got.Body)
	must(s.T, err)
	return response{got.StatusCode, got.Header, string(body)}
}

func (s testServer) api(name string, params ...string) response {
	s.Helper()
	query := url.Values{}
	for pair := range slices.Chunk(params, 2) {
		query.Add(pair[0], pair[1])
	}
	return s.do("GET", "api/workspaces/shop/"+name+"?"+query.Encode())
}

func (s testServer) expect(r response, status int, parts ...string) {
	s.Helper()
	if r.status != status || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(r.body, part) }) {
		s.Errorf("got %d %.600s\nexpected %d with %q", r.status, r.body, status, parts)
	}
}

func TestAPI(t *testing.T) {
	s := newTestServer(t)
	must(t, s.patch("2,2024-01-02,b,9007.25\n9007199254740993,2024-02-01,z,1\n"))
	s.expect(s.do("GET", "api/workspaces"), 200, `["shop"]`)
	s.expect(s.api("streams"), 200, `"stream":"Pipeline.totals"`, `"rows":5001`, "unlucky")
	s.expect(s.api("graph"), 200, `{"from":"Pipeline.totals","to":"Sink.report"}`)
	s.expect(s.api("versions", "limit", "1"), 200, `[{"version":2,`)
	s.expect(s.api("history", "stream", "orders"), 200, `"version":2`, `"version":1`)
	s.expect(s.api("tasks", "stream", "totals"), 200, `"status":"warn"`)
	s.expect(s.api("rows", "stream", "orders", "offset", "4999", "field", "price"), 200, `"total":5001`, `"keys":["5000","9007199254740993"],"rows":[["99.5"],["1.0"]]`)
	s.expect(s.api("rows", "stream", "orders", "at", "1", "where", "price < 2", "offset", "1", "limit", "2"), 200, `"keys":["2","101"]`)
	s.expect(s.api("rows", "stream", specialName), 200, `[["9007199254740993",`, `["-9223372036854775808","=1+1"],[null,""]]`)
	s.expect(s.api("rows", "stream", "rate"), 200, `"keys":[],"rows":[["0.5"]]`)
	s.expect(s.api("count", "stream", "orders", "where", `shop == "a"`), 200, `{"version":2,"rows":1667}`)
	s.expect(s.api("summary", "stream", "orders", "where", `shop != "b"`), 200, `"rows":3334`, `{"from":"a","count":1667}`)
	s.expect(s.api("chart", "stream", "orders", "kind", "scatter", "x", "day", "y", "price"), 200, `"method":"sample","rows":5001`)
	s.expect(s.api("diff", "stream", "orders"), 200, `"added":1,"changed":1,"removed":0`, `"differ":["price"]`, `"key":"9007199254740993","before":null`)
	s.expect(s.api("diff", "stream", "orders", "to", "1", "offset", "4999"), 200, `"added":5000`, `"rows":[{"change":"added","key":"5000"`)
	s.expect(s.api("diff", "stream", "rate", "to", "1"), 200, `"after":{"value":"0.5"}`)

	s.expect(s.api("rows", "stream", "ordres"), 404, "orders")
	s.expect(s.api("rows", "stream", "orders", "at", "9"), 404)
	s.expect(s.api("rows", "stream", "orders", "limit", "1001"), 400, "0 to 1000")
	s.expect(s.api("rows", "stream", "orders", "offset", "-1"), 400, "offset")
	s.expect(s.api("rows", "stream", "orders", "where", "prise > 1"), 400, "did you mean")
	s.expect(s.api("chart", "stream", "orders", "kind", "line", "y", "shop"), 400, "of type string")
	s.expect(s.do("GET", "api/workspaces/..%2Fshop/streams"), 400, "cannot name a workspace")
	s.expect(s.do("GET", "api/workspaces/shed/streams"), 404)
	s.expect(s.do("GET", "server.go"), 404)
	s.expect(s.do("POST", "api/workspaces/shop/rows"), 405)
}

func TestLongCellsAreTruncated(t *testing.T) {
	s := newTestServer(t)
	long := strings.Repeat("é", longestCell)
	must(t, s.patch("1,2024-01-01,"+long+"x,1\n"))
	must(t, s.patch("1,2024-01-01,"+long+"y,1\n"))
	s.expect(s.api("rows", "stream", "orders", "limit", "1"), 200, `"`+long[:longestCell]+`…"`, `"cut":true`)
	s.expect(s.api("diff", "stream", "orders"), 200, `"differ":["shop"]`, `"cut":true`)
	s.expect(s.api("download", "stream", "orders"), 200, long+"y")
}

func TestFilterIsBounded(t *testing.T) {
	s := newTestServer(t)
	s.expect(s.api("count", "stream", "orders", "where", "true"+strings.Repeat(" && true", 300)), 400, "2000 bytes")
	for _, name := range []string{"rows", "count", "download"} {
		s.expect(s.api(name, "stream", "orders", "where", "lists.range(900).exists(a, lists.range(900).exists(b, a + b + id < 0))"), 400, "work")
	}
	hurried := newTestServer(t, func(s *Server) { s.timeout = time.Nanosecond })
	hurried.expect(hurried.api("count", "stream", "orders", "where", "id % 2 == 0"), 503, "timeout")
}

func TestDownload(t *testing.T) {
	s := newTestServer(t)
	got := s.api("download", "stream", specialName)
	s.expect(got, 200, "9007199254740993")
	if strings.Contains(got.body, ",=1+1") || strings.Contains(got.body, `,"=1+1`) {
		t.Errorf("a spreadsheet would run the formula in %q", got.body)
	}
	kind, params, err := mime.ParseMediaType(got.header.Get("Content-Disposition"))
	if err != nil || kind != "attachment" || params["filename"] != "a-b-i-é-i-v1.csv" {
		t.Errorf("got the file %s %v, %v", kind, params, err)
	}
	if got := s.api("download", "stream", "orders", "format", "csv", "where", "id < 3", "field", "price", "with_key", "true"); got.body != "key,price\n1,0.5\n2,1.5\n" {
		t.Errorf("got %q", got.body)
	}
	s.expect(s.api("download", "stream", "orders", "format", "exe"), 400, "format")
	s.expect(s.api("download", "stream", "orders", "where", "int(1 / (id - 4000)) < 5"), 400, "zero")
}

func TestIdleServerHoldsNoLock(t *testing.T) {
	s := newTestServer(t)
	before := s.api("stamp").body
	must(t, s.patch("1,2024-01-01,a,2\n"))
	if s.api("stamp").body == before {
		t.Error("a write left the stamp as it was")
	}
	for _, name := range []string{"streams", "graph", "versions", "history", "tasks", "rows", "count", "summary", "chart", "diff", "download"} {
		for _, where := range []string{"id > 1", "nonsense"} {
			if got := s.api(name, "stream", "orders", "where", where, "kind", "line", "y", "price"); name != "download" && !json.Valid([]byte(got.body)) {
				t.Errorf("%s gave %q", name, got.body)
			}
		}
	}
	must(t, s.shop.Delete(t.Context())) // which any reader would prevent
	s.expect(s.api("stamp"), 200, `""`)
}

func TestOneWorkspace(t *testing.T) {
	s := newTestServer(t, func(s *Server) { s.Workspace = "other" })
	s.expect(s.do("GET", "api/workspaces"), 200, `["other"]`)
	s.expect(s.api("streams"), 404)
	s.expect(s.api("download", "stream", "orders"), 404)
}

func TestGuard(t *testing.T) {
	s := newTestServer(t)
	for host, status := range map[string]int{
		"localhost:1": 200, "LOCALHOST": 200, "[::1]:80": 200, "127.0.0.1": 200,
		"example.test": 403, "localhost.example.test": 403, "127.0.0.1.example.test:80": 403, "192.0.2.1": 403,
	} {
		s.expect(s.do("GET", "api/workspaces", "Host", host), status)
	}
	s.expect(s.do("GET", "api/workspaces", "Sec-Fetch-Site", "cross-site"), 403)
	s.expect(s.do("GET", "api/workspaces", "Sec-Fetch-Site", "same-site"), 403)
	page := s.do("GET", "", "Sec-Fetch-Site", "cross-site") // a link from elsewhere
	s.expect(page, 200, "app.js")
	if got := page.header.Get("Content-Security-Policy"); !strings.HasPrefix(got, "default-src 'none'") || strings.Contains(got, "unsafe") {
		t.Errorf("got the policy %q", got)
	}
}

func TestToken(t *testing.T) {
	s := newTestServer(t, func(s *Server) { s.Token, s.Hosts = secret, []string{"data.test"} })
	for _, path := range []string{"", "app.js", "?token=wrong", "api/workspaces", "api/workspaces?token=" + url.QueryEscape(secret)} {
		s.expect(s.do("GET", path), 401)
	}
	s.expect(s.do("GET", "api/workspaces", "Authorization", "Bearer wrong"), 401)
	for host, status := range map[string]int{"data.test": 200, "192.0.2.1:80": 200, "example.test": 403} {
		s.expect(s.do("GET", "api/workspaces", "Authorization", "Bearer "+secret, "Host", host), status)
	}
	entry := s.do("GET", "?token="+url.QueryEscape(secret))
	cookie, err := http.ParseSetCookie(entry.header.Get("Set-Cookie"))
	must(t, err)
	if entry.status != 303 || !cookie.HttpOnly {
		t.Errorf("got %d and %v", entry.status, cookie)
	}
	s.expect(s.do("GET", "api/workspaces", "Cookie", cookie.Name+"="+cookie.Value), 200)
	s.expect(s.do("GET", "api/workspaces", "Cookie", cookie.Name+"=wrong"), 401)
}

func TestOptionsAreChecked(t *testing.T) {
	for expected, all := range map[string][]Options{
		"needs a token": {{Address: ":0"}, {Address: "0.0.0.0:0"}, {Address: "[::]:0"}, {Address: "data.test:0"}, {Address: "127.0.0.1:0", Hosts: []string{"data.test"}}},
		"too short":     {{Address: "127.0.0.1:0", Token: "short"}},
		"HOST:PORT":     {{Address: "8080"}},
	} {
		for _, o := range all {
			if err := o.check(); err == nil || !strings.Contains(err.Error(), expected) {
				t.Errorf("%+v: got %v, expected %q", o, err, expected)
			}
		}
	}
}
