package main

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"tony/client"
	"tony/conf"
)

const (
	spinnerFrames = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
	frameTime     = 100 * time.Millisecond
	// A job is looked at often just after a change, and ever more rarely while nothing happens.
	shortestLook = 300 * time.Millisecond
	longestLook  = 15 * time.Second
	// causeAfter is how long a wait lasts before the cluster's figures are fetched to explain it.
	causeAfter = 3 * time.Second
)

// progress keeps the status line saying what a job waits for. Without a terminal it does nothing.
type progress struct {
	job *client.Job
	// attached says that the job's own output shows it running, and that nudge tells of its changes.
	attached bool
	text     atomic.Pointer[string]
	nudges   chan struct{}
	// stop leaves nothing on the screen.
	stop func()
}

func showProgress(ctx context.Context, job *client.Job, attached bool) *progress {
	p := &progress{job: job, attached: attached, nudges: make(chan struct{}, 1), stop: func() {}}
	if !isTerminal(os.Stderr) {
		return p
	}
	p.text.Store(new(""))
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { p.look(ctx) })
	running.Go(func() { p.draw(ctx) })
	p.stop = func() {
		cancel()
		running.Wait()
	}
	return p
}

// nudge says that what the line shows may no longer be true.
func (p *progress) nudge() {
	select {
	case p.nudges <- struct{}{}:
	default:
	}
}

func (p *progress) look(ctx context.Context) {
	summary, changed, pause := "", time.Now(), shortestLook
	for due := time.After(pause); ; {
		select {
		case <-ctx.Done():
			return
		case <-p.nudges:
			// The history may lag behind the news, so the text is dropped now and fetched in a moment.
			p.text.Store(new(""))
			changed, due = time.Now(), time.After(shortestLook)
			continue
		case <-due:
		}
		began, get, least := time.Now(), p.job.Glance, shortestLook
		if time.Since(changed) > causeAfter {
			get, least = p.job.Status, causeAfter
		}
		s, err := get(ctx)
		now, cause := p.describe(s, err)
		if p.text.Store(new(now + cause)); now != summary {
			summary, changed, least = now, time.Now(), shortestLook
		}
		// A job with a long history is asked about less often.
		pause = max(min(max(time.Since(changed)/5, least), longestLook), 5*time.Since(began))
		if due = time.After(pause); now == "" && p.attached {
			due = nil
		}
	}
}

func (p *progress) describe(s client.Status, err error) (summary, cause string) {
	switch {
	case err != nil:
		return "waiting for the ResourceManager to answer", ""
	case s.Waiting != nil && len(s.Waiting.Causes) > 0:
		return s.Waiting.Summary, ": " + s.Waiting.Causes[0].Text
	case s.Waiting != nil:
		return s.Waiting.Summary, ""
	case p.attached || s.Ended():
		return "", ""
	}
	running := 0
	for _, task := range s.Tasks {
		if task.Status == client.Running {
			running++
		}
	}
	if running == 0 {
		return "running", ""
	}
	return fmt.Sprintf("running %d of %s", running, conf.Plural(len(s.Tasks), "task")), ""
}

func (p *progress) draw(ctx context.Context) {
	defer bottom.show("")
	frames, began := []rune(spinnerFrames), time.Now()
	ticker := time.NewTicker(frameTime)
	defer ticker.Stop()
	for frame := 0; ; frame++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		text := *p.text.Load()
		if text != "" {
			text = fmt.Sprintf("%c %s %s", frames[frame%len(frames)], time.Since(began).Truncate(time.Second), text)
		}
		bottom.show(text)
	}
}
