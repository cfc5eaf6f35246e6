package taskexecutor

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"tony/internal/api"
	"tony/internal/lazyregexp"
	"tony/internal/link"
	"tony/internal/watch"
)

const (
	// These keep a Lodging within one frame of a session. Ends are listed for a while, in case many come at once.
	maxLodgers, maxEnded = 128, 128
	maxLodgerID          = 160
	// The latest keptEnds are listed for ever, and they alone with their diagnostics.
	keptEnds = 16
	endsFor  = time.Minute
	// lodgersLimit is how long a host that is leaving waits for its lodgers. With its own goodbye, that is within the master's deadline.
	lodgersLimit = api.DrainLimit + time.Second

	closedLeaving = "the container is ending"
	closedHalted  = "the container's own task is not running"
)

var lodgerName = lazyregexp.New(`^[a-z0-9_-]{1,100}$`)

// house is a container's lodgers. It does nothing until there is one, or the ticket offers room for one.
type house struct {
	e     *executor
	shelf shelf
	// open ends when the executor is leaving, and no longer waits for any lodger.
	open    context.Context
	close   context.CancelFunc
	lodging watch.Value[api.Lodging]

	mu sync.Mutex
	// present and ended are in the order of arrival and of ending. names has every lodger's there ever was.
	present, ended []*lodger
	names          map[string]bool
	leaving        bool
	// interrupted says that we were signalled. Only the cluster knows why, so our own end must speak for the lodgers'.
	interrupted bool
	// closed and stance are the guard's word on guests.
	closed   string
	stance   stance
	guarding bool
}

func newHouse(e *executor) *house {
	lending := e.ticket.Lending
	h := &house{e: e, shelf: shelf{own: lending.Files}, names: map[string]bool{}, closed: closedHalted, stance: paused}
	h.open, h.close = context.WithCancel(context.Background())
	if lending.MemoryMB > 0 || lending.BusyPercent > 0 || len(lending.Files) > 0 {
		h.change(h.startGuard)
	}
	return h
}

func (h *house) startGuard() {
	if !h.guarding {
		h.guarding = true
		go h.guard()
		go h.limitMemory()
	}
}

func (e *executor) serveLodge(session *link.Session, request api.LodgeRequest) error {
	_, name, _ := api.SplitLodgerID(request.ID)
	var err error
	switch {
	case e.stay.Name != "":
		err = errors.New("a task that runs in another's container takes no lodgers")
	case !lodgerName.MatchString(name) || len(request.ID) > maxLodgerID:
		err = fmt.Errorf("%.80q is not the id of a lodger", request.ID)
	case request.Kill:
		<-e.house.kill(request, name)
	default:
		err = e.house.checkIn(request, name)
	}
	if err != nil {
		return err
	}
	lodging, _ := e.house.lodging.Get()
	if err := session.SendJSON(link.Accepted, lodging); err != nil {
		return err
	}
	session.AwaitClose()
	return nil
}

// change makes a change under the lock, and reports what comes of it.
func (h *house) change(do func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	do()
	last, _ := h.lodging.Get()
	now := api.Lodging{Version: last.Version, FreeMB: h.freeMB(), Closed: h.closure()}
	for _, l := range slices.Concat(h.ended, h.present) {
		now.Lodgers = append(now.Lodgers, l.state)
	}
	if now.Version == 0 || !reflect.DeepEqual(now, last) {
		now.Version++
		h.lodging.Set(now)
		h.e.report.Update(func(r *api.Report) { r.Lodging = &now })
	}
}

func (h *house) closure() string {
	if h.leaving {
		return closedLeaving
	}
	return h.closed
}

func (h *house) freeMB() int {
	free := h.e.ticket.Lending.MemoryMB
	for _, l := range h.present {
		if l.request.Borrowed {
			free -= l.request.MemoryMB
		}
	}
	return free
}

