package appmaster

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tony/appmaster/core"
	"tony/internal/api"
)

func granting(container string, missing int) core.Ready {
	return core.Ready{Demand: core.Demand{Missing: []int{missing}}, Start: []core.Launch{{Container: core.Container{ID: container}}}}
}

func ordering(action api.Action, missing int, containers ...string) core.Ready {
	ready := core.Ready{Demand: core.Demand{Missing: []int{missing}}}
	for _, c := range containers {
		ready.Orders = append(ready.Orders, core.Order{Container: c, Action: action})
	}
	return ready
}

func asGang(ready core.Ready) core.Ready {
	ready.Records = []api.Record{{Kind: api.GangStarted}}
	return ready
}

func TestALaunchIsTimedByItsSlowestTaskInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var s stopwatch
		var want api.LaunchTimes
		var names []string
		for i := range rapid.IntRange(1, 6).Draw(t, "tasks") {
			names = append(names, fmt.Sprint("c", i))
		}
		gang, missing, now := rapid.Bool().Draw(t, "gang"), len(names), time.Duration(10)
		s.heed(ordering(api.Run, missing), now)
		want.Asked = now
		steps, births, completions := map[string]int{}, map[string]time.Duration{}, 0
		for waiting := slices.Clone(names); len(waiting) > 0; {
			name := rapid.SampledFrom(waiting).Draw(t, "next")
			now += 10
			if s.read(now, false) != nil {
				t.Fatal("the launch is over while a task waits")
			}
			switch steps[name]++; steps[name] {
			case 1:
				missing--
				s.heed(granting(name, missing), now)
				want.Granted = now
			case 2:
				births[name], want.Started = now-5, now-5
				s.hear(name, api.Report{Phase: api.Registered, Age: 2}, now) // late by a handshake
			case 3:
				if gang && len(births) < len(names) {
					steps[name]--
				} else if !gang {
					s.heed(ordering(api.Run, missing, name), now)
					want.Ordered = now
				} else if want.Ordered == 0 {
					s.heed(asGang(ordering(api.Run, 0, names...)), now)
					want.Ordered = now
				}
			case 4:
				if s.hear(name, api.Report{Phase: api.Running, Age: now - births[name]}, now) {
					completions++
				}
				waiting = slices.DeleteFunc(waiting, func(other string) bool { return other == name })
			}
		}
		want.Running, want.Now = now, now+1
		if got := s.read(now+1, false); got == nil || *got != want || completions != 1 {
			t.Fatalf("got %+v after %d completions, want %+v", got, completions, want)
		}
	})
}

func TestWhatDoesNotRunWithTheGangIsNotTimed(t *testing.T) {
	var s stopwatch
	s.heed(granting("lost", 2), 1)
	s.heed(ordering(api.Leave, 3, "lost"), 2)
	s.heed(granting("host", 2), 3)
	s.heed(granting(api.LodgerID("host", "guest"), 2), 4)
	s.heed(granting("late", 1), 5)
	s.heed(asGang(ordering(api.Run, 1, "host")), 6)
	s.heed(granting("later", 0), 7)
	s.hear("host", api.Report{Phase: api.Exited, Age: 4}, 8)
	s.heed(granting("restarted", 0), 9)
	if got, want := s.read(10, false), (api.LaunchTimes{Asked: 1, Granted: 3, Started: 4, Ordered: 6, Running: 8, Now: 10}); got == nil || *got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAJobThatEndsInItsLaunchTellsHowFarItCame(t *testing.T) {
	var s stopwatch
	s.heed(granting("a", 1), 1)
	s.heed(granting("b", 0), 2)
	s.hear("a", api.Report{Phase: api.Registered}, 3)
	s.heed(ordering(api.Leave, 0, "a", "b"), 4)
	if got, want := *s.read(5, true), (api.LaunchTimes{Asked: 1, Granted: 2, Now: 5}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
