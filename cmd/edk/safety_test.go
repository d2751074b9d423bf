package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

var (
	seed    = flag.Uint64("seed", 1, "seed for the kill and damage tests")
	kills   = flag.Int("kills", 8, "how many commands TestKilledCommands and each TestCrash test kill")
	damages = flag.Int("damages", 12, "how many times TestDamagedWorkspace damages the file")
	writes  = flag.Int("writes", 4, "how many writes each writer of TestReadersAndWriters makes")
)

const ledgerTemplate = `
sources:
  entries: {file: entries.csv, key: id}
pipelines:
  doubled: {from: entries, stages: [{withFields: {twice: n * 2}}]}
  total: {from: doubled, stages: [{aggregate: {aggregations: {sum: sum(twice)}}}]}
`

// A ledger models the source: n by id. Rows are written as entries holds them, and as doubled does.
type ledger []int

func randomLedger(random *rand.Rand, rows int) ledger {
	l := make(ledger, rows)
	for id := range l {
		l[id] = random.IntN(1_000_000)
	}
	return l
}

func (l ledger) entries() string {
	text := []byte("id,n,note\n")
	for id, n := range l {
		text = fmt.Appendf(text, "%d,%d,note %x\n", id, n, n)
	}
	return string(text)
}

// edit changes a few rows and returns them as a patch.
func (l ledger) edit(random *rand.Rand) (ledger, string) {
	next, patch := slices.Clone(l), "id,n,note\n"
	for _, id := range random.Perm(len(l))[:20] {
		next[id]++
		patch += fmt.Sprintf("%d,%d,note %x\n", id, next[id], next[id])
	}
	return next, patch
}

// state returns what the pipelines must hold, as project.state reads them.
func (l ledger) state() string {
	text, sum := []byte("id,n,note,twice\n"), 0
	for id, n := range l {
		text, sum = fmt.Appendf(text, "%d,%d,note %x,%d\n", id, n, n, 2*n), sum+2*n
	}
	return fmt.Sprintf("%s{\"sum\":\"%d\"}\n", text, sum)
}

func (p testProject) state(workspace string) string {
	return p.mustRun("stream", "get", "doubled", "--format", "csv", "-w", workspace) + p.mustRun("stream", "get", "total", "-w", workspace)
}

func ledgerProject(t *testing.T, l ledger) testProject {
	p := newProject(t)
	p.write("template.yaml", ledgerTemplate)
	p.write("entries.csv", l.entries())
	p.mustRun("template", "deploy", "-c")
	return p
}

// killAfter runs edk, kills it after a delay, and returns how long it ran and whether it finished first.
func (p testProject) killAfter(delay time.Duration, args ...string) (time.Duration, bool) {
	var stderr strings.Builder
	cmd, began := p.command("edk", args...), time.Now()
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	timer := time.AfterFunc(delay, func() { _ = cmd.Process.Kill() }) // it may have ended
	err := cmd.Wait()
	if timer.Stop() && err != nil {
		p.t.Fatalf("edk %s: %v: %s", strings.Join(args, " "), err, &stderr)
	}
	return time.Since(began), err == nil
}

func TestKilledCommands(t *testing.T) {
	t.Parallel()
	const rows = 20_000
	random := rand.New(rand.NewPCG(*seed, 0))
	held := map[string]ledger{"demo": randomLedger(random, rows)}
	p := ledgerProject(t, held["demo"])
	p.mustRun("workspace", "clone", "prod")
	held["prod"] = held["demo"]

	// Each prepares a command, and says which workspace it changes and to what.
	deploy := func() (string, ledger, []string) {
		next := randomLedger(random, rows)
		p.write("entries.csv", next.entries())
		return "demo", next, []string{"template", "deploy", "--overwrite", "entries"}
	}
	patch := func() (string, ledger, []string) {
		next, rows := held["demo"].edit(random)
		p.write("patch.csv", rows)
		return "demo", next, []string{"stream", "patch", "entries", "--file", "patch.csv"}
	}
	gc := func() (string, ledger, []string) {
		name := []string{"demo", "prod"}[random.IntN(2)]
		return name, held[name], []string{"workspace", "gc", "--keep", "2", "-y", "-w", name}
	}
	promote := func() (string, ledger, []string) {
		return "prod", held["demo"], []string{"workspace", "promote", "prod", "--overwrite", "entries"}
	}
	moves := []func() (string, ledger, []string){deploy, patch, promote, gc}

	// Kills are spread over the time that a command took when it last finished.
	usual := make([]time.Duration, len(moves))
	for round, killed := 0, 0; killed < *kills; round++ {
		move, delay := round%len(moves), time.Hour
		if usual[move] > 0 && random.IntN(8) > 0 {
			delay = time.Duration(float64(usual[move]) * (0.3 + 0.7*random.Float64()))
		}
		workspace, next, args := moves[move]()
		took, finished := p.killAfter(delay, args...)
		if finished {
			usual[move] = took
		} else {
			killed++
		}
		if got := p.state(workspace); got == next.state() {
			held[workspace] = next
		} else if finished || got != held[workspace].state() {
			t.Fatalf("round %d: edk %s (finished: %t) left the wrong rows", round, strings.Join(args, " "), finished)
		}
		p.mustRun("workspace", "verify", "-w", workspace)
	}
}

