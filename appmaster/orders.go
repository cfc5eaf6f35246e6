package appmaster

import (
	"context"
	"time"

	"tony/appmaster/core"
	"tony/internal/api"
	"tony/internal/framework"
	"tony/internal/watch"
)

// An order to run can list every task, in 300 KB. So only this many are being built and sent at a time.
const maxRunOrders, runOrderTurn = 32, time.Second

// briefing is what the orders to run share.
type briefing struct {
	memo  framework.Memo
	turns watch.Turns
}

func newBriefing() *briefing { return &briefing{turns: watch.NewTurns(maxRunOrders, runOrderTurn)} }

// nextOrders waits for an order past one version, or a call past one id. ctx must end once the answer is sent.
func (m *master) nextOrders(ctx context.Context, b *briefing, e *executor, after, called int) api.Orders {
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
			endTurn, err := b.turns.TakeUnless(ctx, reordered)
			if err != nil {
				return api.Orders{} // the executor asks again
			} else if endTurn == nil {
				continue
			}
			context.AfterFunc(ctx, endTurn)
			orders.Order = m.orderToRun(ctx, &b.memo, e, current)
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
func (m *master) orderToRun(ctx context.Context, memo *framework.Memo, e *executor, order core.Order) api.Order {
	job := m.plan.Job
	task := framework.Task{TaskID: order.Task, Start: order.Start, JobID: m.plan.ID, MasterHost: m.endpoint.Host, MasterPort: m.endpoint.Port, Token: m.secret.TaskToken(), Memo: memo}
	if framework.NeedsRendezvous(job) {
		var err error
		if task.RendezvousPort, err = m.rendezvous.open(round{order.GangEpoch, job.Role(order.Task.Role).Stage}); err != nil {
			m.post(ctx, core.StartFailed{Container: e.Container, Error: "the application master cannot open the rendezvous port: " + err.Error()})
			return api.Order{}
		}
	}
	run := order.ForExecutor()
	run.Processes = framework.Processes(job, task)
	if role := order.Task.Role; job.Role(role).IsElastic() {
		run.ElasticSize = len(order.Gang[role])
	}
	return run
}
