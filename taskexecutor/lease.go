package taskexecutor

import (
	"cmp"
	"time"

	"tony/internal/api"
)

// instant is a reading of a clock that never goes back.
type instant = time.Duration

// lease says how long the command may run, and how long the executor may stay, without news. A master
// counts on the first to start a successor. So each renewal runs from when its question was asked,
// and an answer that comes after the end does not undo it.
type lease struct {
	deadline, firstContact, limit time.Duration

	// contact is when the latest answered report began or, until met, the wait for the first.
	contact instant
	met     bool

	runUntil, stayUntil instant
	// valid says that a command may run. lapses counts the times that it ceased to be so.
	valid  bool
	lapses int
	// over says that the executor must go.
	over bool
}

func newLease(ticket api.Ticket, now instant) lease {
	l := lease{deadline: ticket.HeartbeatDeadline, firstContact: cmp.Or(ticket.FirstContactTimeout, ticket.HeartbeatDeadline), limit: ticket.Succession.Limit}
	l.contact, l.stayUntil = now, now+l.firstContact
	return l
}

// due is when tick next has something to do.
func (l *lease) due() instant {
	if l.valid {
		return l.runUntil
	}
	return l.stayUntil
}

func (l *lease) tick(now instant) {
	l.over = l.over || now >= l.stayUntil
	if l.valid && (l.over || now >= l.runUntil) {
		l.valid = false
		l.lapses++
	}
}

func (l *lease) end(now instant) {
	l.over = true
	l.tick(now)
}

// answered is for a report that succeeded.
func (l *lease) answered(began, now instant) {
	if l.tick(now); l.over || began+l.deadline <= now {
		return
	}
	if !l.met {
		l.met, l.stayUntil = true, 0
	}
	l.contact = max(l.contact, began)
	l.extend(began+l.deadline, now, true)
}

// looked is for a look that read a checkpoint, and found the NodeManager there. It is of no use
// before the first contact, since the folder cannot tell a dead master from one behind a firewall.
func (l *lease) looked(began, now instant, allowed bool) {
	if l.tick(now); !l.over && l.met {
		l.extend(min(began+l.deadline, l.contact+l.limit), now, allowed)
	}
}

// redirected starts the wait for a first contact again, since it is for another master.
func (l *lease) redirected(now instant) {
	if l.tick(now); !l.over && !l.met {
		l.contact, l.stayUntil = now, now+l.firstContact
	}
}

func (l *lease) extend(until, now instant, mayRun bool) {
	l.stayUntil = max(l.stayUntil, until)
	if mayRun && until > now {
		l.runUntil, l.valid = max(l.runUntil, until), true
	}
}
