package server

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"
)

// inputFormats maps a media type to the format that reads it.
var inputFormats = map[string]string{
	"text/csv":                            "csv",
	"text/tab-separated-values":           "tsv",
	"application/json":                    "json",
	"application/x-ndjson":                "jsonl",
	"application/ndjson":                  "jsonl",
	"application/jsonl":                   "jsonl",
	"application/x-jsonlines":             "jsonl",
	"application/vnd.apache.parquet":      "parquet",
	"application/x-parquet":               "parquet",
	"application/vnd.apache.arrow.file":   "arrow",
	"application/vnd.apache.arrow.stream": "arrow",
	"application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
}

// A statusError is an error with the HTTP status that reports it.
type statusError struct {
	error

	status int
}

func statusErrorf(status int, format string, args ...any) error {
	return statusError{fmt.Errorf(format, args...), status}
}

// parseContentType returns the format of a body, and its text encoding unless that is UTF-8.
func parseContentType(contentType string) (format, encoding string, err error) {
	mediaType, params, err := mime.ParseMediaType(contentType)
	if format = inputFormats[mediaType]; err != nil || format == "" {
		return "", "", statusErrorf(http.StatusUnsupportedMediaType, "the Content-Type %q names no input format; use text/csv, "+
			"text/tab-separated-values, application/json, application/x-ndjson, application/vnd.apache.parquet, "+
			"application/vnd.apache.arrow.stream or that of an XLSX file", contentType)
	}
	if strings.EqualFold(params["charset"], "utf-8") {
		return format, "", nil
	}
	return format, params["charset"], nil
}

// openBody undoes the Content-Encoding of r.
func (s *Server) openBody(w http.ResponseWriter, r *http.Request) (io.Reader, error) {
	if r.ContentLength > s.MaxBodyBytes {
		return nil, &http.MaxBytesError{Limit: s.MaxBodyBytes}
	}
	body := http.MaxBytesReader(w, r.Body, s.MaxBodyBytes)
	switch encoding := strings.Join(r.Header.Values("Content-Encoding"), ", "); strings.ToLower(encoding) {
	case "", "identity":
		return body, nil
	case "gzip":
		decompressed, err := gzip.NewReader(body)
		return http.MaxBytesReader(w, decompressed, s.MaxBodyBytes), err
	default:
		return nil, statusErrorf(http.StatusUnsupportedMediaType, "the Content-Encoding %q is not gzip", encoding)
	}
}

// A bodyReader reads a request's body, and counts its bytes against the limit on all buffered bodies.
type bodyReader struct {
	server     *Server
	controller *http.ResponseController
	body       io.Reader
	byteCount  int64
}

func (b *bodyReader) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	b.byteCount += int64(n)
	if limit := max(b.server.MaxBodyBytes, b.server.Root.Memory/4); b.server.bufferedBytes.Add(int64(n)) > limit && n > 0 {
		return n, statusErrorf(http.StatusTooManyRequests, "the bodies of pending writes exceed %d bytes; retry later", limit)
	}
	if err == nil { // a large body may take any time, provided that it keeps arriving
		err = b.controller.SetReadDeadline(time.Now().Add(b.server.timeout))
	}
	return n, err
}

// readBody returns the whole body, so that a slow client never delays a commit. Call release, even after an error,
// once the body is no longer needed.
func (s *Server) readBody(w http.ResponseWriter, r *http.Request) (body []byte, release func(), err error) {
	const maxPreallocatedBytes = 256 << 10
	reader := &bodyReader{server: s, controller: http.NewResponseController(w)}
	release = func() { s.bufferedBytes.Add(-reader.byteCount) }
	var buffer bytes.Buffer
	if reader.body, err = s.openBody(w, r); err == nil {
		buffer.Grow(int(min(max(r.ContentLength, 0), maxPreallocatedBytes)) + bytes.MinRead)
		_, err = buffer.ReadFrom(reader)
	}
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		err = statusErrorf(http.StatusRequestEntityTooLarge, "the body exceeds %d bytes; split the write, or raise --max-body", s.MaxBodyBytes)
	} else if err != nil {
		cause, _ := errors.AsType[statusError](err)
		err = statusErrorf(cmp.Or(cause.status, http.StatusBadRequest), "reading the body: %w", err)
	}
	return buffer.Bytes(), release, err
}
