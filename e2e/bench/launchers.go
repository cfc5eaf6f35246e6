package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"tony/e2e/lab"
)

// job is what a launcher is asked to run.
type job struct {
	workers, memoryMB int
	// environment is an archive that tasks find as ./venv, and sources a folder that they start in. Either may be empty.
	environment, sources string
	script               string
}

var twoWorkers = job{workers: 2, memoryMB: 2048}

// launcher gives the command that runs a job and waits for its end.
type launcher struct {
	name string
	// isChief is a shell test that holds in the task whose failure ends the job.
	isChief string
	command func(context.Context, job) (*exec.Cmd, error)
	// warmUps is how many unmeasured runs it still needs, to warm the daemons and put its binary on both nodes.
	warmUps int
}

func tonyLauncher(cluster *lab.Cluster, binary string) *launcher {
	return &launcher{name: "tony", isChief: `[ "$TASK_INDEX" = 0 ]`, warmUps: 4, command: func(ctx context.Context, j job) (*exec.Cmd, error) {
		args := []string{"submit", "--timings", "--workers", fmt.Sprint(j.workers), "--memory", fmt.Sprint(j.memoryMB, "m"), "--executes", j.script}
		if j.environment != "" {
			args = append(args, "--python_venv", j.environment)
		}
		if j.sources != "" {
			args = append(args, "--src_dir", j.sources)
		}
		return tonyCommand(ctx, cluster, binary, args...), nil
	}}
}

// tonyCommand keeps tony's own files with the cluster's, so that it remembers nothing from another benchmark.
func tonyCommand(ctx context.Context, cluster *lab.Cluster, binary string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env = append(os.Environ(), "HADOOP_CONF_DIR="+cluster.ConfDir, "TONY_HOME="+filepath.Join(cluster.Dir, "home"))
	if cluster.KDC != nil {
		cmd.Env = append(cmd.Env, "KRB5_CONFIG="+cluster.KDC.Config, "KRB5CCNAME="+cluster.KDC.Cache("alice"))
	}
	return cmd
}

// buildFloor builds it as make builds tony.
func buildFloor(ctx context.Context, dir string) (string, error) {
	path := filepath.Join(dir, "floor")
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags", "-s -w", "-o", path, "tony/e2e/bench/floor")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	return path, cmd.Run()
}

// floorLauncher ships no environment and no sources. Its workers are all alike, so each acts as the chief.
func floorLauncher(cluster *lab.Cluster, binary string) *launcher {
	return &launcher{name: "floor", isChief: "true", warmUps: 4, command: func(ctx context.Context, j job) (*exec.Cmd, error) {
		cmd := exec.CommandContext(ctx, binary, fmt.Sprint(j.workers), fmt.Sprint(j.memoryMB), j.script)
		cmd.Env = append(os.Environ(), "HADOOP_CONF_DIR="+cluster.ConfDir)
		return cmd, nil
	}}
}

// skeinLauncher ships no sources. Nodes keep nothing of skein's, so one run warms it.
func skeinLauncher(cluster *lab.Cluster) *launcher {
	shims := filepath.Join(cluster.Dir, "shims")
	install := sync.OnceValues(func() ([]string, error) { return installSkein(cluster, shims) })
	return &launcher{name: "skein", isChief: `[ "$SKEIN_CONTAINER_ID" = worker_0 ]`, warmUps: 1, command: func(ctx context.Context, j job) (*exec.Cmd, error) {
		program, err := install()
		if err != nil {
			return nil, err
		}
		cmd := exec.CommandContext(ctx, program[0], program[1], fmt.Sprint(j.workers), fmt.Sprint(j.memoryMB), j.script, j.environment)
		cmd.Env = append(os.Environ(),
			"HADOOP_CONF_DIR="+cluster.ConfDir, "SKEIN_CONFIG="+filepath.Join(cluster.Dir, "skein"), "JAVA_HOME="+cluster.Java.Home,
			"PATH="+shims+":"+filepath.Join(cluster.Java.Home, "bin")+":"+os.Getenv("PATH"))
		return cmd, nil
	}}
}

// installSkein returns the interpreter and the script that submit a job.
func installSkein(cluster *lab.Cluster, shims string) ([]string, error) {
	root, err := lab.Root()
	if err != nil {
		return nil, err
	}
	skein, err := lab.Tool("skein")
	if err != nil {
		return nil, err
	}
	// skein asks the yarn command for its class path, and Maven's jars come without that command.
	if err := os.Mkdir(shims, 0o755); err != nil {
		return nil, err
	}
	shim := fmt.Sprintf("#!/bin/sh\necho '%s:%s'\n", cluster.ConfDir, cluster.Java.Jars)
	return []string{filepath.Join(skein, "bin", "python"), filepath.Join(root, "e2e", "bench", "skein_job.py")}, os.WriteFile(filepath.Join(shims, "yarn"), []byte(shim), 0o755)
}
