package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"tony/conf"
	"tony/yarnrpc"
)

// The values of [Check.Result].
const (
	Passed  = "ok"
	Doubted = "warning"
	Broken  = "failed"
	Skipped = "skipped"
)

// Check is one finding of [Examine]. Its JSON form is what tony doctor prints.
type Check struct {
	Name   string `json:"name"`
	Result string `json:"result"`
	// Detail says what was found and, if that is bad, what to do.
	Detail string `json:"detail"`
}

// doubt is a finding that need not keep a job from running.
type doubt struct{ error }

func doubtf(format string, args ...any) error { return doubt{fmt.Errorf(format, args...)} }

type doctor struct {
	request conf.Request
	hadoop  *conf.Hadoop
	config  *conf.Config
	// tiny is the job that tinyJob asks for, and so has the settings as a submission reads them.
	tiny    conf.Job
	cluster *Cluster
	yarn    *yarnManager
	types   []string
	nodes   []yarnrpc.Node
}

// Examine checks what a job needs of the cluster, and reports each finding as it is made. It writes
// and removes one small file in the user's home and in the history folder. With run, it submits a tiny job too.
func Examine(ctx context.Context, request conf.Request, run bool, report func(Check)) {
	d := &doctor{request: request}
	steps := []struct {
		name  string
		needs []string
		check func(context.Context) (string, error)
	}{
		{"configuration", nil, d.configuration},
		{"credentials", []string{"configuration"}, d.credentials},
		{"ResourceManager", []string{"credentials"}, d.resourceManager},
		{"HDFS", []string{"credentials"}, d.hdfs},
		{"queue", []string{"ResourceManager"}, d.queue},
		{"GPU type", []string{"ResourceManager"}, d.gpuType},
		{"calculator", []string{"ResourceManager"}, d.calculator},
		{"history", []string{"HDFS"}, d.history},
		{"Hive", []string{"credentials"}, d.hive},
		{"job", []string{"queue", "HDFS"}, d.job},
	}
	if !run {
		steps = steps[:len(steps)-1]
	}
	// blocker gives the failed step that keeps each from being of use.
	blocker := map[string]string{}
	for _, step := range steps {
		if step.name == "Hive" && !d.hasHive() {
			continue
		}
		for _, needed := range step.needs {
			blocker[step.name] = cmp.Or(blocker[step.name], blocker[needed])
		}
		if blocker[step.name] != "" {
			report(Check{step.name, Skipped, "mend " + blocker[step.name] + " first"})
			continue
		}
		detail, err := step.check(ctx)
		if ctx.Err() != nil {
			report(Check{step.name, Broken, "interrupted"})
			break
		}
		result := Passed
		if _, mild := errors.AsType[doubt](err); mild {
			result, detail = Doubted, err.Error()
		} else if err != nil {
			result, detail, blocker[step.name] = Broken, err.Error(), step.name
		}
		report(Check{step.name, result, strings.Join(strings.Fields(detail), " ")})
	}
	if d.cluster != nil {
		_ = d.cluster.Close() // only connections are lost
	}
}
