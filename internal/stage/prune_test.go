package stage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

const (
	day       = 24 * time.Hour
	published = "cache/*/file"
)

// withEntries returns a world in which a job has used the texts, and ended.
func withEntries(skew time.Duration, texts ...string) (*world, *actor) {
	w := newWorld(skew)
	var items []Item
	for _, text := range texts {
		items = append(items, textItem(text))
	}
	direct := &actor{world: w}
	direct.err = direct.submit("first", items...)
	w.end("first", true)
	return w, direct
}

// bySkew runs a test with the file system's clock years behind the clients', and years ahead.
func bySkew(t *testing.T, test func(*testing.T, time.Duration)) {
	for _, skew := range []time.Duration{-1000 * day, 1000 * day} {
		synctest.Test(t, func(t *testing.T) { test(t, skew) })
	}
}

func (w *world) expect(t *testing.T, pattern string, want int) {
	t.Helper()
	if got := w.count(pattern); got != want {
		t.Fatalf("%d match %s, want %d, in\n%s", got, pattern, want, strings.Join(slices.Sorted(maps.Keys(w.files)), "\n"))
	}
}

func TestASubmissionSurvivesAPruneWhereverEitherPauses(t *testing.T) {
	kept := map[bool]int{}
	// run gives the prune and the submission turns of so many calls, and reports whether each turn was used up.
	run := func(t *testing.T, turns ...int) (whole bool) {
		w, _ := withEntries(0, "a")
		name := w.below("cache")[2]
		before := w.files[name]
		actors := []*actor{w.spawn(func(a *actor) error { return a.prune(0) }), w.spawn(func(a *actor) error { return a.submit("job", textItem("a")) })}
		whole = true
		for turn, calls := range append(turns, math.MaxInt, math.MaxInt, math.MaxInt) {
			for calls > 0 && actors[turn%2].step(turns[0]) {
				calls--
			}
			whole = whole && (calls == 0 || turn >= len(turns))
		}
		if err := errors.Join(actors[0].err, actors[1].err, w.startContainers()); err != nil || len(w.named) != 1 {
			t.Fatalf("with turns of %v calls: %v", turns, err)
		}
		kept[w.files[name] == before]++
		return whole
	}
	synctest.Test(t, func(t *testing.T) {
		for first := 0; run(t, first); first++ {
			for second := 1; run(t, first, second); second++ {
				for third := 1; run(t, first, second, third); {
					third++
				}
			}
		}
	})
	if t.Log("schedules, by whether the entry was kept:", kept); len(kept) != 2 {
		t.Error("one side always won")
	}
}

func TestNoJobLosesAnEntryAmongRacingAndDyingClients(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			w, direct := withEntries(time.Duration(rapid.IntRange(-999, 999).Draw(t, "skew"))*day, "a", "b")
			var actors []*actor
			defer func() {
				for _, a := range actors {
					a.kill()
				}
			}()
			advance := func(a *actor, calls, choice int) {
				for ; calls > 0 && a.step(choice); calls-- {
					if err := w.startContainers(); err != nil {
						t.Fatal(err)
					}
				}
			}
			for i := range rapid.IntRange(10, 40).Draw(t, "events") {
				switch event := rapid.IntRange(0, 11).Draw(t, "event"); {
				case event < 2 || len(actors) == 0:
					actors = append(actors, w.spawn(func(a *actor) error { return a.prune(0) }))
				case event < 4:
					first, second := textItem(string(rune('a'+i%3))), textItem("b")
					if rapid.Bool().Draw(t, "edited") { // it is published under another hash than it was found by
						texts := []string{"draft", "a"}
						first.write = func(w io.Writer) error { texts = append(texts[1:], texts[0]); return textItem(texts[1]).write(w) }
					}
					actors = append(actors, w.spawn(func(a *actor) error { return a.submit("job"+strconv.Itoa(i), first, second) }))
				case event == 4:
					rapid.SampledFrom(actors).Draw(t, "victim").kill()
				case event == 5 && len(w.named) > 0:
					w.end(rapid.SampledFrom(slices.Sorted(maps.Keys(w.named))).Draw(t, "job"), i%2 == 0)
				default:
					advance(actors[rapid.IntRange(0, len(actors)-1).Draw(t, "actor")], rapid.IntRange(1, 16).Draw(t, "calls"), i)
				}
			}
			for _, a := range actors {
				if advance(a, math.MaxInt, 0); a.err != nil && !a.killed {
					t.Fatal(a.err)
				}
			}
			for id := range w.named {
				w.end(id, false)
			}
			time.Sleep(day + time.Hour)
			if err := direct.prune(0); err != nil || w.count("cache/*/*")+w.count("cache/tmp-*")+w.count("jobs/*")+w.count("cache-use/claims/*") > 0 {
				t.Fatalf("%v, and these stay: %v", err, slices.Sorted(maps.Keys(w.files)))
			}
		})
	})
}

