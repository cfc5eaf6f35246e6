package taskexecutor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tony/conf"
	"tony/internal/api"
)

// A host starts its lodgers while it takes its own ports. One that inherited a socket would hold that port for good.
func TestNoChildInheritsAPortThatIsBeingTaken(t *testing.T) {
	inherited := func() int {
		open, err := exec.Command("ls", "-l", "/dev/fd/").Output()
		if len(open) == 0 {
			t.Fatal(err)
		}
		return strings.Count(string(open), "socket:")
	}
	usual := inherited()
	starting, started := context.WithCancel(t.Context())
	var binding sync.WaitGroup
	defer binding.Wait()
	defer started()
	binding.Go(func() {
		for starting.Err() == nil {
			if socket, err := bind(0, false); err == nil {
				_ = syscall.Close(socket)
			}
		}
	})
	for range 50 {
		if inherited() > usual {
			t.Fatal("the child has the socket")
		}
	}
}

func TestAPortIsHeldUntilLaunch(t *testing.T) {
	held, err := holdPorts(nil)
	if err != nil {
		t.Fatal(err)
	}
	ports, release := held.Ports, held.release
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

func create(t *testing.T, dir string, names ...string) {
	for _, name := range names {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestEnvironment(t *testing.T) {
	dir := t.TempDir()
	create(t, dir, "venv/py/bin/python", "venv/cuda/bin/nvcc")
	w := workdir{path: dir, logDir: "/logs", ticket: api.Ticket{ContainerEnv: []string{"A=$HOME/${KEEP}/$5", "D={{KEEP}}<CPS>${NONE:-d}<LOG_DIR>", "B=weak", "C=mine"}}}
	w.base = w.baseEnvironment([]string{"HOME=/home/", "MALLOC_ARENA_MAX=4", "KEEP=k"})
	got := w.environment(api.Process{
		Command: conf.Command{Words: []string{"python"}}, Defaults: []string{"C=default", "HOST=localhost"}, Env: []string{"B=$HOME"}, Resolve: []string{"HOST"},
	})
	want := environment{
		"HOME": dir, "PATH": dir + "/venv/py/bin:" + defaultPath + ":" + dir + "/.tony", "KEEP": "k", "A": dir + "/k/$5", "B": "$HOME", "C": "mine", "D": "k:d/logs", "HOST": "127.0.0.1",
		"PYTHONUNBUFFERED": "1", "TONY_PROGRESS_FILE": dir + "/.tony/progress",
		"TONY_OUTPUT_DIR": dir + "/.tony/output", "TONY_STORAGE": dir + "/.tony/storage.json",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if got := w.environment(api.Process{})["PATH"]; !strings.HasPrefix(got, defaultPath) {
		t.Errorf("shell text gets PATH=%s", got)
	}
}

func TestClasspath(t *testing.T) {
	node := t.TempDir()
	create(t, node, "etc/core-site.xml", "apache/share/hadoop/common/a.jar", "apache/share/hadoop/common/README", "packaged/lib/b.jar", "site/c.jar", "work/d.jar")
	cluster := api.Ticket{Storage: api.Storage{Hadoop: &conf.Hadoop{Classpath: []string{"{{SITE}}/*", "$UNSET/*"}}}}
	for _, c := range []struct {
		env    string
		ticket api.Ticket
		want   string
	}{
		{"HADOOP_CONF_DIR=/etc", cluster, ""},
		{"HADOOP_CONF_DIR=/etc HADOOP_HOME=/apache HADOOP_COMMON_HOME=/apache", cluster, "/etc:/apache/share/hadoop/common/a.jar:/work:/work/d.jar"},
		{"HADOOP_HDFS_HOME=/packaged SITE=/site", cluster, "/packaged/lib/b.jar:/site/c.jar:/work:/work/d.jar"},
		{"SITE=/site SKIP_HADOOP_PATH=", cluster, "/site/*:/work:/work/*"},
		{"HADOOP_HOME=/apache", api.Ticket{Classpath: []string{"$PWD/../site/*"}}, "/site/c.jar:/work:/work/d.jar"},
	} {
		env := environment{}
		env.set(strings.Fields(strings.ReplaceAll(c.env, "=/", "="+node+"/"))...)
		if got := strings.ReplaceAll(hadoopClasspath(env, node+"/work", c.ticket), node, ""); got != c.want {
			t.Errorf("%s gives %s, want %s", c.env, got, c.want)
		}
	}
}

func TestTheRankThatCrashedIsBlamedAndNotItsVictim(t *testing.T) {
	stopped, victim := api.Exit{Code: 143}, api.Exit{Code: 1, Stderr: "RuntimeError: Connection reset by peer\n"}
	for _, crashed := range []api.Exit{{Code: 139}, {Code: 143, Stderr: "ValueError: bad batch\n"}} {
		if got := culprit([]api.Exit{stopped, victim, crashed}, 1); *got.LocalRank != 2 {
			t.Errorf("rank %d is blamed for %+v", *got.LocalRank, crashed)
		}
	}
	if got := culprit([]api.Exit{stopped, victim}, 1); *got.LocalRank != 1 {
		t.Error("a rank that was only stopped is blamed")
	}
}

func TestScriptsThatNameAPythonAreRecognised(t *testing.T) {
	for head, want := range map[string]string{
		"#!/old/env/bin/python3.11\n":                                   "python3.11",
		"#!/usr/bin/env python3\r\n":                                    "python3",
		"#!/old place/bin/python -E -s\n":                               "python -E -s",
		"#!/bin/sh\n'''exec' \"/old place/bin/python\" \"$0\" \"$@\"\n": "python",
		"#!/bin/sh\npython x\n":                                         "",
		"#!/opt/python/bin/perl\n":                                      "",
		"\x7fELF /python\n":                                             "",
	} {
		got := ""
		if match := pythonScript.FindStringSubmatch(head); match != nil {
			got = match[1] + match[2]
		}
		if got != want {
			t.Errorf("%q names %q", head, got)
		}
	}
}
