package portal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync"

	"tony/conf"
	"tony/history"
	"tony/history/page"
	"tony/internal/api"
	"tony/internal/joblogs"
)

const damageNote = "Some of this job's history cannot be read."

// jobView is one job as one viewer may see it. The pages and the API have nothing else, so they cannot disagree.
type jobView struct {
	page.Job
	portal *portal
	folder *jobFolder
	// summary is what the list says of the job.
	summary *row
	config  func() ([]conf.Property, error)
	// standing asks the cluster at most once.
	standing func() (standing, error)
	// anonymous gets only the summary. forged is why the folder's word is not enough to open logs or diagnostics.
	anonymous bool
	forged    error
}

func (p *portal) onJob(serve func(http.ResponseWriter, *http.Request, *jobView) error) handler {
	return func(w http.ResponseWriter, r *http.Request, viewer string) error {
		id, t := r.PathValue("id"), newTurn(r.Context(), p.room)
		defer t.end()
		found, err := p.locate(r.Context(), t, id)
		if errors.Is(found.damage, errBusy) {
			return errBusy
		}
		if errors.Is(err, fs.ErrNotExist) {
			return refuse(http.StatusNotFound, "This history has no job %.100s. It may not have started yet, or have been deleted.", id)
		}
		if err != nil {
			return err
		}
		return serve(w, r, p.view(r.Context(), found, viewer))
	}
}

func (p *portal) jobPage(serve func(page.Job, http.ResponseWriter, *http.Request)) handler {
	return p.onJob(func(w http.ResponseWriter, r *http.Request, v *jobView) error {
		serve(v.Job, w, r)
		return nil
	})
}

func serveLogs(w http.ResponseWriter, r *http.Request, v *jobView) error {
	v.ServeLogs(logWriter{w, v.folder.turn}, r)
	return nil
}

func (p *portal) view(ctx context.Context, r reading, viewer string) *jobView {
	v := &jobView{
		portal: p, folder: r.folder, summary: r.row(), anonymous: viewer == "",
		config:   sync.OnceValues(func() ([]conf.Property, error) { return history.ReadConfig(r.folder) }),
		standing: sync.OnceValues(func() (standing, error) { return p.ask(ctx, r.ID) }),
	}
	v.Job = page.Job{Job: r.Job, Source: v}
	if p.webURL != "" {
		v.YARNURL = p.webURL + "/cluster/app/" + r.ID
	}
	if r.State == api.StateRunning {
		s, err := v.standing()
		if v.LiveURL = s.trackingURL; err != nil {
			v.Notes = append(v.Notes, "The ResourceManager does not answer, so this job may have ended.")
		}
	}
	if r.forgotten {
		v.Notes = append(v.Notes, "This job's application master recorded no result, and the cluster does not know the job. It is shown as ending at its last record or sample.")
	}
	admin, doubt := p.isAdmin(ctx, viewer), r.doubt
	if !admin && viewer != r.User {
		v.forged = doubt
	}
	if !admin && (v.anonymous || (viewer != r.User && viewer != ownerOf(r.folder.info) && (doubt != nil || !p.admits(ctx, v.viewers(), viewer)))) {
		v.withhold(viewer, r.damage)
		return v
	}
	if r.damage != nil {
		v.Notes = append(v.Notes, fmt.Sprintf("%s (%v)", damageNote, r.damage))
	}
	if doubt != nil {
		v.Notes = append(v.Notes, fmt.Sprintf("Take care: %v.", doubt))
	}
	v.explainEnd(r)
	return v
}

func (v *jobView) viewers() conf.ACL {
	properties, _ := v.config() // without it, no one else is let in
	return conf.Outline(properties).Viewers
}

