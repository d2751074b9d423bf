package server

import (
	"fmt"
	"net/http"
	"os"
	"runtime"
	runtimemetrics "runtime/metrics"
	"strconv"
	"sync"
	"time"

	"edk/workspaces"
)

// metrics holds the counters that the service's status does not.
type metrics struct {
	mu             sync.Mutex
	commitDuration histogram
	// writeCounts is keyed by HTTP status, and the others by stream.
	writeCounts, changedRowCounts, updateCounts, rebuildCounts map[string]float64
}

func increment(counts *map[string]float64, key string, amount int) {
	if *counts == nil {
		*counts = map[string]float64{}
	}
	(*counts)[key] += float64(amount)
}

func (m *metrics) countWrite(status int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	increment(&m.writeCounts, strconv.Itoa(status), 1)
}

// ObserveCommit adds a new version to the metrics.
func (s *Server) ObserveCommit(result *workspaces.Result, duration time.Duration) {
	m := &s.metrics
	m.mu.Lock()
	defer m.mu.Unlock()
	m.commitDuration.observe(duration.Seconds())
	for _, task := range result.Streams {
		switch task.Action {
		case "updated":
			increment(&m.updateCounts, task.Stream, 1)
			increment(&m.changedRowCounts, task.Stream, task.Added+task.Changed+task.Removed)
		case "rebuilt":
			increment(&m.rebuildCounts, task.Stream, 1)
			increment(&m.changedRowCounts, task.Stream, task.Rows)
		}
	}
}

func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request) {
	var e exposition
	if s.Service != nil {
		s.metrics.writeTo(&e)
		addServiceMetrics(&e, s.Service.Status())
		if err := s.addWorkspaceMetrics(&e, r); err != nil {
			sendError(w, http.StatusInternalServerError, err.Error())
			return
		}
	}
	e.addGauge("edk_subscribers", "Open subscriptions.", float64(s.subscriberCount.Load()))
	addProcessMetrics(&e)
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = w.Write(e.text) // the client has gone
}

func (m *metrics) writeTo(e *exposition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e.addHistogram("edk_commit_duration_seconds", "Time to compute and store a version.", &m.commitDuration)
	e.addFamily("edk_writes_total", "counter", "HTTP writes, by response status.", "code", m.writeCounts)
	e.addFamily("edk_stream_changed_rows_total", "counter", "Rows added, changed or removed; a rebuild counts every row.", "stream", m.changedRowCounts)
	e.addFamily("edk_stream_updates_total", "counter", "Incremental updates of a stream.", "stream", m.updateCounts)
	e.addFamily("edk_stream_rebuilds_total", "counter", "Full rebuilds of a stream.", "stream", m.rebuildCounts)
}

func addServiceMetrics(e *exposition, status workspaces.Status) {
	e.addGauge("edk_version", "The latest version.", float64(status.Version))
	e.addGauge("edk_write_queue_length", "Writes that are waiting for a commit.", float64(status.QueueLength))
	e.addGauge("edk_template_failing", "1 while the edited template cannot be deployed.", countErrors(status.Template))
	addHealthMetrics(e, "stream", "refresh", status.Streams)
	addHealthMetrics(e, "sink", "delivery", status.Sinks)
}

func countErrors(h workspaces.Health) float64 {
	if h.Error == "" {
		return 0
	}
	return 1
}

func addHealthMetrics(e *exposition, kind, action string, healths []workspaces.Health) {
	lags, failing, failureCounts := map[string]float64{}, map[string]float64{}, map[string]float64{}
	for _, h := range healths {
		lags[h.Name], failing[h.Name], failureCounts[h.Name] = h.Lag.Seconds(), countErrors(h), float64(h.FailureCount)
	}
	e.addFamily("edk_"+kind+"_lag_seconds", "gauge", "Time since the pending "+action+" became due; 0 if there is none.", kind, lags)
	e.addFamily("edk_"+kind+"_failing", "gauge", "1 if the last "+action+" failed.", kind, failing)
	e.addFamily("edk_"+kind+"_failures_total", "counter", "Failed attempts at a "+action+".", kind, failureCounts)
}

func (s *Server) addWorkspaceMetrics(e *exposition, r *http.Request) error {
	workspace, err := s.Root.Workspace(s.Workspace)
	if err != nil {
		return err
	}
	streams, err := workspace.Streams(r.Context(), "")
	if err != nil {
		return err
	}
	rowCounts := map[string]float64{}
	for _, stream := range streams {
		rowCounts[stream.Stream] = float64(stream.Rows)
	}
	e.addFamily("edk_stream_rows", "gauge", "Rows in the latest version.", "stream", rowCounts)
	info, err := os.Stat(workspace.Path())
	if err == nil {
		e.addGauge("edk_workspace_file_bytes", "Size of the workspace's file.", float64(info.Size()))
	}
	return err
}

// addProcessMetrics leaves out what it cannot read from /proc, which only Linux has.
func addProcessMetrics(e *exposition) {
	heap := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}}
	runtimemetrics.Read(heap)
	e.addGauge("go_gc_heap_live_bytes", "Heap that the last garbage collection found live.", float64(heap[0].Value.Uint64()))
	e.addGauge("go_goroutines", "Goroutines that exist.", float64(runtime.NumGoroutine()))
	if descriptors, err := os.ReadDir("/proc/self/fd"); err == nil {
		e.addGauge("process_open_fds", "Open file descriptors.", float64(len(descriptors)))
	}
	statm, _ := os.ReadFile("/proc/self/statm") // Sscan then fails
	var totalPages, residentPages int
	if _, err := fmt.Sscan(string(statm), &totalPages, &residentPages); err == nil {
		e.addGauge("process_resident_memory_bytes", "Resident memory.", float64(residentPages*os.Getpagesize()))
	}
}
