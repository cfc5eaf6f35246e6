package appmaster

import (
	"testing"
	"testing/synctest"
	"time"

	"tony/internal/api"
)

func text(feed api.Feed) (all string) {
	for _, item := range feed.Items {
		all += string(item.Data)
	}
	return all
}

func TestResentOutputAndRepeatedReadsChangeNothing(t *testing.T) {
	f, from := newFeed(true), &executor{Placement: api.Placement{Container: "c1"}}
	for _, output := range []api.Output{{Data: []byte("ab")}, {Data: []byte("ab")}, {Data: []byte("abcd")}, {Offset: 4, Data: []byte("e")}} {
		f.offer(t.Context(), from, output)
	}
	for range 2 {
		if got := text(f.read(t.Context(), 0)); got != "abcde" {
			t.Errorf("got %q", got)
		}
	}
}

func TestOutputWaitsForASlowWatcherAndIsRefusedWithoutOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, from := newFeed(true), &executor{Placement: api.Placement{Container: "c1"}}
		full := make([]byte, feedCapacity)
		f.offer(t.Context(), from, api.Output{Data: full})
		taken := make(chan bool, 1)
		go func() { taken <- f.offer(t.Context(), from, api.Output{Offset: feedCapacity, Data: full}) }()
		if synctest.Wait(); len(taken) > 0 {
			t.Fatal("output was taken past the feed's capacity")
		}
		f.read(t.Context(), f.read(t.Context(), 0).Next)
		if !<-taken {
			t.Fatal("output was refused although the watcher caught up")
		}
		if f.offer(t.Context(), from, api.Output{Offset: 2 * feedCapacity, Data: full}) || f.watched() {
			t.Error("a watcher that has gone still counts")
		}
	})
}

func TestAnUnwatchedMasterDoesNotLinger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		if newFeed(false).end(t.Context(), api.Result{}, 0); time.Since(began) > 0 {
			t.Error("it waited")
		}
	})
}
