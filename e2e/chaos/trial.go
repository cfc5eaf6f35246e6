package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	"tony/internal/watch"
)

const (
	// patience bounds each wait. Only a failing run meets it.
	patience  = 2 * time.Minute
	heartbeat = 200 * time.Millisecond
	// A step takes a little over 0.1 s, and so a checkpoint comes each second.
	pace = "--pause 0.1 --every 10"
)

// trial is the job that the faults strike.
type trial struct {
	*user
	deadlines
	// ctx ends with the first check that fails.
	ctx   context.Context
	abort context.CancelCauseFunc
	id    string
	view  watch.Value[view]
	// client is the one that is attached, and exit brings its end.
	client *exec.Cmd
	exit   chan error
	// settled is the gang as the last fault left it.
	settled       gang
	outcomes      []outcome
	mastersKilled int
	// random and repairs are of the fault under way. A repair waits until training is back.
	random  *rand.Rand
	repairs []func() error
}

// outcome is what happened between a fault and the first step beyond all earlier ones.
type outcome struct {
	kind
	// repaired is when the gang was whole again.
	began, repaired time.Time
	elapsed         time.Duration
	// gained counts the steps by which training advanced in that time, and redone those that it did twice.
	gained, redone int
}

func (t *trial) stepsFile() string { return filepath.Join(t.cluster.Dir, "steps") }

func beginTrial(ctx context.Context, u *user, d deadlines) (t *trial, err error) {
	t = &trial{user: u, deadlines: d}
	t.ctx, t.abort = context.WithCancelCause(ctx)
	t.view.Update(func(v *view) { v.reached = map[string]int{} })
	go func() { t.abort(monitor(t.ctx, u.cluster, &t.view)) }()
	// Nobody knows yet how many steps the faults will take, so each start reads the number anew.
	if err := os.WriteFile(t.stepsFile(), []byte("1000000000"), 0o644); err != nil {
		return nil, err
	}
	flags := []string{"--min-workers", fmt.Sprint(fewestRanks)}
	for _, setting := range []string{
		"am.retry-count=10000", "application.fault-retries=10000", "application.hang-timeout=" + d.hang.String(), "task.stop-grace-period=" + d.grace.String(),
		fmt.Sprint("task.heartbeat-interval-ms=", heartbeat.Milliseconds()), fmt.Sprint("task.max-missed-heartbeats=", int(d.lease/heartbeat)),
	} {
		flags = append(flags, "--conf", "tony."+setting)
	}
	if err := t.attach(u.training(fmt.Sprintf("--checkpoint disturbed.pt --steps $(cat '%s') %s", t.stepsFile(), pace), flags...)...); err != nil {
		return nil, err
	}
	// The elastic role may start small, and so restart once.
	if t.settled, err = t.awaitGang("the job trains", func(g gang) bool { return (g.training() && len(g) == ranks) || len(t.current().reached) > 2 }); err != nil {
		return nil, err
	}
	if !t.settled.training() {
		return nil, errors.New("the job keeps restarting before any fault")
	}
	said, err := os.ReadFile(u.log.Name())
	t.id = regexp.MustCompile(`application_\d+_\d+`).FindString(string(said))
	t.note("%s is training", t.id)
	return t, err
}

// attach starts a client that follows the job.
func (t *trial) attach(args ...string) error {
	client, exit := t.command(t.ctx, args...), make(chan error, 1)
	client.Stdout = t.log
	if err := client.Start(); err != nil {
		return err
	}
	t.client, t.exit = client, exit
	go func() { exit <- client.Wait() }()
	return nil
}

func (t *trial) current() view {
	v, _ := t.view.Get()
	return v
}

// await repeats a check until it holds. The job must not end meanwhile.
func (t *trial) await(what string, holds func() bool) error {
	for deadline := time.After(patience); !holds(); {
		select {
		case <-time.After(lookInterval):
		case <-t.ctx.Done():
			return context.Cause(t.ctx)
		case err := <-t.exit:
			return cmp.Or(context.Cause(t.ctx), fmt.Errorf("the client ended (%w) before %s", cmp.Or(err, errors.New("with success")), what))
		case <-deadline:
			return fmt.Errorf("gave up waiting until %s; the ranks are %v", what, t.current().gang)
		}
	}
	return nil
}

