package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"tony/e2e/lab"
)

// launcher runs a shell script in two containers of 2 GiB, and waits for the job's end.
type launcher struct {
	name string
	// isChief is a shell test that holds in the first task only.
	isChief string
	command func(ctx context.Context, script string) *exec.Cmd
}

func tonyLauncher(cluster *lab.Cluster) (launcher, error) {
	binary, err := lab.Build(cluster.Dir)
	return launcher{"tony", `[ "$TASK_INDEX" = 0 ]`, func(ctx context.Context, script string) *exec.Cmd {
		return submitCommand(ctx, cluster, binary, "--executes", script)
	}}, err
}

func submitCommand(ctx context.Context, cluster *lab.Cluster, binary string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, append([]string{"submit", "--workers", "2"}, args...)...)
	if cmd.Env = append(os.Environ(), "HADOOP_CONF_DIR="+cluster.ConfDir); cluster.KDC != nil {
		cmd.Env = append(cmd.Env, "KRB5_CONFIG="+cluster.KDC.Config, "KRB5CCNAME="+cluster.KDC.Cache("alice"))
	}
	return cmd
}

func skeinLauncher(cluster *lab.Cluster) (launcher, error) {
	root, err := lab.Root()
	if err != nil {
		return launcher{}, err
	}
	skein, err := lab.Tool("skein")
	if err != nil {
		return launcher{}, err
	}
	// skein asks the yarn command for its class path, and Maven's jars come without that command.
	shims := filepath.Join(cluster.Dir, "shims")
	if err := os.Mkdir(shims, 0o755); err != nil {
		return launcher{}, err
	}
	shim := fmt.Sprintf("#!/bin/sh\necho '%s:%s'\n", cluster.ConfDir, cluster.Java.Jars)
	return launcher{"skein", `[ "$SKEIN_CONTAINER_ID" = worker_0 ]`, func(ctx context.Context, script string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, filepath.Join(skein, "bin", "python"), filepath.Join(root, "e2e", "bench", "skein_job.py"), script)
		cmd.Env = append(os.Environ(),
			"HADOOP_CONF_DIR="+cluster.ConfDir, "SKEIN_CONFIG="+filepath.Join(cluster.Dir, "skein"), "JAVA_HOME="+cluster.Java.Home,
			"PATH="+shims+":"+filepath.Join(cluster.Java.Home, "bin")+":"+os.Getenv("PATH"))
		return cmd
	}}, os.WriteFile(filepath.Join(shims, "yarn"), []byte(shim), 0o755)
}
