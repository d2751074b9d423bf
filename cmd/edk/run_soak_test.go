//go:build unix

package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

var (
	soakDuration = flag.Duration("soak", 4*time.Second, "how long TestRunSoak writes")
	soakInterval = flag.Duration("soak-interval", 20*time.Millisecond, "how long each writer of TestRunSoak sleeps between writes")
)

const (
	soakWriterCount   = 4
	soakKeysPerWriter = 500
	soakSampleCount   = 40
	soakTemplate      = `
retention: {versions: 50}
notify: {url: '${env.SOAK_WEBHOOK}'}
sources:
  orders: {key: id, value: [{id: 0, shop: 0, n: 0, note: ""}]}
  shops: {key: shop, value: [{shop: 0, region: north}, {shop: 1, region: south}, {shop: 2, region: north}]}
pipelines:
  lines: {from: orders, stages: [{leftJoin: {right_input: shops, using: [shop]}}]}
  totals: {from: lines, stages: [{aggregate: {group_by: [region], aggregations: {sum: sum(n)}}}]}
sinks:
  out: {from: totals, file: out/totals.csv}
`
)

// soakSlack is how much each metric may grow, beyond a quarter of its earlier peak. It covers a short run's warm-up.
var soakSlack = map[string]float64{
	"process_resident_memory_bytes": 64 << 20,
	"go_gc_heap_live_bytes":         16 << 20,
	"process_open_fds":              16,
	"go_goroutines":                 32,
	"edk_workspace_file_bytes":      4 << 20,
}

// repeatUntilDone calls step, and sleeps for interval, until ctx ends.
func repeatUntilDone(ctx context.Context, interval time.Duration, step func()) {
	for ctx.Err() == nil {
		step()
		select {
		case <-ctx.Done():
		case <-time.After(interval):
		}
	}
}

// setSinkAvailable atomically points the sink's directory at a directory, or at a regular file.
func setSinkAvailable(p testProject, isAvailable bool) {
	target := map[bool]string{true: "available", false: "unavailable"}[isAvailable]
	if err := errors.Join(os.Symlink(target, p.path("out.new")), os.Rename(p.path("out.new"), p.path("out"))); err != nil {
		p.t.Error(err)
	}
}

// readChanges reads a subscription, sleeping after each line, until it ends or has given maxLineCount lines.
func readChanges(ctx context.Context, s *serviceProcess, delay time.Duration, maxLineCount int) (eventCount int64) {
	response, err := s.openRequest(http.MethodGet, "api/workspaces/demo/changes?stream=lines", "")
	if err != nil || response.StatusCode != http.StatusOK {
		s.t.Errorf("subscribing: got %v, %v", response, err)
		return 0
	}
	defer response.Body.Close()
	defer context.AfterFunc(ctx, func() { response.Body.Close() })()
	for lines := bufio.NewScanner(response.Body); maxLineCount > 0 && ctx.Err() == nil && lines.Scan(); maxLineCount-- {
		if strings.HasPrefix(lines.Text(), `data: {"version"`) {
			eventCount++
		} else if strings.HasPrefix(lines.Text(), "data: ") && !strings.Contains(lines.Text(), `"expired":true`) {
			s.t.Errorf("the subscription failed: %s", lines.Text())
		}
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
	}
	return eventCount
}

func TestRunSoak(t *testing.T) {
	var webhookCount, eventCount, writeCount atomic.Int64
	webhook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { webhookCount.Add(1) }))
	defer webhook.Close()
	t.Setenv("SOAK_WEBHOOK", webhook.URL)
	p := newProject(t)
	p.write("template.yaml", soakTemplate)
	p.write("available/README", "")
	p.write("unavailable", "")
	setSinkAvailable(p, true)
	s := p.startService("--memory", "128MB")

	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	defer group.Wait()
	defer cancel()
	values := make([]int, soakWriterCount*soakKeysPerWriter) // n, by id
	for writer := range soakWriterCount {
		random := rand.New(rand.NewPCG(*seed, uint64(writer)))
		group.Go(func() {
			repeatUntilDone(ctx, *soakInterval, func() {
				rows := []byte("id,shop,n,note\n")
				for _, index := range random.Perm(soakKeysPerWriter)[:10] {
					id := index*soakWriterCount + writer
					values[id] = random.IntN(1000)
					rows = fmt.Appendf(rows, "%d,%d,%d,n%x%x\n", id, id%3, values[id], random.Uint64(), random.Uint64())
				}
				if status, reply := s.patchStream("orders", string(rows), "Idempotency-Key", fmt.Sprint(writeCount.Add(1))); status != http.StatusOK {
					t.Errorf("a write got %d %s", status, reply)
					cancel()
				}
			})
		})
	}
	// The subscribers keep up, reconnect often, fall behind, and stop reading.
	for delay, maxLineCount := range map[time.Duration]int{0: 1 << 30, time.Microsecond: 500, 100 * time.Millisecond: 1 << 30, time.Minute: 2} {
		group.Go(func() {
			repeatUntilDone(ctx, 100*time.Millisecond, func() { eventCount.Add(readChanges(ctx, s, delay, maxLineCount)) })
		})
	}
	isAvailable := true
	group.Go(func() {
		repeatUntilDone(ctx, min(*soakDuration/6, 10*time.Second), func() {
			isAvailable = !isAvailable
			setSinkAvailable(p, isAvailable)
		})
	})
	samples := map[string][]float64{}
	for range soakSampleCount {
		if time.Sleep(*soakDuration / soakSampleCount); t.Failed() {
			return
		}
		for name, value := range s.readMetrics() {
			samples[name] = append(samples[name], value)
		}
	}
	cancel()
	group.Wait()

	setSinkAvailable(p, true)
	sums := map[bool]int{}
	for id, n := range values {
		sums[id%3 == 1] += n
	}
	s.waitUntil("the sink to equal the model, after a failure and a recovery were notified", func() bool {
		delivered, _ := os.ReadFile(p.path("out/totals.csv")) // a missing file differs
		return string(delivered) == fmt.Sprintf("region,sum\nnorth,%d\nsouth,%d\n", sums[false], sums[true]) && webhookCount.Load() >= 2
	})
	s.waitUntil("the subscriptions to close", func() bool { return s.readMetrics()["edk_subscribers"] == 0 })
	t.Logf("%d writes in %.0f versions, %d events, %d webhooks", writeCount.Load(), s.readMetrics()["edk_version"], eventCount.Load(), webhookCount.Load())
	s.stop(syscall.SIGTERM, 0)
	p.mustRun("workspace", "verify")
	requireLevelMetrics(t, samples)
}

// requireLevelMetrics compares each metric's peak in the last quarter of the run with that in the first half.
func requireLevelMetrics(t *testing.T, samples map[string][]float64) {
	for name, slack := range soakSlack {
		var peaks []float64
		for quarter := range slices.Chunk(samples[name], soakSampleCount/4) {
			peaks = append(peaks, slices.Max(quarter))
		}
		if t.Logf("%s peaks in each quarter at %.0f", name, peaks); len(peaks) == 4 && peaks[3] > 1.25*max(peaks[0], peaks[1])+slack {
			t.Errorf("%s keeps growing", name)
		}
	}
}
