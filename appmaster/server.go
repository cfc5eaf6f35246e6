package appmaster

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"tony/appmaster/core"
	"tony/internal/api"
	"tony/internal/link"
	"tony/internal/process"
)

const maxRequestBytes = 1 << 20

// serve opens the control port. Events stop being accepted when running ends.
func (m *master) serve(running context.Context, listener net.Listener) (shutDown func(), err error) {
	if err := checkOpenFiles(m.plan.Job.TaskCount()); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	secured, err := m.secret.Secure(listener)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	server := &http.Server{Handler: m.routes(running), ReadHeaderTimeout: 30 * time.Second}
	m.secret.AcceptLines(server)
	go func() {
		if err := server.Serve(secured); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("the control port failed", "error", err)
		}
	}()
	return func() {
		// The answer that carries the result may still be on its way.
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}, nil
}

func (m *master) routes(running context.Context) http.Handler {
	mux, briefing := http.NewServeMux(), newBriefing()
	handle(mux, api.RouteReport, m.asExecutor, func(_ *http.Request, e *executor, report api.Report) any {
		if exit := report.Exit; exit != nil {
			// Secrets go first: once cut, one is no longer recognised.
			exit.Stderr, exit.LastWords = excerpt(m.redact(exit.Stderr), m.plan.Job.StderrLines)
			exit.Error = m.redact(exit.Error)
			exit.SaveError, exit.Stack = m.redact(exit.SaveError), m.redact(exit.Stack)
		}
		m.observe(e, report)
		m.post(running, core.Reported{Container: e.Container, Report: report})
		receipt := api.Receipt{Watched: m.feed.watched()}
		if tokens := m.tokens.get(); tokens.version > report.TokensVersion {
			receipt.Tokens, receipt.TokensVersion = tokens.Marshal(), tokens.version
		}
		return receipt
	})
	handle(mux, api.RouteOrder, m.asExecutor, func(r *http.Request, e *executor, _ struct{}) any {
		return m.nextOrders(r.Context(), briefing, e, number(r, "after"), number(r, "called"))
	})
	handle(mux, api.RouteOutput, m.asExecutor, func(r *http.Request, e *executor, output api.Output) any {
		return api.Receipt{Watched: e.placed.Load() != nil && m.feed.offer(r.Context(), e, output)}
	})
	handle(mux, api.RouteFeed, m.asOwner, func(r *http.Request, _, _ struct{}) any {
		feed := m.feed.read(r.Context(), int64(number(r, "after")))
		if !m.succeeds {
			feed.Launch = m.stopwatch.read(time.Since(process.Born), feed.Result != nil)
		}
		return feed
	})
	handle(mux, api.RouteKill, m.asOwner, func(_ *http.Request, _ struct{}, kill api.Kill) any {
		m.post(running, core.Kill{Reason: kill.Reason})
		return struct{}{}
	})
	handle(mux, api.RouteJournal, m.asOwner, func(r *http.Request, _, _ struct{}) any {
		journal := m.chronicle.journal(r.Context(), number(r, "notes"), number(r, "executors"))
		journal.Master = m.feed.origin
		return journal
	})
	handle(mux, api.RouteTasks, m.asOwner, func(*http.Request, struct{}, struct{}) any { return m.executors.liveTasks() })
	handle(mux, api.RoutePlacing, m.asOwner, func(*http.Request, struct{}, struct{}) any {
		why, _ := m.allocator.placing.Get()
		return why
	})
	handle(mux, api.RouteScale, m.asOwner, func(r *http.Request, _ struct{}, wish api.Scale) any {
		if err := m.scale(running, r.Context(), wish); err != nil {
			return err
		}
		return struct{}{}
	})
	mux.HandleFunc(api.RouteSession, m.relaySession)
	mux.HandleFunc(api.RouteAnswer, m.takeAnswer)
	m.lender.serve(running, m, mux)
	return mux
}

// observe keeps what a report tells those who watch.
func (m *master) observe(e *executor, report api.Report) {
	if e.placed.Load() == nil {
		return
	}
	if !e.heard.Swap(true) {
		m.chronicle.Update(func(a *annals) { a.executors = append(a.executors, e.placement()) })
	}
	if m.stopwatch.hear(e.Container, report, time.Since(process.Born)) {
		m.feed.nudge()
	}
	if report.Unsent > 0 && !e.left.Swap(true) {
		m.feed.noteUnsent(e, report.Unsent)
	}
	e.paused.Store(report.Paused)
	if old := e.lodging.Load(); report.Lodging != nil && (old == nil || report.Lodging.Version > old.Version) {
		e.lodging.Store(report.Lodging)
		m.lender.changed()
	}
	if report.Phase != api.Running {
		e.reading.Store(nil)
	} else if report.Reading != nil {
		e.reading.Store(report.Reading)
	}
	if report.Reading != nil {
		m.plotter.add(e.task(), report.Reading.Sample, time.Now())
		m.accountant.add(e.task(), *report.Reading, time.Now())
	}
}

func forbid(w http.ResponseWriter) {
	http.Error(w, "the token does not open this route", http.StatusForbidden)
}

// handle serves a route to the callers that admit accepts, in JSON, holding it at most api.Hold.
// An answer that is an error is sent as a refusal.
func handle[Caller, Body any](mux *http.ServeMux, route string, admit func(*http.Request) (Caller, bool), serve func(*http.Request, Caller, Body) any) {
	mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
		caller, admitted := admit(r)
		if !admitted {
			forbid(w)
			return
		}
		var body Body
		if r.Method == http.MethodPost {
			if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&body); err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
		}
		ctx, cancel := context.WithTimeout(r.Context(), api.Hold)
		defer cancel()
		answer := serve(r.WithContext(ctx), caller, body)
		if err, refused := answer.(error); refused {
			link.Refuse(w, err)
			return
		}
		_ = json.NewEncoder(w).Encode(answer) // a caller that has gone will ask again
	})
}

func (m *master) asOwner(r *http.Request) (struct{}, bool) {
	caller, genuine := m.secret.Caller(r)
	return struct{}{}, genuine && caller == link.Owner
}

func (m *master) asExecutor(r *http.Request) (*executor, bool) {
	caller, genuine := m.secret.Caller(r)
	if _, borrower := api.CallingBorrower(caller); genuine && caller != link.Owner && !borrower && m.succeeds {
		return m.executors.admit(caller), true // an earlier master started it
	}
	e := m.executors.get(caller)
	return e, genuine && e != nil
}

// number reads a position from the query; without one, the caller starts from the beginning.
func number(r *http.Request, name string) int {
	n, _ := strconv.Atoi(r.URL.Query().Get(name))
	return n
}
