// Package server is the web view of workspaces, the JSON API behind it, and the HTTP interface of edk run.
package server

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"path"
	"sync/atomic"
	"time"

	"edk/workspaces"
)

//go:embed web
var web embed.FS

// Options say what to serve, and to whom.
type Options struct {
	Root      *workspaces.Root
	Workspace string // the only one to serve; empty is all
	Address   string // host:port
	// Token must come with every request. Any address but loopback needs one.
	Token string
	// Hosts are further names by which browsers may reach the server.
	Hosts []string
	// CertificateFile and KeyFile are PEM files. If they are set, the server speaks only HTTPS.
	CertificateFile, KeyFile string
	// Logger, if set, receives the errors of connections.
	Logger *slog.Logger
	// MaxBodyBytes bounds the body of a write, both as sent and as decompressed.
	MaxBodyBytes int64
}

// A Server is bound to its address.
type Server struct {
	Options

	listener  net.Listener
	tlsConfig *tls.Config // nil for plain HTTP
	// scans admits a few requests that read whole streams, so that paging stays quick.
	scans   chan struct{}
	timeout time.Duration // for one such request

	// Service, if set before Serve, takes the writes to Workspace.
	Service *workspaces.Service

	metrics         metrics
	subscriberCount atomic.Int64
	bufferedBytes   atomic.Int64 // of the bodies of pending writes
}

const (
	minTokenLength = 16
	healthPath     = "/healthz"
	// shutdownTimeout is how long responses may take to finish once the server stops.
	shutdownTimeout = time.Second
)

func (o Options) check() error {
	host, _, err := net.SplitHostPort(o.Address)
	switch {
	case err != nil:
		return fmt.Errorf("%q is not an address; write HOST:PORT, such as 127.0.0.1:8080", o.Address)
	case o.Token == "" && !isLoopback(host):
		return fmt.Errorf("other machines could reach %s, so it needs a token; set EDK_TOKEN, or listen on 127.0.0.1", o.Address)
	case o.Token == "" && len(o.Hosts) > 0:
		return errors.New("a host name lets other machines in through a proxy, so it needs a token; set EDK_TOKEN")
	case o.Token != "" && len(o.Token) < minTokenLength:
		return fmt.Errorf("the token is too short; use at least %d random characters", minTokenLength)
	}
	return nil
}

// Listen binds the address. If Token is empty and the system cannot identify a connection's user, it generates one.
func Listen(o Options) (*Server, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	tlsConfig, err := newTLSConfig(o.CertificateFile, o.KeyFile)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", o.Address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	if _, identifiable := findSocketOwner(listener.Addr().(*net.TCPAddr), 0); !identifiable && o.Token == "" {
		o.Token = rand.Text()
	}
	return &Server{Options: o, listener: listener, tlsConfig: tlsConfig, scans: make(chan struct{}, 2), timeout: 30 * time.Second}, nil
}

// URL returns the address to open, without the token.
func (s *Server) URL() string {
	address := s.listener.Addr().(*net.TCPAddr)
	host := address.String()
	if address.IP.IsUnspecified() {
		host = fmt.Sprintf("localhost:%d", address.Port)
	}
	scheme := "http"
	if s.tlsConfig != nil {
		scheme = "https"
	}
	return (&url.URL{Scheme: scheme, Host: host, Path: "/"}).String()
}

// Serve answers requests until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	server := &http.Server{
		Handler:           s.withAccessControl(s.routes()),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    64 << 10,
		TLSConfig:         s.tlsConfig,
	}
	if s.Logger != nil {
		server.ErrorLog = slog.NewLogLogger(s.Logger.Handler(), slog.LevelWarn)
	}
	if s.Token == "" {
		server.ConnContext = identifyPeer
	}
	defer server.Close()
	failure := make(chan error, 1)
	go func() {
		if s.tlsConfig != nil {
			failure <- server.ServeTLS(s.listener, "", "")
		} else {
			failure <- server.Serve(s.listener)
		}
	}()
	select {
	case err := <-failure:
		return err
	case <-ctx.Done():
	}
	shutdown, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	_ = server.Shutdown(shutdown) // Close ends the connections that remain
	return nil
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /", serveAsset)
	mux.HandleFunc("GET "+healthPath, serveHealth)
	mux.HandleFunc("GET /metrics", s.serveMetrics)
	for _, operation := range []workspaces.Operation{workspaces.OperationPatch, workspaces.OperationReplace, workspaces.OperationDelete} {
		mux.HandleFunc("POST /api/workspaces/{workspace}/"+string(operation), s.newWriteHandler(operation))
	}
	mux.HandleFunc("GET /api/workspaces", s.workspaces)
	for name, handler := range map[string]http.HandlerFunc{
		"stamp":    newHandler(s, getStamp),
		"streams":  newHandler(s, listStreams),
		"graph":    newHandler(s, getGraph),
		"versions": newHandler(s, listVersions),
		"history":  newHandler(s, getHistory),
		"tasks":    newHandler(s, listTasks),
		"rows":     newHandler(s, getRows),
		"query":    newHandler(s, runQuery),
		"count":    newHandler(s, countRows),
		"summary":  newHandler(s, getSummary),
		"chart":    newHandler(s, getChart),
		"diff":     newHandler(s, getDiff),
		"download": s.download,
		"changes":  s.streamChanges,
	} {
		mux.HandleFunc("GET /api/workspaces/{workspace}/"+name, handler)
	}
	return mux
}

// serveHealth reveals nothing about the workspaces, since it needs no token.
func serveHealth(w http.ResponseWriter, _ *http.Request) {
	sendJSON(w, http.StatusOK, map[string]string{"status": "ok"})
}

// serveAsset names each file's type itself, since the system's table of types may be wrong.
func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := path.Join("web", r.URL.Path)
	if name == "web" {
		name = "web/index.html"
	}
	data, err := fs.ReadFile(web, name)
	if err != nil {
		sendError(w, http.StatusNotFound, "there is no such page")
		return
	}
	types := map[string]string{".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
	w.Header().Set("Content-Type", types[path.Ext(name)]+"; charset=utf-8")
	_, _ = w.Write(data) // the client has gone
}
