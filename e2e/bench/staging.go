package main

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"tony/e2e/lab"
)

const stagedFileBytes = 1 << 20

// submission is one run of a job that has a worker on each node.
type submission struct {
	seconds, clientMB float64
	uploaded          bool
	// copies holds the folders that the nodes unpacked the environment into.
	copies []string
}

// benchStaging submits each form of environment twice, and a small one to compare the client's memory.
func benchStaging(ctx context.Context, cluster *lab.Cluster) error {
	binary, err := lab.Build(cluster.Dir)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "Environment\tfirst, s\tsecond, s\tratio\tuploaded again\tunpacked again\tclient's peak, MB")
	for _, megabytes := range []int{64, 1024} {
		dir := filepath.Join(cluster.Dir, fmt.Sprint("env-", megabytes))
		if err := makeEnvironments(ctx, dir, megabytes); err != nil {
			return err
		}
		for _, form := range []string{".zip", ".tar.gz", ""} {
			first, firstErr := submitWith(ctx, cluster, binary, dir+form)
			second, err := submitWith(ctx, cluster, binary, dir+form)
			if err := errors.Join(firstErr, err); err != nil {
				return err
			}
			again := slices.ContainsFunc(second.copies, func(dir string) bool { return !slices.Contains(first.copies, dir) })
			fmt.Fprintf(table, "%d MiB %s\t%.1f\t%.1f\t%.2f\t%t\t%t\t%.0f\n", megabytes, cmp.Or(form, "folder"),
				first.seconds, second.seconds, second.seconds/first.seconds, second.uploaded, again, max(first.clientMB, second.clientMB))
		}
	}
	return table.Flush()
}

// makeEnvironments writes a folder of files that compress to about half, and its two archives.
func makeEnvironments(ctx context.Context, dir string, megabytes int) error {
	if err := os.MkdirAll(filepath.Join(dir, "lib"), 0o755); err != nil {
		return err
	}
	random, content := rand.NewChaCha8([32]byte{byte(megabytes >> 6)}), make([]byte, stagedFileBytes)
	for i := range megabytes {
		_, _ = io.ReadFull(random, content[:stagedFileBytes/2]) // it never ends
		if err := os.WriteFile(filepath.Join(dir, "lib", fmt.Sprint(i)), content, 0o644); err != nil {
			return err
		}
	}
	file, err := os.Create(dir + ".zip")
	if err != nil {
		return err
	}
	archive := zip.NewWriter(file)
	return errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close(), exec.CommandContext(ctx, "tar", "-czf", dir+".tar.gz", "-C", dir, ".").Run())
}

var unpackedCopy = regexp.MustCompile(`(?m)\] (/.*)/lib$`)

func submitWith(ctx context.Context, cluster *lab.Cluster, binary, env string) (s submission, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	cmd := tonyCommand(ctx, cluster, binary, "submit", "--workers", "2", "--conf", "tony.worker.placement-spec=notin,node,worker",
		"--python_venv", env, "--", "readlink", "-f", "venv/lib")
	began := time.Now()
	out, err := cmd.CombinedOutput()
	s.seconds, s.uploaded = time.Since(began).Seconds(), strings.Contains(string(out), "uploading")
	for _, match := range unpackedCopy.FindAllSubmatch(out, -1) {
		s.copies = append(s.copies, string(match[1]))
	}
	if err != nil || len(s.copies) != 2 {
		return s, fmt.Errorf("%s: %w\n%s", env, cmp.Or(err, errors.New("two workers did not report")), out)
	}
	s.clientMB = float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
	return s, nil
}
