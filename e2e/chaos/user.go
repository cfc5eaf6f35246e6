package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"tony/e2e/lab"
)

// user runs tony against the cluster, and keeps all that it says in one log.
type user struct {
	cluster                 *lab.Cluster
	binary, python, example string
	log                     *os.File
}

func newUser(cluster *lab.Cluster) (*user, error) {
	root, err := lab.Root()
	if err != nil {
		return nil, err
	}
	pytorch, err := lab.Tool("pytorch")
	if err != nil {
		return nil, err
	}
	u := &user{cluster: cluster, python: filepath.Join(pytorch, "env", "bin", "python"), example: filepath.Join(root, "examples", "pytorch-resume")}
	if u.binary, err = lab.Build(cluster.Dir); err != nil {
		return nil, err
	}
	u.log, err = os.OpenFile(filepath.Join(cluster.Dir, "client.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	return u, err
}

// note tells the terminal what is going on, and marks the place in the log.
func (u *user) note(format string, args ...any) {
	line := time.Now().Format("15:04:05.000 ") + fmt.Sprintf(format, args...)
	fmt.Fprintln(os.Stderr, line)
	fmt.Fprintln(u.log, "=====", line)
}

func (u *user) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, u.binary, args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "HADOOP_CONF_DIR="+u.cluster.ConfDir, "TONY_HOME="+u.cluster.Dir), u.log
	return cmd
}

// run returns a command's stdout.
func (u *user) run(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	out, err := u.command(ctx, args...).Output()
	if err != nil {
		return "", fmt.Errorf("tony %s: %w; see client.log", args[0], err)
	}
	return strings.TrimSpace(string(out)), nil
}

func submission(workers int, args ...string) []string {
	return append([]string{"submit", "--workers", fmt.Sprint(workers), "--memory", rankMemory, "--conf", "tony.am.memory=" + masterMemory}, args...)
}

// training gives the words that submit the example. The shell reads its arguments.
func (u *user) training(arguments string, flags ...string) []string {
	return submission(ranks, append(flags, "--framework", "pytorch", "--src_dir", u.example, "--conf", "tony.network-interface="+lab.Subnet,
		"--executes", fmt.Sprintf("exec '%s' train.py %s", u.python, arguments))...)
}
