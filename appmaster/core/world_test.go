package core

import (
	"container/heap"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"tony/conf"
	"tony/internal/api"
)

// world is a model of YARN, the job's folder and the executors around a series of masters. Messages
// are delayed at random, so they overtake each other, and the scheduler sometimes grants too much.
type world struct {
	t      testing.TB
	rng    *rand.Rand
	job    conf.Job
	now    time.Time
	agenda agenda
	// verbose logs every event and decision.
	verbose bool
	// workTime is how long a tracked command runs.
	workTime time.Duration

	// m is nil while there is no master. What was on its way to or from a dead one is lost.
	m            *Machine
	master       int
	wakeAt       time.Time
	demand       Demand
	stalledUntil time.Time

	// saved is the job's folder, the newest last.
	saved                       []api.Checkpoint
	storeDownUntil, rmDownUntil time.Time
	// capacity is how many containers the cluster has room for, and refusals the chance that a node refuses one.
	capacity int
	refusals float64
	// held is what the ResourceManager counts as the job's, and news what it has yet to tell a master.
	held map[string]*simContainer
	news []Event

	all      []*simContainer
	byID     map[string]*simContainer
	commands map[api.TaskID]*simContainer
	ports    int
	// struck counts the faults by kind, and struckIdle those that found no command running.
	struckIdle int
	struck     [faultKinds]int
	check      invariants
	result     *api.Result
	trace      []api.Record
	steps      int
}

type appointment struct {
	at  time.Time
	seq int
	run func()
}

type agenda struct {
	items []appointment
	seq   int
}

func (a *agenda) Len() int      { return len(a.items) }
func (a *agenda) Swap(i, j int) { a.items[i], a.items[j] = a.items[j], a.items[i] }
func (a *agenda) Push(x any)    { a.items = append(a.items, x.(appointment)) }

func (a *agenda) Less(i, j int) bool {
	x, y := &a.items[i], &a.items[j]
	return x.at.Before(y.at) || (x.at.Equal(y.at) && x.seq < y.seq)
}

func (a *agenda) Pop() any {
	last := a.items[len(a.items)-1]
	a.items = a.items[:len(a.items)-1]
	return last
}

func newWorld(t testing.TB, job conf.Job, seed uint64) *world {
	w := &world{
		t: t, rng: rand.New(rand.NewPCG(seed, 0)), job: job, now: start, verbose: *replayed >= 0, master: 1, capacity: 1 << 30, workTime: 8 * time.Second,
		held: map[string]*simContainer{}, byID: map[string]*simContainer{}, commands: map[api.TaskID]*simContainer{},
	}
	w.check = newInvariants(w)
	w.m = New(job, start)
	w.carryOut(w.m.Ready())
	w.after(0, w.schedulerHeartbeat)
	return w
}

