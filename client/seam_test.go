package client

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tony/internal/api"
)

func TestOutputThatMastersRepeatIsShownOnce(t *testing.T) {
	const log = "abcdefghijklmnopqrstuvwxyz"
	rapid.Check(t, func(t *rapid.T) {
		s, got := seam{}, ""
		for sent := 0; sent < len(log); {
			from := rapid.IntRange(0, sent).Draw(t, "from")
			to := rapid.IntRange(min(sent+rapid.IntRange(0, 1).Draw(t, "new"), len(log)), len(log)).Draw(t, "to")
			for _, item := range s.join([]api.FeedItem{{Container: "c", Offset: int64(from), Data: []byte(log[from:to])}}) {
				got += item.Note + string(item.Data)
			}
			sent = to
		}
		if got != log {
			t.Fatalf("got %q", got)
		}
	})
}

func TestEachGapInOutputIsToldOnce(t *testing.T) {
	var got []string
	for _, item := range (seam{}).join([]api.FeedItem{
		{Task: "w:0", Container: "c", Offset: 5, Data: []byte("a")},
		{Note: "the master's", Container: "c", Offset: 9},
		{Task: "w:0", Container: "c", Offset: 9, Data: []byte("b")},
		{Task: "w:0", Data: []byte("an older master's")},
	}) {
		got = append(got, item.Note+string(item.Data))
	}
	if text := strings.Join(got, "|"); text != "skipping 5 B of w:0's output; tony logs has all of it|a|the master's|b|an older master's" {
		t.Error(text)
	}
}

func TestAContainerThatChangedItsTaskHasOneLog(t *testing.T) {
	at := func(index int, container string) api.Placement {
		return api.Placement{Task: api.TaskID{Role: "w", Index: index}, Container: container}
	}
	placed := []api.Placement{at(0, "a"), at(1, "lost"), at(2, "moved"), at(0, "a"), at(1, "moved"), at(2, "new")}
	for want, r := range map[string]*logReader{
		"[w:0 a w:1 lost w:1 moved w:2 new]": {},
		"[w:0 a w:1 moved w:2 new]":          {LogOptions: LogOptions{Tail: new(1)}},
		"[w:2 moved w:2 new]":                {wanted: selector{"w", 2}},
	} {
		r.job, r.known, r.Kind = &Job{}, map[string][]*logFile{}, TaskStdout
		var got []string
		for _, f := range append(r.discover(placed), r.discover(placed)...) {
			got = append(got, f.line.Task, f.line.Container)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
