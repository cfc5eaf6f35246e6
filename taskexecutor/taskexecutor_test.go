package taskexecutor

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tony/conf"
	"tony/internal/api"
)

func TestAPortIsHeldUntilLaunch(t *testing.T) {
	ports, release, err := holdPorts()
	if err != nil {
		t.Fatal(err)
	}
	address := fmt.Sprintf("127.0.0.1:%d", ports.Task)
	if _, err := net.Listen("tcp", address); err == nil {
		t.Error("another program took the port")
	}
	if _, err := net.Dial("tcp", address); err == nil {
		t.Error("an early peer was let in, where nobody will answer it")
	}
	release()
	const inUse = "OSError: [Errno 98] Address already in use"
	if lostPort(ports, "store at "+address+"\n"+inUse+"\nValueError") {
		t.Error("the failure of some other port counts as a lost port")
	}
	if !lostPort(ports, fmt.Sprintf("port: %d, name: EADDRINUSE", ports.Task)) {
		t.Error("a thief that has gone again is not noticed")
	}
	thief, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer thief.Close()
	if !lostPort(ports, inUse) || lostPort(ports, "ValueError") {
		t.Error("a port is lost only if it is taken and the command said so")
	}
}

func TestEnvironment(t *testing.T) {
	dir := t.TempDir()
	if err := os.MkdirAll(filepath.Join(dir, "venv/py/bin"), 0o755); err != nil {
		t.Fatal(err)
	}
	ticket := api.Ticket{Command: conf.Command{Words: []string{"python"}}, ContainerEnv: []string{"A=$HOME/${KEEP}/$5", "B=weak"}}
	got := buildEnvironment([]string{"HOME=/home/", "MALLOC_ARENA_MAX=4", "KEEP=k"}, dir, ticket, []string{"B=$HOME"})
	want := environment{
		"HOME": dir, "PATH": dir + "/venv/py/bin:" + defaultPath, "KEEP": "k", "A": dir + "/k/$5", "B": "$HOME", "PYTHONUNBUFFERED": "1",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if got := buildEnvironment([]string{"PATH=/p"}, dir, api.Ticket{}, nil)["PATH"]; got != "/p" {
		t.Errorf("shell text gets PATH=%s", got)
	}
}
