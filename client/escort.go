package client

import (
	"context"
	"time"

	"tony/internal/api"
	"tony/internal/link"
	"tony/internal/watch"
)

const (
	// recheckAfter is how often the cluster is asked about a master that answers, since it may have been replaced all the same.
	recheckAfter = 30 * time.Second
	// silenceRemark is how long a master may fail to answer before the user is told.
	silenceRemark = remarkAfter / 2
	replacedNote  = "the application master is gone, and YARN is starting another; running tasks go on, and so will their output"
)

// masterID tells a job's masters apart, even if one has its predecessor's address.
type masterID struct {
	address string
	attempt int
}

// activeMaster is zero unless the cluster says that the job has one now.
func (s Status) activeMaster() masterID {
	if s.State != Running || s.master == "" {
		return masterID{}
	}
	return masterID{s.master, s.attempt}
}

// escort stays in touch with whichever master a job has. It calls the master apart from the
// cluster, so that an outage of either does not hide the other.
type escort struct {
	job  *Job
	plan *api.Plan
	note func(string)
	// ask makes one call, which waits for news.
	ask func(ctx context.Context, master *link.Client) (*api.Result, error)
	// visit is given the cluster's reports while no master answers.
	visit func(context.Context, Status, contact)

	// master is the latest that the cluster has named. A ResourceManager that has restarted names none for a while.
	master  watch.Value[masterID]
	contact watch.Value[contact]
	// toldOf is the last attempt whose wait was announced.
	toldOf int
}

// contact is how the calls to the master go.
type contact struct {
	// err is that of the latest call to return, at last. They began to fail at since.
	err         error
	since, last time.Time
	// answered says that some master has, at some time.
	answered bool
	result   *api.Result
}

func (c contact) answering() bool { return c.answered && c.err == nil }

func (c contact) longSilent() bool { return c.err != nil && c.last.Sub(c.since) > silenceRemark }

// run returns the job's final status, and whether a master delivered it.
func (e *escort) run(ctx context.Context) (final Status, delivered bool, err error) {
	calling, stopCalling := context.WithCancel(ctx)
	defer stopCalling()
	ongoing, over := context.WithCancel(calling)
	defer over()
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer over()
		e.call(calling, ongoing)
	}()
	var last Status
	for again := true; again; {
		final, err = e.job.poll(ongoing, e.noteOutage, func(s Status) (Status, bool) {
			last = s
			e.heed(ongoing, s)
			e.rest(ongoing)
			return s, false
		})
		// While the master answers, no trouble with the cluster ends the watch, not even an expired ticket.
		c, _ := e.contact.Get()
		if again = err != nil && ongoing.Err() == nil && c.answering(); again {
			e.rest(ongoing)
		}
	}
	// The cluster may see the end first. The master then waits a while for us.
	if c, _ := e.contact.Get(); err != nil || !final.concluded || c.longSilent() {
		stopCalling()
	} else if known, _ := e.master.Get(); final.master != "" && final.master != known.address {
		e.master.Set(masterID{final.master, final.attempt})
	}
	over()
	<-done
	c, _ := e.contact.Get()
	if r := c.result; r != nil {
		if err == nil {
			last = final
		}
		last.State, last.Diagnostics, last.Finished, last.History, last.Page = r.State, r.Summary(), time.Now(), r.History, ""
		return last, true, nil
	}
	return final, false, err
}

func (e *escort) noteOutage(text string) {
	if c, _ := e.contact.Get(); !c.answering() {
		e.note(text)
	}
}

func (e *escort) heed(ctx context.Context, s Status) {
	known := e.adopt(s)
	c, _ := e.contact.Get()
	// A successor that comes quickly says so itself.
	if s.State != Running && known.address != "" && s.attempt > max(known.attempt, e.toldOf) && c.longSilent() {
		e.toldOf = s.attempt
		e.note(replacedNote)
	}
	if !c.answering() {
		e.visit(ctx, s, c)
	}
}

// adopt turns to a new master if the report names one, and returns the latest.
func (e *escort) adopt(s Status) masterID {
	known, _ := e.master.Get()
	if active := s.activeMaster(); active.address != "" && active != known {
		e.contact.Update(func(c *contact) { c.since = time.Now() })
		e.master.Set(active)
		return active
	}
	return known
}

// rest spares the cluster for as long as the master answers.
func (e *escort) rest(ctx context.Context) {
	for ctx.Err() == nil {
		waiting, cancel := context.WithTimeout(ctx, recheckAfter)
		_, silent := e.contact.Wait(waiting, func(c contact) bool { return !c.answering() })
		if cancel(); silent {
			return
		}
		if s, err := e.job.cluster.manager.report(ctx, e.job.id); err == nil && s.Ended() {
			return
		} else if err == nil {
			e.adopt(s)
		}
	}
}

// call returns with the result or, once the job is no longer ongoing, when the last master fails.
func (e *escort) call(ctx, ongoing context.Context) {
	e.master.Wait(ongoing, func(m masterID) bool { return m.address != "" })
	for ctx.Err() == nil {
		lastTry := ongoing.Err() != nil
		master, replaced := e.master.Get()
		if master.address == "" || e.converse(ctx, master, replaced) == nil || lastTry {
			return
		}
		c, _ := e.contact.Get()
		select {
		case <-replaced:
		case <-ongoing.Done():
		case <-time.After(watch.PollPause(4 * time.Since(c.since))):
		}
	}
}

func (e *escort) converse(ctx context.Context, id masterID, replaced <-chan struct{}) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-replaced:
			cancel()
		case <-ctx.Done():
		}
	}()
	master := dial(e.plan, id.address)
	defer master.Close()
	for {
		result, err := e.ask(ctx, master)
		e.contact.Update(func(c *contact) {
			if c.last = time.Now(); c.err == nil {
				c.since = c.last
			}
			c.err, c.answered, c.result = err, c.answered || err == nil, result
		})
		if err != nil || result != nil {
			return err
		}
	}
}
