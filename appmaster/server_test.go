package appmaster

import (
	"net"
	"strings"
	"testing"

	"tony/appmaster/core"
	"tony/internal/api"
	"tony/internal/link"
)

func TestEachTokenOpensOnlyItsOwnRoutes(t *testing.T) {
	m := &master{secret: link.NewSecret(), events: make(chan core.Event, 10), feed: newFeed(true), tokens: &tokenKeeper{}}
	m.executors.add(core.Launch{Container: core.Container{ID: "c1"}})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	shutDown, err := m.serve(t.Context(), listener)
	if err != nil {
		t.Fatal(err)
	}
	defer shutDown()
	address := listener.Addr().String()
	owner, task := m.secret.Access(address, link.Owner), m.secret.Access(address, "c1")
	anonymous, renamed, otherJob := owner, task, link.NewSecret().Access(address, link.Owner)
	anonymous.Token, renamed.Token = "", strings.Replace(task.Token, "c1", link.Owner, 1)

	for _, c := range []struct {
		access      api.Access
		route, want string
	}{
		{owner, api.RouteKill, ""},
		{task, api.RouteReport, ""},
		{task, api.RouteKill, "403"},
		{task, api.RouteFeed, "403"},
		{task, api.RouteSession, "403"},
		{task, api.RouteJournal, "403"},
		{task, api.RouteTasks, "403"},
		{owner, api.RouteAnswer, "403"},
		{task, api.RouteAnswer, "the caller has gone"},
		{renamed, api.RouteKill, "403"},
		{anonymous, api.RouteFeed, "403"},
		{anonymous, api.RouteOrder, "403"},
		{owner, api.RouteReport, "403"},
		{m.secret.Access(address, "never-started"), api.RouteOutput, "403"},
		{otherJob, api.RouteKill, "not this job's application master"},
	} {
		client := link.NewClient(c.access)
		err := client.Call(t.Context(), c.route, struct{}{}, nil)
		client.Close()
		if (err == nil) != (c.want == "") || (err != nil && !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s with token %.12q: got %v, want %q", c.route, c.access.Token, err, c.want)
		}
	}
	if len(m.events) != 2 {
		t.Errorf("%d events reached the core", len(m.events))
	}
}
