package appmaster

import (
	"sync"

	"tony/appmaster/core"
	"tony/internal/api"
	"tony/internal/watch"
)

// executor is what the control port knows of one container.
type executor struct {
	container string
	task      api.TaskID
	order     watch.Value[core.Order]
}

// executors is written by the event loop and read by request handlers.
type executors struct {
	mu          sync.RWMutex
	byContainer map[string]*executor
}

func (x *executors) add(launch core.Launch) {
	e := &executor{container: launch.Container.ID, task: launch.Task}
	e.order.Set(core.Order{Epoch: launch.Epoch, Action: api.Prepare})
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.byContainer == nil {
		x.byContainer = map[string]*executor{}
	}
	x.byContainer[e.container] = e
}

func (x *executors) get(container string) *executor {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.byContainer[container]
}
