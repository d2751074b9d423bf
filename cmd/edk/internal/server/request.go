package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"

	"edk/workspaces"
)

const (
	maxFilterBytes = 2000
	// maxFilterCost bounds the bytes that a filter may build for one row.
	maxFilterCost = 1 << 20
)

var errTimeout = errors.New("the request exceeded the web view's timeout; simplify the filter, or use edk stream get")

// A request is one call of the API on one workspace.
type request struct {
	context.Context

	workspace *workspaces.Workspace
	params    url.Values
	server    *Server
}

// newHandler makes a handler that replies with f's result as JSON. Its time is limited.
func newHandler[T any](s *Server, f func(*request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := call(s, r, f)
		sendResult(w, result, err)
	}
}

func call[T any](s *Server, r *http.Request, f func(*request) (T, error)) (result T, err error) {
	ctx, cancel := context.WithTimeoutCause(r.Context(), s.timeout, errTimeout)
	defer cancel()
	workspace, err := s.getWorkspace(r)
	if err != nil {
		return result, err
	}
	result, err = f(&request{ctx, workspace, r.URL.Query(), s})
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}

// getWorkspace returns the workspace that the path of r names, if it is served.
func (s *Server) getWorkspace(r *http.Request) (*workspaces.Workspace, error) {
	name := r.PathValue("workspace")
	if s.Workspace != "" && name != s.Workspace {
		return nil, fmt.Errorf("workspace %q: %w", name, workspaces.ErrNotFound)
	}
	return s.Root.Workspace(name)
}

// acquireScanSlot blocks until a full scan may start. Call done afterwards.
func (r *request) acquireScanSlot() (done func(), err error) {
	select {
	case r.server.scans <- struct{}{}:
		return func() { <-r.server.scans }, nil
	case <-r.Done():
		return nil, r.Err()
	}
}

// parseInt reads a parameter from 0 to maxValue.
func (r *request) parseInt(name string, defaultValue, maxValue int) (int, error) {
	if r.params.Get(name) == "" {
		return defaultValue, nil
	}
	n, err := strconv.Atoi(r.params.Get(name))
	if err != nil || n < 0 || n > maxValue {
		return 0, fmt.Errorf("%s must be an integer from 0 to %d", name, maxValue)
	}
	return n, nil
}

// parseQuery reads the parameters that choose rows.
func (r *request) parseQuery() (workspaces.Query, error) {
	q := workspaces.Query{At: r.params.Get("at"), Where: r.params.Get("where"), Fields: r.params["field"], Effort: maxFilterCost}
	if len(q.Where) > maxFilterBytes {
		return q, fmt.Errorf("a filter can have %d bytes at most; make a pipeline of it", maxFilterBytes)
	}
	return q, nil
}

// scan waits for its turn and calls use with all the chosen rows.
func scan[T any](r *request, use func(*workspaces.Rows) (T, error)) (result T, err error) {
	q, err := r.parseQuery()
	if err != nil {
		return result, err
	}
	done, err := r.acquireScanSlot()
	if err != nil {
		return result, err
	}
	defer done()
	rows, err := r.workspace.Get(r, r.params.Get("stream"), q)
	if err != nil {
		return result, err
	}
	defer rows.Close()
	return use(rows)
}

func sendResult[T any](w http.ResponseWriter, result T, err error) {
	switch {
	case errors.Is(err, workspaces.ErrNotFound):
		sendError(w, http.StatusNotFound, err.Error())
	case errors.Is(err, workspaces.ErrExpired):
		sendError(w, http.StatusGone, err.Error())
	case errors.Is(err, errTimeout):
		sendError(w, http.StatusServiceUnavailable, err.Error())
	case err != nil:
		sendError(w, http.StatusBadRequest, err.Error())
	default:
		sendJSON(w, http.StatusOK, result)
	}
}

func sendError(w http.ResponseWriter, status int, message string) {
	sendJSON(w, status, map[string]string{"error": message})
}

func sendJSON[T any](w http.ResponseWriter, status int, body T) {
	data, err := json.Marshal(body)
	if err != nil {
		sendError(w, http.StatusInternalServerError, err.Error())
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(data, '\n')) // the client has gone
}