func TestAnEntryExpiresByItsLastUseOnTheStoresClock(t *testing.T) {
	bySkew(t, func(t *testing.T, skew time.Duration) {
		var texts []string
		for i := range 3 * keysPerClaim {
			texts = append(texts, strconv.Itoa(i))
		}
		w, direct := withEntries(skew, texts...)
		for i := range 10 {
			time.Sleep(day)
			must(t, direct.submit(fmt.Sprint("job", i), textItem("7")))
			w.end(fmt.Sprint("job", i), true)
		}
		must(t, direct.prune(14*day))
		w.expect(t, published, len(texts))
		time.Sleep(13 * day)
		must(t, direct.prune(14*day))
		w.expect(t, published, 1)
		w.expect(t, "cache-use/claims/*", 1)
		w.expect(t, "cache-use/prunes/*", 2)
		time.Sleep(2 * day)
		must(t, direct.prune(14*day))
		w.expect(t, published, 0)
	})
}

func TestASlowUploadStaysAndADeadOneGoes(t *testing.T) {
	bySkew(t, func(t *testing.T, skew time.Duration) {
		w, direct := withEntries(skew, "found")
		slow, client := textItem("slow"), &actor{world: w}
		slow.identify = slow.write
		slow.write = func(w io.Writer) error { time.Sleep(3 * day); return slow.identify(w) }
		submitted := begin(func() error { return client.submit("slow", textItem("found"), slow) })
		dead := w.spawn(func(a *actor) error { return a.submit("dead", textItem("dead")) })
		for w.count("cache/tmp-dead.*/file") == 0 || w.count("jobs/dead") == 0 {
			dead.step(0)
		}
		dead.kill()
		time.Sleep(silenceLimit - time.Minute)
		must(t, direct.prune(0))
		w.expect(t, "cache/tmp-*", 2)
		for range 4 {
			time.Sleep(13*time.Hour + time.Second)
			must(t, direct.prune(0))
			w.expect(t, "cache/tmp-*", 1)
			w.expect(t, "jobs/*", 1)
			w.expect(t, published, 2)
		}
		must(t, submitted(), w.startContainers())
	})
}

func TestAClientThatWasCutOffDoesNotLaunch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, direct := withEntries(0, "a")
		client := w.spawn(func(a *actor) error { return a.submit("job", textItem("a"), textItem("b")) })
		for w.count("cache/tmp-*") == 0 {
			client.step(0)
		}
		time.Sleep(silenceLimit/2 + time.Minute)
		must(t, direct.prune(0))
		client.finish()
		if client.err == nil || !strings.Contains(client.err.Error(), "asleep or cut off for 31m") {
			t.Error(client.err)
		}
	})
}

