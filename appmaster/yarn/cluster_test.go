package yarn

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tony/appmaster"
	"tony/appmaster/core"
	"tony/appmaster/placement"
	"tony/conf"
	"tony/internal/api"
	"tony/yarnrpc"
)

// scripted fails Allocate with each of its faults in turn, and then answers.
type scripted struct {
	Connection
	faults     []error
	answer     yarnrpc.Allocation
	heard      []yarnrpc.Request
	startError error
}

func (*scripted) Register(context.Context, string, int, string) error { return nil }

func (s *scripted) Allocate(_ context.Context, r yarnrpc.Request) (_ yarnrpc.Allocation, err error) {
	if s.heard = append(s.heard, r); len(s.faults) > 0 {
		err, s.faults = s.faults[0], s.faults[1:]
		return yarnrpc.Allocation{}, err
	}
	return s.answer, nil
}

func (s *scripted) StartAll(_ context.Context, containers []yarnrpc.Container, _ []yarnrpc.Launch) []error {
	return slices.Repeat([]error{s.startError}, len(containers))
}

func (*scripted) StopAll(_ context.Context, containers []yarnrpc.Container, done func(int, error)) {
	for i := range containers {
		done(i, nil)
	}
}

// rig is a job's second master.
type rig struct {
	*Cluster
	t  *testing.T
	rm *scripted
}

func newRig(t *testing.T) rig {
	rm := &scripted{}
	c := Over(api.Plan{Job: conf.Job{Roles: []conf.Role{{Name: "worker"}}}}, appmaster.Self{Attempt: 2}, rm)
	if err := c.Register(t.Context(), appmaster.Endpoint{}); err != nil {
		t.Fatal(err)
	}
	return rig{c, t, rm}
}

// beat returns the last request that the scheduler heard, and what became of its answer.
func (r rig) beat(demand core.Demand, answer yarnrpc.Allocation, release ...core.Container) (yarnrpc.Request, appmaster.Update) {
	r.t.Helper()
	r.rm.answer = answer
	update, err := r.Allocate(r.t.Context(), demand, release)
	if err != nil {
		r.t.Fatal(err)
	}
	return r.rm.heard[len(r.rm.heard)-1], update
}

var content = core.Demand{Missing: []int{0}}

func grant(attempt int32, number int64) yarnrpc.Container {
	return yarnrpc.Container{ID: yarnrpc.ContainerID{Attempt: attempt, Number: number}, AskID: 1, Host: "a"}
}

func TestASatisfiedAskNeverStandsAndAnOpenOneIsNotRepeated(t *testing.T) {
	r := newRig(t)
	var spare []core.Container
	next := int64(0)
	for i, step := range []struct {
		missing, granted int
		want             string
	}{
		{4, 2, "counts [4], 0 released"},
		{2, 0, "counts [], 0 released"},
		{2, 3, "counts [], 0 released"},
		{0, 0, "counts [0], 1 released"},
		{0, 0, "counts [], 0 released"},
	} {
		var allocation yarnrpc.Allocation
		for range step.granted {
			next++
			allocation.Granted = append(allocation.Granted, grant(2, next))
		}
		request, update := r.beat(core.Demand{Missing: []int{step.missing}}, allocation, spare...)
		counts := []int{}
		for _, ask := range request.Asks {
			counts = append(counts, ask.Count)
		}
		if got := fmt.Sprintf("counts %v, %d released", counts, len(request.Release)); got != step.want {
			t.Errorf("call %d: %s, want %s", i, got, step.want)
		}
		spare = update.Granted[min(len(update.Granted), step.missing):]
	}
}

