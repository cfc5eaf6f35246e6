package page

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"tony/history"
)

const samplesPerPage = 500

// samplesView has the figures behind one task's lines.
type samplesView struct {
	jobView
	Tasks   []choice
	Samples []sampleRow
	Pager   pager
}

type sampleRow struct {
	Time                        time.Time
	After                       string
	Memory, CPU, GPU, GPUMemory string
}

func (v jobView) serveSamples(w http.ResponseWriter, r *http.Request, page int) {
	series, err := v.Job.Source.Series(r.Context())
	if len(series) == 0 && err != nil {
		v.refuse(w, http.StatusBadGateway, err)
		return
	}
	series, task := inOrder(series), r.URL.Query().Get("task")
	at := slices.IndexFunc(series, func(s history.Series) bool { return s.Task == task || task == "" })
	if at < 0 {
		v.refuse(w, http.StatusNotFound, errors.New("there are no samples of that task"))
		return
	}
	view := samplesView{jobView: v}
	for i, s := range series {
		view.Tasks = append(view.Tasks, choice{s.Task, s.Task, i == at})
	}
	var points []history.Point
	points, view.Pager = paginate(series[at].Points, page, samplesPerPage, func(page string) string {
		return v.Site.Job(v.Job.ID, "view", "samples", "task", task, "page", page)
	})
	mebibytes := func(bytes float64) string { return decimal(bytes/mebibyte, 1) }
	tenths := func(v float64) string { return decimal(v, 1) }
	for _, p := range points {
		view.Samples = append(view.Samples, sampleRow{p.Time, v.elapsed(p.Time),
			measured(float64(p.MemoryBytes), mebibytes), measured(p.CPU, cores), measured(p.GPUUtilization, tenths), measured(p.GPUMemory, tenths)})
	}
	render(w, http.StatusOK, "samples", view)
}
