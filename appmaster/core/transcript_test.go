package core

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"tony/conf"
	"tony/internal/api"
)

var update = flag.Bool("update", false, "rewrite the transcripts' decisions")

var start = time.Unix(1_700_000_000, 0)

func loadJob(t testing.TB, settings ...string) conf.Job {
	t.Helper()
	request := conf.Request{Executes: "train"}
	for _, s := range settings {
		key, value, _ := strings.Cut(s, "=")
		request.Settings = append(request.Settings, conf.Property{Name: "tony." + key, Value: value})
	}
	job, err := conf.Load(nil, request)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

// A transcript's unindented lines are events, and its indented lines are the decisions that follow.
func TestTranscripts(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("no transcripts")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			p := &player{t: t}
			for line := range strings.Lines(string(want)) {
				if !strings.HasPrefix(line, " ") {
					p.out.WriteString(line)
					p.play(strings.TrimSpace(line))
				}
			}
			if *update {
				if err := os.WriteFile(path, []byte(p.out.String()), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(want), p.out.String()); diff != "" {
				t.Errorf("decisions changed (run with -update, and read the diff):\n%s", diff)
			}
		})
	}
}

type player struct {
	t      *testing.T
	out    strings.Builder
	m      *Machine
	now    time.Time
	wakeAt time.Time
	demand string
	epochs map[string]int
	// quiet hides the decisions of routine steps.
	quiet bool
}

// play runs a line such as: exit c1 3 stopped | the text of stderr
func (p *player) play(line string) {
	if line == "" || line[0] == '#' {
		return
	}
	line, text, _ := strings.Cut(line, " | ")
	words := strings.Fields(line)
	option := func(name string, fallback int) int {
		for _, word := range words {
			if value, ok := strings.CutPrefix(word, name+"="); ok {
				return p.number(value)
			}
		}
		return fallback
	}
	has := func(word string) bool { return strings.Contains(line+" ", " "+word+" ") }
	report := func(id string, r api.Report) {
		r.Epoch, r.Interrupted, r.Saving = option("epoch", p.epochs[id]), has("interrupted"), has("saving")
		p.step(Reported{id, r})
	}
	switch words[0] {
	case "job", "running":
		p.begin(words[1:], words[0] == "running")
	case "grant":
		size := p.m.job.Role(words[2]).Size
		size = conf.Size{MemoryMB: option("memory", size.MemoryMB), VCores: option("vcores", size.VCores), GPUs: option("gpus", size.GPUs)}
		p.step(Allocated{Container{words[1], "host-" + words[1], words[2], size}})
	case "register":
		report(words[1], api.Report{Phase: api.Registered, Ports: api.Ports{Task: option("port", 1)}})
	case "heartbeat":
		report(words[1], api.Report{})
	case "exit":
		exit := api.Exit{Code: p.number(words[2]), Stopped: has("stopped"), PortLost: has("port-lost"), TimedOut: has("timed-out")}
		switch {
		case has("unsaved"):
			exit.SaveError = text
		case has("params"):
			exit.ModelParams = &text
		default:
			exit.Stderr = text
		}
		report(words[1], api.Report{Phase: api.Exited, Exit: &exit})
	case "leave":
		for _, id := range words[1:] {
			report(id, api.Report{Phase: api.Left})
		}
	case "complete":
		p.step(Completed{words[1], p.number(words[2]), text})
	case "start-failed", "void":
		p.step(StartFailed{words[1], text, words[0] == "void"})
	case "kill":
		p.step(Kill{text})
	case "cluster-failed":
		p.step(ClusterFailed{text})
	case "wait":
		p.wait(words[1])
	default:
		p.t.Fatalf("unknown event %q", line)
	}
}

func (p *player) number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		p.t.Fatal(err)
	}
	return n
}

// begin can bring the job to where every task runs, in containers c1, c2 and so on.
func (p *player) begin(settings []string, running bool) {
	p.now, p.demand, p.epochs, p.quiet = start, "", map[string]int{}, running
	p.m = New(loadJob(p.t, settings...), p.now)
	p.print(p.m.Ready())
	if running {
		for i, task := range p.m.tasks {
			p.play(fmt.Sprintf("grant c%d %s", i+1, task.id.Role))
			p.play(fmt.Sprintf("register c%d", i+1))
		}
	}
	p.quiet = false
}

// wait ticks only when the machine asked to be woken, so a forgotten WakeAt shows.
func (p *player) wait(duration string) {
	d, err := time.ParseDuration(duration)
	if err != nil {
		p.t.Fatal(err)
	}
	until := p.now.Add(d)
	for !p.wakeAt.IsZero() && !p.wakeAt.After(until) {
		p.now = p.wakeAt
		p.step(Tick{})
	}
	p.now = until
}

func (p *player) step(e Event) {
	p.m.Step(p.now, e)
	p.print(p.m.Ready())
}

func (p *player) print(r Ready) {
	say := func(format string, args ...any) {
		if !p.quiet {
			p.out.WriteString("  " + strings.ReplaceAll(strings.TrimSpace(fmt.Sprintf(format, args...)), "\n", "\n  ") + "\n")
		}
	}
	p.wakeAt = r.WakeAt
	if demand := fmt.Sprint(r.Demand.Missing); demand != p.demand {
		p.demand = demand
		say("want %s", demand)
	}
	for _, l := range r.Start {
		p.epochs[l.Container.ID] = l.Epoch
		say("start %s in %s", l.Task, l.Container.ID)
	}
	for _, record := range r.Records {
		if record.Kind == api.TaskEnded {
			say("%s is %s", record.Task, record.Status)
		}
	}
	for _, o := range r.Orders {
		p.epochs[o.Container] = o.Epoch
		say("order %s: %s", o.Container, describeOrder(o))
	}
	for _, c := range r.Stop {
		say("stop %s", c.ID)
	}
	for _, c := range r.Release {
		say("release %s", c.ID)
	}
	for _, note := range r.Notes {
		say("note: %s", note)
	}
	if r.Result != nil {
		say("result after %s: %s %s", p.now.Sub(start), r.Result.State, r.Result.Summary())
	}
}

func describeOrder(o Order) string {
	text := [...]string{"prepare", "run", "stop", "leave"}[o.Action]
	if o.Epoch > 0 {
		text += fmt.Sprintf(" in epoch %d", o.Epoch)
	}
	for _, member := range o.Gang["worker"] {
		text += fmt.Sprintf(" %s:%d", member.Host, member.Ports.Task)
	}
	if o.Attempt > 0 {
		text += fmt.Sprintf(", attempt %d", o.Attempt)
	}
	if o.ModelParams != nil {
		text += ", with " + *o.ModelParams
	}
	return text
}