func TestAtMostHalfOfTheClusterIsAvoided(t *testing.T) {
	r := newRig(t)
	for i, step := range []struct {
		avoid   []string
		nodes   int
		restart bool
		want    string
	}{
		{[]string{"c", "b", "a"}, 5, false, "+[] -[]"},
		{[]string{"c", "b", "a"}, 5, false, "+[b c] -[a]"}, // an earlier master may have banned a
		{[]string{"c", "b", "a"}, 5, false, "+[] -[]"},
		{[]string{"a", "c", "b"}, 5, false, "+[a] -[b]"},
		{[]string{"a", "c"}, 3, true, "+[a c] -[]"},
		{[]string{"a", "c"}, 3, false, "+[] -[c]"},
		{nil, 1, false, "+[] -[a]"},
		{[]string{"a"}, 1, false, "+[] -[]"},
	} {
		if step.restart {
			r.rm.faults = []error{yarnrpc.ErrNotRegistered}
		}
		request, _ := r.beat(core.Demand{Missing: []int{0}, Avoid: step.avoid}, yarnrpc.Allocation{Nodes: step.nodes})
		if got := fmt.Sprintf("+%v -%v", request.Ban, request.Unban); got != step.want {
			t.Errorf("call %d: %s, want %s", i, got, step.want)
		}
	}
}

func TestAReleaseIsRepeatedAfterARestartUntilItsEndIsReported(t *testing.T) {
	r := newRig(t)
	confirmed, open, unlisted := grant(2, 2), grant(2, 3), grant(1, 4)
	_, update := r.beat(content, yarnrpc.Allocation{Granted: []yarnrpc.Container{confirmed, open}})
	r.beat(content, yarnrpc.Allocation{Completed: []yarnrpc.Completion{{ID: confirmed.ID}}}, update.Granted...)
	r.rm.faults = []error{yarnrpc.ErrNotRegistered}
	request, _ := r.beat(content, yarnrpc.Allocation{}, describe(unlisted, ""))
	if want := []yarnrpc.ContainerID{unlisted.ID, open.ID}; !reflect.DeepEqual(request.Release, want) {
		t.Errorf("released %v, want %v", request.Release, want)
	}
}

func TestOnlyEarlierMastersTasksAreInheritedAndEachOnce(t *testing.T) {
	r := newRig(t)
	early, late, own, lost, expired := grant(1, 2), grant(1, 3), grant(2, 2), grant(2, 3), grant(1, 1)
	expired.OfMaster = true
	_, first := r.beat(content, yarnrpc.Allocation{Survivors: []yarnrpc.Container{early, expired}, Granted: []yarnrpc.Container{own, lost}})
	second, _ := r.beat(content, yarnrpc.Allocation{Completed: []yarnrpc.Completion{{ID: lost.ID, ExitStatus: -100}}})
	_, third := r.beat(content, yarnrpc.Allocation{Survivors: []yarnrpc.Container{early, late, late, own, lost}})
	fourth, _ := r.beat(content, yarnrpc.Allocation{})
	got := []any{first.Inherited, second.Release, third.Inherited, fourth.Release}
	want := []any{[]core.Container{describe(early, "")}, []yarnrpc.ContainerID{expired.ID}, []core.Container{describe(late, "")}, []yarnrpc.ContainerID{lost.ID}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnOutageIsOutwaitedWithOneAndTheSameRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		for range 3 * time.Hour / maxPause {
			r.rm.faults = append(r.rm.faults, yarnrpc.ErrUnavailable)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := r.Allocate(ctx, core.Demand{Missing: []int{2}}, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatal(err)
		}
		if last, _ := r.beat(content, yarnrpc.Allocation{}, describe(grant(2, 2), "")); !reflect.DeepEqual(last, r.rm.heard[0]) {
			t.Errorf("%v was repeated as %v", r.rm.heard[0], last)
		}
		if next, _ := r.beat(content, yarnrpc.Allocation{}); len(next.Release) != 1 || len(next.Asks) != 1 || next.Asks[0].Count != 0 {
			t.Errorf("what changed meanwhile was sent as %v", next)
		}
	})
}

func TestOnlyTheLatestEndedContainersCanBeStopped(t *testing.T) {
	r := newRig(t)
	for n := range int64(2 * maxPast) {
		r.beat(content, yarnrpc.Allocation{Granted: []yarnrpc.Container{grant(2, n)}, Completed: []yarnrpc.Completion{{ID: grant(2, n).ID}}})
	}
	forgotten, remembered := r.Stop(t.Context(), describe(grant(2, maxPast-1), "")), r.Stop(t.Context(), describe(grant(2, maxPast), ""))
	if forgotten == nil || remembered != nil || len(r.holdings.byID) != maxPast {
		t.Error(forgotten, remembered, len(r.holdings.byID))
	}
}

