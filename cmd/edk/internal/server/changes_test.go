package server

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"
)

type eventReader struct {
	*testing.T

	lines *bufio.Reader
}

func (s testServer) openEvents(query, lastEventID string) eventReader {
	s.Helper()
	r, err := http.NewRequestWithContext(s.Context(), "GET", s.URL()+"api/workspaces/shop/changes?"+query, nil)
	must(s.T, err)
	r.Header.Set("Last-Event-ID", lastEventID)
	got, err := http.DefaultClient.Do(r)
	must(s.T, err)
	s.Cleanup(func() { got.Body.Close() })
	if got.StatusCode != 200 || got.Header.Get("Content-Type") != "text/event-stream" {
		s.Fatalf("got %s, %v", got.Status, got.Header)
	}
	return eventReader{s.T, bufio.NewReader(got.Body)}
}

// readEvent returns the next event's lines, joined by spaces.
func (r eventReader) readEvent() string {
	r.Helper()
	var lines []string
	for {
		line, err := r.lines.ReadString('\n')
		must(r.T, err)
		if line == "\n" {
			return strings.Join(lines, " ")
		}
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
}

func (r eventReader) expectEvents(prefixes ...string) {
	r.Helper()
	for _, prefix := range prefixes {
		if event := r.readEvent(); !strings.HasPrefix(event+"$", prefix) {
			r.Fatalf("got the event %q, expected %q", event, prefix)
		}
	}
}

func TestChangesResumeAfterAnyEvent(t *testing.T) {
	s := newTestServer(t)
	live, idle := s.openEvents("stream=orders", ""), s.openEvents("stream=rate", "")
	must(t, s.patch("1,2024-01-01,\"a\r\n\ndata: x\",2\n2,2024-01-01,a,2\n6000,2024-01-01,a,2\n"))
	must(t, s.patch("3,2024-01-01,a,2\n"))
	events := []string{
		`id: 2:1 data: {"version":2,"change":"changed","key":1,"before":{"id":1,"day":"2024-01-01","shop":"a","price":0.5},"after":{"id":1,"day":"2024-01-01","shop":"a\r\n\ndata: x","price":2.0}}$`,
		`id: 2:2 data: {"version":2,"change":"changed","key":2,`,
		`id: 2 data: {"version":2,"change":"added","key":6000,`,
		`id: 3 data: {"version":3,"change":"changed","key":3,`,
	}
	live.expectEvents("id: 1$")
	live.expectEvents(events...)
	idle.expectEvents("id: 1$", "id: 2$", "id: 3$")
	for i, id := range []string{"1", "2:1", "2:2", "2"} {
		resumed := s.openEvents("stream=orders&from=HEAD", id)
		resumed.expectEvents("id: " + id + "$")
		resumed.expectEvents(events[i:]...)
	}
	s.openEvents("stream=orders&from=HEAD^", "").expectEvents("id: 2$", events[3])
}

func TestChangesRejectBadPositions(t *testing.T) {
	s := newTestServer(t)
	s.expect(s.api("changes", "stream", "ordres"), 404, "orders")
	s.expect(s.api("changes", "stream", "orders", "from", "9"), 404, "the latest is 1")
	for _, id := range []string{"x", "-1", "0:1", "1:", "1:-1"} {
		s.expect(s.do("GET", "api/workspaces/shop/changes?stream=orders", "Last-Event-ID", id), 400, "Last-Event-ID")
	}
	_, err := s.shop.Tag(t.Context(), "first", "1")
	must(t, err)
	must(t, s.patch("1,2024-01-01,a,2\n"))
	must(t, s.patch("1,2024-01-01,a,3\n"))
	_, err = s.shop.GC(t.Context(), 1, nil)
	must(t, err)
	s.expect(s.do("GET", "api/workspaces/shop/changes?stream=orders", "Last-Event-ID", "2"), 410, "has dropped version 2")
	s.expect(s.api("changes", "stream", "orders", "from", "first"), 200, "event: error\ndata: ", `"expired":true`)
}

func TestStalledSubscriberIsDisconnected(t *testing.T) {
	s := newTestServer(t, func(s *Server) { s.timeout = 200 * time.Millisecond })
	stalled := s.openEvents("stream=orders", "")
	stalled.expectEvents("id: 1$", ":$")
	for _, letter := range []string{"a", "b", "c"} { // more than the sockets buffer
		must(t, s.patch("1,2024-01-01,"+strings.Repeat(letter, 4<<20)+",2\n"))
	}
	for s.subscriberCount.Load() > 0 {
		time.Sleep(10 * time.Millisecond)
	}
	if _, err := io.Copy(io.Discard, stalled.lines); err == nil {
		t.Error("the response ended cleanly, expected a broken connection")
	}
}