func (h *house) checkIn(request api.LodgeRequest, name string) (err error) {
	credentials, lent := request.Credentials, h.e.ticket.Lending.MemoryMB
	request.Credentials, request.Guest = nil, request.Guest || request.Borrowed
	h.change(func() {
		h.startGuard()
		l := newLodger(request, name)
		switch {
		case h.names[name]:
		case request.Borrowed && (request.MemoryMB <= 0 || request.MemoryMB > lent):
			err = fmt.Errorf("the container lends %d MB, and the task asks for %d", lent, request.MemoryMB)
		case request.Guest && h.closure() != "":
			h.record(l, ending{api.StatusEvicted, h.closure()})
		case request.Guest && (len(h.present) >= maxLodgers || (request.Borrowed && request.MemoryMB > h.freeMB())):
			h.record(l, ending{api.StatusEvicted, "other guests have taken the room"})
		case h.leaving:
			err = errors.New(closedLeaving)
		case len(h.present) >= maxLodgers:
			err = fmt.Errorf("the container already runs %d other tasks, which is the limit", maxLodgers)
		default:
			if h.names[name], h.present = true, append(h.present, l); request.Guest {
				l.assume(h.stance)
			}
			go h.accommodate(l, credentials)
		}
	})
	return err
}

// kill returns a channel that is closed once the lodger has ended. One that has yet to be started never will be.
func (h *house) kill(request api.LodgeRequest, name string) <-chan struct{} {
	end, l := ending{api.StatusKilled, "it was stopped by the application master"}, newLodger(api.LodgeRequest{ID: request.ID}, name)
	h.change(func() {
		switch at := slices.IndexFunc(h.present, func(l *lodger) bool { return l.stay.Name == name }); {
		case at >= 0:
			l = h.present[at]
			l.condemn(end)
			return
		case !h.names[name]:
			h.record(l, end)
		}
		close(l.gone)
	})
	return l.gone
}

func (h *house) checkOut(l *lodger, end ending) {
	defer close(l.gone)
	h.change(func() {
		if l.process, l.control = nil, nil; !h.interrupted || l.request.Guest {
			h.present = slices.DeleteFunc(h.present, func(other *lodger) bool { return other == l })
			h.record(l, end)
		}
	})
}

func (h *house) record(l *lodger, end ending) {
	l.state = api.Lodger{ID: l.request.ID, Ended: true, ExitStatus: end.status, Diagnostics: brief(end.diagnostics)}
	h.names[l.stay.Name], l.endedAt, h.ended = true, time.Now(), append(h.ended, l)
	for len(h.ended) > maxEnded || (len(h.ended) > keptEnds && time.Since(h.ended[0].endedAt) > endsFor) {
		h.ended = slices.Delete(h.ended, 0, 1)
	}
	if old := len(h.ended) - keptEnds - 1; old >= 0 {
		h.ended[old].state.Diagnostics = ""
	}
}

// closeOnLeave empties the house once the executor is to leave. Guests are evicted. The others get
// the same order from the master, unless we were signalled or cut off, when they are signalled too.
func (h *house) closeOnLeave(signalled, linked context.Context) {
	defer h.close()
	h.e.order.Wait(context.Background(), func(o api.Order) bool { return o.Action == api.Leave })
	h.mu.Lock()
	h.leaving, h.interrupted = true, signalled.Err() != nil || linked.Err() != nil
	lodgers, hurry, guarding := slices.Clone(h.present), h.interrupted, h.guarding
	h.mu.Unlock()
	if !guarding {
		return
	}
	h.change(func() {})
	for _, l := range lodgers {
		if l.request.Guest {
			l.evict(closedLeaving)
		} else if hurry {
			l.dismiss(nil)
		}
	}
	awaitGone(lodgers, lodgersLimit)
	for _, l := range lodgers {
		l.condemn(ending{api.StatusKilled, "the container that it ran in has ended"})
	}
	awaitGone(lodgers, killLimit)
}

func awaitGone(lodgers []*lodger, limit time.Duration) {
	for overdue := time.After(limit); len(lodgers) > 0; lodgers = lodgers[1:] {
		select {
		case <-lodgers[0].gone:
		case <-overdue:
			return
		}
	}
}
