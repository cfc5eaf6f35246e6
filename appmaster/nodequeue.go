package appmaster

import (
	"context"
	"sync"
)

// nodeQueue has a line of work for each node, and serves the lines side by side. Nothing waits for
// company: a call takes what has gathered in its line, so a busy node gets fewer and larger calls.
type nodeQueue[T any] struct {
	// maxCalls bounds the calls under way, and callsPerNode those to one node.
	maxCalls, callsPerNode int
	nodeOf                 func(T) string
	// take says how many of the first in a line go into one call.
	take func(waiting []T) int
	call func(ctx context.Context, batch []T)

	mu    sync.Mutex
	lines map[string]*line[T]
	// due lists the lines that wait only for maxCalls, in their turn.
	due   []*line[T]
	calls int
}

type line[T any] struct {
	node    string
	waiting []T
	calls   int
	isDue   bool
}

// add never blocks.
func (q *nodeQueue[T]) add(ctx context.Context, items []T) {
	if len(items) == 0 {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.lines == nil {
		q.lines = map[string]*line[T]{}
	}
	for _, item := range items {
		node := q.nodeOf(item)
		if q.lines[node] == nil {
			q.lines[node] = &line[T]{node: node}
		}
		l := q.lines[node]
		l.waiting = append(l.waiting, item)
		q.review(l)
	}
	q.dispatch(ctx)
}

// withdraw empties the line that an item was in.
func (q *nodeQueue[T]) withdraw(like T) (waiting []T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if l := q.lines[q.nodeOf(like)]; l != nil {
		waiting, l.waiting = l.waiting, nil
	}
	return waiting
}

func (q *nodeQueue[T]) review(l *line[T]) {
	switch {
	case l.isDue:
	case len(l.waiting) > 0 && l.calls < q.callsPerNode:
		l.isDue, q.due = true, append(q.due, l)
	case l.calls == 0:
		delete(q.lines, l.node)
	}
}

func (q *nodeQueue[T]) dispatch(ctx context.Context) {
	for len(q.due) > 0 && q.calls < q.maxCalls && ctx.Err() == nil {
		l := q.due[0]
		if l.isDue, q.due = false, q.due[1:]; len(l.waiting) > 0 {
			n := q.take(l.waiting)
			go q.serve(ctx, l, l.waiting[:n:n])
			l.waiting, l.calls, q.calls = l.waiting[n:], l.calls+1, q.calls+1
		}
		q.review(l)
	}
}

func (q *nodeQueue[T]) serve(ctx context.Context, l *line[T], batch []T) {
	q.call(ctx, batch)
	q.mu.Lock()
	defer q.mu.Unlock()
	l.calls, q.calls = l.calls-1, q.calls-1
	q.review(l)
	q.dispatch(ctx)
}
