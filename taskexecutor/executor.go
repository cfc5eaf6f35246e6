// Package taskexecutor runs in each container. It makes the container's processes match the
// master's order, and reports what they do.
package taskexecutor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"syscall"
	"time"

	"tony/internal/api"
	"tony/internal/endpoint"
	"tony/internal/hadoopauth"
	"tony/internal/link"
	"tony/internal/watch"
)

// Options configures an executor. Its working directory is the task's.
type Options struct {
	// Credentials is the token file that holds the executor's ticket.
	Credentials string
	LogDir      string
	// SweepCommand runs [Sweep] in a new process, given its arguments after these.
	SweepCommand []string
}

type executor struct {
	ticket  api.Ticket
	workdir workdir
	master  *link.Client
	family  *family
	output  *output
	// ran says that the log files hold an earlier epoch.
	ran bool

	order watch.Value[api.Order]
	// report is the state to tell the master, and heard the last that it acknowledged.
	report, heard watch.Value[api.Report]
	watched       watch.Value[bool]
	// model is the process whose environment a guest gets. It is nil until the folder is ready.
	model watch.Value[*api.Process]
	// sessions counts those that are open.
	sessions watch.Value[int]
}

// Run serves a container until the master lets it go, and returns the command's exit code.
// Cancelling ctx stands for a signal from outside: the command is stopped, and the master told so.
func Run(ctx context.Context, options Options) (int, error) {
	ticket, err := takeTicket(options.Credentials)
	if err != nil {
		return 0, err
	}
	e := &executor{ticket: ticket, workdir: workdir{ticket: ticket, logDir: options.LogDir}, master: link.NewClient(ticket.Access)}
	if e.output, err = openOutput(options.LogDir); err != nil {
		return 0, err
	}
	if e.family, err = newFamily(options.SweepCommand); err != nil {
		return 0, err
	}
	e.order.Set(api.Order{Epoch: ticket.Epoch})
	e.report.Set(api.Report{Epoch: ticket.Epoch, TokensVersion: ticket.TokensVersion})

	linked, unlink := context.WithCancelCause(context.Background())
	defer unlink(nil)
	go func() {
		unlink(e.sendReports(linked))
		e.orderSelfToLeave()
	}()
	go e.followOrders(linked)
	go e.forwardOutput(linked)
	defer context.AfterFunc(ctx, func() {
		slog.Warn("interrupted by a signal")
		e.report.Update(func(r *api.Report) { r.Interrupted = true })
		e.orderSelfToLeave()
	})()

	exit := e.runEpochs()
	e.output.close()
	e.family.evictGuests()
	e.workdir.tidy()
	switch e.leave(linked, ctx.Err() != nil); {
	case linked.Err() != nil:
		return 0, context.Cause(linked)
	case ctx.Err() != nil:
		return 128 + int(syscall.SIGTERM), nil
	case exit.Stopped:
		return 0, nil
	case exit.Code == api.NoCode:
		return 0, errors.New(exit.Error)
	}
	return exit.Code, nil
}

// takeTicket removes the file, where a neighbouring task could find it, and leaves the task its tokens.
func takeTicket(path string) (ticket api.Ticket, err error) {
	credentials, err := hadoopauth.ReadCredentials(path)
	if err != nil {
		return ticket, err
	}
	if err := json.Unmarshal(credentials.Secrets[api.TicketAlias], &ticket); err != nil {
		return ticket, fmt.Errorf("%s holds no ticket, so no application master started this executor: %w", path, err)
	}
	if _ = os.Remove(path); ticket.Storage.Hadoop == nil {
		return ticket, nil
	}
	delete(credentials.Secrets, api.TicketAlias)
	return ticket, writeTokens(credentials.Marshal())
}

// orderSelfToLeave outranks anything that the master can say.
func (e *executor) orderSelfToLeave() {
	e.order.Set(api.Order{Epoch: math.MaxInt32, Action: api.Leave})
}

func (e *executor) awaitOrder(ctx context.Context, after api.Order) (api.Order, bool) {
	return e.order.Wait(ctx, func(o api.Order) bool { return o.Version() > after.Version() })
}

func (e *executor) runEpochs() (exit api.Exit) {
	unpackErr := e.workdir.prepare()
	if unpackErr == nil {
		e.model.Set(&api.Process{})
	}
	for epoch := e.ticket.Epoch; ; {
		if unpackErr == nil {
			exit = e.runEpoch(epoch)
		} else {
			exit = failedToStart(unpackErr)
		}
		slog.Info("the command is over", "epoch", epoch, "code", exit.Code, "stopped", exit.Stopped)
		e.reportExit(epoch, exit)
		next, _ := e.awaitOrder(context.Background(), api.Order{Epoch: epoch, Action: api.Stop})
		if next.Action == api.Leave {
			return exit
		}
		epoch = next.Epoch
	}
}

func failedToStart(err error) api.Exit {
	if lack, ok := errors.AsType[endpoint.Lack](err); ok {
		return api.Exit{Code: api.NoCode, Error: lack.Cause, Remedy: lack.Remedy}
	}
	return api.Exit{Code: api.NoCode, Error: err.Error()}
}

// runEpoch holds ports, registers, waits at the barrier, and runs the command until it ends or
// the order changes. When it returns, none of the command's processes is left.
func (e *executor) runEpoch(epoch int) api.Exit {
	held, err := holdPorts(e.ticket.Network.Ports)
	if err != nil {
		return failedToStart(err)
	}
	held.Address = e.workdir.address
	e.report.Update(func(r *api.Report) {
		r.Epoch, r.Phase, r.Ports, r.Exit, r.Reading = epoch, api.Registered, held.Ports, nil, nil
	})
	order, _ := e.awaitOrder(context.Background(), api.Order{Epoch: epoch, Action: api.Prepare})
	if order.Epoch != epoch || order.Action != api.Run {
		held.release()
		return api.Exit{Code: api.NoCode, Stopped: true}
	}
	exit := e.runCommand(order, held)
	held.release()
	exit.PortLost = exit.Code != 0 && lostPort(held.Ports, exit.Stderr)
	return exit
}

// leave forwards the last output and says goodbye, within limits: the container is holding resources.
func (e *executor) leave(linked context.Context, hurry bool) {
	drainLimit, goodbyeLimit := api.DrainLimit, 5*time.Second
	if hurry {
		drainLimit, goodbyeLimit = time.Second, time.Second
	}
	draining, cancel := context.WithTimeout(linked, drainLimit)
	defer cancel()
	unsent := e.drainOutput(draining)
	// Whoever is slower than this finds the rest in the stored logs.
	ending, cancel := context.WithTimeout(draining, 2*time.Second)
	defer cancel()
	e.sessions.Wait(ending, func(open int) bool { return open == 0 })
	e.report.Update(func(r *api.Report) { r.Phase, r.Unsent = api.Left, unsent })
	parting, cancel := context.WithTimeout(linked, goodbyeLimit)
	defer cancel()
	e.heard.Wait(parting, func(r api.Report) bool { return r.Phase == api.Left })
}
