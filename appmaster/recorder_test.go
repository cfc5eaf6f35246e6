package appmaster

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"tony/conf"
	"tony/history"
	"tony/internal/api"
	"tony/internal/store"
)

// archive is one job's history folder, which can be out of reach.
type archive struct {
	*testing.T
	dir  store.Path
	down atomic.Bool
}

var worker = api.TaskID{Role: "worker"}

// master starts one, and has it say where its worker runs.
func (a *archive) master(attempt int) (_ *recorder, kill func()) {
	r := &recorder{
		plan: api.Plan{ID: "application_1_0001", User: "u", Job: conf.Job{Name: "n", Roles: []conf.Role{{Name: "worker", Instances: 1}}}},
		self: Self{Host: "h", Attempt: attempt}, chronicle: &chronicle{},
		resolve: func(string) (store.Path, error) {
			if a.down.Load() {
				return store.Path{}, errors.New("no NameNode")
			}
			return a.dir, nil
		},
	}
	r.warn = r.chronicle.note
	ctx, kill := context.WithCancel(a.Context())
	r.start(ctx, time.Now())
	r.chronicle.record(api.Record{Time: time.Now(), Kind: api.TaskPlaced, Task: worker, Container: "c"}, api.Record{Time: time.Now(), Kind: api.TaskRunning, Task: worker})
	r.chronicle.Update(func(a *annals) { a.points = append(a.points, taskPoint{task: "worker:0"}) })
	time.Sleep(time.Minute)
	return r, kill
}

func (a *archive) holds(state string, began time.Time, replacements, points int) {
	a.Helper()
	job, err := history.Read(a.dir)
	series, _ := history.ReadSeries(a.dir)
	if err != nil || job.State != state || !job.Started.Equal(began) || len(job.Runs) != 1 || len(job.Replacements) != replacements || len(series[0].Points) != points {
		a.Fatalf("%+v, %v, %v", job, series, err)
	}
}

func inArchive(t *testing.T, test func(*archive)) {
	synctest.Test(t, func(t *testing.T) { test(&archive{T: t, dir: store.Local(t.TempDir())}) })
}

func TestAPastThatComesLateIsJoinedAndNeverOverwritten(t *testing.T) {
	inArchive(t, func(a *archive) {
		began := time.Now()
		_, kill := a.master(1)
		kill()
		a.down.Store(true)
		second, _ := a.master(2)
		a.holds(api.StateRunning, began, 0, 1)
		a.down.Store(false)
		time.Sleep(mendInterval)
		synctest.Wait()
		a.holds(api.StateRunning, began, 1, 2)
		if now, _ := second.chronicle.Get(); !now.began.Equal(began) || len(now.notes) != 2 || second.close(api.Result{State: api.StateKilled}) == "" {
			a.Errorf("%+v", now)
		}
		a.holds(api.StateKilled, began, 1, 2)
	})
}

func TestARecordedEndStandsUntilTheNextMasterHasItsOwn(t *testing.T) {
	inArchive(t, func(a *archive) {
		began, result := time.Now(), api.Result{State: api.StateFailed, Reason: "it failed"}
		first, _ := a.master(1)
		first.close(result)
		second, _ := a.master(2)
		a.holds(api.StateFailed, began, 0, 1)
		if now, _ := second.chronicle.Get(); *now.formerResult != result || second.close(result) == "" {
			a.Errorf("%+v", now)
		}
		a.holds(api.StateFailed, began, 1, 2)
	})
}

func TestAMasterThatWasReplacedRecordsNoEnd(t *testing.T) {
	inArchive(t, func(a *archive) {
		began := time.Now()
		first, _ := a.master(1)
		a.master(2)
		if uri := first.close(api.Result{State: api.StateFailed}); uri != "" {
			a.Error(uri)
		}
		a.holds(api.StateRunning, began, 1, 2)
	})
}

func TestAHistoryThatCouldNotBeCreatedIsWrittenLater(t *testing.T) {
	inArchive(t, func(a *archive) {
		a.down.Store(true)
		began := time.Now()
		r, _ := a.master(1)
		a.down.Store(false)
		r.close(api.Result{State: api.StateSucceeded})
		a.holds(api.StateSucceeded, began, 0, 1)
	})
}

func TestAHistoryThatCannotBeCreatedDoesNotDelayTheEnd(t *testing.T) {
	inArchive(t, func(a *archive) {
		a.down.Store(true)
		r, _ := a.master(1)
		ended := time.Now()
		uri := r.close(api.Result{State: api.StateSucceeded})
		if now, _ := r.chronicle.Get(); uri != "" || time.Since(ended) > 0 || len(now.notes) != 1 || !strings.Contains(now.notes[0].text, "runs without history") {
			a.Error(uri, time.Since(ended), now.notes)
		}
	})
}
