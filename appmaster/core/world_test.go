package core

import (
	"container/heap"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"tony/conf"
	"tony/internal/api"
)

// fault is something that befalls one container.
type fault int

const (
	crash      fault = iota // the command exits 1
	portTaken               // the command finds its port in use
	freeze                  // the executor goes silent
	memoryKill              // the node signals the executor, and says why later
	vanish                  // the container dies without a word
	ownerKill               // the owner kills the job
	faultKinds
)

// world is a model of YARN and the executors around one Machine. Messages are delayed at random,
// so they overtake each other, and the scheduler sometimes grants too much.
type world struct {
	t       testing.TB
	rng     *rand.Rand
	job     conf.Job
	m       *Machine
	now     time.Time
	agenda  agenda
	wakeAt  time.Time
	missing []int
	// refuseStarts is the chance that a node refuses a container.
	refuseStarts float64

	granted  int
	nodes    map[string]*simContainer
	byTask   map[api.TaskID]*simContainer
	check    invariants
	result   *api.Result
	trace    []api.Record
	faults   int
	steps    int
	killSent bool
}

type simContainer struct {
	Container
	task         api.TaskID
	order        Order
	report       api.Report
	gone, frozen bool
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
	x, y := a.items[i], a.items[j]
	return x.at.Before(y.at) || (x.at.Equal(y.at) && x.seq < y.seq)
}

func (a *agenda) Pop() any {
	last := a.items[len(a.items)-1]
	a.items = a.items[:len(a.items)-1]
	return last
}

func newWorld(t testing.TB, job conf.Job, seed uint64) *world {
	w := &world{
		t: t, rng: rand.New(rand.NewPCG(seed, 0)), job: job, now: start,
		nodes: map[string]*simContainer{}, byTask: map[api.TaskID]*simContainer{},
	}
	w.check = newInvariants(w)
	w.m = New(job, start)
	w.carryOut(w.m.Ready())
	w.schedulerHeartbeat()
	return w
}

func (w *world) after(d time.Duration, run func()) {
	w.agenda.seq++
	heap.Push(&w.agenda, appointment{w.now.Add(d), w.agenda.seq, run})
}

func (w *world) within(d time.Duration, run func()) {
	w.after(time.Duration(w.rng.Int64N(int64(d))), run)
}

func (w *world) send(e Event) { w.within(50*time.Millisecond, func() { w.step(e) }) }

func (w *world) step(e Event) {
	w.steps++
	w.m.Step(w.now, e)
	w.check.saw(e)
	w.carryOut(w.m.Ready())
}

func (w *world) runToEnd() api.Result {
	for w.result == nil {
		if w.now.Sub(start) > time.Hour {
			w.t.Fatal("the job never ends")
		}
		if next := w.agenda.items[0]; w.wakeAt.IsZero() || next.at.Before(w.wakeAt) {
			w.now = heap.Pop(&w.agenda).(appointment).at
			next.run()
		} else {
			w.now = w.wakeAt
			w.step(Tick{})
		}
	}
	return *w.result
}

func (w *world) schedulerHeartbeat() {
	for i, role := range w.job.Roles {
		if w.missing[i] == 0 {
			continue
		}
		for range w.rng.IntN(w.missing[i] + 2) {
			w.granted++
			w.step(Allocated{Container{fmt.Sprint("c", w.granted), fmt.Sprint("host", w.granted%7), role.Name, role.Size}})
		}
	}
	w.after(time.Second, w.schedulerHeartbeat)
}

