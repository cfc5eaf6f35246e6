package yarn

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"tony/appmaster"
	"tony/appmaster/core"
	"tony/conf"
	"tony/internal/api"
	"tony/yarnrpc"
)

// model is a scheduler with nodes of four GPUs. It grants one container at a time, whenever told to.
type model struct {
	Connection
	directory
	used    map[string]int
	asks    map[int64]yarnrpc.Ask
	pending []yarnrpc.Container
	granted int64
	// forgot is set by a restart.
	forgot    bool
	lists     int
	listError error
}

func (*model) Close() {}

func (m *model) Register(context.Context, string, int, string) error {
	m.forgot, m.asks = false, map[int64]yarnrpc.Ask{}
	return nil
}

func (m *model) Nodes(context.Context) (nodes []yarnrpc.Node, _ error) {
	m.lists++
	for host, used := range m.used {
		nodes = append(nodes, yarnrpc.Node{Host: host, Rack: "/" + host, Capacity: yarnrpc.Resources{GPUs: 4}, Used: yarnrpc.Resources{GPUs: used}})
	}
	return nodes, m.listError
}

func (m *model) Allocate(_ context.Context, r yarnrpc.Request) (a yarnrpc.Allocation, _ error) {
	if m.forgot {
		return a, yarnrpc.ErrNotRegistered
	}
	for _, ask := range r.Asks {
		if old, known := m.asks[ask.ID]; (known && old.Host != ask.Host) || strings.TrimPrefix(ask.Rack, "/") != ask.Host {
			return a, fmt.Errorf("%v does not suit its id or its rack", ask)
		}
		m.asks[ask.ID] = ask
	}
	a.Granted, m.pending = m.pending, nil
	return a, nil
}

func (m *model) serve(host string) {
	for id := range int64(20) {
		if ask := m.asks[id]; ask.Count > 0 && m.used[host] < 4 && (ask.Host == "" || ask.Host == host) {
			ask.Count--
			m.asks[id], m.used[host], m.granted = ask, m.used[host]+1, m.granted+1
			m.pending = append(m.pending, yarnrpc.Container{ID: yarnrpc.ContainerID{Number: m.granted}, AskID: id, Host: host, Resources: ask.Resources})
			return
		}
	}
}

// gang plays the core for four workers.
type gang struct {
	*Cluster
	serving []core.Container
}

func newGang(m *model, layout conf.Layout) *gang {
	plan := api.Plan{Hadoop: &conf.Hadoop{}, Job: conf.Job{
		Roles: []conf.Role{{Name: "worker", Size: conf.Size{GPUs: 1}, Layout: layout}}, Scheduling: conf.Scheduling{LayoutWait: time.Hour},
	}}
	g := &gang{Cluster: Over(plan, appmaster.Self{}, m)}
	g.layout, m.forgot = newLayout(plan, appmaster.Self{}, m), true
	return g
}

func (g *gang) beat() (appmaster.Update, error) {
	update, err := g.Allocate(context.Background(), core.Demand{Missing: []int{4 - len(g.serving)}, Serving: g.serving}, nil)
	g.serving = append(g.serving, update.Granted...)
	return update, err
}

// A list of the nodes can show grants of which the master has yet to hear.
func TestALayoutHoldsHoweverGrantsListsAndRestartsInterleave(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		layout := rapid.SampledFrom([]conf.Layout{conf.Pack, conf.Spread}).Draw(t, "layout")
		m := &model{used: map[string]int{"a": 0, "b": 0}}
		g := newGang(m, layout)
		moves := rapid.StringOfN(rapid.RuneFrom([]rune("...abr")), 0, 24, -1).Draw(t, "moves") + strings.Repeat(".ab", 9)
		rapid.SyncTest(t, func(t *rapid.T) {
			for _, move := range moves {
				switch move {
				case '.':
					time.Sleep(300 * time.Millisecond)
					if _, err := g.beat(); err != nil {
						t.Fatal(err)
					}
				case 'r':
					m.forgot = true
					clear(m.asks)
					for _, lost := range m.pending {
						m.used[lost.Host]--
					}
					m.pending = nil
				default:
					m.serve(string(move))
				}
			}
		})
		if want := map[conf.Layout]string{conf.Pack: "map[a:4 b:0]", conf.Spread: "map[a:2 b:2]"}[layout]; fmt.Sprint(m.used) != want || len(g.serving) != 4 {
			t.Fatalf("the job has %d containers, and the nodes %v", len(g.serving), m.used)
		}
	})
}

