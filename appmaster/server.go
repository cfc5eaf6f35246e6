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
	"tony/internal/framework"
	"tony/internal/link"
)

const maxRequestBytes = 1 << 20

// serve opens the control port. Events stop being accepted when running ends.
func (m *master) serve(running context.Context, listener net.Listener) (shutDown func(), err error) {
	tlsConfig, err := m.secret.ServerTLS()
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	server := &http.Server{Handler: m.routes(running), TLSConfig: tlsConfig, ReadHeaderTimeout: 30 * time.Second}
	go func() {
		if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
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
	mux := http.NewServeMux()
	handle(mux, api.RouteReport, m.asExecutor, func(_ *http.Request, e *executor, report api.Report) any {
		if exit := report.Exit; exit != nil {
			// Secrets go first: once cut, one is no longer recognised.
			exit.Stderr, exit.Error = excerpt(m.redact(exit.Stderr), m.plan.Job.StderrLines), m.redact(exit.Error)
			exit.SaveError = m.redact(exit.SaveError)
		}
		m.post(running, core.Reported{Container: e.container, Report: report})
		receipt := api.Receipt{Watched: m.feed.watched()}
		if tokens := m.tokens.get(); tokens.version > report.TokensVersion {
			receipt.Tokens, receipt.TokensVersion = tokens.Marshal(), tokens.version
		}
		return receipt
	})
	handle(mux, api.RouteOrder, m.asExecutor, func(r *http.Request, e *executor, _ struct{}) any {
		return m.nextOrder(r.Context(), e, int(position(r)))
	})
	handle(mux, api.RouteOutput, m.asExecutor, func(r *http.Request, e *executor, output api.Output) any {
		return api.Receipt{Watched: m.feed.offer(r.Context(), e, output)}
	})
	handle(mux, api.RouteFeed, m.asOwner, func(r *http.Request, _, _ struct{}) any {
		return m.feed.read(r.Context(), position(r))
	})
	handle(mux, api.RouteKill, m.asOwner, func(_ *http.Request, _ struct{}, kill api.Kill) any {
		m.post(running, core.Kill{Reason: kill.Reason})
		return struct{}{}
	})
	return mux
}

// handle serves a route to the callers that admit accepts, in JSON, holding it at most api.Hold.
func handle[Caller, Body any](mux *http.ServeMux, route string, admit func(*http.Request) (Caller, bool), serve func(*http.Request, Caller, Body) any) {
	mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
		caller, admitted := admit(r)
		if !admitted {
			http.Error(w, "the token does not open this route", http.StatusForbidden)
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
		_ = json.NewEncoder(w).Encode(serve(r.WithContext(ctx), caller, body)) // a caller that has gone will ask again
	})
}

func (m *master) asOwner(r *http.Request) (struct{}, bool) {
	caller, genuine := m.secret.Caller(r)
	return struct{}{}, genuine && caller == link.Owner
}

func (m *master) asExecutor(r *http.Request) (*executor, bool) {
	caller, genuine := m.secret.Caller(r)
	e := m.executors.get(caller)
	return e, genuine && e != nil
}

// position reads the query's "after"; without one, the caller starts from the beginning.
func position(r *http.Request) int64 {
	n, _ := strconv.ParseInt(r.URL.Query().Get("after"), 10, 64)
	return n
}

// nextOrder builds the environment here, off the event loop, since that can be large.
func (m *master) nextOrder(ctx context.Context, e *executor, after int) api.Order {
	plain := func(o core.Order) api.Order { return api.Order{Epoch: o.Epoch, Action: o.Action} }
	current, _ := e.order.Wait(ctx, func(o core.Order) bool { return plain(o).Version() > after })
	order, job := plain(current), m.plan.Job
	if order.Action != api.Run || order.Version() <= after {
		return order
	}
	task := framework.Task{TaskID: e.task, Start: current.Start, JobID: m.plan.ID, MasterHost: m.endpoint.Host, MasterPort: m.endpoint.Port, Token: m.secret.TaskToken()}
	if framework.NeedsRendezvous(job) {
		var err error
		if task.RendezvousPort, err = m.rendezvous.open(round{order.Epoch, job.Role(e.task.Role).Stage}); err != nil {
			m.post(ctx, core.StartFailed{Container: e.container, Error: "the application master cannot open the rendezvous port: " + err.Error()})
			return api.Order{Epoch: order.Epoch}
		}
	}
	order.Processes = framework.Processes(job, task)
	return order
}
