package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A crashScenario is an input that changes, and the reference for the source t that loads it.
type crashScenario struct {
	// source is the declaration of t, as a YAML flow mapping. Its rows have the int fields id and n.
	source string
	// mutate changes the input.
	mutate func(*rand.Rand)
	// listRows returns, in any order, "id,n" for each row that t must hold after a deploy.
	listRows func() []string
	// purge, if set, is sometimes called after a deploy to remove loaded input. No rollback goes back past it.
	purge func()
	// verify, if set, makes further assertions after each deploy.
	verify func()
	// needsReload says that a deploy after a rollback may fail and offer --reload.
	needsReload bool
}

const crashTemplate = `
sources:
  t: %s
  gate: {file: gate.csv}
pipelines:
  checked: {from: gate, stages: [{error: {if: fails}}]}
  doubled: {from: t, stages: [{select: {selections: [id, {n: n * 2}]}}]}
sinks:
  out: {from: t, with_key: true, sqlite: {file: out.db, table: out}}
`

// A crashTest interleaves changes of the input, deploys, failed checks, rollbacks and kills.
type crashTest struct {
	testProject
	crashScenario

	random        *rand.Rand
	oldestVersion int // to which a rollback may go
	isRolledBack  bool
	duration      time.Duration // of the last whole deploy
}

// runCrashTest runs scenario in p until it has killed as many processes as the flag -kills says.
func runCrashTest(p testProject, scenario crashScenario) {
	p.t.Helper()
	c := &crashTest{testProject: p, crashScenario: scenario, random: rand.New(rand.NewPCG(*seed, 0)), oldestVersion: 1}
	p.write("template.yaml", fmt.Sprintf(crashTemplate, scenario.source))
	p.write("sink.yaml", "sources: {out: {sqlite: {file: out.db, query: 'select id, n from out'}}}")
	p.write("gate.csv", "fails\nfalse\n")
	c.mutate(c.random)
	c.deployAndVerify()
	for killed := 0; killed < *kills; {
		for range c.random.IntN(3) {
			c.mutate(c.random)
		}
		switch step := c.random.IntN(10); {
		case step < 5:
			killed += c.runAndKill("template", "deploy")
		case step == 5:
			c.failCheck()
		case step == 6:
			version := c.getVersion()
			target := strconv.Itoa(max(c.oldestVersion, version-c.random.IntN(4)))
			if c.isRolledBack = true; c.random.IntN(2) == 0 {
				c.mustRun("workspace", "rollback", target, "-y")
			} else {
				killed += c.runAndKill("workspace", "rollback", target, "-y")
			}
		default:
			c.deployAndVerify()
		}
	}
	c.deployAndVerify()
	c.mustRun("workspace", "verify")
}

// runAndKill kills edk at a random time, and returns 1 if it was still running.
func (c *crashTest) runAndKill(args ...string) int {
	cmd := c.command("edk", args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		c.t.Fatal(err)
	}
	// The first part of a run only starts the process.
	timer := time.AfterFunc(time.Duration((0.3+0.7*c.random.Float64())*float64(c.duration)), func() { _ = cmd.Process.Kill() })
	defer timer.Stop()
	_ = cmd.Wait()
	switch code := cmd.ProcessState.ExitCode(); {
	case code < 0:
		return 1
	case code > 0 && !c.offersReload(stderr.String()):
		c.t.Fatalf("edk %s: exit %d: %s", strings.Join(args, " "), code, &stderr)
	}
	return 0
}

func (c *crashTest) offersReload(stderr string) bool {
	return c.needsReload && c.isRolledBack && strings.Contains(stderr, "--reload")
}

func (c *crashTest) getVersion() int {
	var log []struct{ Version int }
	if err := json.Unmarshal([]byte(c.mustRun("workspace", "log", "--json")), &log); err != nil {
		c.t.Fatal(err)
	}
	return log[0].Version
}

// failCheck makes a deploy fail after it has read the source.
func (c *crashTest) failCheck() {
	version := c.getVersion()
	c.write("gate.csv", "fails\ntrue\n")
	if result := c.run("template", "deploy"); result.code != 1 || c.getVersion() != version {
		c.t.Fatalf("a deploy with a failing check gave exit %d: %s", result.code, result.stderr)
	}
	c.write("gate.csv", "fails\nfalse\n")
}

func (c *crashTest) deployAndVerify() {
	start := time.Now()
	result := c.run("template", "deploy", "-c")
	if result.code != 0 && c.offersReload(result.stderr) {
		result = c.run("template", "deploy", "--reload", "t")
	}
	if c.duration, c.isRolledBack = time.Since(start), false; result.code != 0 {
		c.t.Fatalf("deploy: exit %d: %s", result.code, result.stderr)
	}
	expected := c.listRows()
	c.requireRows(expected, "stream", "get", "t", "--fields", "id,n")
	c.requireRows(expected, "template", "preview", "out", "-t", "sink.yaml", "-w", "none", "--limit", "100000000")
	doubled := make([]string, len(expected))
	for i, row := range expected {
		id, text, _ := strings.Cut(row, ",")
		n, _ := strconv.Atoi(text)
		doubled[i] = fmt.Sprintf("%s,%d", id, 2*n)
	}
	c.requireRows(doubled, "stream", "get", "doubled")
	if c.verify != nil {
		c.verify()
	}
	if c.purge != nil && c.random.IntN(4) == 0 {
		c.purge()
		c.oldestVersion = c.getVersion()
	}
}

// requireRows fails the test unless edk prints the expected CSV rows, in any order.
func (p testProject) requireRows(expected []string, args ...string) {
	p.t.Helper()
	actual := strings.Fields(p.mustRun(append(args, "--format", "csv")...))[1:]
	slices.Sort(actual)
	if expected = slices.Sorted(slices.Values(expected)); !slices.Equal(actual, expected) {
		p.t.Fatalf("edk %s:\ngot      %v\nexpected %v", strings.Join(args, " "), actual, expected)
	}
}
