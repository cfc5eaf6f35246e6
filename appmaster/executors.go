package appmaster

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"tony/appmaster/core"
	"tony/internal/api"
	"tony/internal/watch"
)

// executor is what the control port knows of one container.
type executor struct {
	Container string
	// placed is nil until the core knows the container. Its task can change with the epoch.
	placed atomic.Pointer[api.Placement]
	order  watch.Value[core.Order]
	// heard is set at its first report, and left once it has said what output it leaves unsent.
	heard, left atomic.Bool
	reading     atomic.Pointer[api.Reading]
	paused      atomic.Bool
	lodging     atomic.Pointer[api.Lodging]
	calls       watch.Value[calls]
}

// calls are the sessions that wait for an executor.
type calls struct {
	lastID  int
	waiting []call
}

type call struct {
	api.Call
	answered chan<- net.Conn
	// abandoned is closed when the caller stops waiting.
	abandoned <-chan struct{}
}

func (e *executor) placement() api.Placement {
	return *cmp.Or(e.placed.Load(), &api.Placement{Container: e.Container})
}

func (e *executor) task() api.TaskID { return e.placement().Task }

// live reports whether the executor can serve a session.
func (e *executor) live() bool { return e.heard.Load() && !e.dismissed() }

func (e *executor) dismissed() bool {
	order, _ := e.order.Get()
	return order.Action == api.Leave
}

// executors is written by the event loop and read by request handlers.
type executors struct {
	mu          sync.RWMutex
	byContainer map[string]*executor
	// byTask holds each task's latest.
	byTask map[api.TaskID]*executor
}

func (x *executors) add(launch core.Launch) {
	e := x.admit(launch.Container.ID)
	e.order.Set(core.Order{Epoch: launch.Epoch, Action: api.Prepare, Task: launch.Task})
	x.assign(e, api.Placement{Task: launch.Task, Container: launch.Container.ID, Host: launch.Container.Host})
}

// admit adds a container if it is new, with an order that asks nothing of it.
func (x *executors) admit(container string) *executor {
	if e := x.get(container); e != nil {
		return e
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.byContainer == nil {
		x.byContainer, x.byTask = map[string]*executor{}, map[api.TaskID]*executor{}
	}
	x.byContainer[container] = cmp.Or(x.byContainer[container], &executor{Container: container})
	return x.byContainer[container]
}

func (x *executors) assign(e *executor, to api.Placement) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if old := e.placed.Swap(&to); old != nil && x.byTask[old.Task] == e {
		delete(x.byTask, old.Task)
	}
	x.byTask[to.Task] = e
}

// pass hands on an order, and with it any other task.
func (x *executors) pass(order core.Order) {
	e := x.admit(order.Container)
	if p := e.placement(); order.Action != api.Leave && order.Task != p.Task {
		p.Task = order.Task
		x.assign(e, p)
		e.heard.Store(false) // so that it is listed again
	}
	e.order.Set(order)
}

func (x *executors) get(container string) *executor {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.byContainer[container]
}

func (x *executors) of(task api.TaskID) *executor {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.byTask[task]
}

// all is in no order.
func (x *executors) all() []*executor {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return slices.Collect(maps.Values(x.byContainer))
}

// liveTasks is in no order.
func (x *executors) liveTasks() (tasks []api.LiveTask) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, e := range x.byTask {
		if e.live() {
			tasks = append(tasks, api.LiveTask{Placement: e.placement(), Reading: e.reading.Load(), Paused: e.paused.Load(), Lodging: e.lodging.Load()})
		}
	}
	return tasks
}
