package taskexecutor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"tony/internal/api"
	"tony/internal/endpoint"
	"tony/internal/store"
)

// lingerLimit is how long killed processes get to give back their memory and GPUs before a new epoch.
const lingerLimit = time.Minute

// neverRan is the exit of an epoch that was over before its command could start.
var neverRan = api.Exit{Code: api.NoCode, Stopped: true}

func (e *executor) orderSelfToLeave() { e.obey(api.Order{Epoch: api.MaxEpoch, Action: api.Leave}) }

func (e *executor) awaitOrder(ctx context.Context, after api.Order) (api.Order, bool) {
	return e.order.Wait(ctx, func(o api.Order) bool { return o.Version() > after.Version() })
}

// runEpochs returns the last epoch's exit once the order is to leave, or an error if the container is of no more use.
func (e *executor) runEpochs() (exit api.Exit, _ error) {
	unpackErr := e.workdir.prepare()
	if unpackErr == nil {
		e.assignDevices()
		e.model.Set(&api.Process{})
	}
	order, _ := e.order.Get()
	if order.Action == api.Leave {
		order = api.Order{Epoch: e.ticket.Epoch, Task: e.ticket.Task, Action: api.Stop}
	}
	for order.Action != api.Leave {
		if !e.family.awaitDeparted(lingerLimit) {
			return exit, fmt.Errorf("processes of the last command have outlasted SIGKILL for %s on %s, as they do when a driver or a mount is stuck", lingerLimit, nodeHost())
		}
		if unpackErr == nil {
			exit = e.runEpoch(order)
		} else {
			exit = failedToStart(unpackErr)
			e.report.Update(exited(order, exit))
		}
		slog.Info("the command is over", "epoch", order.Epoch, "code", exit.Code, "stopped", exit.Stopped)
		order, _ = e.awaitOrder(context.Background(), api.Order{Epoch: order.Epoch, Action: api.Stop})
	}
	return exit, nil
}

func failedToStart(err error) api.Exit {
	if lack, ok := errors.AsType[endpoint.Lack](err); ok {
		return api.Exit{Code: api.NoCode, Error: lack.Cause, Remedy: lack.Remedy}
	}
	if store.IsFull(err) {
		return api.Exit{Code: api.NoCode, Error: err.Error(), Remedy: "have room made on that host's disk, or ship less with --src_dir"}
	}
	return api.Exit{Code: api.NoCode, Error: err.Error(), PortLost: errors.Is(err, errPortTaken)}
}

// enter moves a report to a phase of an order's epoch.
func enter(r *api.Report, order api.Order, phase api.Phase) {
	if r.Epoch != order.Epoch {
		r.Epoch, r.Task, r.Exit, r.Reading, r.PausedFor = order.Epoch, order.Task, nil, nil, 0
	}
	r.Phase = phase
}

func exited(order api.Order, exit api.Exit) func(*api.Report) {
	return func(r *api.Report) {
		enter(r, order, api.Exited)
		r.Exit = &exit
	}
}

// runEpoch holds ports, registers, waits at the barrier, runs the command until it ends or the order
// changes, and reports its exit. When it returns, none of the command's processes is left.
func (e *executor) runEpoch(first api.Order) api.Exit {
	without := func(exit api.Exit) api.Exit {
		e.report.Update(exited(first, exit))
		return exit
	}
	if first.Action == api.Stop {
		return without(neverRan)
	}
	held, err := e.takePorts(first)
	if err != nil {
		return without(failedToStart(err))
	}
	defer held.release()
	e.report.Update(func(r *api.Report) {
		enter(r, first, api.Registered)
		r.Ports = held.Ports
	})
	order, _ := e.awaitOrder(context.Background(), api.Order{Epoch: first.Epoch, Action: api.Prepare})
	if order.Epoch != first.Epoch || order.Action != api.Run {
		return without(neverRan)
	}
	e.awaitTurn(order)
	leased := e.awaitTerm(order)
	if leased == nil {
		return without(neverRan)
	}
	exit := e.runCommand(leased, order, held)
	held.release()
	exit.PortLost = exit.Code != 0 && lostPort(held.Ports, exit.Stderr)
	exit.FolderLost = exit.Code != 0 && e.workdir.lost()
	e.reportExit(leased, order, exit)
	return exit
}

func (e *executor) takePorts(order api.Order) (held *heldPorts, err error) {
	if last, _ := e.report.Get(); order.KeepPorts && last.Ports.Task != 0 {
		held, err = holdAgain(last.Ports)
	} else {
		held, err = holdPorts(e.ticket.Network.Ports)
	}
	if err == nil {
		held.Address = e.workdir.address
	}
	return held, err
}
