package portal

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"net/http"
	"strconv"
	"time"

	"tony/conf"
	"tony/history"
	"tony/history/page"
	"tony/internal/api"
	"tony/internal/joblogs"
)

const (
	maxPageSize = 1000
	maxLogChunk = 8 << 20
)

// These types are the API, so their fields may only be added to.
type (
	jobSummary struct {
		ID        string          `json:"id"`
		Name      string          `json:"name"`
		User      string          `json:"user"`
		Queue     string          `json:"queue"`
		Framework string          `json:"framework"`
		State     string          `json:"state"`
		Started   time.Time       `json:"started"`
		Finished  time.Time       `json:"finished,omitzero"`
		TaskCount int             `json:"taskCount"`
		GPUHours  float64         `json:"gpuHours"`
		GPUTime   history.GPUTime `json:"gpuTime"`
		Cause     string          `json:"cause,omitempty"`
		Damage    string          `json:"damage,omitempty"`
	}
	jobList struct {
		Jobs     []jobSummary `json:"jobs"`
		Total    int          `json:"total"`
		Page     int          `json:"page"`
		PageSize int          `json:"pageSize"`
		Indexing bool         `json:"indexing"`
	}
	jobDetail struct {
		jobSummary
		Reason       string                `json:"reason,omitempty"`
		Failure      *history.Failure      `json:"failure,omitempty"`
		Roles        []history.Role        `json:"roles"`
		Tasks        []history.Task        `json:"tasks"`
		Master       history.Run           `json:"master,omitzero"`
		Runs         []history.Run         `json:"runs"`
		Restarts     []history.Restart     `json:"restarts"`
		Replacements []history.Replacement `json:"replacements"`
		Resizes      []history.Resize      `json:"resizes"`
		Training     *history.Training     `json:"training,omitempty"`
		GiveBacks    []history.GiveBack    `json:"giveBacks"`
		BorrowedFrom string                `json:"borrowedFrom,omitempty"`
		IdleGPUs     *history.IdleGPUs     `json:"idleGPUs,omitempty"`
		OmittedRuns  int                   `json:"omittedRuns,omitempty"`
		Notes        []string              `json:"notes,omitempty"`
		Withheld     string                `json:"withheld,omitempty"`
	}
	property struct {
		Name   string `json:"name"`
		Value  string `json:"value"`
		Final  bool   `json:"final"`
		Source string `json:"source"`
	}
	containerLogs struct {
		// Task is empty for the master.
		Task      string   `json:"task"`
		Container string   `json:"container"`
		Host      string   `json:"host"`
		Files     []string `json:"files"`
	}
	share struct {
		Name     string          `json:"name"`
		Jobs     int             `json:"jobs"`
		GPUHours float64         `json:"gpuHours"`
		GPUTime  history.GPUTime `json:"gpuTime"`
	}
	usageReport struct {
		From     time.Time `json:"from,omitzero"`
		To       time.Time `json:"to"`
		Users    []share   `json:"users"`
		Queues   []share   `json:"queues"`
		Indexing bool      `json:"indexing"`
	}
)

// each never returns nil, which JSON would give as null.
func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func orEmpty[T any](items []T) []T { return append([]T{}, items...) }

func summarize(r page.Row) jobSummary {
	return jobSummary{r.ID, r.Name, r.User, r.Queue, r.Framework, r.State, r.Started, r.Finished, r.Tasks, r.GPUHours, r.GPUTime, r.Cause, r.Damage}
}

