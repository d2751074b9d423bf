//go:build unix

package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	serviceToken   = "0123456789abcdef"
	eventsTemplate = `
sources:
  events: {value: [{writer: -1, sequence: 0}]}
pipelines:
  totals: {from: events, stages: [{aggregate: {group_by: [writer], aggregations: {count: count(), sum: sum(sequence)}}}]}
`
)

// A serviceProcess is a running edk run, and a client of it.
type serviceProcess struct {
	testProject

	cmd     *exec.Cmd
	client  *http.Client
	logPath string
	url     string
}

// launchService starts edk run without waiting for it.
func (p testProject) launchService(flags ...string) *serviceProcess {
	p.t.Helper()
	s := &serviceProcess{testProject: p, logPath: p.path("run.log"), client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}}
	s.cmd = p.command("edk", append([]string{"run", "-c", "--listen", "127.0.0.1:0", "--log-format", "json", "--token", serviceToken}, flags...)...)
	log, err := os.Create(s.logPath)
	if err != nil {
		p.t.Fatal(err)
	}
	defer log.Close()
	s.cmd.Stderr = log
	if err := s.cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { _ = s.cmd.Process.Kill() }) // it has usually ended
	return s
}

func (p testProject) startService(flags ...string) *serviceProcess {
	p.t.Helper()
	s := p.launchService(flags...)
	s.waitUntil("the record serving", func() bool {
		for line := range strings.Lines(s.readLog()) {
			var record struct{ Msg, URL string }
			if err := json.Unmarshal([]byte(line), &record); err != nil && strings.HasSuffix(line, "\n") {
				p.t.Fatalf("the log has a line that is not JSON:\n%s", s.readLog())
			}
			if record.Msg == "serving" {
				s.url, _, _ = strings.Cut(record.URL, "?")
			}
		}
		return s.url != ""
	})
	return s
}

func (s *serviceProcess) readLog() string {
	text, _ := os.ReadFile(s.logPath) // launchService created it
	return string(text)
}

func (s *serviceProcess) waitUntil(description string, isDone func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !isDone(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			log := s.readLog()
			s.t.Fatalf("timed out waiting for %s; the log ends:\n%s", description, log[max(0, len(log)-4000):])
		}
	}
}

// stop sends a signal, and requires the exit code, which is -1 if the signal ends the process.
func (s *serviceProcess) stop(signal os.Signal, expectedCode int) {
	s.t.Helper()
	_ = s.cmd.Process.Signal(signal) // Wait reports a process that had ended
	if err := s.cmd.Wait(); s.cmd.ProcessState.ExitCode() != expectedCode {
		s.t.Errorf("after %v: %v, expected exit %d; the log:\n%s", signal, err, expectedCode, s.readLog())
	}
	s.client.CloseIdleConnections()
}

// openRequest sends a request with the token. headerPairs alternates names and values.
func (s *serviceProcess) openRequest(method, path, body string, headerPairs ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+serviceToken)
	for pair := range slices.Chunk(headerPairs, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	return s.client.Do(request)
}

// sendRequest returns the status 0 and the error's text if the connection fails.
func (s *serviceProcess) sendRequest(method, path, body string, headerPairs ...string) (status int, reply string) {
	response, err := s.openRequest(method, path, body, headerPairs...)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}

func (s *serviceProcess) patchStream(stream, csv string, headerPairs ...string) (status int, reply string) {
	return s.sendRequest(http.MethodPost, "api/workspaces/demo/patch?stream="+stream, csv, append(headerPairs, "Content-Type", "text/csv")...)
}

// readMetrics returns each sample by its name and labels.
func (s *serviceProcess) readMetrics() map[string]float64 {
	s.t.Helper()
	status, text := s.sendRequest(http.MethodGet, "metrics", "")
	if status != http.StatusOK {
		s.t.Fatalf("/metrics: %d %s", status, text)
	}
	samples := map[string]float64{}
	for line := range strings.Lines(text) {
		if separator := strings.LastIndexByte(line, ' '); line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[separator:]), 64)
			if err != nil {
				s.t.Fatal(err)
			}
			samples[line[:separator]] = value
		}
	}
	return samples
}

