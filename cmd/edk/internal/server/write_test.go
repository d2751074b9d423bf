package server

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"edk/workspaces"
)

const (
	ordersHeader = "id,day,shop,price\n"
	patchOrders  = "patch?stream=orders"
)

// newWritableServer is newTestServer with a token and a running service.
func newWritableServer(t *testing.T, adjust ...func(*Server)) testServer {
	t.Helper()
	return newTestServer(t, append([]func(*Server){func(s *Server) {
		s.Token, s.Workspace, s.MaxBodyBytes = secret, "shop", 1<<20
		w, err := s.Root.Workspace(s.Workspace)
		must(t, err)
		project := s.Root.Project(filepath.Join(s.Root.Dir, "..", "template.yaml"))
		s.Service, err = w.Run(t.Context(), project, workspaces.RunOptions{OnCommit: s.ObserveCommit})
		must(t, err)
		t.Cleanup(func() { must(t, s.Service.Wait()) })
	}}, adjust...)...)
}

// postCall sends CSV with the token, unless headerPairs say otherwise.
func (s testServer) postCall(call, body string, headerPairs ...string) response {
	s.Helper()
	headers := slices.Concat([]string{"Authorization", "Bearer " + secret, "Content-Type", "text/csv"}, headerPairs)
	return s.sendRequest(http.MethodPost, "api/workspaces/shop/"+call, strings.NewReader(body), headers...)
}

func (s testServer) getPath(path string) response {
	s.Helper()
	return s.do(http.MethodGet, path, "Authorization", "Bearer "+secret)
}

func compressText(t *testing.T, text string) string {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	_, err := io.WriteString(writer, text)
	must(t, err)
	must(t, writer.Close())
	return buffer.String()
}

func TestWriteReadsEveryInputFormat(t *testing.T) {
	s := newWritableServer(t)
	const download = "api/workspaces/shop/download?stream=orders&where=id%3C3&format="
	expected := s.getPath(download + "csv").body
	for contentType, format := range inputFormats {
		body := s.getPath(download + format).body
		s.expect(s.postCall("replace?stream=orders", ordersHeader), 200, `"changed":true`)
		s.expect(s.postCall(patchOrders, body, "Content-Type", contentType+"; charset=UTF-8"), 200, `"changed":true`)
		if got := s.getPath(download + "csv").body; got != expected {
			t.Errorf("%s: got %q, expected %q", contentType, got, expected)
		}
	}
	s.expect(s.postCall(patchOrders, ordersHeader+"1,2024-01-01,caf\xe9,1\n", "Content-Type", "text/csv; charset=windows-1252"), 200)
	s.expect(s.postCall(patchOrders, compressText(t, ordersHeader+"2,2024-01-01,packed,1\n"), "Content-Encoding", "gzip"), 200)
	s.expect(s.getPath(download+"csv"), 200, "café", "packed")
}

func TestDeleteByKeyConditionOrRows(t *testing.T) {
	s := newWritableServer(t)
	s.expect(s.postCall("delete?stream=orders&key=1&key=2", ""), 200, `"version":2`)
	s.expect(s.postCall("delete?stream=orders&where=id%3E5", ""), 200, `"version":3`)
	s.expect(s.postCall("delete?stream=orders", ordersHeader+"3,2024-01-01,a,1\n"), 200, `"version":4`)
	s.expect(s.postCall("delete?stream=orders", `{"id":4}`, "Content-Type", "application/x-ndjson"), 200, `"version":5`)
	for query, body := range map[string]string{"": "", "&key=5&where=true": "", "&key=5": "id\n5\n", "&where=": "", "&where=true&wher=false": ""} {
		s.expect(s.postCall("delete?stream=orders"+query, body), 400)
	}
	s.expect(s.getPath("api/workspaces/shop/rows?stream=orders"), 200, `"keys":["5"]`)
}

