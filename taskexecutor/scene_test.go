package taskexecutor

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/checkpoint"
	"tony/internal/hadoopauth"
	"tony/internal/link"
	"tony/internal/process"
	"tony/internal/store"
	"tony/internal/watch"
)

const (
	// patience bounds what should happen at once, and deadline is the HeartbeatDeadline where a lease may run out.
	patience = 20 * time.Second
	deadline = 1500 * time.Millisecond
	// leap is the first epoch of a second master.
	leap = 1 << 32
)

// TestMain lets the test binary play an executor, which needs a process of its own.
func TestMain(m *testing.M) {
	switch os.Args[min(1, len(os.Args)-1)] {
	case "executor":
		self, _ := os.Executable()
		options := Options{SweepCommand: []string{self, "sweep"}}
		flags := flag.NewFlagSet("executor", flag.ExitOnError)
		flags.StringVar(&options.Credentials, "credentials", "credentials", "")
		flags.StringVar(&options.LogDir, "log-dir", "logs", "")
		_ = flags.Parse(os.Args[2:])
		ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		code, err := Run(ctx, options)
		if err != nil {
			log.Fatal(err)
		}
		os.Exit(code)
	case "sweep":
		marker, sessions, err := ParseSweep(os.Args[2:])
		if err != nil {
			log.Fatal(err)
		}
		Sweep(marker, sessions)
	default:
		m.Run()
	}
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(began) > patience {
			t.Fatal("never happened: " + what)
		}
	}
}

// fakeMaster gives whatever orders a test sets.
type fakeMaster struct {
	t      *testing.T
	server *httptest.Server
	orders watch.Value[api.Orders]
	// reports and output are all that it was sent.
	reports watch.Value[[]api.Report]
	output  watch.Value[string]
	// answered is the id of the latest call that the executor came back for.
	answered watch.Value[string]
	frozen   watch.Value[bool]
	// callers holds a channel for each call whose session is wanted, by its id.
	callers sync.Map
}

func (s *scene) newMaster() *fakeMaster {
	m, mux := &fakeMaster{t: s.t}, http.NewServeMux()
	handle := func(route string, serve func(*http.Request) any) {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			if _, thawed := m.frozen.Wait(r.Context(), func(frozen bool) bool { return !frozen }); thawed {
				_ = json.NewEncoder(w).Encode(serve(r))
			}
		})
	}
	handle(api.RouteReport, func(r *http.Request) any {
		if report := (api.Report{}); json.NewDecoder(r.Body).Decode(&report) == nil {
			m.reports.Update(func(all *[]api.Report) { *all = append(*all, report) })
		}
		return api.Receipt{Watched: true}
	})
	handle(api.RouteOutput, func(r *http.Request) any {
		if output := (api.Output{}); json.NewDecoder(r.Body).Decode(&output) == nil {
			m.output.Update(func(all *string) { *all += string(output.Data) })
		}
		return api.Receipt{Watched: true}
	})
	handle(api.RouteOrder, func(r *http.Request) any {
		after, _ := strconv.Atoi(r.FormValue("after"))
		called, _ := strconv.Atoi(r.FormValue("called"))
		orders, _ := m.orders.Wait(r.Context(), func(o api.Orders) bool { return o.Version() > after || len(o.Calls) > called })
		orders.Calls = orders.Calls[min(called, len(orders.Calls)):]
		return orders
	})
	mux.HandleFunc(api.RouteAnswer, func(w http.ResponseWriter, r *http.Request) {
		m.answered.Set(r.FormValue("call"))
		_, _ = io.Copy(io.Discard, r.Body)
		if caller, waits := m.callers.LoadAndDelete(r.FormValue("call")); waits {
			if conn, err := link.Accept(w); err == nil {
				caller.(chan *link.Session) <- link.NewSession(conn)
			}
		}
	})
	m.server = httptest.NewUnstartedServer(mux)
	var err error
	m.server.TLS, err = s.secret.ServerTLS()
	must(s.t, err)
	m.server.EnableHTTP2, m.server.TLS.NextProtos, m.server.Config.ErrorLog = true, []string{link.LineProtocol, "h2", "http/1.1"}, log.New(io.Discard, "", 0)
	s.secret.AcceptLines(m.server.Config)
	m.server.StartTLS()
	s.t.Cleanup(m.die)
	return m
}

