package taskexecutor

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"tony/internal/api"
	"tony/internal/process"
	"tony/internal/watch"
)

const (
	// freezeTime lets every task freeze before any process dies, and so frees its peers from where they were stuck.
	freezeTime = time.Second
	// stacksLimit bounds the whole, spyLimit py-spy's share, and abortLimit each wait for one process.
	stacksLimit = 7 * time.Second
	spyLimit    = 3 * time.Second
	abortLimit  = 500 * time.Millisecond
	spiesAtOnce = 4
	// dumpSettling is how long the logs must not grow for a dump to have arrived.
	dumpSettling = 20 * time.Millisecond
	maxDump      = 1 << 20
)

// dumpStacks writes the stacks of the command's Python processes to its log, and returns their summary.
// It leaves them frozen or dead, and so is only for a command that is about to be stopped.
func (e *executor) dumpStacks(leased context.Context, ranks []rank, env environment) string {
	members := e.family.list(false)
	pythons := slices.DeleteFunc(slices.Clone(members), func(p process.Info) bool {
		return !strings.HasPrefix(strings.ToLower(process.Program(p.PID)), "python")
	})
	for _, p := range pythons {
		_ = syscall.Kill(p.PID, syscall.SIGSTOP)
	}
	for _, r := range ranks {
		r.capture.sealed.Store(true)
	}
	if len(pythons) == 0 {
		e.output.say("the job hangs, and this task has no Python process to show the stacks of")
		return ""
	}
	ctx, cancel := context.WithTimeout(leased, stacksLimit)
	defer cancel()
	frozen := time.Now()
	spied := e.spy(ctx, pythons, env)
	_ = watch.Sleep(ctx, freezeTime-time.Since(frozen))
	var stacks []stack
	// Parents come first, so it is data loaders that the limit cuts off.
	for i, p := range pythons {
		if ctx.Err() != nil {
			e.output.say("there is no time for the stacks of %d more Python processes", len(pythons)-i)
			break
		}
		e.output.say("the job hangs; these are the stacks of Python process %d of %d (pid %d, parent %d)", i+1, len(pythons), p.PID, p.Parent)
		frames := spiedFrames(spied[i])
		if len(frames) > 0 {
			e.output.write(api.Stderr, []byte(withoutCommandLine(spied[i])))
		} else {
			frames = abortedFrames(e.abort(ctx, p.PID))
		}
		stacks = append(stacks, stack{pid: p.PID, stopped: p.Stopped, frames: frames})
	}
	e.output.say("end of the stacks")
	return summarise(stacks, members, e.workdir.path)
}

// spy returns what py-spy prints of each process: nothing if it is missing, slow, or may not read their memory.
func (e *executor) spy(ctx context.Context, pythons []process.Info, env environment) []string {
	dumps := make([]string, len(pythons))
	program, err := lookPath("py-spy", strings.TrimPrefix(pythonBin(e.workdir.path)+":"+env["PATH"], ":"))
	if err != nil {
		return dumps
	}
	ctx, cancel := context.WithTimeout(ctx, spyLimit)
	defer cancel()
	var spies sync.WaitGroup
	for first := range spiesAtOnce {
		spies.Go(func() {
			for i := first; i < len(pythons) && ctx.Err() == nil; i += spiesAtOnce {
				dump, _ := e.family.ask(ctx, spyLimit, env, maxDump, program, "dump", "--nonblocking", "--full-filenames", "--pid", fmt.Sprint(pythons[i].PID))
				dumps[i] = string(dump)
			}
		})
	}
	spies.Wait()
	return dumps
}

// abort has faulthandler write a process's stacks, which ends it. That needs no GIL, and no return
// from C. With the others frozen, what the logs gain meanwhile is this one's.
func (e *executor) abort(ctx context.Context, pid int) (dump string) {
	if !process.CatchesAbort(pid) {
		e.output.write(api.Stderr, []byte("there are none, since faulthandler is off in it; set PYTHONFAULTHANDLER=1 or install py-spy\n"))
		return ""
	}
	before, _ := e.output.written.Get()
	sources := []*io.SectionReader{
		io.NewSectionReader(e.output.files[api.Stderr], before[api.Stderr], maxDump),
		io.NewSectionReader(e.output.files[api.Stdout], before[api.Stdout], maxDump),
	}
	if info, err := os.Stat(process.StderrPath(pid)); err == nil && info.Mode().IsRegular() {
		if redirected, err := os.Open(process.StderrPath(pid)); err == nil {
			defer redirected.Close()
			sources = append(sources, io.NewSectionReader(redirected, info.Size(), maxDump))
		}
	}
	_ = process.Abort(pid)
	_ = syscall.Kill(pid, syscall.SIGCONT)
	if !awaitExit(ctx, pid) && process.CatchesAbort(pid) {
		_ = syscall.Kill(pid, syscall.SIGABRT) // the main thread is in a driver, or blocks the signal, but any other will do
		awaitExit(ctx, pid)
	}
	// The dump may still be in a pipe, or with a program that passes it on.
	waiting, cancel := context.WithTimeout(ctx, abortLimit)
	defer cancel()
	var source int
	for settled := false; !settled; {
		size := e.output.size()
		late := watch.Sleep(waiting, dumpSettling) != nil
		dump, source = findDump(sources)
		settled = late || (dump != "" && size == e.output.size())
	}
	if dump == "" {
		dump = "it wrote none that reached this log; py-spy needs no help from the process\n"
	}
	if source != 0 {
		e.output.write(api.Stderr, []byte(dump))
	}
	return dump
}

func findDump(sources []*io.SectionReader) (dump string, source int) {
	for i, source := range sources {
		if data, _ := io.ReadAll(io.NewSectionReader(source, 0, maxDump)); strings.Contains(string(data), abortHeading) {
			return string(data), i
		}
	}
	return "", -1
}

func awaitExit(ctx context.Context, pid int) bool {
	ctx, cancel := context.WithTimeout(ctx, abortLimit)
	defer cancel()
	for process.Program(pid) != "" {
		if watch.Sleep(ctx, killPause) != nil {
			return false
		}
	}
	return true
}
