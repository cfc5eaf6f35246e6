package appmaster

import (
	"net"
	"sync"
	"sync/atomic"

	"tony/appmaster/core"
	"tony/internal/api"
	"tony/internal/watch"
)

// executor is what the control port knows of one container.
type executor struct {
	api.Placement
	order watch.Value[core.Order]
	// heard is set at its first report, and left once it has said what output it leaves unsent.
	heard, left atomic.Bool
	reading     atomic.Pointer[api.Reading]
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
	e := &executor{Placement: api.Placement{Task: launch.Task, Container: launch.Container.ID, Host: launch.Container.Host}}
	e.order.Set(core.Order{Epoch: launch.Epoch, Action: api.Prepare})
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.byContainer == nil {
		x.byContainer, x.byTask = map[string]*executor{}, map[api.TaskID]*executor{}
	}
	x.byContainer[e.Container], x.byTask[e.Task] = e, e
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

// liveTasks is in no order.
func (x *executors) liveTasks() (tasks []api.LiveTask) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, e := range x.byTask {
		if e.live() {
			tasks = append(tasks, api.LiveTask{Placement: e.Placement, Reading: e.reading.Load()})
		}
	}
	return tasks
}
