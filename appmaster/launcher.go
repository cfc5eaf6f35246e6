package appmaster

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"tony/appmaster/core"
	"tony/internal/api"
)

const (
	// maxNodeCalls bounds the starts under way and, apart from them, the stops. A silent node holds one of the first.
	maxNodeCalls = 256
	// A NodeManager starts one container at a time, so a second call would only wait there. A stop
	// lasts until its processes are gone, which the next should not have to await.
	startsPerNode, stopsPerNode = 1, 4
	// maxBatch and maxBatchBytes keep a call far below a node's deadline, and its limit on a request's size.
	maxBatch      = 32
	maxBatchBytes = 1 << 20
	// maxBytesUnderWay bounds the tickets of all the calls under way, and so the memory that a launch takes.
	maxBytesUnderWay = 32 << 20

	startLimit = time.Minute
	stopLimit  = 3 * time.Second
)

// launcher starts and stops containers beside the event loop, so that no node holds up another, and no start a stop.
type launcher struct {
	m        *master
	tickets  tickets
	underWay *semaphore.Weighted
	starts   nodeQueue[core.Launch]
	stops    nodeQueue[core.Container]
}

func newLauncher(m *master) *launcher {
	l := &launcher{m: m, tickets: newTickets(m), underWay: semaphore.NewWeighted(maxBytesUnderWay)}
	l.starts = nodeQueue[core.Launch]{
		maxCalls: maxNodeCalls, callsPerNode: startsPerNode, call: l.startBatch, take: l.fitting,
		nodeOf: func(launch core.Launch) string { return l.lineOf(launch.Container) },
	}
	l.stops = nodeQueue[core.Container]{
		maxCalls: maxNodeCalls, callsPerNode: stopsPerNode, call: l.stopBatch, nodeOf: l.lineOf,
		take: func(waiting []core.Container) int { return min(len(waiting), maxBatch) },
	}
	return l
}

// lineOf leaves a container in a line of its own, and so in a batch of one, if its node is no [Batcher].
func (l *launcher) lineOf(c core.Container) string {
	if _, batches := l.m.nodeOf(c).(Batcher); batches {
		return c.Host
	}
	return c.ID
}

// weigh returns about how many bytes a start sends.
func (l *launcher) weigh(launch core.Launch) int {
	const eachFile = 256
	return l.tickets.size(launch.Task.Role) + eachFile*len(l.m.plan.Files[launch.Container.Role])
}

// fitting counts the first starts that make one call, which has at least one.
func (l *launcher) fitting(waiting []core.Launch) int {
	bytes := 0
	for i, launch := range waiting {
		if bytes += l.weigh(launch); i == maxBatch || (i > 0 && bytes > maxBatchBytes) {
			return i
		}
	}
	return len(waiting)
}

func (l *launcher) startBatch(ctx context.Context, batch []core.Launch) {
	errs := l.tryStarting(ctx, batch)
	if at := slices.IndexFunc(errs, func(err error) bool { return errors.Is(err, ErrNodeUnavailable) }); at >= 0 {
		// Each further call would wait out the same silence, and cost the job another of its retries.
		rest := l.starts.withdraw(batch[0])
		batch, errs = append(batch, rest...), append(errs, slices.Repeat(errs[at:at+1], len(rest))...)
	}
	for i, err := range errs {
		if err != nil {
			l.m.post(ctx, core.StartFailed{Container: batch[i].Container.ID, Error: err.Error(), Void: errors.Is(err, ErrVoidGrant)})
		}
	}
}

func (l *launcher) tryStarting(ctx context.Context, batch []core.Launch) []error {
	var bytes int64
	for _, launch := range batch {
		bytes = min(bytes+int64(l.weigh(launch)), maxBytesUnderWay)
	}
	if err := l.underWay.Acquire(ctx, bytes); err != nil {
		return slices.Repeat([]error{err}, len(batch))
	}
	defer l.underWay.Release(bytes)
	containers, launches := make([]core.Container, len(batch)), make([]Launch, len(batch))
	tokens := l.m.tokens.get()
	credentials := tokens.Clone()
	for i, launch := range batch {
		c := launch.Container
		slog.Info("starting", "task", launch.Task, "container", c.ID, "host", c.Host)
		ticket, err := l.tickets.write(launch, l.m.secret.Token(c.ID), tokens.version)
		if err != nil {
			return slices.Repeat([]error{err}, len(batch))
		}
		credentials.Secrets[api.TicketAlias] = ticket
		containers[i], launches[i] = c, Launch{Files: l.m.plan.Files[c.Role], Credentials: credentials.Marshal()}
	}
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	node := l.m.nodeOf(containers[0])
	if batcher, batches := node.(Batcher); batches {
		return batcher.StartAll(ctx, containers, launches)
	}
	return []error{node.Start(ctx, containers[0], launches[0])}
}

// stopBatch asks the node first, which is quickest. The release that follows covers a node that does
// not answer, and a start that was still on its way.
func (l *launcher) stopBatch(ctx context.Context, batch []core.Container) {
	stopping, cancel := context.WithTimeout(ctx, stopLimit)
	defer cancel()
	done := func(i int, err error) {
		if err != nil {
			slog.Warn("the node did not stop a container", "container", batch[i].ID, "error", err)
		} else {
			l.m.post(ctx, core.Gone{Container: batch[i].ID})
		}
		select {
		case l.m.allocator.stopped <- batch[i]:
		case <-ctx.Done():
		}
	}
	node := l.m.nodeOf(batch[0])
	if batcher, batches := node.(Batcher); batches {
		batcher.StopAll(stopping, batch, done)
	} else {
		done(0, node.Stop(stopping, batch[0]))
	}
}