func TestALongWaitListsTheNodesSeldomAndAWholeGangNever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &model{used: map[string]int{"a": 2, "b": 2}}
		g := newGang(m, conf.Pack)
		run := func(seconds int) (last appmaster.Update) {
			for m.lists = 0; seconds > 0; seconds-- {
				last, _ = g.beat()
				m.serve("a")
				time.Sleep(time.Second)
			}
			return last
		}
		if last := run(1000); m.lists > 130 || m.granted > 0 || last.Placing != "pack would put worker on 1 node, and the free room lies on 2" {
			t.Errorf("%d lists, %d grants, and the reason %q", m.lists, m.granted, last.Placing)
		}
		m.used["a"] = 0
		run(20)
		if last := run(100); m.lists > 0 || len(g.serving) != 4 || last.Placing != "" {
			t.Errorf("%d lists, %d containers, and the reason %q", m.lists, len(g.serving), last.Placing)
		}
	})
}

func TestAMasterThatCannotListTheNodesSaysSoAndGoesOn(t *testing.T) {
	m := &model{used: map[string]int{"a": 2, "b": 2}, listError: errors.New("no token")}
	g := newGang(m, conf.Pack)
	var notes []string
	for range 8 {
		update, _ := g.beat()
		notes = append(notes, update.Notes...)
		m.serve("a")
		m.serve("b")
	}
	if len(g.serving) != 4 || len(notes) != 1 || !strings.HasSuffix(notes[0], "cannot list the nodes: no token") {
		t.Error(g.serving, notes)
	}
}

func TestOnlyARefusalToQueueEndsOpportunisticAsks(t *testing.T) {
	rm := &scripted{}
	r := rig{Over(api.Plan{Job: conf.Job{Roles: []conf.Role{{Name: "extra", Opportunistic: true}}}}, appmaster.Self{}, rm), t, rm}
	one := core.Demand{Missing: []int{1}}
	for i, step := range []struct{ end, want string }{
		{"Container Killed to make room for Guaranteed Container.", "true, 1 note"},
		{"Opportunistic container queue is full.", "true, 1 note"},
		{"", "false, 0 notes"},
	} {
		request, _ := r.beat(one, yarnrpc.Allocation{})
		c := grant(0, int64(i))
		c.AskID, c.Opportunistic = request.Asks[0].ID, request.Asks[0].Opportunistic
		_, update := r.beat(one, yarnrpc.Allocation{Granted: []yarnrpc.Container{c}, Completed: []yarnrpc.Completion{{ID: c.ID, ExitStatus: -108, Diagnostics: step.end}}})
		if got := fmt.Sprint(c.Opportunistic, ", ", conf.Plural(len(update.Notes), "note")); got != step.want || update.Granted[0].Role != "extra" {
			t.Errorf("step %d: %s for %v, want %s", i, got, update.Granted, step.want)
		}
	}
}

func TestAnOpportunisticAskThatIsNeverAnsweredBecomesAnOrdinaryOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rm := &scripted{}
		r := rig{Over(api.Plan{Job: conf.Job{Roles: []conf.Role{{Name: "extra", Opportunistic: true}}}}, appmaster.Self{}, rm), t, rm}
		standing := map[bool]int{}
		for second := range 10 {
			request, _ := r.beat(core.Demand{Missing: []int{2}}, yarnrpc.Allocation{})
			for _, ask := range request.Asks {
				standing[ask.Opportunistic] = ask.Count
			}
			if late := second > 5; standing[!late] != 2 || standing[late] != 0 {
				t.Fatalf("after %d s the asks are %v", second, standing)
			}
			time.Sleep(time.Second)
		}
	})
}
