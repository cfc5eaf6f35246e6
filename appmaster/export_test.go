package appmaster

import (
	"context"

	"tony/appmaster/core"
	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
	"tony/internal/store"
)

// Loop is a master without its ports, whose listeners would keep a test's clock from moving.
type Loop struct{ m *master }

func NewLoop(plan api.Plan, cluster Cluster) Loop {
	m := &master{
		plan: plan, secret: plan.Secret, cluster: cluster, tokens: &tokenKeeper{}, redact: func(text string) string { return text },
		events: make(chan core.Event, eventBacklog), allocator: newAllocator(cluster), saver: newSaver(), feed: newFeed(false),
	}
	m.plotter, m.launcher = newPlotter(plan.Job, &m.chronicle), newLauncher(m)
	return Loop{m}
}

func (l Loop) Run(ctx context.Context) (api.Result, error) {
	if err := l.m.cluster.Register(ctx, Endpoint{}); err != nil {
		return api.Result{}, err
	}
	defer l.m.allocator.wait()
	stores := store.New(nil, hadoopauth.Identity{}, ipc.Attended)
	defer stores.Close()
	return l.m.govern(ctx, stores)
}

func (l Loop) Post(ctx context.Context, e core.Event) { l.m.post(ctx, e) }

// AwaitRun returns a container's order to run.
func (l Loop) AwaitRun(ctx context.Context, container string) (core.Order, bool) {
	return l.m.executors.get(container).order.Wait(ctx, func(o core.Order) bool { return o.Action == api.Run })
}