func TestRunWorksBesideOtherCommands(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("template.yaml", eventsTemplate)
	s := p.startService()
	if status, reply := s.patchStream("events", "writer,sequence\n1,5\n"); status != http.StatusOK {
		t.Fatalf("got %d %s", status, reply)
	}
	p.write("rows.csv", "writer,sequence\n1,7\n")
	p.mustRun("stream", "patch", "events", "--file", "rows.csv")
	if status, reply := s.patchStream("events", "writer,sequence\n1,9\n"); !strings.Contains(reply, `"version":4`) {
		t.Errorf("got %d %s, expected version 4", status, reply)
	}
	p.requireRows([]string{"-1,1,0", "1,3,21"}, "stream", "get", "totals")

	p.write("template.yaml", eventsTemplate+"  broken: {from: missing}\n")
	s.waitUntil("the template's failure", func() bool { return s.readMetrics()["edk_template_failing"] == 1 })
	if status, reply := s.patchStream("events", "writer,sequence\n1,1\n"); status != http.StatusOK {
		t.Errorf("after a broken edit: got %d %s", status, reply)
	}
	p.write("template.yaml", eventsTemplate+"  copy: {from: totals}\n")
	s.waitUntil("the new pipeline", func() bool { return s.readMetrics()[`edk_stream_rows{stream="Pipeline.copy"}`] == 2 })
	s.stop(syscall.SIGTERM, 0)
}

func TestRunAnswersEveryCommittedWriteAtSIGTERM(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("template.yaml", eventsTemplate)
	s := p.startService()
	subscription, err := s.openRequest(http.MethodGet, "api/workspaces/demo/changes?stream=totals", "")
	if err != nil {
		t.Fatal(err)
	}
	defer subscription.Body.Close()
	var writers sync.WaitGroup
	acknowledged := make([][]string, 8)
	for writer := range acknowledged {
		writers.Go(func() {
			for sequence := 0; ; sequence++ {
				row := strconv.Itoa(writer) + "," + strconv.Itoa(sequence)
				if status, _ := s.patchStream("events", "writer,sequence\n"+row); status != http.StatusOK {
					return
				}
				acknowledged[writer] = append(acknowledged[writer], row)
			}
		})
	}
	s.waitUntil("ten versions", func() bool { return s.readMetrics()["edk_version"] >= 10 })
	s.stop(syscall.SIGTERM, 0)
	writers.Wait()
	p.requireRows(append(slices.Concat(acknowledged...), "-1,0"), "stream", "get", "events")
}

func TestRunServesTLS(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	issuer := httptest.NewUnstartedServer(nil) // for its loopback certificate, and a client that trusts it
	issuer.EnableHTTP2 = true
	issuer.StartTLS()
	defer issuer.Close()
	key, err := x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	p.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw})))
	p.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	p.write("template.yaml", eventsTemplate)
	s := p.startService("--tls-cert", "cert.pem", "--tls-key", "key.pem")
	s.client = issuer.Client()
	p.write("cert.pem", "an unfinished renewal")
	if status, reply := s.patchStream("events", "writer,sequence\n1,5\n"); status != http.StatusOK || !strings.HasPrefix(s.url, "https://") {
		t.Errorf("%s: got %d %s", s.url, status, reply)
	}
	response, err := s.openRequest(http.MethodGet, "healthz", "")
	if err != nil {
		t.Fatal(err)
	}
	if response.Body.Close(); response.TLS.Version < tls.VersionTLS12 {
		t.Errorf("got the TLS version %x", response.TLS.Version)
	}
	s.stop(os.Interrupt, 0)
}