func TestCorruptWorkspace(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(*seed, 1))
	first := randomLedger(random, 10_000)
	p := ledgerProject(t, first)
	_, patch := first.edit(random)
	p.write("patch.csv", patch)
	p.mustRun("stream", "patch", "entries", "--file", "patch.csv")
	p.write("patch.csv", "id,n,note\n-1,1,late\n")

	reads := [][]string{
		{"stream", "get", "doubled", "--format", "csv"},
		{"stream", "get", "entries", "--at", "1"},
		{"stream", "diff", "doubled", "--format", "jsonl"},
		{"stream", "get", "total"},
		{"stream", "list"},
		{"workspace", "log"},
	}
	sound := make([]string, len(reads))
	for i, args := range reads {
		sound[i] = p.mustRun(args...)
	}
	file, err := os.ReadFile(p.path(".edk/demo.db"))
	if err != nil {
		t.Fatal(err)
	}
	others := [][]string{
		{"stream", "patch", "entries", "--file", "patch.csv"}, {"template", "deploy", "--full"},
		{"workspace", "gc", "--keep", "1", "-y"}, {"workspace", "rollback", "1"},
		{"stream", "describe", "doubled"}, {"stream", "history", "entries", "--key", "7"}, {"task", "list"}, {"workspace", "list"},
	}
	for round := range *damages {
		corrupted, how := corruptFile(random, file)
		p.write(".edk/demo.db", string(corrupted))
		try := func(args ...string) processResult {
			o := p.run(args...)
			if o.code != 0 && o.code != 1 || strings.Contains(o.stderr, "goroutine ") || strings.Contains(o.stderr, "internal error") {
				t.Fatalf("%s: edk %s: exit %d: %s", how, strings.Join(args, " "), o.code, o.stderr)
			}
			return o
		}
		verified := try("workspace", "verify")
		for i, args := range reads {
			switch o := try(args...); {
			case strings.Contains(o.stderr, "warning: "): // it said that it fell back to the commit before
			case !strings.HasPrefix(sound[i], o.stdout), o.code == 0 && o.stdout != sound[i]:
				t.Fatalf("%s: edk %s printed wrong rows", how, strings.Join(args, " "))
			case o.code != 0 && verified.code == 0:
				t.Fatalf("%s: verify passed, yet edk %s says %s", how, strings.Join(args, " "), o.stderr)
			}
		}
		try(others[round%len(others)]...)
	}
}

// corruptFile returns a copy of a file truncated or with a bit flipped, and says which.
// Flips favour the starts of pages and the two meta pages, where the structure is.
func corruptFile(random *rand.Rand, file []byte) ([]byte, string) {
	const page = 4096
	used := len(strings.TrimRight(string(file), "\x00"))
	at := random.IntN(used)
	switch random.IntN(6) {
	case 0:
		return file[:at], fmt.Sprintf("cut to %d bytes", at)
	case 1:
		at = random.IntN(2)*page + random.IntN(80)
	case 2, 3:
		at = at/page*page + random.IntN(64)
	}
	corrupted, bit := slices.Clone(file), random.IntN(8)
	corrupted[at] ^= 1 << bit
	return corrupted, fmt.Sprintf("bit %d of byte %d flipped", bit, at)
}

// Every write appends two rows that cancel out, so a reader that sees half of one is caught.
func TestReadersAndWriters(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.write("template.yaml", `
sources:
  moves: {value: [{n: 0}]}
pipelines:
  balance: {from: moves, stages: [{window: {selections: {sum: sum(n), rows: count()}}}]}
`)
	p.mustRun("template", "deploy", "-c")

	var writers, readers sync.WaitGroup
	for writer := range 2 {
		writers.Go(func() {
			for i := range *writes {
				cmd, n := p.command("edk", "stream", "patch", "moves", "--file", "-", "--format", "csv"), 1+2*i+writer
				cmd.Stdin = strings.NewReader(fmt.Sprintf("n\n%d\n%d\n", n, -n))
				if o := runProcess(cmd); o.code != 0 {
					t.Errorf("patch: exit %d: %s", o.code, o.stderr)
				}
			}
		})
	}
	done := make(chan struct{})
	for range 8 {
		readers.Go(func() {
			for seen := 0; !t.Failed(); {
				amounts := p.readConsistentBalance()
				if len(amounts) < seen {
					t.Errorf("a reader saw %d rows after %d", len(amounts), seen)
				}
				select {
				case <-done:
					return
				default:
					seen = len(amounts)
				}
			}
		})
	}
	writers.Wait()
	close(done)
	readers.Wait()

	var expected []int
	for n := -2 * *writes; n <= 2**writes; n++ {
		expected = append(expected, n)
	}
	if got := slices.Sorted(slices.Values(p.readConsistentBalance())); !slices.Equal(got, expected) {
		t.Errorf("a write was lost or repeated: the amounts are %v", got)
	}
	if got := strings.Count(p.mustRun("workspace", "log", "--json"), `"version":`); got != 1+2**writes {
		t.Errorf("%d versions, expected one for the deploy and one for each write", got)
	}
	p.mustRun("workspace", "verify")
}

// readConsistentBalance returns the amounts in balance, having checked that they are of one version.
func (p testProject) readConsistentBalance() (amounts []int) {
	o := p.run("stream", "get", "balance", "--format", "jsonl")
	if o.code != 0 {
		p.t.Errorf("get: exit %d: %s", o.code, o.stderr)
	}
	rows := strings.Count(o.stdout, "\n")
	for line := range strings.Lines(o.stdout) {
		var row struct{ N, Sum, Rows int }
		if err := json.Unmarshal([]byte(line), &row); err != nil || row.Sum != 0 || row.Rows != rows {
			p.t.Errorf("not a whole version: %s among %d rows (%v)", line, rows, err)
			break
		}
		amounts = append(amounts, row.N)
	}
	return amounts
}