func (t *trial) sleep(d time.Duration) error {
	until := time.Now().Add(d)
	return t.await("a pause was over", func() bool { return time.Now().After(until) })
}

// sleepUpTo lets a fault fall anywhere within a span.
func (t *trial) sleepUpTo(d time.Duration) error {
	return t.sleep(time.Duration(t.random.Int64N(int64(d))))
}

func (t *trial) awaitGang(what string, holds func(gang) bool) (g gang, err error) {
	err = t.await(what, func() bool {
		g = t.current().gang
		return holds(g)
	})
	return g, err
}

func (t *trial) awaitSize(size int) (gang, error) {
	return t.awaitGang(fmt.Sprintf("%d ranks train", size), func(g gang) bool { return g.training() && len(g) == size })
}

// awaitRestart waits for new ranks to start, though not for their first step.
func (t *trial) awaitRestart() (gang, error) {
	return t.awaitGang("the ranks restart", func(g gang) bool { return len(g) > 0 && len(g) == g[0].of && !g.sharesAProcessWith(t.settled) })
}

// undergo strikes, waits until training is back, repairs what the fault broke, and waits until the gang is whole.
func (t *trial) undergo(fault planned) error {
	t.random, t.repairs = rand.New(rand.NewPCG(fault.seed, 0)), nil
	if err := t.sleepUpTo(time.Second); err != nil {
		return err
	}
	before := t.current().gang
	if !slices.Equal(before.pids(), t.settled.pids()) {
		return fmt.Errorf("the ranks changed before it struck, from %v to %v", t.settled, before)
	}
	t.note("%d: %s", len(t.outcomes)+1, fault.name)
	if err := fault.strike(t); err != nil {
		return err
	}
	o, err := t.awaitRecovery(fault.kind, before)
	if err != nil {
		return err
	}
	t.note("    %.1f s lost, %d steps done again", t.lost(o).Seconds(), o.redone)
	for _, repair := range t.repairs {
		if err := repair(); err != nil {
			return err
		}
	}
	t.settled, err = t.awaitSize(ranks)
	o.repaired = time.Now()
	t.outcomes = append(t.outcomes, o)
	return err
}

func (t *trial) awaitRecovery(k kind, before gang) (outcome, error) {
	struck := time.Now()
	var reached int
	after, err := t.awaitGang("training is back", func(g gang) bool {
		if k.effect == unnoticed {
			return !slices.Equal(g.pids(), before.pids()) || g[0].at.After(struck)
		}
		// The old ranks may train on for a while, until the fault is known.
		reached = t.current().reached[before[0].attempt]
		return g.training() && !g.sharesAProcessWith(before) && g[0].step > reached
	})
	if err != nil {
		return outcome{}, err
	}
	if k.effect == unnoticed && !slices.Equal(after.pids(), before.pids()) {
		return outcome{}, fmt.Errorf("the ranks changed, from %v to %v", before, after)
	}
	o := outcome{kind: k, began: before[0].at, elapsed: after[0].at.Sub(before[0].at), gained: after[0].step - before[0].step}
	if k.effect != unnoticed {
		o.redone = max(0, reached+1-after[0].first)
	}
	if k.effect == warned && o.redone > 0 {
		return o, fmt.Errorf("the ranks had notice, yet went back from step %d to %d", reached, after[0].first-1)
	}
	return o, nil
}

// lost is an outcome's time, less what its steps take anyway.
func (t *trial) lost(o outcome) time.Duration {
	return max(0, o.elapsed-time.Duration(o.gained)*median(t.current().stepTimes))
}

// finish gives the job an end, which takes one more restart, and returns the number of its last step.
func (t *trial) finish() (steps int, err error) {
	steps = t.current().gang[0].step + 30
	if err := os.WriteFile(t.stepsFile(), fmt.Append(nil, steps), 0o644); err != nil {
		return 0, err
	}
	t.note("one more restart, to end at step %d", steps)
	if err := syscall.Kill(t.settled[0].pid, syscall.SIGKILL); err != nil {
		return 0, err
	}
	select {
	case err = <-t.exit:
	case <-time.After(patience):
		err = errors.New("it is still running")
	}
	if err = cmp.Or(context.Cause(t.ctx), err); err != nil {
		return 0, fmt.Errorf("the job did not succeed: %w", err)
	}
	t.abort(nil)
	return steps, nil
}
