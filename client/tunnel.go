package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"sync"
	"time"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/endpoint"
	"tony/internal/link"
	"tony/internal/watch"
)

// TunnelOptions says which two ports a tunnel joins.
type TunnelOptions struct {
	// Task is ROLE:INDEX or a role. Empty means the TensorBoard sidecar if there is one, or else the chief.
	Task string
	// Port is on the task's node. 0 means its $TB_PORT.
	Port int
	// Listener, from [ListenOnLoopback], is where calls come from. The tunnel closes it.
	Listener *net.TCPListener
	// Ready is called once the task answers, with the address for a browser, which may hold a secret.
	Ready func(address string)
	// Note is told what the tunnel waits for, and of calls that fail.
	Note func(string)
}

// ListenOnLoopback opens a tunnel's near end, on any free port for 0.
func ListenOnLoopback(port int) (*net.TCPListener, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return nil, fmt.Errorf("%w; choose another port, or 0 for any that is free", err)
	}
	return listener, nil
}

// tunnel passes connections on.
type tunnel struct {
	TunnelOptions
	plan   *api.Plan
	task   api.TaskID
	master watch.Value[tenure]

	mu       sync.Mutex
	lastNote string
}

// tenure is the job's latest master.
type tenure struct {
	masterID
	// vacant says that the cluster names none now, and unsettled is when it last did so.
	vacant    bool
	unsettled time.Time
}

// handover is how long a new master may take to find the tasks.
const handover = 10 * time.Second

// Forward passes each connection to a port beside a task, until the job or ctx ends. Only the job's
// owner may, and on Linux only the owner's processes may use the tunnel. It waits for a job to start.
func (j *Job) Forward(ctx context.Context, options TunnelOptions) (Status, error) {
	defer options.Listener.Close()
	s, err := j.cluster.manager.report(ctx, j.id)
	if err != nil {
		return Status{}, err
	}
	t := &tunnel{TunnelOptions: options}
	if t.plan, err = j.ownPlan(s); err != nil {
		return Status{}, err
	}
	job := t.plan.Job
	if job.TensorBoardLogDir != "" && job.Jupyter == nil {
		t.Task = cmp.Or(t.Task, conf.TensorBoardRole)
	}
	if t.task, err = oneTask(t.Task, job); err != nil {
		return Status{}, err
	}
	if err := job.AllowsForward(); err != nil {
		return Status{}, err
	}
	open, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go t.accept(open)
	go func() {
		if err := t.announce(open); err != nil {
			fail(err)
		}
	}()
	s, err = j.poll(open, t.note, func(s Status) (Status, bool) {
		t.master.Update(func(now *tenure) { now.heed(s) })
		return s, false
	})
	return s, cmp.Or(context.Cause(open), err)
}

func (t *tenure) heed(s Status) {
	active := s.activeMaster()
	if t.address != "" && active != t.masterID {
		t.unsettled = time.Now()
	}
	t.masterID, t.vacant = cmp.Or(active, t.masterID), active.address == ""
}

// note passes over a repeat, since a browser tries many times.
func (t *tunnel) note(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Note != nil && text != t.lastNote {
		t.lastNote = text
		t.Note(text)
	}
}

// dial outwaits the replacement of a master, if that is quick.
func (t *tunnel) dial(ctx context.Context, wait bool) (*session, error) {
	if _, started := t.master.Wait(ctx, func(now tenure) bool { return now.address != "" }); !started {
		return nil, context.Cause(ctx)
	}
	var firstFailure time.Time // a call that waits for a listener may have lasted long before it
	for {
		master, _ := t.master.Get()
		far, err := openSession(ctx, ownerAccess(t.plan, master.address), api.Session{Task: t.task, Dial: &api.DialRequest{Port: t.Port, Wait: wait}}, nil)
		firstFailure = cmp.Or(firstFailure, time.Now())
		waited := time.Since(firstFailure)
		changing := time.Since(master.unsettled) < handover || (seemsDead(err) && waited < deathNoticed)
		if err == nil || errors.Is(err, ErrEnded) || !changing {
			return far, err
		}
		if waited > successorPatience && master.vacant {
			return nil, errNoMaster
		}
		if waited > successorPatience+handover || watch.Sleep(ctx, 200*time.Millisecond) != nil {
			return nil, err
		}
	}
}

var errNoMaster = errors.New("the job has no application master just now; new connections will work once YARN has started another")

// announce waits until something listens at the far end.
func (t *tunnel) announce(ctx context.Context) error {
	for wait := false; ; wait = true {
		far, err := t.dial(ctx, wait)
		_, refused := errors.AsType[link.Refusal](err)
		switch {
		case err == nil:
			if _ = far.Close(); t.Ready != nil {
				t.Ready(t.address())
			}
			return nil
		case errors.Is(err, errUnreachable) || errors.Is(err, ErrEnded):
			// The job may be ending, and its result is the better explanation.
			return cmp.Or(watch.Sleep(ctx, 2*time.Second), err)
		case !refused && !errors.Is(err, link.ErrBroken) && !errors.Is(err, errNoMaster):
			return err
		case !wait:
			t.note(t.awaited())
		case watch.Sleep(ctx, time.Second) != nil:
			return context.Cause(ctx)
		}
	}
}

func (t *tunnel) awaited() string {
	switch job := t.plan.Job; {
	case t.Port != 0:
		return fmt.Sprintf("waiting for %s to listen on port %d", t.task, t.Port)
	case job.IsTensorBoard(t.task.Role):
		return "waiting for TensorBoard to start"
	case job.Jupyter != nil:
		return "waiting for JupyterLab to start"
	case job.SingleNode:
		return fmt.Sprintf("waiting for %s to listen on its $TB_PORT", t.task)
	}
	return fmt.Sprintf("waiting for %s to listen on its $TB_PORT; --port names another, and tony submit --sidecar_tensorboard_log_dir gives a job a TensorBoard", t.task)
}

func (t *tunnel) address() string {
	address := url.URL{Scheme: "http", Host: "127.0.0.1:" + strconv.Itoa(t.Listener.Addr().(*net.TCPAddr).Port), Path: "/"}
	if jupyter := t.plan.Job.Jupyter; jupyter != nil && t.task.Role == conf.MasterRole && t.Port == 0 {
		address.Path, address.RawQuery = jupyter.Path()+"lab", "token="+link.Secret(t.plan.Secret).TaskToken()
	}
	return address.String()
}

func (t *tunnel) accept(ctx context.Context) {
	for ctx.Err() == nil {
		near, err := t.Listener.AcceptTCP()
		if err != nil {
			_ = watch.Sleep(ctx, 100*time.Millisecond) // closed, or out of descriptors for now
			continue
		}
		go t.pass(ctx, near)
	}
}

func (t *tunnel) pass(ctx context.Context, near *net.TCPConn) {
	defer near.Close()
	defer context.AfterFunc(ctx, func() { _ = near.Close() })()
	if !endpoint.IsOwnCall(near.RemoteAddr().(*net.TCPAddr).AddrPort(), near.LocalAddr().(*net.TCPAddr).AddrPort()) {
		t.note("warning: turned away a connection that does not seem to be yours; only your own processes may use the tunnel")
		return
	}
	far, err := t.dial(ctx, false)
	if err != nil {
		if ctx.Err() == nil {
			t.note("warning: " + err.Error())
		}
		return
	}
	defer far.Close()
	link.Join(near, far)
}
