// Command floor is the least that a program must do to run a shell command in containers of YARN, and so
// the launch that tony is measured against. It has no security, logs, history or recovery.
//
//	HADOOP_CONF_DIR=... floor WORKERS MEMORY_MB SCRIPT
//
// Its master localises this binary, which the nodes cache, and one new file. Its workers localise nothing.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"tony/conf"
)

const (
	pollPause = 20 * time.Millisecond
	timeLimit = 5 * time.Minute
	jobFile   = "job.json"
)

// job is the new file.
type job struct {
	Schedulers        []string
	Protection        []conf.Protection
	Workers, MemoryMB int
	Script            string
}

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
	err := run(ctx, os.Args[1:])
	if cancel(); err != nil {
		fmt.Fprintln(os.Stderr, "floor:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) == 1 && args[0] == "master" {
		return serve(ctx)
	}
	if len(args) != 3 {
		return errors.New("usage: floor WORKERS MEMORY_MB SCRIPT")
	}
	workers, workersErr := strconv.Atoi(args[0])
	memory, err := strconv.Atoi(args[1])
	if err := errors.Join(workersErr, err); err != nil {
		return err
	}
	return submit(ctx, job{Workers: workers, MemoryMB: memory, Script: args[2]})
}
