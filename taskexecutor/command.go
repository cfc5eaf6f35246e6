package taskexecutor

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/process"
)

// leftoverGrace is for processes that outlive a command that ended by itself. It is short because
// the report of the command's end waits for it.
const leftoverGrace = 2 * time.Second

// shedDelay leaves the processors to commands that are starting. It is less than firstSample.
const shedDelay = 800 * time.Millisecond

// rank is one of the task's processes.
type rank struct {
	child   *child
	capture *capture
}

// rankEnded ends a run: either its process was the first to fail, or the last to succeed.
type rankEnded int

func (rankEnded) Error() string { return "a process ended" }

// runCommand runs the order's processes until all have succeeded, one has failed, the time is up,
// the order changes, or the lease ends.
func (e *executor) runCommand(leased context.Context, order api.Order, ports *heldPorts) api.Exit {
	envs := make([]environment, len(order.Processes))
	for i, p := range order.Processes {
		envs[i] = e.workdir.environment(p)
		e.devices.narrow(envs[i], i, len(envs))
	}
	ports.handOver(envs[0])
	if err := cmp.Or(e.workdir.makeResults(envs[0]), writeManifest(order)); err != nil {
		return failedToStart(err)
	}
	if leased.Err() != nil {
		return neverRan
	}
	running, end := context.WithCancelCause(leased)
	defer end(nil)
	e.markRestart(order)
	e.model.Set(&order.Processes[0])
	meter := e.startMeter(running, envs[0])
	logged, _ := e.output.written.Get()
	var ranks []rank
	var succeeded atomic.Int32
	for i, p := range order.Processes {
		r, err := e.startRank(p, envs[i], len(order.Processes) > 1)
		if err != nil {
			e.endRanks(leased, ranks, 0)
			return failedToStart(err)
		}
		slog.Info("started the command", "epoch", order.Epoch, "pid", r.child.pid)
		ranks = append(ranks, r)
		context.AfterFunc(r.child.running, func() {
			if r.child.exitCode() != 0 || int(succeeded.Add(1)) == len(order.Processes) {
				end(rankEnded(i))
			}
		})
	}
	awaitPace := e.pace(running, func() { end(context.DeadlineExceeded) })
	e.report.Update(func(r *api.Report) { r.Phase = api.Running })
	defer time.AfterFunc(shedDelay, process.ShedMemory).Stop() // from then on the executor mostly waits, perhaps for days

	next, _ := e.awaitOrder(running, order)
	why := context.Cause(running)
	end(nil)
	awaitPace()
	grace := e.ticket.StopGrace
	if !slices.ContainsFunc(ranks, func(r rank) bool { return r.child.running.Err() == nil }) {
		grace = min(grace, leftoverGrace)
	}
	var stack string
	if why == nil && next.Stacks {
		stack = e.dumpStacks(leased, ranks, envs[0])
	}
	first, _ := errors.AsType[rankEnded](why)
	exit := culprit(e.endRanks(leased, ranks, grace), int(first))
	exit.Stopped, exit.TimedOut = why == nil || errors.Is(why, errLeaseEnded), errors.Is(why, context.DeadlineExceeded)
	exit.Usage, exit.Stack = meter.total(), stack
	if e.ticket.Task.Role == conf.MasterRole {
		exit.ModelParams = e.output.modelParams(logged[api.Stdout])
	}
	return exit
}

// markRestart parts a command's log from that of the last one.
func (e *executor) markRestart(order api.Order) {
	switch e.ranAs {
	case api.TaskID{}:
	case order.Task:
		e.output.say("restart %d", order.Restarts)
	default:
		e.output.say("restart %d, as %s (above is %s)", order.Restarts, order.Task, e.ranAs)
	}
	e.ranAs = order.Task
}

func (e *executor) startRank(p api.Process, env environment, wholeLines bool) (r rank, err error) {
	program, words, err := resolveCommand(p.Command, env)
	if err == nil && len(p.Wrapper) > 0 {
		program, words, err = resolveCommand(conf.Command{Words: slices.Concat(p.Wrapper, []string{program}, words[1:])}, env)
	}
	if err != nil {
		return r, err
	}
	if r.capture, err = e.output.capture(wholeLines); err != nil {
		return r, err
	}
	if r.child, err = e.family.start(program, words, env.pairs(), r.capture.stdout, r.capture.stderr); err != nil {
		r.capture.finish()
	}
	return r, err
}

func (e *executor) endRanks(leased context.Context, ranks []rank, grace time.Duration) (exits []api.Exit) {
	e.family.stop(leased, grace)
	waiting, cancel := context.WithTimeout(context.Background(), killLimit)
	defer cancel()
	for _, r := range ranks {
		select {
		case <-r.child.running.Done():
		case <-waiting.Done():
		}
		exits = append(exits, api.Exit{Code: r.child.exitCode(), Stderr: r.capture.finish()})
	}
	e.family.forget()
	return exits
}

// culprit picks the exit that stands for the task: the first, unless that was only another's victim.
func culprit(exits []api.Exit, first int) api.Exit {
	const terminated = 128 + int(syscall.SIGTERM)
	ownFault := func(e api.Exit) bool { return e.Raised() || (e.Code != 0 && e.Code != terminated && !e.LostPeer()) }
	if other := slices.IndexFunc(exits, ownFault); other >= 0 && !ownFault(exits[first]) {
		first = other
	}
	if len(exits) > 1 {
		exits[first].LocalRank = &first
	}
	return exits[first]
}
