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
	f, from := newFeed(true), &executor{Container: "c1"}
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
		f, from := newFeed(true), &executor{Container: "c1"}
		full := make([]byte, feedCapacity)
		f.offer(t.Context(), from, api.Output{Data: full})
		taken := make(chan bool, 1)
		go func() { taken <- f.offer(t.Context(), from, api.Output{Offset: feedCapacity, Data: full}) }()
		if synctest.Wait(); len(taken) > 0 {
			t.Fatal("output was taken past the feed's capacity")
		}
		second := f.read(t.Context(), f.read(t.Context(), 0).Next)
		if synctest.Wait(); len(taken) > 0 {
			t.Fatal("output counted as taken, and the watcher may never have got it")
		}
		f.note("so that the next read returns")
		f.read(t.Context(), second.Next)
		if !<-taken {
			t.Fatal("output was refused although the watcher caught up")
		}
		if f.offer(t.Context(), from, api.Output{Offset: 2 * feedCapacity, Data: full}) || f.watched() {
			t.Error("a watcher that has gone still counts")
		}
	})
}

func TestANewMasterIgnoresItsPredecessorsPositionAndOffsets(t *testing.T) {
	old, from := newFeed(true), &executor{Container: "c1"}
	old.note("hello")
	position := old.read(t.Context(), 0).Next
	for range 20 { // its origin may lie on either side
		f := newFeed(true)
		f.offer(t.Context(), from, api.Output{Offset: 500, Data: []byte("later")})
		if got := f.read(t.Context(), position).Items; len(got) != 1 || got[0].Offset != 500 || got[0].Container != "c1" {
			t.Fatalf("got %+v", got)
		}
	}
}

func TestOutputThatTheFeedHoldsIsNotCalledUnsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, from := newFeed(true), &executor{Container: "c1"}
		f.note("hello")
		position := f.read(t.Context(), 0).Next
		if f.offer(t.Context(), from, api.Output{Data: []byte("abc")}) {
			t.Error("output counted as taken by a watcher that has gone")
		}
		if f.noteUnsent(from, 3); len(f.read(t.Context(), position).Items) != 1 {
			t.Error("there is a note")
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