func parseNumber(r *http.Request, name string, otherwise, least, most int64) (int64, error) {
	text := r.URL.Query().Get(name)
	if text == "" {
		return otherwise, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least || n > most {
		return 0, refuse(http.StatusBadRequest, "%s is %.40q; give a whole number from %d to %d", name, text, least, most)
	}
	return n, nil
}

func (p *portal) apiList(w http.ResponseWriter, r *http.Request, viewer string) error {
	q, err := parseQuery(r)
	if err != nil {
		return err
	}
	size, err := parseNumber(r, "pageSize", pageSize, 1, maxPageSize)
	if err != nil {
		return err
	}
	indexing := p.indexing()
	rows, total := p.search(r.Context(), q, int(size), viewer)
	return serveJSON(w, jobList{each(rows, summarize), total, q.Page, int(size), indexing})
}

func (p *portal) apiUsage(w http.ResponseWriter, r *http.Request, _ string) error {
	q, err := parseQuery(r)
	if err != nil {
		return err
	}
	report := usageReport{From: q.Since(time.Now()), To: time.Now(), Indexing: p.indexing()}
	for name, end := range map[string]*time.Time{"from": &report.From, "to": &report.To} {
		if text := r.URL.Query().Get(name); text != "" {
			if *end, err = time.ParseInLocation(time.DateOnly, text, p.config.Zone); err != nil {
				return refuse(http.StatusBadRequest, "%s is %.40q; give a date such as 2030-01-31", name, text)
			}
		}
	}
	if report.To.Before(report.From) {
		return refuse(http.StatusBadRequest, "the period ends before it begins; check from and to")
	}
	users, queues := p.index.usage(report.From, report.To)
	convert := func(s page.Share) share { return share(s) }
	report.Users, report.Queues = each(users, convert), each(queues, convert)
	return serveJSON(w, report)
}

func apiJob(w http.ResponseWriter, _ *http.Request, v *jobView) error {
	detail := jobDetail{
		jobSummary: summarize(v.summary.shown(v.Withheld == nil)), Reason: v.Reason, Failure: v.Failure, Notes: v.Notes, OmittedRuns: v.OmittedRuns,
		Roles: orEmpty(v.Roles), Tasks: orEmpty(v.Tasks), Master: v.Master, Runs: orEmpty(v.Runs), Restarts: orEmpty(v.Restarts),
		Replacements: orEmpty(v.Replacements), Resizes: orEmpty(v.Resizes), Training: v.Training(time.Now()),
		GiveBacks: orEmpty(v.GiveBacks), BorrowedFrom: v.BorrowedFrom, IdleGPUs: v.IdleGPUs,
	}
	if v.Withheld != nil {
		detail.Withheld = v.Withheld.Error()
	}
	return serveJSON(w, detail)
}

func apiConfig(w http.ResponseWriter, r *http.Request, v *jobView) error {
	properties, err := v.Config(r.Context())
	if err != nil {
		return withStatus(err)
	}
	return serveJSON(w, map[string]any{"properties": each(properties, func(p conf.Property) property { return property(p) })})
}

func apiSeries(w http.ResponseWriter, r *http.Request, v *jobView) error {
	if v.anonymous {
		return v.Withheld
	}
	series, err := v.Series(r.Context())
	if err != nil && series == nil {
		return withStatus(err)
	}
	return serveJSON(w, map[string]any{"series": orEmpty(series)})
}

func apiContainers(w http.ResponseWriter, _ *http.Request, v *jobView) error {
	if v.Withheld != nil {
		return v.Withheld
	}
	return serveJSON(w, map[string]any{"containers": each(v.containers(), func(run history.Run) containerLogs {
		if run.Role == "" {
			return containerLogs{"", run.Container, run.Host, []string{api.MasterLog}}
		}
		return containerLogs{run.Name(), run.Container, run.Host, []string{api.StdoutLog, api.StderrLog, api.ExecutorLog}}
	})})
}

// apiLog gives a bounded part of a log as it is, with its place in the headers.
func apiLog(w http.ResponseWriter, r *http.Request, v *jobView) error {
	offset, err := parseNumber(r, "offset", 0, -math.MaxInt64, math.MaxInt64)
	if err != nil {
		return err
	}
	limit, err := parseNumber(r, "limit", maxLogChunk, 0, maxLogChunk)
	if err != nil {
		return err
	}
	log, err := v.Log(r.Context(), r.PathValue("container"), "", r.PathValue("file"), offset)
	if err != nil {
		return withStatus(err)
	}
	defer log.Close()
	length := min(limit, log.Size-log.Offset)
	for name, n := range map[string]int64{"Content-Length": length, "Tony-Log-Offset": log.Offset, "Tony-Log-Size": log.Size} {
		w.Header().Set(name, strconv.FormatInt(n, 10))
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	_, _ = io.CopyN(logWriter{w, v.folder.turn}, log, length) // the caller sees that it is short
	return nil
}

// withStatus is for an error whose text the viewer may see.
func withStatus(err error) error {
	status := http.StatusBadGateway
	switch _, has := errors.AsType[refusal](err); {
	case has:
		return err
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, joblogs.ErrGone):
		status = http.StatusNotFound
	case errors.Is(err, fs.ErrInvalid):
		status = http.StatusBadRequest
	case errors.Is(err, fs.ErrPermission):
		status = http.StatusForbidden
	}
	return refuse(status, "%v", err)
}
