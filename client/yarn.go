package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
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
	// masterFailureWindow lets a long job outlive any number of masters, but not a run of them that die at once.
	masterFailureWindow = 10 * time.Minute
)

type yarnManager struct {
	hadoop   *conf.Hadoop
	identity hadoopauth.Identity
	rpc      *yarnrpc.Client
}

func (y *yarnManager) close() { y.rpc.Close() }

// quickly bounds a call, allowing for a failover, and for a KDC that has a dead replica.
func (y *yarnManager) quickly(ctx context.Context) (context.Context, context.CancelFunc) {
	if len(y.hadoop.ResourceManagers) > 1 || y.identity.Kerberos != nil {
		return context.WithTimeout(ctx, quickCall+ipc.Attended.Unproven)
	}
	return context.WithTimeout(ctx, quickCall)
}

// explain adds the remedy to a call's error.
func (y *yarnManager) explain(err error) error {
	switch {
	case errors.Is(err, yarnrpc.ErrDenied):
		return fmt.Errorf("%w; only a job's owner and the administrators may change it, and a queue's ACL says who may use it", err)
	case !errors.Is(err, yarnrpc.ErrUnavailable):
		return err
	case len(y.hadoop.ResourceManagers) > 1:
		return fmt.Errorf("no ResourceManager is active (%w); a standby refuses connections, so check that yarn.resourcemanager.ha.rm-ids in %s/yarn-site.xml lists them all, and see yarn rmadmin -getAllServiceState", err, y.hadoop.Dir)
	}
	return fmt.Errorf("the ResourceManager is %w; check that it is running and not a standby, and its address in %s/yarn-site.xml", err, y.hadoop.Dir)
}

func (y *yarnManager) launch(ctx context.Context, plan api.Plan, binary, planFile api.File, rights delegation) error {
	ctx, cancel := context.WithTimeout(ctx, slowCall)
	defer cancel()
	id, err := yarnrpc.ParseApplicationID(plan.ID)
	if err != nil {
		return err
	}
	job := plan.Job
	y.letListNodes(ctx, job, rights)
	files := []yarnrpc.File{yarnrpc.File(binary)}
	if rights.Secrets[api.PlanAlias] == nil {
		files = append(files, yarnrpc.File(planFile))
	}
	submission := yarnrpc.Submission{
		ID: id, Name: job.Name, Type: job.Type, Queue: job.Queue, Tags: withGPUTag(job), Label: job.NodeLabel, MasterLabel: job.MasterLabel,
		MaxAttempts: job.MasterAttempts, FailureWindow: masterFailureWindow, KeepContainers: true, Priority: job.Scheduling.Priority,
		Resources:  yarnrpc.Resources(job.Master),
		KeepTokens: rights.borrowed,
		Master: yarnrpc.Launch{
			Command: masterCommand, Environment: job.MasterRuntime, Files: files, Credentials: rights.Marshal(), Viewers: job.Viewers,
		},
	}
	// The scheduler gives its answer only after the call has returned. A failover before then loses the job.
	for start, known := time.Now(), false; ; {
		if !known {
			if err := y.rpc.Submit(ctx, submission); err != nil {
				return y.explain(fmt.Errorf("YARN did not take the job: %w", err))
			}
		}
		report, err := y.rpc.Report(ctx, id)
		switch known = !errors.Is(err, yarnrpc.ErrNotFound); {
		case !known:
		case err != nil:
			return y.explain(err)
		case report.State == "FAILED":
			return fmt.Errorf("YARN rejected the job: %s", rights.explainRejection(report.Diagnostics))
		case report.State != "NEW" && report.State != "NEW_SAVING" && report.State != "SUBMITTED":
			return nil
		}
		if err := watch.Sleep(ctx, watch.PollPause(time.Since(start))); err != nil {
			return fmt.Errorf("YARN has not accepted the job (%w); the ResourceManager may be unable to renew its tokens, or to save it", err)
		}
	}
}

func (y *yarnManager) report(ctx context.Context, id string) (Status, error) {
	ctx, cancel := y.quickly(ctx)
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
	if s.Diagnostics == "N/A" { // all that YARN tells one who may not view the job
		s.Diagnostics = ""
	}
	s.concluded, s.attempt, s.holdsContainer = r.State == "FINISHED", r.Attempt, r.Used.MemoryMB > 0
	if r.MasterPort > 0 {
		s.master = net.JoinHostPort(r.MasterHost, strconv.Itoa(r.MasterPort))
	}
	if r.State == api.StateAccepted {
		s.futurePage = r.TrackingURL
	}
	if r.State == Running && r.OriginalTrackingURL != "" {
		s.Page = r.TrackingURL
	}
	switch {
	case r.State == "FINISHED" && (r.FinalStatus == api.StateSucceeded || r.FinalStatus == api.StateKilled):
		s.State = r.FinalStatus
	case r.State == "FINISHED":
		s.State = api.StateFailed
	case r.State == "KILLED" && strings.Contains(s.Diagnostics, killerSaid):
		_, s.Diagnostics, _ = strings.Cut(s.Diagnostics, killerSaid)
	case r.State == "FAILED":
		s.Diagnostics = "the application master failed; YARN says:\n" + strings.TrimSpace(s.Diagnostics) + masterRemedy(r)
	}
	return s
}

func (y *yarnManager) list(ctx context.Context, f Filter) (jobs []Status, err error) {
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
	// YARN keeps only the start of a long type.
	filter := yarnrpc.Filter{Types: []string{fmt.Sprintf("%.20s", applicationType)}, Users: f.Users, States: yarnStates(f.States), Since: f.Since}
	reports, err := y.rpc.Reports(ctx, filter)
	for _, report := range reports {
		jobs = append(jobs, statusOf(report))
	}
	return jobs, y.explain(err)
}

func (y *yarnManager) resourceTypes(ctx context.Context) ([]string, error) {
	ctx, cancel := y.quickly(ctx)
	defer cancel()
	types, err := y.rpc.ResourceTypes(ctx)
	if errors.Is(err, yarnrpc.ErrTooOld) {
		return nil, fmt.Errorf("the cluster runs Hadoop %s, and tony needs 2.10 or newer, where YARN can count GPUs; use a newer cluster", cmp.Or(y.version(ctx), "2.9 or older"))
	}
	return types, y.explain(err)
}

// version is empty if the ResourceManager's web port, which alone tells it, cannot be read.
func (y *yarnManager) version(ctx context.Context) string {
	var page struct {
		ClusterInfo struct{ HadoopVersion string }
	}
	_ = y.fetchPage(ctx, "info", &page)
	return page.ClusterInfo.HadoopVersion
}

func (y *yarnManager) fetchPage(ctx context.Context, name string, page any) (err error) {
	for _, base := range y.hadoop.WebURLs {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		err = y.identity.CallWeb(ctx, hadoopauth.WebCall{Method: http.MethodGet, URL: base + "/ws/v1/cluster/" + name}, page)
		if cancel(); err == nil {
			break
		}
	}
	return err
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