func TestAGrantIsVoidOnlyIfTheNodeIsNotToBlame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		for i, step := range []struct {
			answer error
			void   bool
		}{
			{errors.Join(yarnrpc.ErrVoidGrant, yarnrpc.ErrUnavailable), false},
			{yarnrpc.ErrVoidGrant, true},
			{yarnrpc.ErrVoidGrant, false}, // of a grant made since the last
			{nil, false},
			{yarnrpc.ErrVoidGrant, true},
		} {
			time.Sleep(time.Second)
			_, update := r.beat(content, yarnrpc.Allocation{Granted: []yarnrpc.Container{grant(2, int64(2*i)), grant(2, int64(2*i+1))}})
			r.rm.startError = step.answer
			for _, c := range update.Granted {
				time.Sleep(time.Second)
				if err := r.Start(t.Context(), c, appmaster.Launch{}); errors.Is(err, appmaster.ErrVoidGrant) != step.void || (err == nil) != (step.answer == nil) {
					t.Errorf("step %d: %v", i, err)
				}
			}
		}
	})
}

func anywhere(missing ...int) wanted {
	want := wanted{}
	for spot, count := range placement.Anywhere(missing) {
		want[slot{Spot: spot}] = count
	}
	return want
}

func TestAPlacedAskIsSentOnceAndAgainOnlyIfRejected(t *testing.T) {
	a := newAsks(conf.Job{Roles: []conf.Role{{Name: "worker", Placement: &conf.Placement{}}, {Name: "ps"}}})
	send := func(want string, missing ...int) {
		t.Helper()
		plain, placed := a.due(anywhere(missing...))
		var got []string
		for _, ask := range placed {
			got = append(got, fmt.Sprint(ask.Count, " as ", ask.ID))
		}
		if a.sent(plain, placed); fmt.Sprint(got) != want || len(plain) > 0 {
			t.Errorf("got %v and %v, want %s", got, plain, want)
		}
	}
	send("[3 as 1 1 as 2]", 3, 1)
	if s, _ := a.answered(2, 1); s.Role != 1 {
		t.Errorf("the grant is for %v", s)
	}
	send("[]", 3, 0)
	a.answered(1, 2) // rejected
	send("[2 as 5]", 3, 0)
	send("[]", 0, 0)
	send("[1 as 10]", 3, 1) // a retry finds the workers' asks still standing
}

func TestAMasterThatMissedItsInheritanceLeavesItToTheNext(t *testing.T) {
	for _, c := range []struct {
		attempt, ofSite, ofJob int
		borrow, want           string
	}{
		{1, 3, 0, "", "goes on"},
		{2, 3, 0, "", "leaves"},
		{2, 3, 0, "application_1_0001", "goes on"},
		{2, 3, 2, "", "tony.am.max-attempts"},
		{2, 2, 3, "", "yarn.resourcemanager.am.max-attempts"},
		{2, 0, 0, "", "yarn.resourcemanager.am.max-attempts"},
	} {
		plan := api.Plan{Hadoop: &conf.Hadoop{MasterAttempts: c.ofSite}, Job: conf.Job{Roles: []conf.Role{{Name: "worker"}}, MasterAttempts: c.ofJob, Borrow: c.borrow}}
		cluster := Over(plan, appmaster.Self{Attempt: c.attempt}, &scripted{answer: yarnrpc.Allocation{SurvivorsUnknown: true}})
		got := "goes on"
		if update, err := cluster.Allocate(t.Context(), content, nil); errors.Is(err, appmaster.ErrDismissed) {
			got = "leaves"
		} else if len(update.Notes) > 0 {
			got = update.Notes[0]
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v gives: %s", c, got)
		}
	}
}

func TestAMasterThatHasItsInheritanceOutlastsALostRegistration(t *testing.T) {
	r := newRig(t)
	r.last = false
	r.beat(content, yarnrpc.Allocation{})
	if _, update := r.beat(content, yarnrpc.Allocation{SurvivorsUnknown: true}); len(update.Notes) > 0 {
		t.Error(update.Notes)
	}
}