// explainEnd gives a cause to a job whose master did not record one.
func (v *jobView) explainEnd(r reading) {
	if (v.State != api.StateFailed && v.State != api.StateKilled) || v.Reason != "" {
		return
	}
	var cause string
	switch {
	case r.masterDied():
		cause = map[string]string{api.StateFailed: masterDied, api.StateKilled: "the job was killed"}[v.State]
	case v.Failure != nil:
		return
	}
	if s, err := v.standing(); err == nil && s.user == v.User && v.forged == nil {
		cause = strings.TrimSpace(cause + "\n" + s.diagnostics)
	}
	if cause != "" {
		v.Failure = &history.Failure{Host: v.Master.Host, Container: v.Master.Container, Cause: cause}
	}
}

// withhold takes out whatever a job or its master wrote as text.
func (v *jobView) withhold(viewer string, damage error) {
	if damage != nil {
		v.Notes = append(v.Notes, damageNote)
	}
	if v.anonymous {
		v.Withheld = refuse(http.StatusForbidden, "Without a login, only the person who started this portal sees more of a job, from its own machine. Others need tony.portal.authentication.")
		v.Job.Job = history.Job{ID: v.ID, Name: v.Name, User: v.User, Queue: v.Queue, Framework: v.Framework, State: v.State, Started: v.Started, Finished: v.Finished}
		return
	}
	v.Withheld = refuse(http.StatusForbidden, "%s may not see this job's logs and configuration. Its owner may, as may those in its tony.application.view-acls and in tony.portal.admins.", viewer)
	v.Job.Job = page.WithoutReasons(v.Job.Job)
	failures := []**history.Failure{&v.Failure}
	for i := range v.Runs {
		failures = append(failures, &v.Runs[i].Failure)
	}
	for i := range v.Restarts {
		failures = append(failures, &v.Restarts[i].Failure)
	}
	for _, failure := range failures {
		if f := *failure; f != nil {
			*failure = &history.Failure{Task: f.Task, Host: f.Host, Container: f.Container}
		}
	}
}

func (v *jobView) Series(context.Context) ([]history.Series, error) {
	if v.anonymous {
		return nil, nil
	}
	series, err := history.ReadSeries(v.folder)
	if err != nil && v.Withheld != nil {
		err = errors.New("the samples cannot be read")
	}
	return series, err
}

func (v *jobView) Config(context.Context) ([]conf.Property, error) {
	if v.Withheld != nil {
		return nil, v.Withheld
	}
	return v.config()
}

// containers lists the masters' runs, and the first in each other container.
func (v *jobView) containers() []history.Run {
	seen := map[string]bool{"": true}
	return slices.DeleteFunc(slices.Concat([]history.Run{v.Master}, v.FormerMasters(), v.Runs), func(run history.Run) bool {
		again := seen[run.Container]
		seen[run.Container] = true
		return again
	})
}

// Log takes the host from the history, whatever the caller says.
func (v *jobView) Log(ctx context.Context, container, _, name string, offset int64) (*page.Log, error) {
	if v.Withheld != nil {
		return nil, v.Withheld
	}
	runs := v.containers()
	at := slices.IndexFunc(runs, func(run history.Run) bool { return run.Container == container })
	if at < 0 {
		return nil, refuse(http.StatusNotFound, "This job's history names no container %.100q.", container)
	}
	c, forged := joblogs.Container{Job: v.ID, Owner: v.User, ID: container, Host: runs[at].Host}, v.forged
	// A node serves a container's logs by its id alone. Stored logs are filed under their owner.
	s, unasked := v.standing()
	switch {
	case unasked != nil:
		c.Host = ""
	case s.user != v.User:
		forged = cmp.Or(forged, fmt.Errorf("this history says that it is %s's, and the cluster says that the job is %s's", v.User, s.user))
	}
	if forged != nil {
		return nil, refuse(http.StatusForbidden, "The portal opens no log of this job: %v.", forged)
	}
	file, err := v.portal.logs.Open(ctx, c, name, offset)
	if errors.Is(err, joblogs.ErrGone) && unasked != nil && !errors.Is(unasked, errForgotten) {
		err = fmt.Errorf("this log has not been aggregated, and its node is asked only while the ResourceManager answers: %w", unasked)
	}
	return (*page.Log)(file), err
}