func TestJobsWithoutClaimsAreKnownByTheirPlans(t *testing.T) {
	bySkew(t, func(t *testing.T, skew time.Duration) {
		w := newWorld(skew)
		direct := &actor{world: w}
		for _, id := range []string{"running", "away", "forgotten", "killed"} {
			entry, err := publish(t.Context(), direct.keeper().Cache, textItem(id))
			must(t, err, direct.MkdirAll("jobs/"+id, 0o700))
			w.plans[id] = []string{"hdfs://another-spelling/" + entry.Path.Name}
		}
		w.fates, w.away = map[string]Fate{"running": Active, "killed": Ended}, []string{"away"}
		must(t, direct.MkdirAll("jobs/uploading", 0o700), direct.MkdirAll("cache/tmp-"+rand.Text(), 0o700), direct.MkdirAll("cache/notes", 0o700))
		time.Sleep(day - time.Minute)
		pruned, err := direct.keeper().Prune(t.Context(), PruneOptions{})
		if must(t, err); len(pruned.Needed) != 4 || !slices.Equal(pruned.Opaque, []string{"uploading"}) || len(pruned.Leftovers) != 1 {
			t.Errorf("%+v", pruned)
		}
		time.Sleep(2 * time.Minute)
		must(t, direct.prune(0))
		w.expect(t, "cache/tmp-*", 0)
		w.expect(t, "cache/notes", 1)
		w.expect(t, "jobs/*", 2)
		listing, err := direct.keeper().List(t.Context())
		entries := listing.Entries
		if must(t, err); len(entries) != 2 || fmt.Sprint(entries[0].NeededBy, entries[1].NeededBy, entries[1].Size) != "[running] [away] 4" {
			t.Errorf("%+v", entries)
		}
	})
}

func TestADryRunChangesNothingAndForetellsThePrune(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, direct := withEntries(0, "a", "b")
		must(t, direct.submit("killed", textItem("c")), direct.submit("running", textItem("a")))
		w.end("killed", false)
		before := maps.Clone(w.files)
		foretold, err := direct.keeper().Prune(t.Context(), PruneOptions{DryRun: true})
		if must(t, err); !maps.Equal(before, w.files) {
			t.Error("it changed something")
		}
		done, err := direct.keeper().Prune(t.Context(), PruneOptions{})
		if must(t, err); len(done.Removed) != 2 || fmt.Sprint(done) != fmt.Sprint(foretold) {
			t.Errorf("foretold %v, and did %v", foretold, done)
		}
	})
}

func TestAPruneIsDueDailyOrSoonAfterOneWasCutShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, direct := withEntries(0, "a")
		after := func(pause time.Duration, want bool) {
			t.Helper()
			if time.Sleep(pause); direct.keeper().Cache.PruneDue() != want {
				t.Errorf("want %t", want)
			}
		}
		after(0, true)
		cut, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := direct.keeper().Prune(cut, PruneOptions{}); err == nil {
			t.Error("it went on")
		}
		after(time.Second, false)
		after(time.Minute, true)
		must(t, direct.prune(day))
		after(23*time.Hour, false)
		after(2*time.Hour, true)
	})
}

func TestInABucketASubmissionWaitsOutAMark(t *testing.T) {
	bySkew(t, func(t *testing.T, skew time.Duration) {
		direct := &actor{world: newWorld(skew)}
		mark, claim := direct.keeper().Cache.marks().Join("mark"), direct.keeper().Cache.claims().Join("claim")
		must(t, mark.MkdirAll(0o700))
		marked := direct.now()
		time.Sleep(bucketLease)
		must(t, claim.MkdirAll(0o700), outwait(t.Context(), mark, marked, claim))
		if age := direct.now().Sub(marked); age < markLife || age > markLife+2*time.Second {
			t.Errorf("it waited until the mark was %s old", age)
		}
		began := time.Now()
		time.AfterFunc(time.Second, func() { _ = mark.RemoveAll() })
		if must(t, outwait(t.Context(), mark, marked, claim)); time.Since(began) > 2*time.Second {
			t.Error("it waited for a mark that had gone")
		}
	})
}
