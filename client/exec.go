package client

import (
	"cmp"
	"context"
	"encoding/json"
	"io"

	"tony/internal/api"
	"tony/internal/link"
)

// Terminal describes the terminal that a command is to have.
type Terminal = api.Terminal

// Command is something to run beside a task.
type Command struct {
	// Task is ROLE:INDEX, a role for its first task, or empty for the chief.
	Task string
	// Words are the program and its arguments. With none, a shell runs.
	Words []string
	// Stdin may be nil. Exec does not wait for a read of it to return.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// With a Terminal all output goes to Stdout, and Resized may bring new sizes.
	Terminal *Terminal
	Resized  <-chan Terminal
	// Started, if set, is called once the command runs, before Stdin is read.
	Started func()
}

// ErrBroken means that the connection to a task ended while it was in use.
var ErrBroken = link.ErrBroken

// Exec runs a command in a task's folder and environment, and returns its exit code. Only the job's
// owner may. The command ends with ctx, and with the task.
func (j *Job) Exec(ctx context.Context, command Command) (int, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := j.cluster.manager.report(ctx, j.id)
	if err != nil {
		return 0, err
	}
	plan, err := j.ownPlan(s)
	if err != nil {
		return 0, err
	}
	request := api.Session{Exec: &api.ExecRequest{Words: command.Words, Terminal: command.Terminal}}
	if request.Task, err = oneTask(command.Task, plan.Job); err != nil {
		return 0, err
	}
	if err := j.needMaster(s); err != nil {
		return 0, err
	}
	task, err := openSession(ctx, ownerAccess(plan, s.master), request, nil)
	if err != nil {
		return 0, err
	}
	defer task.Close()
	if command.Started != nil {
		command.Started()
	}
	go command.sendInput(task)
	go command.sendSizes(ctx, task)
	return command.receive(ctx, task)
}

// sendInput leaves it to receive to notice a broken connection.
func (c Command) sendInput(task *session) {
	if c.Stdin != nil {
		_, _ = io.Copy(task, c.Stdin)
	}
	_ = task.CloseWrite()
}

func (c Command) sendSizes(ctx context.Context, task *session) {
	for {
		select {
		case size, open := <-c.Resized:
			if !open || task.SendJSON(link.Resize, size) != nil {
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

func (c Command) receive(ctx context.Context, task *session) (code int, err error) {
	outputs := map[link.Kind]io.Writer{link.Data: c.Stdout, link.Stderr: c.Stderr}
	for {
		switch kind, data, err := task.Receive(); {
		case err != nil:
			return 0, cmp.Or(context.Cause(ctx), err)
		case kind == link.Exit:
			err = json.Unmarshal(data, &code)
			return code, err
		case outputs[kind] != nil:
			if _, err := outputs[kind].Write(data); err != nil {
				return 0, err
			}
		}
	}
}