func TestRejectedWritesChangeNothing(t *testing.T) {
	s := newWritableServer(t)
	row, oversized := ordersHeader+"1,2024-01-01,a,7\n", strings.Repeat("x", 1<<20+1)
	s.expect(s.postCall(patchOrders, ordersHeader+"1,2024-01-01,a,-1\n"), 422, "negative price")
	s.expect(s.postCall(patchOrders, ordersHeader+"1,2024-01-01,a,cheap\n"), 422, "cheap")
	s.expect(s.postCall("patch?stream=totals", row), 422, "computed")
	s.expect(s.postCall("patch?stream=ordres", row), 404, "orders")
	s.expect(s.postCall("patch", row), 400, "stream")
	s.expect(s.postCall("replace?stream=orders&where=id%3D%3D1", row), 400, "no parameter")
	s.expect(s.postCall(patchOrders, row, "Idempotency-Key", strings.Repeat("k", 256)), 400, "Idempotency-Key")
	s.expect(s.postCall(patchOrders, row, "Content-Type", "application/x-www-form-urlencoded"), 415, "text/csv")
	s.expect(s.postCall(patchOrders, row, "Content-Encoding", "br"), 415, "gzip")
	s.expect(s.postCall(patchOrders, row, "Content-Encoding", "gzip"), 400, "gzip")
	s.expect(s.postCall(patchOrders, compressText(t, row)[:40], "Content-Encoding", "gzip"), 400, "EOF")
	s.expect(s.postCall(patchOrders, compressText(t, oversized), "Content-Encoding", "gzip"), 413, "--max-body")
	s.bufferedBytes.Add(s.MaxBodyBytes)
	full := s.postCall(patchOrders, row)
	if s.expect(full, 429, "retry"); full.header.Get("Retry-After") == "" || s.bufferedBytes.Load() != s.MaxBodyBytes {
		t.Errorf("got the headers %v, with %d bytes buffered", full.header, s.bufferedBytes.Load())
	}
	s.expect(s.getPath("metrics"), 200, "\nedk_version 1\n", `edk_writes_total{code="422"} 3`)

	small := newWritableServer(t, func(s *Server) { s.MaxBodyBytes = 10 })
	small.expect(small.postCall(patchOrders, row), 413, "10 bytes")
	chunked := io.MultiReader(strings.NewReader(row))
	small.expect(small.sendRequest("POST", "api/workspaces/shop/"+patchOrders, chunked, "Authorization", "Bearer "+secret), 413)
}

func TestWriteNeedsTokenAndSameOrigin(t *testing.T) {
	row := ordersHeader + "1,2024-01-01,a,7\n"
	s := newWritableServer(t)
	cookie := s.newCookie()
	for _, call := range []string{patchOrders, "replace?stream=orders", "delete?stream=orders"} {
		s.expect(s.postCall(call, row, "Authorization", ""), 401)
		s.expect(s.postCall(call, row, "Authorization", "Bearer wrong"), 401)
		s.expect(s.postCall(call, row, "Authorization", "", "Cookie", cookie.Name+"="+cookie.Value), 401)
		for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://127.0.0.1:1"}, {"Origin", "null"}} {
			s.expect(s.postCall(call, row, header...), 403)
		}
	}
	s.expect(s.getPath("api/workspaces/shop/"+patchOrders), 404)
	s.expect(s.do("GET", "healthz", "Host", "balancer.test"), 200, "ok")
	s.expect(s.do("GET", "metrics"), 401)
	s.expect(s.getPath("metrics"), 200, "\nedk_version 1\n")

	tokenless := newWritableServer(t, func(s *Server) { s.Token = "" })
	tokenless.expect(tokenless.postCall(patchOrders, row, "Authorization", "Bearer "), 401, "EDK_TOKEN")
	readOnly := newTestServer(t, func(s *Server) { s.Token = secret })
	readOnly.expect(readOnly.postCall(patchOrders, row), 403, "edk run")
}

func TestConcurrentWritesFailAloneAndReplay(t *testing.T) {
	s := newWritableServer(t)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			s.expect(s.postCall(patchOrders, ordersHeader+"1,2024-01-01,a,7\n", "Idempotency-Key", "k"), 200, `"version":2`)
		})
		group.Go(func() { s.expect(s.postCall(patchOrders, ordersHeader+"2,2024-01-01,a,-7\n"), 422) })
	}
	group.Wait()
	s.expect(s.postCall(patchOrders, ordersHeader+"1,2024-01-01,a,8\n", "Idempotency-Key", "k"), 422)
	s.expect(s.getPath("metrics"), 200, "edk_commit_duration_seconds_count 1\n", `edk_stream_changed_rows_total{stream="Pipeline.totals"} 1`,
		`edk_stream_rows{stream="Writable.../a\"b; <i>é</i>"} 3`, "edk_sink_lag_seconds{sink=", "edk_stream_failures_total{stream=")
}

func TestExpositionFormat(t *testing.T) {
	var e exposition
	var h histogram
	for _, seconds := range []float64{0.5, 0.75, 500} {
		h.observe(seconds)
	}
	e.addFamily("rows", "gauge", "Rows.", "stream", map[string]float64{"a\\\"\n\xff": 12345678901})
	e.addHistogram("time", "Time.", &h)
	for _, expected := range []string{
		"# HELP rows Rows.\n# TYPE rows gauge\n" + `rows{stream="a\\\"\n�"} 12345678901` + "\n",
		"time_bucket{le=\"0.25\"} 0\ntime_bucket{le=\"0.5\"} 1\ntime_bucket{le=\"1\"} 2\n",
		"time_bucket{le=\"+Inf\"} 3\ntime_sum 501.25\ntime_count 3\n",
	} {
		if !strings.Contains(string(e.text), expected) {
			t.Errorf("got %s\nexpected it to contain %s", e.text, expected)
		}
	}
}
