package server

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"edk/workspaces"
)

const (
	maxSubscribers = 1000
	// eventChunkBytes is how much a subscriber must accept within the server's timeout.
	eventChunkBytes = 32 << 10
)

// streamChanges sends a server-sent event for each changed row. The id of a version's last row is the version, and
// that of any other is VERSION:ROW_COUNT, so that a client can resume after any event.
func (s *Server) streamChanges(w http.ResponseWriter, r *http.Request) {
	defer s.subscriberCount.Add(-1)
	if s.subscriberCount.Add(1) > maxSubscribers {
		sendError(w, http.StatusTooManyRequests, fmt.Sprintf("the server has its maximum of %d subscribers", maxSubscribers))
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	subscription, skipCount, err := s.subscribe(r.WithContext(ctx))
	if err != nil {
		sendResult(w, "", err)
		return
	}
	defer subscription.Close()
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // nginx would buffer the events
	if r.Method == http.MethodHead {
		return
	}
	events := &eventWriter{w: w, timeout: s.timeout, cancel: cancel}
	// An id with no data dispatches no event, but sets the position from which the client resumes.
	events.send(append(appendEventID(nil, subscription.From, skipCount), '\n'))
	var heartbeat sync.WaitGroup
	heartbeat.Go(func() { events.sendHeartbeats(ctx) })
	if err := events.sendChanges(subscription, skipCount); ctx.Err() == nil {
		data, _ := json.Marshal(map[string]any{"error": err.Error(), "expired": errors.Is(err, workspaces.ErrExpired)}) // it cannot fail
		events.send(fmt.Appendf(nil, "event: error\ndata: %s\n\n", data))
	}
	cancel()
	heartbeat.Wait()
}

// subscribe starts after the event that r names, or else after its from parameter. The client already has the
// first skipCount rows of the first version.
func (s *Server) subscribe(r *http.Request) (subscription *workspaces.Subscription, skipCount int, err error) {
	workspace, err := s.getWorkspace(r)
	if err != nil {
		return nil, 0, err
	}
	params := r.URL.Query()
	from := params.Get("from")
	if id := r.Header.Get("Last-Event-ID"); id != "" {
		versionText, countText, isPartial := strings.Cut(id, ":")
		version, versionErr := strconv.Atoi(versionText)
		if isPartial {
			version--
			skipCount, err = strconv.Atoi(countText)
		}
		if cmp.Or(versionErr, err) != nil || version < 0 || skipCount < 0 {
			return nil, 0, fmt.Errorf("the Last-Event-ID %q is not an event's id, such as 7 or 7:20", id)
		}
		from = strconv.Itoa(version)
	}
	subscription, err = workspace.Subscribe(r.Context(), params.Get("stream"), from)
	return subscription, skipCount, err
}

// appendEventID appends the id of the position after wholeVersion and rowCount rows of the next version.
func appendEventID(dst []byte, wholeVersion, rowCount int) []byte {
	if rowCount == 0 {
		return fmt.Appendf(dst, "id: %d\n", wholeVersion)
	}
	return fmt.Appendf(dst, "id: %d:%d\n", wholeVersion+1, rowCount)
}

// An eventWriter writes to a subscriber, and calls cancel if that has disconnected or stopped reading.
type eventWriter struct {
	mu      sync.Mutex
	w       http.ResponseWriter
	timeout time.Duration
	cancel  context.CancelFunc
}

func (e *eventWriter) send(events []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	controller := http.NewResponseController(e.w)
	for chunk := range slices.Chunk(events, eventChunkBytes) {
		deadlineErr := controller.SetWriteDeadline(time.Now().Add(e.timeout))
		if _, err := e.w.Write(chunk); cmp.Or(deadlineErr, err, controller.Flush()) != nil {
			e.cancel()
			return
		}
	}
}

// sendHeartbeats keeps proxies from closing an idle response, and detects a client that has vanished.
func (e *eventWriter) sendHeartbeats(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(e.timeout / 2):
			e.send([]byte(":\n\n"))
		}
	}
}

// sendChanges returns the error that ends the subscription.
func (e *eventWriter) sendChanges(subscription *workspaces.Subscription, skipCount int) error {
	var events []byte
	rowCount := 0
	for changes, err := range subscription.All() {
		if err != nil {
			return err
		}
		for i := range changes.Rows {
			if rowCount++; rowCount <= skipCount {
				continue
			}
			if changes.IsLast && i == len(changes.Rows)-1 {
				events = appendEventID(events, changes.Version, 0)
			} else {
				events = appendEventID(events, changes.Version-1, rowCount)
			}
			events = append(changes.AppendJSON(append(events, "data: "...), i), "\n\n"...)
		}
		if changes.IsLast {
			if len(events) == 0 { // so that the position on an idle stream does not fall behind retention
				events = append(appendEventID(events, changes.Version, 0), '\n')
			}
			rowCount, skipCount = 0, 0
		}
		e.send(events)
		events = events[:0]
	}
	return nil
}
