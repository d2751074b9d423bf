package main

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A rotatingLog writes lines of n,id in pieces of any length, so that the last one may have half a key.
// A negative n deletes its key, and a line that starts with x is malformed.
type rotatingLog struct {
	testProject

	written, pending string // without the headers
	rotationCount    int
}

const logHeader = "n,id\n"

func (l *rotatingLog) mutate(random *rand.Rand) {
	for len(l.pending) < 60 {
		n := []string{"x", "-1", fmt.Sprint(random.IntN(1000))}[min(random.IntN(10), 2)]
		l.pending += fmt.Sprintf("%s,%d\n", n, random.IntN(40))
	}
	size, rotates := 1+random.IntN(40), random.IntN(4) == 0
	if rotates {
		size += strings.IndexByte(l.pending[size:], '\n') + 1
	}
	file, err := os.OpenFile(l.path("log.csv"), os.O_APPEND|os.O_WRONLY, 0)
	if err == nil {
		_, err = file.WriteString(l.pending[:size])
		err = errors.Join(err, file.Close())
	}
	l.written, l.pending = l.written+l.pending[:size], l.pending[size:]
	if err == nil && rotates {
		l.rotationCount++
		err = os.Rename(l.path("log.csv"), l.path(fmt.Sprintf("log.%06d.csv", l.rotationCount)))
		l.write("log.csv", logHeader)
	}
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *rotatingLog) removeRotatedFiles() {
	paths, _ := filepath.Glob(l.path("log.*.csv"))
	for _, path := range paths {
		if err := os.Remove(path); err != nil {
			l.t.Fatal(err)
		}
	}
}

var validLine = regexp.MustCompile(`(?m)^(-?\d+),(\d+)$`)

func (l *rotatingLog) listAppended() (rows []string) {
	for _, cells := range validLine.FindAllStringSubmatch(l.written, -1) {
		rows = append(rows, cells[2]+","+cells[1])
	}
	return rows
}

func (l *rotatingLog) listMerged() []string {
	rows := map[string]string{}
	for _, row := range l.listAppended() {
		if id, n, _ := strings.Cut(row, ","); n == "-1" {
			delete(rows, id)
		} else {
			rows[id] = row
		}
	}
	return slices.Collect(maps.Values(rows))
}

// verifyRejects compares the stream bad with the malformed lines. Only mode replace rejects an unterminated one.
func (l *rotatingLog) verifyRejects(mode string) {
	var expected []string
	for line := range strings.Lines(l.written) {
		if !validLine.MatchString(line) && (mode == "replace" || strings.HasSuffix(line, "\n")) {
			if line = strings.TrimSpace(line); strings.Contains(line, ",") {
				line = `"` + line + `"`
			}
			expected = append(expected, line)
		}
	}
	l.requireRows(expected, "stream", "get", "bad", "--fields", "text")
}

func TestCrashFiles(t *testing.T) {
	t.Parallel()
	for mode, options := range map[string]string{"replace": "", "append": "", "merge": ", key: id, delete_when: n < 0"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			log := &rotatingLog{testProject: newProject(t)}
			log.write("log.csv", logHeader)
			scenario := crashScenario{
				source: "{file: 'log*.csv', fields: {id: int!, n: int!}, rejects: {stream: bad}, mode: " + mode + options + "}",
				mutate: log.mutate, listRows: log.listAppended, verify: func() { log.verifyRejects(mode) },
			}
			if mode != "replace" {
				scenario.purge = log.removeRotatedFiles
			}
			if mode == "merge" {
				scenario.listRows = log.listMerged
			}
			runCrashTest(log.testProject, scenario)
		})
	}
}
