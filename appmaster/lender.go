package appmaster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"tony/appmaster/core"
	"tony/conf"
	"tony/internal/api"
	"tony/internal/watch"
)

// claimLimit frees room whose borrower has neither started its lodger nor given it up.
const claimLimit = time.Minute

// lender is the master's side of lending. It works beside the event loop, which only tells it of
// changes, so no borrower can hold the job up.
type lender struct {
	master *master
	state  watch.Value[lenderState]

	mu sync.Mutex
	// turns counts the accepted claims, and claims has those whose lodgers no executor has reported.
	turns  int64
	claims map[string]claim
	// borrowers has those that call, or that have lodgers.
	borrowers map[string]*borrower
}

type lenderState struct {
	changes int64
	// settled says that the core has begun to decide, and so knows its containers.
	settled bool
	ended   string
}

type claim struct {
	memoryMB int
	expiry   *time.Timer
}

// changed follows a change in what an executor has said of its lodgers.
func (l *lender) changed() { l.state.Update(func(s *lenderState) { s.changes++ }) }

// heed follows the acting on ready.
func (l *lender) heed(ready core.Ready) {
	decided := len(ready.Adopt)+len(ready.Start)+len(ready.Stop) > 0
	var ended string
	if ready.Result != nil {
		ended = ready.Result.State
	} else if save := ready.Save; save != nil && save.Ending != nil && save.Ending.Final {
		ended = save.Ending.Verdict.State // before any host leaves, so that no borrower prepares to start again
	}
	if !decided && len(ready.Orders) == 0 && ended == "" {
		return
	}
	l.state.Update(func(s *lenderState) {
		s.changes, s.settled, s.ended = s.changes+1, s.settled || decided, cmp.Or(ended, s.ended)
	})
}

// serve adds the borrowers' routes, if the job lends anything.
func (l *lender) serve(running context.Context, of *master, mux *http.ServeMux) {
	if l.master = of; !l.lends() {
		return
	}
	l.claims, l.borrowers = map[string]claim{}, map[string]*borrower{}
	go l.evictOrphans(running)
	handle(mux, api.RouteOffer, l.asBorrower, func(r *http.Request, job string, _ struct{}) any {
		defer l.attend(job)()
		waiting, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(running, cancel)()
		l.state.Wait(waiting, func(s lenderState) bool { return l.master.feed.origin+s.changes != int64(number(r, "after")) })
		return l.offer()
	})
	handle(mux, api.RouteClaim, l.asBorrower, func(_ *http.Request, job string, c api.Claim) any {
		defer l.attend(job)()
		if err := l.claim(job, c); err != nil {
			return err
		}
		return struct{}{}
	})
	handle(mux, api.RouteLodge, l.asBorrower, func(r *http.Request, job string, request api.LodgeRequest) any {
		lodging, err := l.lodge(r.Context(), job, request)
		if err != nil {
			return err
		}
		return lodging
	})
}

func (l *lender) lends() bool {
	return slices.ContainsFunc(l.master.plan.Job.Roles, func(r conf.Role) bool { return r.LendMB > 0 })
}

func (l *lender) asBorrower(r *http.Request) (string, bool) {
	caller, genuine := l.master.secret.Caller(r)
	job, is := api.CallingBorrower(caller)
	return job, genuine && is
}

// hosts includes those that have yet to report, and is in no order.
func (l *lender) hosts() []*executor {
	return slices.DeleteFunc(l.master.executors.all(), func(e *executor) bool { return e.dismissed() || l.master.plan.Job.Role(e.task().Role).LendMB == 0 })
}

func (l *lender) offer() api.Offer {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The version is read first, so that a change from here on leads to another.
	state, _ := l.state.Get()
	offer := api.Offer{Version: l.master.feed.origin + state.changes, Turn: l.master.feed.origin + l.turns, Partial: l.master.succeeds && !state.settled, Ended: state.ended}
	claimed := map[string][]string{}
	for _, id := range slices.Sorted(maps.Keys(l.claims)) {
		host, _, _ := api.SplitLodgerID(id)
		claimed[host] = append(claimed[host], id)
	}
	for _, e := range l.hosts() {
		role := l.master.plan.Job.Role(e.task().Role)
		host := api.Host{Placement: e.placement(), LendMB: role.LendMB, GPUs: role.Size.GPUs}
		if reported := e.lodging.Load(); reported != nil {
			host.Lodging = l.withClaims(borrowersOnly(*reported), claimed[e.Container])
		}
		offer.Hosts = append(offer.Hosts, host)
	}
	slices.SortFunc(offer.Hosts, func(a, b api.Host) int {
		return cmp.Or(strings.Compare(a.Task.Role, b.Task.Role), cmp.Compare(a.Task.Index, b.Task.Index))
	})
	return offer
}

func borrowersOnly(lodging api.Lodging) api.Lodging {
	lodging.Lodgers = slices.DeleteFunc(slices.Clone(lodging.Lodgers), func(l api.Lodger) bool {
		_, borrowed := api.ParseBorrowed(l.ID)
		return !borrowed
	})
	return lodging
}

// withClaims also drops the claims that the executor has come to count itself.
func (l *lender) withClaims(lodging api.Lodging, ids []string) *api.Lodging {
	for _, id := range ids {
		if slices.ContainsFunc(lodging.Lodgers, func(known api.Lodger) bool { return known.ID == id }) {
			l.claims[id].expiry.Stop()
			delete(l.claims, id)
			continue
		}
		lodging.FreeMB -= l.claims[id].memoryMB
		lodging.Lodgers = append(lodging.Lodgers, api.Lodger{ID: id})
	}
	return &lodging
}

// claim lets one borrower at a time choose, so that two never each get a part of their gangs.
func (l *lender) claim(job string, c api.Claim) error {
	for id, memoryMB := range c.MemoryMB {
		if b, is := api.ParseBorrowed(id); !is || b.Job != job || memoryMB <= 0 {
			return fmt.Errorf("%s cannot claim %d MB for %q", job, memoryMB, id)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.Turn != l.master.feed.origin+l.turns {
		return errors.New("another claim came first")
	}
	l.turns++
	for id, memoryMB := range c.MemoryMB {
		l.claims[id] = claim{memoryMB, time.AfterFunc(claimLimit, func() { l.dropClaim(id) })}
	}
	l.changed()
	if b := l.borrowers[job]; !b.announced {
		b.announced = true
		l.master.note(fmt.Sprintf("%s has begun to borrow this job's idle GPU time; tony kill %[1]s ends that", job))
	}
	return nil
}

func (l *lender) dropClaim(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c, held := l.claims[id]; held {
		c.expiry.Stop()
		delete(l.claims, id)
		l.changed()
	}
}

func (l *lender) lodge(ctx context.Context, job string, request api.LodgeRequest) (lodging api.Lodging, err error) {
	if b, is := api.ParseBorrowed(request.ID); !is || b.Job != job {
		return lodging, fmt.Errorf("%q is not a lodger of %s", request.ID, job)
	}
	if request.Guest, request.Borrowed = true, true; request.Kill {
		defer l.dropClaim(request.ID)
	}
	err = l.master.askHost(ctx, request, &lodging)
	return borrowersOnly(lodging), err
}
