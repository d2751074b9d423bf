//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// An appendingWriter appends one row after another to the source events. If it uses idempotency keys, it retries a
// write that got no reply; otherwise it moves on, and that row may or may not have been stored.
type appendingWriter struct {
	id       int
	usesKeys bool
	// versions has the acknowledged version of each sequence number, or 0 if there was no reply.
	versions    []int
	replayCount int
}

// sendRow returns the acknowledged version, or 0 if the connection failed.
func (w *appendingWriter) sendRow(s *serviceProcess, sequence int) (version int, isReplay bool) {
	row := fmt.Sprintf("%d,%d", w.id, sequence)
	var headers []string
	if w.usesKeys {
		headers = []string{"Idempotency-Key", row}
	}
	status, text := s.patchStream("events", "writer,sequence\n"+row, headers...)
	var reply struct {
		Version  int
		Replayed bool
	}
	if status != 0 && (status != http.StatusOK || json.Unmarshal([]byte(text), &reply) != nil || reply.Version == 0) {
		s.t.Errorf("row %s: got %d %s", row, status, text)
	}
	return reply.Version, reply.Replayed
}

// sendRows writes at most maxCount rows, until the connection fails, and calls onReply after each.
func (w *appendingWriter) sendRows(s *serviceProcess, maxCount int, onReply func()) {
	if last := len(w.versions) - 1; w.usesKeys && last >= 0 {
		if version, isReplay := w.sendRow(s, last); version != 0 && (version != w.versions[last] || !isReplay) {
			s.t.Errorf("row %d,%d had version %d, but its retry got %d (replayed: %t)", w.id, last, w.versions[last], version, isReplay)
		}
	}
	for range maxCount {
		version, isReplay := w.sendRow(s, len(w.versions))
		if version != 0 || !w.usesKeys {
			w.versions = append(w.versions, version)
		}
		if version == 0 {
			return
		}
		if onReply(); isReplay {
			w.replayCount++
		}
	}
}

func TestRunKeepsAcknowledgedWritesAcrossKills(t *testing.T) {
	t.Parallel()
	p, random := newProject(t), rand.New(rand.NewPCG(*seed, 0))
	p.write("template.yaml", eventsTemplate+"retention: {versions: 5}\nsinks: {out: {from: totals, file: out.csv}}\n")
	writers := make([]*appendingWriter, 6)
	for id := range writers {
		writers[id] = &appendingWriter{id: id, usesKeys: id < 4}
	}
	var startDuration time.Duration
	for killCount := 0; killCount < *kills && !t.Failed(); killCount++ {
		if killCount%8 == 7 {
			s := p.launchService()
			time.Sleep(time.Duration(random.Float64() * float64(startDuration)))
			s.stop(os.Kill, -1)
			continue
		}
		start := time.Now()
		s := p.startService()
		startDuration = time.Since(start)
		var group sync.WaitGroup
		hasReply := make(chan struct{})
		onReply := sync.OnceFunc(func() { close(hasReply) })
		for _, w := range writers {
			group.Go(func() {
				w.sendRows(s, 1000, onReply)
				onReply()
			})
		}
		<-hasReply
		time.Sleep(time.Duration(random.Int64N(int64(30 * time.Millisecond))))
		s.stop(os.Kill, -1)
		group.Wait()
	}
	s := p.startService()
	for _, w := range writers {
		w.sendRows(s, 1, func() {})
	}
	s.waitUntil("the sink to equal its stream", func() bool {
		delivered, _ := os.ReadFile(p.path("out.csv")) // a missing file differs
		return string(delivered) == p.mustRun("stream", "get", "totals", "--format", "csv")
	})
	s.stop(syscall.SIGTERM, 0)
	requireEachRowOnce(p, writers)
	p.mustRun("workspace", "verify")
}

// requireEachRowOnce checks the source against the acknowledgements, and the aggregate against the source.
func requireEachRowOnce(p testProject, writers []*appendingWriter) {
	storedCounts := map[string]int{}
	for _, row := range strings.Fields(p.mustRun("stream", "get", "events", "--format", "csv"))[2:] {
		storedCounts[row]++
	}
	totals, acknowledgedCount, replayCount := []string{"-1,1,0"}, 0, 0
	for _, w := range writers {
		count, sum := 0, 0
		for sequence, version := range w.versions {
			row := fmt.Sprintf("%d,%d", w.id, sequence)
			storedCount := storedCounts[row]
			if storedCount > 1 || storedCount == 0 && version != 0 {
				p.t.Errorf("row %s, acknowledged in version %d, is stored %d times", row, version, storedCount)
			}
			delete(storedCounts, row)
			count, sum, acknowledgedCount = count+storedCount, sum+storedCount*sequence, acknowledgedCount+min(version, 1)
		}
		totals, replayCount = append(totals, fmt.Sprintf("%d,%d,%d", w.id, count, sum)), replayCount+w.replayCount
	}
	if len(storedCounts) > 0 {
		p.t.Errorf("these rows are stored but were never written: %v", storedCounts)
	}
	p.requireRows(totals, "stream", "get", "totals")
	p.t.Logf("%d kills; %d acknowledged writes, of which %d were replays of a commit whose reply was lost", *kills, acknowledgedCount, replayCount)
}
