package taskexecutor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/link"
)

const (
	// hangUpGrace lets a visitor whose caller has gone tidy up.
	hangUpGrace = 2 * time.Second
	// These two end a session whose command has left something in the background that holds its output open.
	lastOutputWait  = 200 * time.Millisecond
	lastOutputBytes = 1 << 20 // the most that a pipe holds
)

// plumbing joins a visitor to its session.
type plumbing struct {
	// theirs is the visitor's stdin, stdout and stderr.
	theirs  [3]*os.File
	input   *os.File
	outputs map[link.Kind]*os.File
}

func openPipes() (p plumbing, err error) {
	p.outputs = map[link.Kind]*os.File{}
	var errs [3]error
	p.theirs[0], p.input, errs[0] = os.Pipe()
	p.outputs[link.Data], p.theirs[1], errs[1] = os.Pipe()
	p.outputs[link.Stderr], p.theirs[2], errs[2] = os.Pipe()
	return p, errors.Join(errs[:]...)
}

func openTerminal(size api.Terminal) (p plumbing, err error) {
	blocking, terminal, err := pty.Open()
	if err != nil {
		return p, err
	}
	defer blocking.Close()
	// Only a descriptor that does not block from the start obeys deadlines.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	p.theirs = [3]*os.File{terminal, terminal, terminal}
	descriptor, err := syscall.Dup(int(blocking.Fd()))
	if err != nil {
		return p, err
	}
	syscall.CloseOnExec(descriptor)
	err = syscall.SetNonblock(descriptor, true)
	p.input = os.NewFile(uintptr(descriptor), "terminal")
	p.outputs = map[link.Kind]*os.File{link.Data: p.input}
	p.resize(size)
	return p, err
}

func (p plumbing) resize(size api.Terminal) {
	_ = pty.Setsize(p.input, &pty.Winsize{Cols: size.Columns, Rows: size.Rows}) // a pipe has no size
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close() // it may be nil, or closed already
	}
}

// serveExec runs a visitor in the task's folder and environment.
func (e *executor) serveExec(session *link.Session, request api.ExecRequest) error {
	model, ready := e.model.Wait(e.output.open, func(p *api.Process) bool { return p != nil })
	if !ready || e.output.open.Err() != nil {
		return errors.New("the task has ended")
	}
	like := *model
	if like.Command = (conf.Command{Words: request.Words}); len(request.Words) == 0 {
		shell, err := findShell()
		if err != nil {
			return err
		}
		like.Command.Words = []string{shell}
	}
	env := e.workdir.environment(like)
	program, words, err := resolveCommand(like.Command, env)
	if err != nil {
		return err
	}
	var p plumbing
	if t := request.Terminal; t != nil {
		env["TERM"] = cmp.Or(t.Type, "xterm")
		p, err = openTerminal(*t)
	} else {
		p, err = openPipes()
	}
	defer closeAll(p.input, p.outputs[link.Data], p.outputs[link.Stderr])
	var visitor *child
	if err == nil {
		visitor, err = e.family.visit(program, words, env.pairs(), p.theirs, request.Terminal != nil)
	}
	if closeAll(p.theirs[:]...); err != nil {
		return err
	}
	slog.Info("running a command for tony exec", "program", program, "pid", visitor.pid)
	_ = session.SendJSON(link.Accepted, nil) // if the caller has gone, feed notices

	var feeding, draining sync.WaitGroup
	feeding.Go(func() {
		p.feed(session, request.Terminal != nil)
		e.family.hangUp(visitor)
	})
	for kind, output := range p.outputs {
		draining.Go(func() { drain(visitor.running, output, session, kind) })
	}
	draining.Wait()
	<-visitor.running.Done()
	_ = p.input.Close() // or feed could wait for ever to write
	_ = session.SendJSON(link.Exit, visitor.exitCode())
	feeding.Wait()
	return nil
}

// feed passes on what the caller sends, until it has gone.
func (p plumbing) feed(session *link.Session, terminal bool) {
	// A terminal takes this for the end only at the start of a line.
	const endOfTransmission = "\x04"
	for end := endOfTransmission; ; {
		kind, data, err := session.Receive()
		switch {
		case err != nil:
		case kind == link.Data && len(data) > 0:
			if end = endOfTransmission; data[len(data)-1] != '\n' {
				end += endOfTransmission
			}
			err = p.write(session, data)
		case kind == link.End && terminal:
			err = p.write(session, []byte(end))
		case kind == link.End:
			_ = p.input.Close()
		case kind == link.Resize:
			if size := (api.Terminal{}); json.Unmarshal(data, &size) == nil {
				p.resize(size)
			}
		}
		if err != nil {
			return
		}
	}
}

// write fails only if the caller has gone, since a visitor need not read its input. While the visitor
// does not, the caller's leaving is stuck behind that input, and only sending something reveals it.
func (p plumbing) write(session *link.Session, data []byte) error {
	for {
		_ = p.input.SetWriteDeadline(time.Now().Add(time.Second))
		n, err := p.input.Write(data)
		if data = data[n:]; !os.IsTimeout(err) {
			return nil
		}
		if err := session.Send(link.Data, nil); err != nil {
			return err
		}
	}
}

// drain sends a visitor's output until it ends, or until the visitor has gone and its last words are out.
func drain(running context.Context, output *os.File, session *link.Session, kind link.Kind) {
	defer context.AfterFunc(running, func() { _ = output.SetReadDeadline(time.Now().Add(lastOutputWait)) })()
	// Time that the caller takes does not count.
	patience, room := lastOutputWait, lastOutputBytes
	for buffer := make([]byte, 32<<10); room > 0; {
		began, gone := time.Now(), running.Err() != nil
		if gone {
			_ = output.SetReadDeadline(began.Add(max(patience, lastOutputWait/4)))
		}
		n, err := output.Read(buffer)
		if gone {
			patience, room = patience-time.Since(began), room-n
		}
		if err != nil || session.Send(kind, buffer[:n]) != nil || (patience < 0 && n < 1024) {
			return
		}
	}
}

// hangUp ends a visitor that outlives its caller.
func (f *family) hangUp(visitor *child) {
	if visitor.running.Err() != nil {
		return
	}
	_ = syscall.Kill(-visitor.pid, syscall.SIGHUP)
	select {
	case <-visitor.running.Done():
	case <-time.After(hangUpGrace):
		f.killSessions(visitor.pid)
	}
}