func (m *fakeMaster) address() string { return m.server.Listener.Addr().String() }

func (m *fakeMaster) die() { _ = m.server.Config.Close() }

func (m *fakeMaster) order(order api.Order) {
	m.orders.Update(func(o *api.Orders) { o.Order = order })
}

// call opens a session with the executor.
func (m *fakeMaster) call(request api.Session) (session *link.Session) {
	m.t.Helper()
	answer := make(chan *link.Session, 1)
	m.orders.Update(func(o *api.Orders) {
		o.Calls = append(o.Calls, api.Call{ID: len(o.Calls) + 1, Session: request})
		m.callers.Store(strconv.Itoa(len(o.Calls)), answer)
	})
	select {
	case session = <-answer:
	case <-time.After(patience):
		m.t.Fatal("the executor does not answer a call")
	}
	return session
}

// awaits returns the first report that matches.
func (m *fakeMaster) awaits(what string, matches func(api.Report) bool) (found api.Report) {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.t.Context(), patience)
	defer cancel()
	all, ok := m.reports.Wait(ctx, func(all []api.Report) bool {
		for _, found = range all {
			if matches(found) {
				return true
			}
		}
		return false
	})
	if !ok {
		m.t.Fatalf("no report says %s; the last of %d is %+v", what, len(all), found)
	}
	return found
}

func (m *fakeMaster) hears(epoch int, phase api.Phase) api.Report {
	m.t.Helper()
	return m.awaits(fmt.Sprintf("phase %d of epoch %d", phase, epoch), func(r api.Report) bool { return r.Epoch == epoch && r.Phase == phase })
}

// runs takes the executor through an epoch's barrier, and starts a shell script for each rank.
func (m *fakeMaster) runs(order api.Order, scripts ...string) api.Report {
	m.t.Helper()
	m.order(order)
	registered := m.hears(order.Epoch, api.Registered)
	order.Action = api.Run
	for _, script := range scripts {
		order.Processes = append(order.Processes, api.Process{Command: conf.Command{Words: []string{"bash", "-c", script}}})
	}
	m.order(order)
	return registered
}

// scene is a real executor, with its master, its NodeManager's port and its job's folder.
type scene struct {
	t           *testing.T
	dir, folder string
	secret      link.Secret
	ticket      api.Ticket
	master      *fakeMaster
	node        net.Listener
	// looks counts the connections to node, which end each look that could read the folder.
	looks    atomic.Int32
	executor *exec.Cmd
	ended    chan struct{}
}

func worker(index int) api.TaskID { return api.TaskID{Role: "worker", Index: index} }

// newScene lets a test change the ticket before start.
func newScene(t *testing.T) *scene {
	t.Parallel()
	s := &scene{t: t, dir: t.TempDir(), folder: t.TempDir(), secret: link.NewSecret(), ended: make(chan struct{})}
	create(t, s.folder, api.PlanFile)
	create(t, s.dir, ".tony/keep", "logs/keep")
	s.master = s.newMaster()
	var err error
	s.node, err = net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = s.node.Close() })
	go func() {
		for conn, err := s.node.Accept(); err == nil; conn, err = s.node.Accept() {
			_ = conn.Close()
			s.looks.Add(1)
		}
	}()
	s.ticket = api.Ticket{
		Access: s.secret.Access(s.master.address(), "container"), Task: worker(2), Output: "file://" + s.path("results"),
		Succession:          api.Succession{Folder: "file://" + s.folder, Master: 1, LookInterval: 50 * time.Millisecond, Limit: time.Hour},
		FirstContactTimeout: time.Hour, HeartbeatInterval: 50 * time.Millisecond, HeartbeatDeadline: time.Hour, StopGrace: time.Hour,
	}
	return s
}

