package page

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"tony/history"
	"tony/internal/api"
	"tony/internal/plaintext"
)

const (
	windowBytes = 128 << 10
	tailBytes   = 32 << 10
	tailLines   = 12
	// logLimit bounds the reading of a window, and each write of a download.
	logLimit = 30 * time.Second
)

type logsView struct {
	jobView
	Owner           logOwner
	Owners, Streams []choice
	// MoreOwners is set if the menu leaves some out.
	MoreOwners            bool
	Stream, Text, Problem string
	Window                window
	// AtEnd starts the viewer at the bottom.
	AtEnd                                 bool
	First, Earlier, Later, Last, Download string
}

// ServeLogs answers with part of one log, or with all of it as plain text. A download sets its own write deadlines.
func (j Job) ServeLogs(w http.ResponseWriter, r *http.Request) {
	v, query := j.view(r, "Logs"), r.URL.Query()
	if j.Withheld != nil {
		v.refuse(w, http.StatusForbidden, j.Withheld)
		return
	}
	file, err := v.chooseLog(query.Get("container"), query.Get("stream"))
	if err != nil {
		v.refuse(w, http.StatusNotFound, err)
		return
	}
	if query.Has("raw") {
		v.download(w, r, file)
		return
	}
	from, fromErr := wholeNumber(query, "from", 0, math.MaxInt)
	before, beforeErr := wholeNumber(query, "before", 0, math.MaxInt)
	if err := errors.Join(fromErr, beforeErr); err != nil {
		v.refuse(w, http.StatusBadRequest, err)
		return
	}

	ctx, cancel := context.WithTimeout(r.Context(), logLimit)
	defer cancel()
	var part window
	switch {
	case query.Has("from"):
		part, err = file.read(ctx, j.Source, int64(from), windowBytes)
		part, v.Refresh = part.trimEnd(), false
	case query.Has("before"):
		part, err = file.read(ctx, j.Source, int64(max(0, before-windowBytes)), int64(min(before, windowBytes)))
		part, v.Refresh = part.trimStart(), false
	default:
		part, err = file.read(ctx, j.Source, -windowBytes, windowBytes)
		part = part.trimStart()
	}
	view := v.logs(file, part)
	if view.AtEnd = !query.Has("from"); err != nil {
		view.Problem = sentence(err.Error())
	}
	render(w, http.StatusOK, "logs", view)
}

func (v jobView) chooseLog(container, stream string) (logFile, error) {
	if container != "" {
		owner, found := v.findOwner(container)
		if !found {
			return logFile{}, fmt.Errorf("this job's history names no container %.100q", container)
		}
		return logFile{owner, owner.stream(stream)}, nil
	}
	owner, found := v.focus(v.byUrgency())
	if !found {
		return logFile{}, errors.New("this job's history names no container, so its logs cannot be found; try: yarn logs -applicationId " + v.Job.ID)
	}
	if stream == "" && owner.Status == api.StateFailed {
		stream = stderr
	}
	return logFile{owner, owner.stream(stream)}, nil
}

func (v jobView) logs(file logFile, part window) logsView {
	link := func(query ...string) string {
		return v.Site.Logs(v.Job.ID, append([]string{"container", file.owner.Container, "stream", file.stream.name}, query...)...)
	}
	view := logsView{jobView: v, Owner: file.owner, Stream: file.stream.name, Window: part, Text: plaintext.Render(string(part.data), lineWidth), Download: link("raw", "1")}
	view.Owners, view.MoreOwners = v.ownerMenu(file.owner)
	for _, s := range file.owner.streams() {
		view.Streams = append(view.Streams, choice{s.label, link("stream", s.name), s.name == file.stream.name})
	}
	if part.From > 0 {
		view.First, view.Earlier = link("from", "0"), link("before", strconv.FormatInt(part.From, 10))
	}
	if part.To < part.Size {
		view.Later = link("from", strconv.FormatInt(part.To, 10))
	}
	if part.To < part.Size || v.Job.State == api.StateRunning && !v.Refresh {
		view.Last = link()
	}
	return view
}

// ownerMenu offers the master, each task's container, and then those that tasks have left.
func (v jobView) ownerMenu(current logOwner) (options []choice, more bool) {
	offered := map[string]bool{"": true}
	offer := func(o logOwner, remark string) {
		switch {
		case offered[o.Container]:
		case len(options) >= maxOptions && o.Container != current.Container:
			more = true
		default:
			offered[o.Container] = true
			options = append(options, choice{listed(o.Label(), o.Host, remark), o.Container, o.Container == current.Container})
		}
	}
	offer(logOwner{v.Job.Master.Task, true}, "")
	for _, task := range v.byUrgency() {
		offer(logOwner{Task: task}, strings.ToLower(stateLabel(task.Status)))
	}
	for _, run := range slices.Backward(v.Job.Runs) {
		offer(logOwner{Task: run.Task}, "an earlier container")
	}
	for _, run := range slices.Backward(v.Job.FormerMasters()) {
		offer(logOwner{run.Task, true}, "replaced")
	}
	return options, more
}

func (v jobView) download(w http.ResponseWriter, r *http.Request, file logFile) {
	log, err := file.open(r.Context(), v.Job.Source, 0)
	if err != nil {
		v.refuse(w, statusOf(err), err)
		return
	}
	defer log.Close()
	setHeaders(w, "text/plain; charset=utf-8", log.Size)
	name := file.owner.Container + "-" + file.stream.name + ".log"
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	if r.Method != http.MethodHead {
		_, _ = io.CopyN(patientWriter{w}, log, log.Size) // a browser sees by the length that it broke off
	}
}

// patientWriter lets a download take any time, as long as it moves.
type patientWriter struct{ w http.ResponseWriter }

func (p patientWriter) Write(data []byte) (int, error) {
	_ = http.NewResponseController(p.w).SetWriteDeadline(time.Now().Add(logLimit)) // without it, the server's own applies
	return p.w.Write(data)
}

// tail is the end of a log, on the main page.
type tail struct {
	file                       logFile
	Title, Link, Text, Problem string
}

func (v jobView) tailsToShow(urgent []history.Task) (tails []tail) {
	owner, found := v.focus(urgent)
	if !found {
		return nil
	}
	names := []string{stdout, stderr}
	if f := v.Job.Failure; owner.master {
		names = names[1:]
	} else if f != nil && f.Container == owner.Container && f.Stderr != "" {
		names = names[:1] // the failure shows the other
	}
	for _, name := range names {
		tails = append(tails, tail{file: logFile{owner, owner.stream(name)}, Title: listed(owner.Label(), name), Link: v.logLink(owner.Container, name)})
	}
	return tails
}

func (t *tail) read(ctx context.Context, source Source) {
	part, err := t.file.read(ctx, source, -tailBytes, tailBytes)
	t.Text = plaintext.Tail(plaintext.Render(string(part.trimStart().data), lineWidth), tailLines)
	if err != nil && ctx.Err() != nil {
		t.Problem = "This log is slow to arrive. Its own page waits longer."
	} else if err != nil {
		t.Problem = sentence(err.Error())
	}
}
