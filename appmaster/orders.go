package appmaster

import (
	"context"

	"tony/appmaster/core"
	"tony/internal/api"
	"tony/internal/framework"
)

// nextOrders waits for an order past one version, or a call past one id.
func (m *master) nextOrders(ctx context.Context, e *executor, after, called int) api.Orders {
	for {
		current, reordered := e.order.Get()
		pending, rung := e.calls.Get()
		orders := api.Orders{Order: current.ForExecutor()}
		for _, c := range pending.waiting {
			if c.ID > called {
				orders.Calls = append(orders.Calls, c.Call)
			}
		}
		if orders.Version() > after && orders.Action == api.Run {
			orders.Order = m.orderToRun(ctx, e, current)
			return orders
		}
		if orders.Version() > after || len(orders.Calls) > 0 || ctx.Err() != nil {
			return orders
		}
		select {
		case <-reordered:
		case <-rung:
		case <-ctx.Done():
		}
	}
}

// orderToRun builds the environment here, off the event loop, since that can be large.
func (m *master) orderToRun(ctx context.Context, e *executor, order core.Order) api.Order {
	job := m.plan.Job
	task := framework.Task{TaskID: order.Task, Start: order.Start, JobID: m.plan.ID, MasterHost: m.endpoint.Host, MasterPort: m.endpoint.Port, Token: m.secret.TaskToken()}
	if framework.NeedsRendezvous(job) {
		var err error
		if task.RendezvousPort, err = m.rendezvous.open(round{order.GangEpoch, job.Role(order.Task.Role).Stage}); err != nil {
			m.post(ctx, core.StartFailed{Container: e.Container, Error: "the application master cannot open the rendezvous port: " + err.Error()})
			return api.Order{}
		}
	}
	run := order.ForExecutor()
	run.Processes = framework.Processes(job, task)
	return run
}