func (s *scene) start() *scene {
	ticket, err := json.Marshal(s.ticket)
	credentials := hadoopauth.Credentials{Secrets: map[string][]byte{api.TicketAlias: ticket}}
	stderr, logErr := os.Create(s.path("logs/executor"))
	self, selfErr := os.Executable()
	must(s.t, err, logErr, selfErr, os.WriteFile(s.path("credentials"), credentials.Marshal(), 0o600))
	defer stderr.Close()
	s.executor = exec.Command(self, "executor")
	s.executor.Dir, s.executor.Stderr, s.executor.SysProcAttr = s.dir, stderr, &syscall.SysProcAttr{Setpgid: true}
	s.executor.Env = append(os.Environ(), "NM_HOST=127.0.0.1", "HADOOP_CONF_DIR="+s.dir, fmt.Sprint("NM_PORT=", s.node.Addr().(*net.TCPAddr).Port), "GORACE=atexit_sleep_ms=0")
	must(s.t, s.executor.Start())
	go func() {
		_ = s.executor.Wait()
		close(s.ended)
	}()
	s.t.Cleanup(func() {
		_ = s.executor.Process.Kill()
		<-s.ended
		if log := s.read("logs/executor"); s.t.Failed() || strings.Contains(log, "DATA RACE") {
			s.t.Errorf("the executor logged:\n%s\nand the command:\n%s", log, s.read("logs/"+api.StderrLog))
		}
	})
	return s
}

func (s *scene) path(name string) string { return filepath.Join(s.dir, name) }

func (s *scene) read(name string) string {
	data, _ := os.ReadFile(s.path(name))
	return string(data)
}

// pid waits for a command to write a process id to a file.
func (s *scene) pid(name string) (pid int) {
	s.t.Helper()
	eventually(s.t, "a process id in "+name, func() bool {
		pid, _ = strconv.Atoi(strings.TrimSpace(s.read(name)))
		return pid > 0
	})
	return pid
}

func alive(pid int) bool {
	return len(process.Family(func(p process.Info) bool { return p.PID == pid })) > 0
}

// stubborn notes SIGTERM, and goes on. It has results.
const stubborn = `touch $TONY_OUTPUT_DIR/model; trap 'touch termed' TERM; echo $$ >pid; while :; do sleep 0.05; done`

// training starts the executor, and a script in the first epoch, and returns the id that it writes to pid.
func (s *scene) training(script string) int {
	s.t.Helper()
	s.start().master.runs(api.Order{}, script)
	s.master.hears(0, api.Running)
	return s.pid("pid")
}

func (s *scene) save(c api.Checkpoint) { must(s.t, checkpoint.Write(store.Local(s.folder), c)) }

// succeed starts a master with a given number, which announces itself in a checkpoint.
func (s *scene) succeed(c api.Checkpoint) *fakeMaster {
	next := s.newMaster()
	c.Address, c.Sequence = next.address(), 1
	s.save(c)
	return next
}

// outlastsDeadline returns once looks alone have kept the executor for longer than a report does.
func (s *scene) outlastsDeadline() {
	s.t.Helper()
	select {
	case <-s.ended:
		s.t.Fatal("the executor has left")
	case <-time.After(deadline * 5 / 4):
	}
}

// givesUp waits for the executor to fail, saying some things.
func (s *scene) givesUp(phrases ...string) {
	s.t.Helper()
	select {
	case <-s.ended:
	case <-time.After(patience):
		s.t.Fatal("the executor stays")
	}
	for _, phrase := range phrases {
		if s.executor.ProcessState.Success() || !strings.Contains(s.read("logs/executor"), phrase) {
			s.t.Errorf("the executor did not fail with %q", phrase)
		}
	}
}

func (s *scene) lacks(names ...string) {
	s.t.Helper()
	for _, name := range names {
		if !absent(s.path(name)) {
			s.t.Errorf("%s exists", name)
		}
	}
}
