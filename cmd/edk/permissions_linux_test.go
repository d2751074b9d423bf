package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// dropPrivileges makes cmd run as nobody if the test runs as root, whom permissions do not restrict.
func dropPrivileges(cmd *exec.Cmd) *exec.Cmd {
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	return cmd
}

func TestReadOnlyDirectory(t *testing.T) {
	p := newProject(t)
	p.write("template.yaml", pricesTemplate)
	p.mustRun("template", "deploy", "-c")
	setup := `cp "$(command -v edk)" . && rm -r .edk/.locks && chmod a+rx .. . edk && chmod a+r .edk/demo.db && chmod a-w . .edk`
	if output, err := p.command("sh", "-c", setup).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	defer runProcess(p.command("chmod", "u+w", ".", ".edk"))
	run := func(args string) processResult {
		return runProcess(dropPrivileges(p.command(filepath.Join(p.dir, "edk"), strings.Fields(args)...)))
	}
	if o := run("stream get orders --format csv"); o.stdout != "price\n1\n2\n" {
		t.Errorf("reading: %+v", o)
	}
	for _, args := range []string{
		"template deploy", "template deploy -cw new", "template deploy -c --root new", "stream delete orders --key 0",
		"workspace create new", "workspace clone new", "workspace gc --keep 1 -y", "workspace delete demo -y", "stream get orders -o out.csv",
	} {
		if o := run(args); o.code != exitFailure || !strings.Contains(o.stderr, "permission denied") {
			t.Errorf("%s: %+v", args, o)
		}
	}
}

func TestServeRejectsOtherUsers(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("bash"); err != nil || os.Geteuid() != 0 {
		t.Skip("needs bash, and root to connect as another user")
	}
	server := newProject(t).start("serve", "--listen", "127.0.0.1:0")
	server.waitForOutput("serving at")
	_, port, _ := strings.Cut(strings.Fields(server.lines.Text())[2], "127.0.0.1:")
	script := `exec 3<>/dev/tcp/127.0.0.1/` + strings.TrimSuffix(port, "/") + `; printf 'GET /api/workspaces HTTP/1.0\r\nHost: localhost\r\n\r\n' >&3; cat <&3`
	if o := runProcess(exec.Command("bash", "-c", script)); !strings.Contains(o.stdout, "200 OK") {
		t.Errorf("as the same user: %+v", o)
	}
	if o := runProcess(dropPrivileges(exec.Command("bash", "-c", script))); !strings.Contains(o.stdout, "only the user who started it") {
		t.Errorf("as another user: %+v", o)
	}
	server.interrupt(0)
}
