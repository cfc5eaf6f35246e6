package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/watch"
	"tony/yarnrpc"
)

const (
	masterCommand = "exec " + api.BinaryName + " appmaster 1><LOG_DIR>/amstdout.log 2><LOG_DIR>/amstderr.log"
	// killerSaid ends the ResourceManager's own words in the diagnostics of a killed job.
	killerSaid = " with diagnostic message: "
	// quickCall bounds the calls that a healthy ResourceManager answers from memory.
	quickCall = 8 * time.Second
	slowCall  = 2 * time.Minute
)

type yarnManager struct {
	hadoop *conf.Hadoop
	rpc    *yarnrpc.Client
}

func (y *yarnManager) close() { y.rpc.Close() }

// explain adds the remedy to a call's error.
func (y *yarnManager) explain(err error) error {
	if errors.Is(err, yarnrpc.ErrUnavailable) {
		return fmt.Errorf("the ResourceManager is %w; check that it is running, and its address in %s/yarn-site.xml", err, y.hadoop.Dir)
	}
	return err
}

func (y *yarnManager) launch(ctx context.Context, plan api.Plan, binary, planFile api.File) error {
	ctx, cancel := context.WithTimeout(ctx, slowCall)
	defer cancel()
	id, err := yarnrpc.ParseApplicationID(plan.ID)
	if err != nil {
		return err
	}
	job := plan.Job
	err = y.rpc.Submit(ctx, yarnrpc.Submission{
		ID: id, Name: job.Name, Type: job.Type, Queue: job.Queue, Tags: job.Tags, Label: job.NodeLabel, MasterLabel: job.MasterLabel,
		MaxAttempts: 1, // a second master could not adopt the first one's tasks
		Resources:   yarnrpc.Resources(job.Master),
		Master:      yarnrpc.Launch{Command: masterCommand, Environment: job.MasterRuntime, Files: []yarnrpc.File{yarnrpc.File(binary), yarnrpc.File(planFile)}},
	})
	if err != nil {
		return y.explain(fmt.Errorf("YARN did not take the job: %w", err))
	}
	// The scheduler gives its answer only after the call has returned.
	for start := time.Now(); ; {
		report, err := y.rpc.Report(ctx, id)
		switch {
		case err != nil:
			return y.explain(err)
		case report.State == "FAILED":
			return fmt.Errorf("YARN rejected the job: %s", strings.TrimSpace(report.Diagnostics))
		case report.State != "NEW" && report.State != "NEW_SAVING" && report.State != "SUBMITTED":
			return nil
		}
		if err := watch.Sleep(ctx, watch.PollPause(time.Since(start))); err != nil {
			return err
		}
	}
}

func (y *yarnManager) report(ctx context.Context, id string) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, quickCall)
	defer cancel()
	parsed, err := yarnrpc.ParseApplicationID(id)
	if err != nil {
		return Status{}, err
	}
	report, err := y.rpc.Report(ctx, parsed)
	if errors.Is(err, yarnrpc.ErrNotFound) {
		return Status{}, fmt.Errorf("%w %s; tony list shows the cluster's jobs, and --local selects this machine's", ErrUnknownJob, id)
	}
	return statusOf(report), y.explain(err)
}

func statusOf(r yarnrpc.Report) Status {
	s := Status{ID: r.ID.String(), Name: r.Name, User: r.User, Queue: r.Queue, State: r.State, Started: r.Started, Finished: r.Finished}
	s.Diagnostics, s.History = api.SplitDiagnostics(r.Diagnostics)
	s.concluded = r.State == "FINISHED"
	if r.MasterPort > 0 {
		s.master = net.JoinHostPort(r.MasterHost, strconv.Itoa(r.MasterPort))
	}
	switch {
	case r.State == "FINISHED" && (r.FinalStatus == api.StateSucceeded || r.FinalStatus == api.StateKilled):
		s.State = r.FinalStatus
	case r.State == "FINISHED":
		s.State = api.StateFailed
	case r.State == "KILLED" && strings.Contains(s.Diagnostics, killerSaid):
		_, s.Diagnostics, _ = strings.Cut(s.Diagnostics, killerSaid)
	case r.State == "FAILED":
		s.Diagnostics = "the application master failed; YARN says:\n" + s.Diagnostics
	}
	return s
}

func (y *yarnManager) list(ctx context.Context, user string) (jobs []Status, err error) {
	// A cheap call first, so that a dead ResourceManager is reported quickly.
	if _, err := y.resourceTypes(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, slowCall)
	defer cancel()
	applicationType, err := setting(y.hadoop, "tony.application.type")
	if err != nil {
		return nil, err
	}
	filter := yarnrpc.Filter{Types: []string{applicationType}}
	if user != "" {
		filter.Users = []string{user}
	}
	reports, err := y.rpc.Reports(ctx, filter)
	for _, report := range reports {
		jobs = append(jobs, statusOf(report))
	}
	return jobs, y.explain(err)
}

func (y *yarnManager) resourceTypes(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, quickCall)
	defer cancel()
	types, err := y.rpc.ResourceTypes(ctx)
	return types, y.explain(err)
}

func (y *yarnManager) kill(ctx context.Context, id, diagnostics string) error {
	ctx, cancel := context.WithTimeout(ctx, slowCall)
	defer cancel()
	parsed, err := yarnrpc.ParseApplicationID(id)
	if err != nil {
		return err
	}
	return y.explain(y.rpc.Kill(ctx, parsed, diagnostics))
}

// setting reads one key as a job submitted from here, with no flags, would have it.
func setting(hadoop *conf.Hadoop, key string) (string, error) {
	config, err := conf.Layer(hadoop, conf.Request{})
	if err != nil {
		return "", err
	}
	value, err := config.Get(key)
	return strings.TrimSpace(value), err
}
