package crowd

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"sync"
	"time"

	"tony/internal/api"
	"tony/internal/checkpoint"
	"tony/internal/link"
	"tony/internal/watch"
)

// Job is one that is under way. Call its methods one at a time.
type Job struct {
	options Options
	dir     string
	plan    api.Plan
	cluster *cluster
	master  *master
	masters int

	starting watch.Turns
	script   watch.Value[script]
	// rounds counts the times that every task has started.
	rounds watch.Value[int]
	// seen is what the watching client has been told.
	seen         watch.Value[api.Journal]
	stopWatching context.CancelFunc

	mu              sync.Mutex
	starts, reports int
	// longestSilence is the most of its lease that any executor has used.
	longestSilence time.Duration

	looking sync.Mutex
	folder  checkpoint.Reader
}

// script says how commands end: the last task fails that many times, and that many of the last tasks succeed.
type script struct{ failures, finished int }

// Prepare stages a job in dir, and starts its cluster. Close it afterwards.
func Prepare(dir string, options Options) (j *Job, err error) {
	j = &Job{options: options, dir: dir, starting: watch.NewTurns(maxStarting, time.Minute), folder: checkpoint.Reader{Dir: os.DirFS(jobDir(dir))}}
	if j.cluster, err = startCluster(options.Tasks, j.execute); err != nil {
		return nil, err
	}
	if j.plan, err = writePlan(dir, j.cluster.address(), options); err != nil {
		j.cluster.close()
		return nil, err
	}
	watching, stop := context.WithCancel(context.Background())
	j.stopWatching = stop
	go j.watch(watching)
	return j, nil
}

// Close ends whatever is left of the job.
func (j *Job) Close() {
	if j.stopWatching(); j.master != nil {
		j.master.kill()
	}
	j.cluster.close()
}

// Launch starts the master, and returns once every task has been told to run.
func (j *Job) Launch(ctx context.Context) error {
	if err := j.nextMaster(); err != nil {
		return err
	}
	return await(ctx, j, &j.rounds, func(rounds int) bool { return rounds > 0 })
}

// Restart fails one task, and returns once every task has been told to run again.
func (j *Job) Restart(ctx context.Context) error {
	before, _ := j.rounds.Get()
	j.script.Update(func(s *script) { s.failures++ })
	return await(ctx, j, &j.rounds, func(rounds int) bool { return rounds > before })
}

// Finish has every task succeed, and returns once the master has exited.
func (j *Job) Finish(ctx context.Context) error {
	j.script.Update(func(s *script) { s.finished = j.options.Tasks })
	select {
	case <-j.master.exited:
	case <-ctx.Done():
		return j.explain(ctx.Err())
	}
	if j.master.err != nil {
		return j.explain(j.master.err)
	}
	if seen, _ := j.seen.Wait(ctx, func(s api.Journal) bool { return s.Result != nil }); seen.Result == nil || seen.Result.State != api.StateSucceeded {
		return j.explain(errors.New("the job did not succeed"))
	}
	return nil
}

func (j *Job) nextMaster() error {
	next, err := startMaster(j.options.Tony, j.dir, j.masters+1)
	if err == nil {
		j.master, j.masters = next, j.masters+1
	}
	return err
}

// await fails if the master exits first.
func await[T any](ctx context.Context, j *Job, value *watch.Value[T], ready func(T) bool) error {
	for {
		current, changed := value.Get()
		if ready(current) {
			return nil
		}
		select {
		case <-changed:
		case <-j.master.exited:
			return j.explain(errors.Join(errors.New("the master has exited"), j.master.err))
		case <-ctx.Done():
			return j.explain(ctx.Err())
		}
	}
}

func (j *Job) explain(err error) error {
	log, _ := os.ReadFile(j.master.command.Stderr.(*os.File).Name())
	return fmt.Errorf("%w; the master's log ends:\n%s", err, log[max(0, len(log)-2000):])
}

// watch reads the feed, as tony submit does.
func (j *Job) watch(ctx context.Context) {
	for next := int64(0); watch.Sleep(ctx, 20*time.Millisecond) == nil; {
		client := link.NewClient(j.ownerAccess())
		var feed api.Feed
		for ; feed.Result == nil && client.Call(ctx, fmt.Sprintf("%s?after=%d", api.RouteFeed, next), nil, &feed) == nil; next, feed.Items = feed.Next, nil {
			j.seen.Update(func(s *api.Journal) {
				for _, item := range feed.Items {
					s.Notes = append(s.Notes, item.Note)
				}
				s.Result = feed.Result
			})
		}
		if client.Close(); feed.Result != nil {
			return
		}
	}
}

func (j *Job) ownerAccess() api.Access {
	j.cluster.mu.Lock()
	defer j.cluster.mu.Unlock()
	return link.Secret(j.plan.Secret).Access(net.JoinHostPort(loopback, strconv.Itoa(int(j.cluster.master.GetRpcPort()))), link.Owner)
}

// savedAddress is where the latest checkpoint says that the master is.
func (j *Job) savedAddress() string {
	j.looking.Lock()
	defer j.looking.Unlock()
	saved, _, _ := j.folder.Read() // the executor looks again
	return saved.Address
}

func (j *Job) countStart() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.starts++; j.starts%j.options.Tasks == 0 {
		j.rounds.Set(j.starts / j.options.Tasks)
	}
}

func (j *Job) countReport(lastAnswered time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.reports++; !lastAnswered.IsZero() {
		j.longestSilence = max(j.longestSilence, time.Since(lastAnswered))
	}
}

func (j *Job) counts() (reports int, longestSilence time.Duration) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.reports, j.longestSilence
}
