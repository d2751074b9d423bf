package server

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	"edk/workspaces"
)

// download sends all the chosen rows as a file.
func (s *Server) download(w http.ResponseWriter, r *http.Request) {
	params := r.URL.Query()
	// The default keeps a spreadsheet from running a cell as a formula.
	output := workspaces.Output{Format: cmp.Or(params.Get("format"), "excel-csv"), WithKey: params.Get("with_key") == "true"}
	rows, err := call(s, r, func(req *request) (*workspaces.Rows, error) {
		// Sending may take any time, so the filter is first evaluated under the timeout.
		checked, err := countRows(req)
		if err != nil {
			return nil, err
		}
		q, err := req.parseQuery()
		if err != nil {
			return nil, err
		}
		q.At = strconv.Itoa(checked.Version)
		return req.workspace.Get(r.Context(), params.Get("stream"), q)
	})
	if err != nil {
		sendResult(w, "", err)
		return
	}
	defer rows.Close()
	file := &attachment{w: w, name: fileName(rows.Stream, rows.Version, output.Format), patience: s.timeout}
	switch err := rows.Write(file, output); {
	case err == nil:
		file.start()
	case !file.started:
		sendResult(w, "", err)
	default:
		panic(http.ErrAbortHandler) // breaks the connection, so that part of a file cannot pass for the whole
	}
}

// fileName keeps only the letters and digits of a stream's name.
func fileName(stream string, version int, format string) string {
	_, name, _ := strings.Cut(stream, ".")
	words := strings.FieldsFunc(name, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' })
	stem := []rune(cmp.Or(strings.Join(words, "-"), "stream"))
	return fmt.Sprintf("%s-v%d.%s", string(stem[:min(len(stem), 50)]), version, strings.TrimPrefix(format, "excel-"))
}

// An attachment is a response that becomes a file at its first byte.
type attachment struct {
	w        http.ResponseWriter
	name     string
	patience time.Duration
	started  bool
}

func (a *attachment) start() {
	if !a.started {
		a.started = true
		a.w.Header().Set("Content-Type", "application/octet-stream")
		a.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": a.name}))
	}
}

// Write gives up on a client that has stopped reading, which would otherwise keep the workspace open.
func (a *attachment) Write(p []byte) (int, error) {
	a.start()
	if err := http.NewResponseController(a.w).SetWriteDeadline(time.Now().Add(a.patience)); err != nil {
		return 0, err
	}
	return a.w.Write(p)
}
