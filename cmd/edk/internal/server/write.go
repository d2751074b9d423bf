package server

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"edk/workspaces"
)

const maxIdempotencyKeyBytes = 255

func (s *Server) newWriteHandler(operation workspaces.Operation) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := s.applyWrite(w, r, operation)
		status := getWriteStatus(err)
		s.metrics.countWrite(status)
		switch status {
		case http.StatusOK:
			sendJSON(w, status, result)
			return
		case http.StatusUnauthorized:
			w.Header().Set("WWW-Authenticate", "Bearer")
		case http.StatusTooManyRequests, http.StatusServiceUnavailable:
			w.Header().Set("Retry-After", "1")
		}
		sendError(w, status, err.Error())
	}
}

func getWriteStatus(err error) int {
	if withStatus, ok := errors.AsType[statusError](err); ok {
		return withStatus.status
	}
	switch {
	case err == nil:
		return http.StatusOK
	case errors.Is(err, workspaces.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, workspaces.ErrRejected), errors.Is(err, workspaces.ErrKeyReused):
		return http.StatusUnprocessableEntity
	case errors.Is(err, workspaces.ErrQueueFull):
		return http.StatusTooManyRequests
	case errors.Is(err, workspaces.ErrStopped):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

func (s *Server) applyWrite(w http.ResponseWriter, r *http.Request, operation workspaces.Operation) (result workspaces.WriteResult, err error) {
	switch name := r.PathValue("workspace"); {
	case s.Service == nil:
		return result, statusErrorf(http.StatusForbidden, "edk serve is read-only; use edk run to accept writes")
	case !s.hasBearerToken(r): // not the cookie, which a browser attaches by itself
		return result, statusErrorf(http.StatusUnauthorized, "a write needs the token; start edk run with EDK_TOKEN, and send Authorization: Bearer TOKEN")
	case name != s.Workspace:
		return result, statusErrorf(http.StatusNotFound, "this server writes to the workspace %q, not %q", s.Workspace, name)
	}
	write, err := parseWrite(r, operation)
	if err != nil {
		return result, err
	}
	body, release, err := s.readBody(w, r)
	defer release()
	if err != nil {
		return result, err
	}
	hasSelector := write.Keys != nil || write.Where != ""
	switch {
	case operation == workspaces.OperationDelete && (hasSelector == (len(body) > 0) || write.Keys != nil && write.Where != ""):
		return result, statusErrorf(http.StatusBadRequest, "a delete takes exactly one of key parameters, a where parameter and a body of rows")
	case !hasSelector:
		write.Body = body
		if write.Format, write.Encoding, err = parseContentType(r.Header.Get("Content-Type")); err != nil {
			return result, err
		}
	}
	// A queued write keeps its body, and so its share of the limit on buffered bytes, after the client disconnects.
	return s.Service.Write(context.WithoutCancel(r.Context()), write)
}

// parseWrite reads the parameters of a write. It rejects any that it would otherwise ignore, since a dropped filter changes other rows.
func parseWrite(r *http.Request, operation workspaces.Operation) (workspaces.Write, error) {
	params, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return workspaces.Write{}, statusErrorf(http.StatusBadRequest, "parsing the query string: %w", err)
	}
	write := workspaces.Write{
		Operation: operation, Stream: params.Get("stream"), Keys: params["key"], Where: params.Get("where"),
		IdempotencyKey: r.Header.Get("Idempotency-Key"),
	}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if name != "stream" && (operation != workspaces.OperationDelete || name != "key" && name != "where") {
			return write, statusErrorf(http.StatusBadRequest, "%s has no parameter %q", operation, name)
		}
		if name != "key" && (len(params[name]) > 1 || params.Get(name) == "") {
			return write, statusErrorf(http.StatusBadRequest, "the parameter %s takes one non-empty value", name)
		}
	}
	switch keyCount := len(r.Header.Values("Idempotency-Key")); {
	case write.Stream == "":
		err = statusErrorf(http.StatusBadRequest, "the parameter stream is missing; name the source as ?stream=NAME")
	case keyCount > 1 || keyCount == 1 && write.IdempotencyKey == "" || len(write.IdempotencyKey) > maxIdempotencyKeyBytes:
		err = statusErrorf(http.StatusBadRequest, "the Idempotency-Key must be one value of 1 to %d bytes", maxIdempotencyKeyBytes)
	case len(write.Where) > maxFilterBytes:
		err = statusErrorf(http.StatusBadRequest, "the parameter where exceeds %d bytes", maxFilterBytes)
	}
	return write, err
}
