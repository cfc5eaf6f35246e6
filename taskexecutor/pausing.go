package taskexecutor

import (
	"context"
	"slices"
	"syscall"
	"time"

	"tony/internal/api"
)

// awaitTurn holds back a guest's command until its host lets it work, or the order changes.
func (e *executor) awaitTurn(order api.Order) {
	if e.stay.Guest {
		current, stop := context.WithCancel(context.Background())
		defer stop()
		go func() {
			e.awaitOrder(current, order)
			stop()
		}()
		e.rest(current)
	}
}

// pace pauses and resumes a guest's command, and calls timedOut when any command has had its time, pauses aside.
// The function that it returns waits until running has ended, and nothing is paused.
func (e *executor) pace(running context.Context, timedOut func()) (await func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for left := e.ticket.ExecutionTimeout; e.work(running, &left, timedOut); {
			frozen := e.family.freeze()
			e.rest(running)
			thaw(frozen)
		}
	}()
	return func() { <-done }
}

// work reports whether it is a pause that ends it.
func (e *executor) work(running context.Context, left *time.Duration, timedOut func()) bool {
	began := time.Now()
	if e.ticket.ExecutionTimeout > 0 {
		defer time.AfterFunc(*left, timedOut).Stop()
	}
	e.stance.Wait(running, func(s stance) bool { return s != working })
	*left -= time.Since(began)
	return running.Err() == nil
}

func (e *executor) rest(running context.Context) {
	if s, _ := e.stance.Wait(running, func(s stance) bool { return s != probed }); s == paused {
		e.report.Update(func(r *api.Report) { r.Paused, r.PausedSince = true, time.Now() })
		e.stance.Wait(running, func(s stance) bool { return s == working })
		e.report.Update(func(r *api.Report) { r.Paused, r.PausedFor = false, r.PausedFor+time.Since(r.PausedSince) })
	}
}

// freeze stops the command's processes, and returns their ids, or those of their groups negated. The
// groups come first, since listing takes time. It lists again after each round, since one can fork meanwhile.
func (f *family) freeze() (frozen []int) {
	f.mu.Lock()
	for _, c := range f.current {
		if c.running.Err() == nil && syscall.Kill(-c.pid, syscall.SIGSTOP) == nil {
			frozen = append(frozen, -c.pid)
		}
	}
	f.mu.Unlock()
	const maxRounds = 20
	for round, before := 0, -1; round < maxRounds && len(frozen) > before; round++ {
		before = len(frozen)
		for _, p := range f.list(false) {
			if !p.Stopped && !slices.Contains(frozen, p.PID) {
				_ = syscall.Kill(p.PID, syscall.SIGSTOP) // it may have just ended
				frozen = append(frozen, p.PID)
			}
		}
	}
	return frozen
}

// thaw takes children first, so that no shell finds its own stopped.
func thaw(frozen []int) {
	for _, pid := range slices.Backward(frozen) {
		_ = syscall.Kill(pid, syscall.SIGCONT)
	}
}
