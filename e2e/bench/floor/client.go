package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"tony/conf"
	"tony/internal/ipc"
	"tony/internal/store"
	"tony/yarnrpc"
)

// submit runs a job to its end.
func submit(ctx context.Context, j job) error {
	hadoop, err := conf.LoadHadoop(os.Getenv("HADOOP_CONF_DIR"))
	if err != nil {
		return err
	}
	j.Schedulers, j.Protection = hadoop.Schedulers, hadoop.Security.Protection
	identity, err := yarnrpc.LogIn(hadoop)
	if err != nil {
		return err
	}
	rm := yarnrpc.NewClient(hadoop, identity)
	defer rm.Close()
	stores := store.New(hadoop, identity, ipc.Attended)
	defer stores.Close()
	home, err := stores.Resolve(".")
	if err != nil {
		return err
	}
	jobPath := home.Join(fmt.Sprint("floor-job-", time.Now().UnixNano()))
	defer func() { _ = jobPath.RemoveAll() }() // it may never have been written

	var (
		id           yarnrpc.ApplicationID
		binary, file yarnrpc.File
		steps        errgroup.Group
	)
	steps.Go(func() (err error) { id, _, err = rm.NewApplication(ctx); return err })
	steps.Go(func() (err error) { file, err = stageJob(jobPath, j); return err })
	steps.Go(func() (err error) { binary, err = stageBinary(ctx, home); return err })
	if err := steps.Wait(); err != nil {
		return err
	}
	err = rm.Submit(ctx, yarnrpc.Submission{
		ID: id, Name: "floor", Type: "FLOOR", Queue: "default", MaxAttempts: 1, Resources: yarnrpc.Resources{MemoryMB: 2048, VCores: 1},
		Master: yarnrpc.Launch{Command: "exec ./floor master 2><LOG_DIR>/stderr", Files: []yarnrpc.File{binary, file}},
	})
	if err != nil {
		return err
	}
	for poll := time.Tick(pollPause); ; <-poll {
		switch report, err := rm.Report(ctx, id); {
		case err != nil:
			return err
		case report.FinalStatus == "SUCCEEDED":
			return nil
		case report.FinalStatus != "UNDEFINED":
			return fmt.Errorf("%s: %s: %s", id, report.FinalStatus, report.Diagnostics)
		}
	}
}

func stageJob(path store.Path, j job) (yarnrpc.File, error) {
	text, err := json.Marshal(j)
	if err == nil {
		err = path.WriteFile(text, 0o600)
	}
	if err != nil {
		return yarnrpc.File{}, err
	}
	return describe(jobFile, path, false)
}

// stageBinary knows the binary by its size and time, which is quicker than a hash.
func stageBinary(ctx context.Context, home store.Path) (yarnrpc.File, error) {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return yarnrpc.File{}, err
	}
	defer self.Close()
	info, err := self.Stat()
	if err != nil {
		return yarnrpc.File{}, err
	}
	path := home.Join(fmt.Sprint("floor-", info.Size(), "-", info.ModTime().UnixNano()))
	if file, err := describe("floor", path, true); !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if err := path.Receive(ctx, self, 0o700, true); err != nil {
		return yarnrpc.File{}, err
	}
	return describe("floor", path, true)
}

func describe(name string, path store.Path, cached bool) (yarnrpc.File, error) {
	info, err := path.Stat()
	if err != nil {
		return yarnrpc.File{}, err
	}
	return yarnrpc.File{Name: name, URI: path.URI(), Size: info.Size(), Modified: info.ModTime(), Cached: cached}, nil
}