func (w *world) logf(format string, args ...any) {
	if w.verbose {
		w.t.Logf("%8.3f %s", w.now.Sub(start).Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *world) after(d time.Duration, run func()) {
	w.agenda.seq++
	heap.Push(&w.agenda, appointment{w.now.Add(d), w.agenda.seq, run})
}

func (w *world) within(d time.Duration, run func()) {
	w.after(time.Duration(w.rng.Int64N(int64(d))), run)
}

// forMaster is like within, for what does not outlast the current master, and waits while that is stalled.
func (w *world) forMaster(d time.Duration, run func()) {
	m := w.m
	var due func()
	due = func() {
		if m != nil && m == w.m && w.stalledUntil.After(w.now) {
			w.after(w.stalledUntil.Sub(w.now), due)
		} else if m != nil && m == w.m {
			run()
		}
	}
	w.within(d, due)
}

func (w *world) send(e Event) { w.forMaster(50*time.Millisecond, func() { w.step(e) }) }

func (w *world) awake() bool { return w.m != nil && !w.stalledUntil.After(w.now) }

func (w *world) step(e Event) {
	if w.steps++; w.m == nil {
		return
	}
	if !w.stalledUntil.IsZero() {
		w.stalledUntil = never
		w.m.Step(w.now, Stalled{})
	}
	if r, ok := e.(Reported); w.verbose && ok {
		w.logf("%s reports %s epoch %d phase %d %+v", r.Container, r.Report.Task, r.Report.Epoch, r.Report.Phase, r.Report.Exit)
	} else if w.verbose {
		w.logf("%T%+[1]v", e)
	}
	w.check.saw(e)
	w.m.Step(w.now, e)
	w.carryOut(w.m.Ready())
}

// runToEnd goes on past the result, until whatever was cut off has had time to stop.
func (w *world) runToEnd() api.Result {
	for w.result == nil {
		w.runNext()
	}
	for until := w.now.Add(w.job.HeartbeatDeadline + killMargin); len(w.commands) > 0 && w.now.Before(until); {
		w.runNext()
	}
	w.check.require(len(w.commands) == 0, "commands outlive the job: %v", slices.Collect(maps.Keys(w.commands)))
	return *w.result
}

func (w *world) runNext() {
	if w.now.Sub(start) > time.Hour {
		w.t.Fatal("the job never ends")
	}
	if wake := later(w.wakeAt, w.stalledUntil); w.m != nil && !w.wakeAt.IsZero() && !w.agenda.items[0].at.Before(wake) {
		w.now = later(w.now, wake)
		w.step(Tick{})
		return
	}
	next := heap.Pop(&w.agenda).(appointment)
	w.now = next.at
	next.run()
}

func (w *world) schedulerHeartbeat() {
	w.after(time.Second, w.schedulerHeartbeat)
	if !w.awake() || w.rmDownUntil.After(w.now) {
		return
	}
	for len(w.news) > 0 && w.m != nil {
		e := w.news[0]
		w.news = w.news[1:]
		w.step(e)
	}
	for i, missing := range slices.Clone(w.demand.Missing) {
		for n := min(missing, 1) * w.rng.IntN(missing+2); n > 0 && len(w.held) < w.capacity && w.m != nil; n-- {
			role := w.job.Roles[i]
			c := &simContainer{w: w, Container: Container{fmt.Sprint("c", len(w.all)+1), fmt.Sprint("host", w.rng.IntN(7)), role.Name, w.job.Ask(role)}}
			w.all, w.held[c.ID], w.byID[c.ID] = append(w.all, c), c, c
			w.step(Allocated{c.Container})
		}
	}
}

// complete is the ResourceManager's word, which a restart may make it repeat.
func (w *world) complete(c *simContainer, status int) {
	if c.host != nil {
		c.host.lodgerEnded(c.ID, status)
	} else if w.held[c.ID] != nil {
		delete(w.held, c.ID)
		for range 1 + w.rng.IntN(2) {
			w.news = append(w.news, Completed{c.ID, status, ""})
		}
	}
}

// reclaim is the ResourceManager's own decision, which the node hears of later, or never.
func (w *world) reclaim(c *simContainer, status int) {
	w.complete(c, status)
	w.within(time.Second, func() {
		if !c.nodeDown {
			c.die()
		}
	})
}

func (w *world) carryOut(r Ready) {
	if w.verbose {
		p := player{epochs: map[string]int{}, tasks: map[string]api.TaskID{}, storeDown: true, demand: describeDemand(w.demand), now: w.now}
		if p.print(r); p.out.Len() > 0 {
			w.logf("decides\n%s", &p.out)
		}
	}
	w.check.decided(r)
	w.wakeAt, w.demand, w.trace = r.WakeAt, r.Demand, append(w.trace, r.Records...)
	if r.Save != nil {
		w.save(*r.Save)
	}
	for _, l := range r.Start {
		if w.job.Role(l.Task.Role).IsColocated() {
			w.launch(w.lodge(l), l)
		} else {
			w.launch(w.byID[l.Container.ID], l)
		}
	}
	for _, o := range r.Orders {
		c := w.byID[o.Container]
		c.offered, c.offeredBy = o, w.master
		w.within(50*time.Millisecond, c.fetchOrder)
	}
	for _, stopped := range r.Stop {
		w.forMaster(time.Second, func() { w.stop(w.byID[stopped.ID]) })
	}
	for _, released := range r.Release {
		w.forMaster(time.Second, func() { w.reclaim(w.byID[released.ID], api.StatusLost) })
	}
	if r.Result != nil {
		w.result, w.m = r.Result, nil
		for _, c := range w.all {
			w.reclaim(c.outermost(), api.StatusAfterJob)
		}
	}
}

func (w *world) save(c api.Checkpoint) {
	w.forMaster(200*time.Millisecond, func() {
		if w.storeDownUntil.After(w.now) {
			w.save(c)
			return
		}
		c.Master, c.Sequence = w.master, len(w.saved)+1
		w.check.saving(c)
		w.saved = append(w.saved, c)
		w.send(Saved{})
	})
}

func (w *world) latest() api.Checkpoint {
	if len(w.saved) == 0 {
		return api.Checkpoint{Stage: int(slices.MinFunc(w.job.Roles, func(a, b conf.Role) int { return int(a.Stage - b.Stage) }).Stage)}
	}
	return w.saved[len(w.saved)-1]
}

func (w *world) launch(c *simContainer, l Launch) {
	if w.rng.Float64() < w.refusals {
		w.struck[refusal]++
		w.send(StartFailed{c.ID, "refused", w.rng.IntN(2) == 0 && c.host == nil})
		return
	}
	c.master, c.order = w.master, Order{Epoch: l.Epoch, Task: l.Task}
	w.forMaster(50*time.Millisecond, func() { w.within(2*time.Second, c.boot) })
}

// stop does what the master's loop does: it asks the node, and then gives the container back.
func (w *world) stop(c *simContainer) {
	if c.host != nil {
		if c.host.reachesMaster() && c.host.order.Action != api.Leave {
			c.exitProcess(-105)
			w.send(Gone{c.ID})
		}
		return
	}
	if !c.nodeDown {
		c.die()
		if w.rng.IntN(4) > 0 { // the node does not always say so in time
			w.send(Gone{c.ID})
		}
	}
	w.reclaim(c, api.StatusLost)
}

// killMaster has YARN start the next after a while, which can be longer than any deadline.
func (w *world) killMaster(damage bool) {
	if w.m == nil {
		return
	}
	w.m, w.stalledUntil = nil, never
	if damage = damage && len(w.saved) > 0; damage {
		w.saved = w.saved[:len(w.saved)-1]
		w.check.forgetful = true
	}
	var succeed func()
	succeed = func() {
		if w.storeDownUntil.After(w.now) || w.rmDownUntil.After(w.now) {
			w.after(time.Second, succeed)
			return
		}
		w.master++
		w.logf("master %d starts", w.master)
		w.check.newMaster()
		w.m = Resume(w.job, w.now, Inheritance{Master: w.master, Began: start, Saved: w.latest(), Outdated: damage})
		w.carryOut(w.m.Ready())
		for _, c := range w.all {
			if w.held[c.ID] != nil {
				w.step(Inherited{Container{ID: c.ID, Host: c.Host, Size: c.Size}})
			}
		}
	}
	w.within([]time.Duration{time.Second, 3 * w.job.HeartbeatDeadline}[w.rng.IntN(4)/3], succeed)
}
