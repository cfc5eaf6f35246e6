package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"tony/conf"
	"tony/yarnrpc"
)

// inDoubleQuotes protects a script from the first of the two shells that parse a container's command.
var inDoubleQuotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")

// serve is the application master.
func serve(ctx context.Context) error {
	var j job
	text, err := os.ReadFile(jobFile)
	if err == nil {
		err = json.Unmarshal(text, &j)
	}
	if err != nil {
		return err
	}
	hadoop := &conf.Hadoop{Schedulers: j.Schedulers, Security: conf.Security{Protection: j.Protection}}
	master, err := yarnrpc.NewMaster(hadoop, os.Getenv("HADOOP_TOKEN_FILE_LOCATION"))
	if err != nil {
		return err
	}
	defer master.Close()
	if err := master.Register(ctx, "", 0, ""); err != nil {
		return err
	}
	if err := runWorkers(ctx, master, j); err != nil {
		return master.Finish(ctx, "FAILED", err.Error())
	}
	return master.Finish(ctx, "SUCCEEDED", "")
}

// runWorkers returns when all have succeeded, or one has failed.
func runWorkers(ctx context.Context, master *yarnrpc.Master, j job) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	// The scheduler counts an ask down as it grants it, so it is sent once.
	request := yarnrpc.Request{Asks: []yarnrpc.Ask{{Count: j.Workers, Resources: yarnrpc.Resources{MemoryMB: j.MemoryMB, VCores: 1}}}}
	launch := yarnrpc.Launch{Command: inDoubleQuotes.Replace(j.Script)}
	for poll, left := time.Tick(pollPause), j.Workers; ; request = (yarnrpc.Request{}) {
		allocation, err := master.Allocate(ctx, request)
		if err != nil {
			return err
		}
		for _, container := range allocation.Granted {
			go func() {
				if err := master.Start(ctx, container, launch); err != nil {
					fail(err)
				}
			}()
		}
		for _, completion := range allocation.Completed {
			if left--; completion.ExitStatus != 0 {
				return fmt.Errorf("%s exited with %d", completion.ID, completion.ExitStatus)
			}
		}
		if left <= 0 {
			return nil
		}
		select {
		case <-poll:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
