package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"edk/internal/parallel"
)

const (
	childRows    = 2500
	childCommits = 8
)

// TestMain lets the test binary stand in for another edk process.
func TestMain(m *testing.M) {
	role, path, ok := strings.Cut(os.Getenv("EDK_STORE_CHILD"), ":")
	if !ok {
		os.Exit(m.Run())
	}
	runtime.LockOSThread() // strace counts calls by thread
	if err := runRole(role, path); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func runRole(role, path string) error {
	job := parallel.NewJob(context.Background())
	job.ChunkRows, job.Memory = 256, 2<<20
	switch role {
	case "gc":
		return errorOf(GC(job, path, 1, nil))
	case "churn":
		fmt.Println()
		for {
			if err := errors.Join(runRole("commit", path), runRole("prune", path), runRole("commit", path), runRole("gc", path)); err != nil {
				return err
			}
		}
	}
	s, err := Open(job, path, Options{})
	if err != nil {
		return err
	}
	defer s.Close()
	switch role {
	case "prune":
		return errorOf(s.Prune(job, Retention{Versions: 1}))
	case "commit":
		return errorOf(commitItems(job, s, childRows))
	case "write":
		for range childCommits {
			must(commitItems(job, s, childRows))
		}
	case "read":
		for v := (Version{}); v.Number < 2*childCommits; time.Sleep(5 * time.Millisecond) {
			if v = must(s.Latest()); v.Number > 0 {
				check(readItems(job, s, v, childRows))
			}
		}
	}
	return nil
}

func newChildProcess(t *testing.T, role, path string, wrapper ...string) *exec.Cmd {
	args := append(wrapper, must(os.Executable()))
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Env = append(os.Environ(), "GOCOVERDIR=", "EDK_STORE_CHILD="+role+":"+path)
	return cmd
}

// verifyLatestVersion verifies a workspace that commitItems wrote, and returns its latest number.
func verifyLatestVersion(t *testing.T, path string) int {
	t.Helper()
	job := newSmallJob(t)
	s := must(Open(job, path, Options{}))
	defer s.Close()
	must(s.Verify(job))
	v := must(s.Latest())
	if check(readItems(job, s, v, childRows)); string(must(s.Record("latest"))) != fmt.Sprint(v.Number) {
		t.Fatalf("version %d came without its record", v.Number)
	}
	return v.Number
}

func TestReadersAndWritersInSeparateProcesses(t *testing.T) {
	path := newPath(t)
	var children sync.WaitGroup
	for _, role := range []string{"read", "read", "write", "read", "write", "read"} {
		children.Go(func() {
			if out, err := newChildProcess(t, role, path).CombinedOutput(); err != nil {
				t.Errorf("%s: %v\n%s", role, err, out)
			}
		})
	}
	if children.Wait(); verifyLatestVersion(t, path) != 2*childCommits {
		t.Error("a write was lost")
	}
}

func TestKillLeavesACompleteVersion(t *testing.T) {
	path, r := newPath(t), rand.New(rand.NewPCG(1, 1))
	check(runRole("commit", path))
	for latest, kills := 1, 0; kills < 25; kills++ {
		cmd := newChildProcess(t, "churn", path)
		started := must(cmd.StdoutPipe())
		check(cmd.Start())
		must(started.Read(make([]byte, 1)))
		time.Sleep(time.Duration(r.IntN(40_000)) * time.Microsecond)
		check(cmd.Process.Kill())
		_ = cmd.Wait()
		was := latest
		if latest = verifyLatestVersion(t, path); latest < was {
			t.Fatalf("went back from version %d to %d", was, latest)
		}
	}
}

func TestKillDuringMigrationLeavesEveryVersion(t *testing.T) {
	if exec.Command("strace", "-qq", "-o", os.DevNull, "true").Run() != nil {
		t.Skip("needs strace")
	}
	job, path := newSmallJob(t), newPath(t)
	for _, call := range []string{"pwrite64", "fdatasync", "ftruncate"} {
		for n, isKilled := 1, true; isKilled; n++ {
			check(os.WriteFile(path, must(os.ReadFile("testdata/format1.workspace")), 0o600))
			inject := fmt.Sprintf("--inject=%s:signal=KILL:when=%d", call, n)
			isKilled = newChildProcess(t, "commit", path, "strace", "-f", "-qq", "-o", os.DevNull, "--trace="+call, inject).Run() != nil
			s := must(Open(job, path, Options{}))
			if count := must(s.Verify(job)).Versions; count != 8 && (count != 7 || !isKilled) || n == 1 && !isKilled {
				t.Fatalf("%s left %d versions", inject, count)
			}
			check(errors.Join(checkDigest(job, s, must(s.Version(7))), s.Close()))
		}
	}
}

// strace makes the nth system call of a kind fail, on every thread that gets that far.
func TestFailureAtEveryWriteAndSync(t *testing.T) {
	if exec.Command("strace", "-qq", "-o", os.DevNull, "true").Run() != nil {
		t.Skip("needs strace")
	}
	path := newPath(t)
	check(errors.Join(runRole("commit", path), runRole("commit", path)))
	before, log := must(os.ReadFile(path)), filepath.Join(t.TempDir(), "log")
	for role, calls := range map[string][]string{
		"commit": {"pwrite64", "fdatasync", "fsync", "ftruncate"},
		"prune":  {"pwrite64", "fdatasync"},
		"gc":     {"pwrite64", "fdatasync", "fsync", "/^rename"},
	} {
		for _, call := range calls {
			for n := 1; ; n++ {
				check(os.WriteFile(path, before, 0o600))
				inject := fmt.Sprintf("--inject=%s:error=ENOSPC:when=%d", call, n)
				out, err := newChildProcess(t, role, path, "strace", "-f", "--seccomp-bpf", "-qq", "-o", log, "--trace="+call, inject).CombinedOutput()
				injected, latest := strings.Contains(string(must(os.ReadFile(log))), "INJECTED"), verifyLatestVersion(t, path)
				if injected != (err != nil) || injected != strings.Contains(string(out), "no space left") ||
					latest < 2 || role == "commit" && err == nil && latest != 3 {
					t.Fatalf("%s %s: left version %d after %v: %s", role, inject, latest, err, out)
				}
				if check(runRole("commit", path)); verifyLatestVersion(t, path) != latest+1 || !injected && n == 1 {
					t.Fatalf("%s %s: had no effect, or stopped the next write", role, inject)
				}
				if !injected {
					break
				}
			}
		}
	}
}
