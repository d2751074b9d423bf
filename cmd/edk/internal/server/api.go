package server

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/http"
	"os"
	"time"

	"edk/workspaces"
)

func (s *Server) workspaces(w http.ResponseWriter, _ *http.Request) {
	if s.Workspace != "" {
		sendResult(w, []string{s.Workspace}, nil)
		return
	}
	names, err := s.Root.Names()
	sendResult(w, append([]string{}, names...), err)
}

// getStamp changes whenever the workspace does. It opens nothing, so a page that
// polls it never stands in the way of a writer or of gc.
func getStamp(r *request) (string, error) {
	info, err := os.Stat(r.workspace.Path())
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	// A coarse clock can give two writes one time, so the stamp changes once more when the file has settled.
	settled := time.Since(info.ModTime()) > 2*time.Second
	return fmt.Sprint(info.ModTime().UnixNano(), info.Size(), settled), nil
}

func listStreams(r *request) ([]workspaces.StreamInfo, error) {
	return r.workspace.Streams(r, r.params.Get("at"))
}

func getGraph(r *request) (*workspaces.Graph, error) { return r.workspace.Graph(r, r.params.Get("at")) }

func getHistory(r *request) ([]workspaces.Revision, error) {
	return r.workspace.History(r, r.params.Get("stream"), nil)
}

func listVersions(r *request) ([]workspaces.Version, error) {
	limit, err := r.parseInt("limit", defaultPage, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	return r.workspace.Log(r, limit)
}

func listTasks(r *request) ([]workspaces.Task, error) {
	limit, err := r.parseInt("limit", defaultPage, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	return r.workspace.Tasks(r, r.params.Get("stream"), limit)
}

type countResult struct {
	Version int `json:"version"`
	Rows    int `json:"rows"`
}

func countRows(r *request) (countResult, error) {
	return scan(r, func(rows *workspaces.Rows) (countResult, error) {
		n, err := rows.Count()
		return countResult{rows.Version, n}, err
	})
}

type summaryResult struct {
	countResult
	Fields []workspaces.Summary `json:"fields"`
}

func getSummary(r *request) (summaryResult, error) {
	return scan(r, func(rows *workspaces.Rows) (summaryResult, error) {
		fields, n, err := rows.Summarize()
		return summaryResult{countResult{rows.Version, n}, fields}, err
	})
}

func getChart(r *request) (*workspaces.Chart, error) {
	return scan(r, func(rows *workspaces.Rows) (*workspaces.Chart, error) {
		p := r.params
		return rows.Chart(workspaces.ChartOptions{Kind: p.Get("kind"), X: p.Get("x"), Y: p.Get("y"), Aggregate: p.Get("aggregate")})
	})
}
