package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const repository = "../.."

// TestDocs runs each page from top to bottom in a scratch directory. A fence whose
// first line is "# NAME.ext", or whose info string has "title=NAME.ext", is
// written to that file. In a console fence, each "$ " line is run by bash and must
// succeed, and the lines after it are its standard output.
func TestDocs(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("the snippets need bash")
	}
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*/README.md"} {
		pages, err := filepath.Glob(filepath.Join(repository, pattern))
		if err != nil {
			t.Fatal(err)
		}
		for _, page := range pages {
			name, _ := filepath.Rel(repository, page)
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				runPage(t, page)
			})
		}
	}
}

func TestEveryExampleIsDeployedByItsReadme(t *testing.T) {
	templates, _ := filepath.Glob(filepath.Join(repository, "examples/*/template.yaml"))
	if len(templates) == 0 {
		t.Fatal("no examples")
	}
	for _, template := range templates {
		readme, err := os.ReadFile(filepath.Join(filepath.Dir(template), "README.md"))
		if !strings.Contains(string(readme), "$ edk template deploy") {
			t.Errorf("nothing deploys %s (%v)", template, err)
		}
	}
}

var (
	fencePattern   = regexp.MustCompile("(?ms)^```([^\n]*)\n(.*?)^```$")
	titlePattern   = regexp.MustCompile(`title=(\S+)`)
	headingPattern = regexp.MustCompile(`^# (\S+\.\w+)\n`)
	// A command goes on after a line that ends in a backslash.
	commandPattern = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)\n`)
)

func runPage(t *testing.T, path string) {
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	sh := &shell{testProject: newProject(t), state: filepath.Join(t.TempDir(), "state")}
	t.Cleanup(func() { // a page that fails must not leave its service running
		if pid, err := os.ReadFile(sh.path("edk.pid")); err == nil {
			runProcess(sh.command("bash", "-c", "kill "+string(pid)))
		}
	})
	switch folder := filepath.Dir(path); {
	case folder == filepath.Clean(repository):
		sh.copy(filepath.Join(repository, "examples"), "examples")
	case filepath.Base(folder) != "docs":
		sh.copy(folder, ".")
	}
	fresh := fencePattern.ReplaceAllStringFunc(string(page), func(fence string) string {
		parts := fencePattern.FindStringSubmatch(fence)
		info, body := parts[1], parts[2]
		if info == "console" {
			body = sh.replay(body)
		} else if name := titlePattern.FindStringSubmatch(info); name != nil {
			sh.save(name[1], body)
		} else if name := headingPattern.FindStringSubmatch(body); name != nil {
			sh.save(name[1], body)
		}
		return "```" + info + "\n" + body + "```"
	})
	if *update && fresh != string(page) {
		if err := os.WriteFile(path, []byte(fresh), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

// A shell carries its directory and exported variables from one command to the next.
type shell struct {
	testProject

	state string
}

// copy brings in a directory without what running its examples by hand has left there.
func (sh *shell) copy(from, to string) {
	err := filepath.WalkDir(from, func(path string, entry os.DirEntry, err error) error {
		if err == nil && (entry.Name() == ".edk" || entry.Name() == "out") {
			return filepath.SkipDir
		}
		if err != nil || entry.IsDir() {
			return err
		}
		name, _ := filepath.Rel(from, path)
		text, err := os.ReadFile(path)
		sh.write(filepath.Join(to, name), string(text))
		return err
	})
	if err != nil {
		sh.t.Fatal(err)
	}
}

func (sh *shell) run(command, input string) string {
	const script = `[ -f "$0" ] && . "$0"; trap '{ export -p; printf "cd %q\n" "$PWD"; } > "$0"' EXIT` + "\n"
	cmd := sh.command("bash", "-c", script+command, sh.state)
	cmd.Stdin = strings.NewReader(input)
	o := runProcess(cmd)
	if o.code != 0 {
		sh.t.Fatalf("$ %s\nexit %d: %s%s", command, o.code, o.stdout, o.stderr)
	}
	return o.stdout
}

func (sh *shell) save(name, text string) {
	sh.run(`mkdir -p "$(dirname `+name+`)" && cat > `+name, text)
}

// replay runs a transcript's commands and returns it with the output that they give now.
func (sh *shell) replay(transcript string) string {
	var fresh strings.Builder
	wants := commandPattern.Split(transcript, -1)[1:]
	for i, command := range commandPattern.FindAllStringSubmatch(transcript, -1) {
		got := sh.run(command[1], "")
		if got != wants[i] && !*update {
			sh.t.Errorf("%swant:\n%sgot:\n%s", command[0], wants[i], got)
		}
		fresh.WriteString(command[0] + got)
	}
	return fresh.String()
}
