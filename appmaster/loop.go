package appmaster

import (
	"context"
	"errors"
	"time"

	"tony/appmaster/core"
	"tony/internal/api"
	"tony/internal/process"
	"tony/internal/store"
)

// The loop wakes at least once in each pulse, so a gap of stall means that this process was not running.
const (
	pulse = time.Second
	stall = 3 * time.Second
)

// govern runs the job from wherever it stands. An error means that the job is no longer this master's.
func (m *master) govern(ctx context.Context, stores *store.Stores) (api.Result, error) {
	ctx, depose := context.WithCancelCause(ctx)
	defer depose(nil)
	if m.allocator.served.Set(time.Now()); m.replaceable() {
		go func() { depose(m.awaitSuccessor(ctx, stores)) }()
	}
	var err error
	if !m.succeeds {
		m.machine = core.New(m.plan.Job, time.Now())
	} else if m.machine, err = m.inherit(ctx, stores); ctx.Err() != nil || errors.Is(err, ErrDismissed) {
		return api.Result{}, errors.Join(err, context.Cause(ctx))
	} else if err != nil {
		return cannotInherit(err), nil
	}
	if m.plan.Job.UsesLayout() {
		m.allocator.serving = m.machine.Serving
	}
	go m.keepSaving(ctx, stores)
	return m.loop(ctx)
}

func (m *master) loop(ctx context.Context) (api.Result, error) {
	ticker := time.NewTicker(pulse)
	defer ticker.Stop()
	awake := time.Now()
	step := func(events ...core.Event) {
		now := time.Now()
		if now.Sub(awake) > stall {
			m.machine.Step(now, core.Stalled{})
		}
		for _, e := range events {
			m.machine.Step(now, e)
		}
		awake = now
	}
	// Under load, one round of acting serves all the events that wait.
	catchUp := func() {
		for range len(m.events) {
			step(<-m.events)
		}
	}
	for {
		ready := m.machine.Ready()
		m.act(ctx, ready)
		if ready.Result != nil {
			return *ready.Result, nil
		}
		select {
		case e := <-m.events:
			step(e)
			catchUp()
		case a := <-m.allocator.answers:
			events := m.allocator.accept(a)
			if errors.Is(a.err, ErrDismissed) || ctx.Err() != nil {
				return api.Result{}, errors.Join(a.err, context.Cause(ctx))
			}
			for _, text := range a.update.Notes {
				m.note(text)
			}
			step(events...)
		case c := <-m.allocator.stopped:
			m.release(c)
		case <-alarm(m.allocator.poll(ctx, ready.Demand)):
		case <-alarm(ready.WakeAt):
			// Reports go first, or a master that has been busy would declare everyone dead.
			catchUp()
			step(core.Tick{})
		case <-ticker.C:
			step()
		case <-ctx.Done():
			return api.Result{}, context.Cause(ctx)
		}
	}
}

// alarm never rings for the zero time.
func alarm(at time.Time) <-chan time.Time {
	if at.IsZero() {
		return nil
	}
	return time.After(time.Until(at))
}

func (m *master) act(ctx context.Context, ready core.Ready) {
	m.stopwatch.heed(ready, time.Since(process.Born))
	if ready.Save != nil {
		m.saver.next <- *ready.Save
	}
	for _, launch := range ready.Adopt {
		m.executors.add(launch)
	}
	for _, launch := range ready.Start {
		m.executors.add(launch)
	}
	m.launcher.starts.add(ctx, ready.Start)
	for _, order := range ready.Orders {
		m.executors.pass(order)
	}
	m.launcher.stops.add(ctx, ready.Stop)
	m.release(ready.Release...)
	m.plotter.flush(ready.Records)
	m.chronicle.record(ready.Records...)
	m.account(ctx, ready)
	for _, text := range ready.Notes {
		m.note(text)
	}
	m.lender.heed(ready)
}

// post hands an event to the loop, unless the job has ended.
func (m *master) post(ctx context.Context, e core.Event) {
	select {
	case m.events <- e:
	case <-ctx.Done():
	}
}
