// Package taskexecutor runs in each container. It makes the container's processes match the
// master's order, and reports what they do.
package taskexecutor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"syscall"
	"time"

	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/process"
	"tony/internal/watch"
)

// firstShed is for an executor that waits for its gang. shedInterval comes before an idle one has made
// enough garbage for a collection of its own, which would leave 1.5 MB of the binary's tables resident.
const firstShed, shedInterval = 4 * time.Second, 30 * time.Second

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
	tenure  *tenure
	family  *family
	output  *output
	// ranAs is the task whose command ran last, if any has.
	ranAs    api.TaskID
	activity activity
	devices  devices
	// stay is zero unless this executor is itself a lodger, and stance is what its host wants of a guest.
	stay   stay
	stance watch.Value[stance]
	house  *house

	master  watch.Value[*master]
	trouble watch.Value[trouble]
	order   watch.Value[api.Order]
	// report is the state to tell the master, and heard the last that it acknowledged.
	report, heard watch.Value[api.Report]
	watched       watch.Value[bool]
	// model is the process whose environment a visitor gets. It is nil until the folder is ready.
	model watch.Value[*api.Process]
	// announcing is held while a note waits for its turn.
	announcing sync.Mutex
	// sessions counts those that are open.
	sessions watch.Value[int]
}

// Run serves a container until the master lets it go, and returns the command's exit code.
// Cancelling ctx stands for a signal from outside: the command is stopped, and the master told so.
func Run(ctx context.Context, options Options) (int, error) {
	stay, err := takeStay()
	if err != nil {
		return 0, err
	}
	ticket, err := takeTicket(options.Credentials)
	if err != nil {
		return 0, err
	}
	if stay.Guest {
		ticket.StopGrace = min(ticket.StopGrace, api.GuestGrace)
	}
	e := &executor{ticket: ticket, stay: stay, workdir: workdir{ticket: ticket, logDir: options.LogDir}, tenure: newTenure(ticket)}
	if e.output, err = openOutput(options.LogDir, stay, e.announceDropped); err != nil {
		return 0, err
	}
	if e.family, err = newFamily(options.SweepCommand, cmp.Or(stay.Tag, newTag())); err != nil {
		return 0, err
	}
	e.order.Set(api.Order{Epoch: ticket.Epoch, Task: ticket.Task})
	e.report.Set(api.Report{Epoch: ticket.Epoch, Task: ticket.Task, TokensVersion: ticket.TokensVersion})
	e.house = newHouse(e)
	if stay.Guest {
		e.family.forkExec = process.StartDemoted
		e.stance.Set(paused)
	}
	if stay.Name != "" {
		go e.obeyHost()
	}

	linked, unlink := context.WithCancelCause(context.Background())
	defer unlink(nil)
	e.master.Set(e.newMaster(linked, ticket.Succession.Master, ticket.Access))
	giveUp := func(why error) {
		unlink(why)
		e.tenure.update((*lease).end)
		e.orderSelfToLeave()
	}
	go func() { giveUp(e.cutOff(e.tenure.keep(linked))) }()
	if ticket.Succession.Folder != "" {
		go func() { giveUp(e.watchFolder(linked)) }()
	}
	go process.StayLean(linked, firstShed, shedInterval)
	go e.serveMasters(linked)
	go e.forwardOutput(linked)
	go e.house.closeOnLeave(ctx, linked)
	defer context.AfterFunc(ctx, func() {
		slog.Warn("interrupted by a signal")
		e.report.Update(func(r *api.Report) { r.Interrupted = true })
		e.orderSelfToLeave()
	})()

	exit, err := e.runEpochs()
	if err != nil {
		giveUp(err)
	}
	e.output.close()
	e.family.close()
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

func (e *executor) announceDropped(err error) {
	report, _ := e.report.Get()
	e.announce(fmt.Sprintf("warning: %s goes on, but its output is lost until room is made on %s: %v", report.Task, nodeHost(), err))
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
	<-e.house.open.Done()
	e.report.Update(func(r *api.Report) { r.Phase, r.Unsent = api.Left, unsent })
	parting, cancel := context.WithTimeout(linked, goodbyeLimit)
	defer cancel()
	e.heard.Wait(parting, func(r api.Report) bool { return r.Phase == api.Left })
}
