package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"tony/e2e/lab"
)

// hasPyTorch runs the environment's own interpreter. An import would take seconds of the cores that the other worker needs.
const hasPyTorch = `venv/bin/python -c 'import importlib.util, sys; sys.exit(not importlib.util.find_spec("torch"))'`

// onEachNode has both nodes unpack what a job ships, whichever launcher runs it.
var onEachNode = job{workers: 2, memoryMB: loneWorkerMB}

// pyTorch returns this cluster's copy of the archive, which no client has seen before it.
func (s *site) pyTorch(ctx context.Context) (string, error) {
	path := filepath.Join(s.Dir, "pytorch.tar.gz")
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return path, err
	}
	tool, err := lab.Tool("pytorch")
	if err != nil {
		return "", err
	}
	return path, exec.CommandContext(ctx, "cp", filepath.Join(tool, "pytorch.tar.gz"), path).Run()
}

// firstEnvironment has one run of each launcher, since only the first finds every cache empty.
func (s *suite) firstEnvironment(ctx context.Context) ([]row, error) {
	site, err := s.unsecured(ctx)
	if err != nil {
		return nil, err
	}
	j := onEachNode
	if j.environment, err = site.pyTorch(ctx); err != nil {
		return nil, err
	}
	tony, skein := site.launching(site.tony, j, hasPyTorch), site.launching(site.skein, j, hasPyTorch)
	for _, e := range []*entrant{tony, skein} {
		e.once, e.before = true, flushDisks
	}
	if err := s.compare(ctx, spreadOffsets(1), tony, skein); err != nil {
		return nil, err
	}
	s.keepProfile("PyTorch, first", tony)
	return []row{ratioRow("PyTorch environment, first time, s", tony, skein, launchTime, 1)}, nil
}

// flushDisks keeps a run from paying for writing out the last one's files.
func flushDisks() error {
	syscall.Sync()
	return nil
}

// editedSource ships the examples, with one file changed before each run, with and without the environment.
func (s *suite) editedSource(ctx context.Context) ([]row, error) {
	site, err := s.unsecured(ctx)
	if err != nil {
		return nil, err
	}
	root, err := lab.Root()
	if err != nil {
		return nil, err
	}
	bare := onEachNode
	bare.sources = filepath.Join(site.Dir, "sources")
	if err := os.CopyFS(bare.sources, os.DirFS(filepath.Join(root, "examples"))); err != nil {
		return nil, err
	}
	full := bare
	if full.environment, err = site.pyTorch(ctx); err != nil {
		return nil, err
	}
	edited, edits := filepath.Join(bare.sources, "edited.py"), 0
	isEdited := "cmp -s edited.py " + edited
	with, without := site.launching(site.tony, full, isEdited+" && "+hasPyTorch), site.launching(site.tony, bare, isEdited)
	without.name = "no environment"
	with.before = func() error {
		edits++
		return os.WriteFile(edited, fmt.Appendf(nil, "EDITS = %d\n", edits), 0o644)
	}
	without.before = with.before

	// This run leaves the environment on both nodes, if it is not there yet.
	if _, err := s.insist(ctx, with, offset{}); err != nil {
		return nil, err
	}
	syscall.Sync()
	if err := s.compare(ctx, spreadOffsets(s.mostRounds()), with, without); err != nil {
		return nil, err
	}
	s.keepProfile("PyTorch, edited", with)
	s.keepProfile("No environment", without)
	return []row{ratioRow("PyTorch environment, one source file edited, s", with, without, launchTime, 1.25)}, nil
}