func (w *world) carryOut(r Ready) {
	w.check.decided(r)
	w.wakeAt, w.missing, w.result = r.WakeAt, slices.Clone(r.Demand.Missing), r.Result
	w.trace = append(w.trace, r.Records...)
	for _, l := range r.Start {
		c := &simContainer{Container: l.Container, task: l.Task, order: Order{Epoch: l.Epoch}, frozen: true}
		w.nodes[c.ID], w.byTask[l.Task] = c, c
		if w.rng.Float64() < w.refuseStarts {
			w.faults++
			w.send(StartFailed{c.ID, "refused", w.rng.IntN(2) == 0})
			continue
		}
		w.within(2*time.Second, func() {
			c.frozen, c.report = false, api.Report{Epoch: l.Epoch, Phase: api.Registered}
			w.executorHeartbeat(c)
			w.obey(c)
		})
	}
	for _, o := range r.Orders {
		c := w.nodes[o.Container]
		c.order = o
		w.within(50*time.Millisecond, func() { w.obey(c) })
	}
	for _, stopped := range r.Stop {
		// The cluster does not always confirm a kill.
		if c := w.nodes[stopped.ID]; w.rng.IntN(4) > 0 {
			w.within(time.Second, func() { w.complete(c, -105) })
		} else {
			c.gone = true
		}
	}
}

func (w *world) executorHeartbeat(c *simContainer) {
	if !c.gone && !c.frozen {
		w.send(Reported{c.ID, c.report})
		w.after(w.job.HeartbeatInterval, func() { w.executorHeartbeat(c) })
	}
}

func (w *world) tell(c *simContainer, phase api.Phase, exit *api.Exit) {
	c.report.Phase, c.report.Exit = phase, exit
	w.send(Reported{c.ID, c.report})
}

// obey acts on the container's latest order, as an executor does.
func (w *world) obey(c *simContainer) {
	order, phase := c.order, c.report.Phase
	over := order.Action >= api.Stop || order.Epoch > c.report.Epoch
	switch {
	case c.gone || c.frozen:
	case over && phase < api.Exited:
		w.within(time.Second, func() {
			w.exit(c, c.report.Epoch, api.Exit{Code: 143, Stopped: true}, over)
			w.obey(c)
		})
	case order.Action == api.Leave:
		w.tell(c, api.Left, c.report.Exit)
		w.complete(c, 0)
	case order.Epoch > c.report.Epoch:
		c.report.Epoch = order.Epoch
		w.tell(c, api.Registered, nil)
	case order.Action == api.Run && phase == api.Registered:
		w.check.commandStarts(c)
		w.tell(c, api.Running, nil)
		if w.job.Role(c.task.Role).Kind == conf.Tracked {
			w.after(5*time.Second+time.Duration(w.rng.Int64N(int64(time.Second))), func() { w.exit(c, order.Epoch, api.Exit{}, false) })
		}
	}
}

func (w *world) exit(c *simContainer, epoch int, exit api.Exit, ordered bool) bool {
	stale := c.report.Epoch != epoch || (ordered && c.order.Action < api.Stop && c.order.Epoch == epoch)
	if c.gone || c.frozen || stale || c.report.Phase >= api.Exited || (!ordered && c.report.Phase != api.Running) {
		return false
	}
	w.tell(c, api.Exited, &exit)
	return true
}

func (w *world) complete(c *simContainer, status int) {
	c.gone = true
	for range 1 + w.rng.IntN(2) { // a restarted ResourceManager repeats itself
		w.within(time.Second, func() { w.step(Completed{c.ID, status, ""}) })
	}
}

func (w *world) strike(task api.TaskID, f fault) {
	c := w.byTask[task]
	if f == ownerKill {
		w.killSent = true
		w.send(Kill{"killed"})
	}
	if c == nil || c.gone {
		return
	}
	switch f {
	case crash, portTaken:
		if !w.exit(c, c.report.Epoch, api.Exit{Code: 1, PortLost: f == portTaken}, false) {
			return
		}
	case freeze:
		if c.frozen {
			return
		}
		c.frozen = true
	case memoryKill:
		c.report.Interrupted = true
		w.tell(c, api.Exited, &api.Exit{Code: 143, Stopped: true})
		w.complete(c, -104)
	case vanish:
		w.complete(c, -100)
	}
	w.faults++
}
