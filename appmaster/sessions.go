package appmaster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"tony/appmaster/core"
	"tony/conf"
	"tony/internal/api"
	"tony/internal/link"
	"tony/internal/process"
)

const (
	// maxSessions bounds the master's memory and descriptors. Each session costs it two connections.
	maxSessions = 600
	answerLimit = 15 * time.Second
)

// relaySession joins the owner to an executor, until either hangs up.
func (m *master) relaySession(w http.ResponseWriter, r *http.Request) {
	var session api.Session
	if _, admitted := m.asOwner(r); !admitted {
		forbid(w)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if err != nil || json.Unmarshal(body, &session) != nil {
		http.Error(w, "the request is not a session", http.StatusBadRequest)
		return
	}
	defer m.sessions.Add(-1)
	if m.sessions.Add(1) > maxSessions {
		link.Refuse(w, fmt.Errorf("the job already has %d open logs, shells and forwarded connections; end some", maxSessions))
		return
	}
	task, err := m.connect(r.Context(), session)
	if err != nil {
		link.Refuse(w, err)
		return
	}
	defer task.Close()
	owner, err := link.Accept(w)
	if err != nil {
		return
	}
	defer owner.Close()
	go func() {
		_, _ = io.Copy(task, owner)
		_ = task.Close()
	}()
	_, _ = io.Copy(owner, task) // the frames tell the owner whether this was the proper end
}

// permit applies the site's switches.
func permit(job conf.Job, session api.Session) error {
	switch {
	case session.Exec != nil:
		return job.AllowsExec()
	case session.Dial != nil:
		return job.AllowsForward()
	}
	return nil
}

// find returns the executor that a session names.
func (m *master) find(ctx context.Context, session api.Session) (*executor, error) {
	current := func() *executor {
		if session.Container != "" {
			return m.executors.get(session.Container)
		}
		return m.executors.of(session.Task)
	}
	// A new master shows the tasks as running a moment before their executors have found it.
	adopting := m.succeeds && session.Container == "" && time.Since(process.Born) < m.plan.Job.HeartbeatDeadline
	if adopting || (session.Dial != nil && session.Dial.Wait) {
		waiting, cancel := context.WithTimeout(ctx, answerLimit)
		defer cancel()
		m.chronicle.Wait(waiting, func(a annals) bool { return a.result != nil || (current() != nil && current().heard.Load()) })
	}
	switch e := current(); {
	case e == nil:
		return nil, fmt.Errorf("%s has no container yet; tony status says what it is waiting for", session.Task)
	case e.live():
		return e, nil
	case e.dismissed():
		return nil, link.Ended(e.task().String() + " has ended, and its container is gone; tony logs shows its output")
	default:
		return nil, fmt.Errorf("%s is still starting, on %s; try again in a moment", e.task(), e.placement().Host)
	}
}

// connect has an executor call back, and returns that connection.
func (m *master) connect(ctx context.Context, session api.Session) (net.Conn, error) {
	if err := permit(m.plan.Job, session); err != nil {
		return nil, err
	}
	e, err := m.find(ctx, session)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	answered, id := make(chan net.Conn), 0
	e.calls.Update(func(c *calls) {
		c.lastID++
		id, c.waiting = c.lastID, append(c.waiting, call{api.Call{ID: c.lastID, Session: session}, answered, ctx.Done()})
	})
	defer e.calls.Update(func(c *calls) {
		c.waiting = slices.DeleteFunc(slices.Clone(c.waiting), func(c call) bool { return c.ID == id })
	})
	go func() {
		e.order.Wait(ctx, func(o core.Order) bool { return o.Action == api.Leave })
		time.AfterFunc(time.Second, cancel) // it may have heard of the call together with that order
	}()
	select {
	case conn := <-answered:
		return conn, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("%s did not answer; it may have just ended, or %s may be in trouble", e.task(), e.placement().Host)
	}
}

// takeAnswer hands an executor's connection to the call that waits for it.
func (m *master) takeAnswer(w http.ResponseWriter, r *http.Request) {
	e, admitted := m.asExecutor(r)
	if !admitted {
		forbid(w)
		return
	}
	_, _ = io.Copy(io.Discard, http.MaxBytesReader(w, r.Body, maxRequestBytes))
	pending, _ := e.calls.Get()
	at := slices.IndexFunc(pending.waiting, func(c call) bool { return c.ID == number(r, "call") })
	if at < 0 {
		link.Refuse(w, errors.New("the caller has gone"))
		return
	}
	if conn, err := link.Accept(w); err == nil {
		select {
		case pending.waiting[at].answered <- conn:
		case <-pending.waiting[at].abandoned:
			_ = conn.Close()
		}
	}
}
