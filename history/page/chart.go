package page

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"tony/history"
)

const (
	maxSeries = 64
	// styles is how many lines can differ in both colour and dashes. More tasks than that share their role's.
	styles = 6
	// lineBudget is the points of one chart, which its lines share.
	lineBudget = 4000
	// columns is how many stretches of a chart tell their values to a pointer.
	columns = 40
	// plotSize is the width and height of the space that lines are drawn in. A browser stretches it.
	plotSize = 1000
)

// quantity is something that a chart can show.
type quantity struct {
	id, title, unit string
	of              func(history.Point) float64
	format          func(float64) string
	// asked is nil for a percentage.
	asked  func(history.Role) float64
	binary bool
}

func quantities() []quantity {
	return []quantity{
		{id: "memory", title: "Memory", unit: "resident", format: memory, binary: true,
			of: func(p history.Point) float64 { return float64(p.MemoryBytes) }, asked: func(r history.Role) float64 { return float64(r.MemoryMB) * mebibyte }},
		{id: "cpu", title: "CPU", unit: "cores", format: cores,
			of: func(p history.Point) float64 { return p.CPU }, asked: func(r history.Role) float64 { return float64(r.VCores) }},
		{id: "gpu", title: "GPU utilization", unit: "mean of a task's GPUs", format: percent, of: func(p history.Point) float64 { return p.GPUUtilization }},
		{id: "gpu-memory", title: "GPU memory", unit: "a task's fullest GPU", format: percent, of: func(p history.Point) float64 { return p.GPUMemory }},
	}
}

type chart struct {
	ID, Title, Unit string
	// Summary tells the chart to those who cannot see it.
	Summary       string
	Axis          timeAxis
	Levels, Asked []mark
	Lines, Legend []line
	Columns       []bar
}

type line struct{ Label, Style, Path string }

// trace is one task's measured values of one quantity.
type trace struct {
	task, role string
	points     []reading
}

type reading struct {
	time  time.Time
	value float64
}

func roleOf(task string) string {
	role, _, _ := strings.Cut(task, ":")
	return role
}

// inOrder sorts series by role and index. They are stored in the order of their first samples.
func inOrder(series []history.Series) []history.Series {
	return slices.SortedFunc(slices.Values(series[:min(len(series), maxSeries)]), func(a, b history.Series) int {
		return cmp.Or(cmp.Compare(roleOf(a.Task), roleOf(b.Task)), cmp.Compare(len(a.Task), len(b.Task)), cmp.Compare(a.Task, b.Task))
	})
}

func (v jobView) charts(series []history.Series) (charts []chart) {
	axis, looks := v.timeAxis(v.Job.Started), v.looks(series)
	if len(v.Job.Restarts) > maxRestartMarks {
		axis.Restarts = nil // to mark some would deny the others
	}
	for _, q := range quantities() {
		if traces := q.traces(series); len(traces) > 0 {
			charts = append(charts, v.chart(q, axis, traces, looks))
		}
	}
	return charts
}

func (q quantity) traces(series []history.Series) (traces []trace) {
	for _, s := range series {
		t := trace{task: s.Task, role: roleOf(s.Task)}
		for _, p := range s.Points {
			if value := q.of(p); isAmount(value) {
				t.points = append(t.points, reading{p.Time, value})
			}
		}
		if len(t.points) > 0 {
			traces = append(traces, t)
		}
	}
	return traces
}

// looks gives each task the label and style that it has in every chart.
func (v jobView) looks(series []history.Series) map[string]line {
	looks, positions := map[string]line{}, map[string]int{}
	for _, s := range series {
		label, crowd := s.Task, ""
		if f := v.Job.Failure; f != nil && f.Task == s.Task {
			looks[s.Task] = line{Label: s.Task + " (failed)", Style: "blamed"}
			continue
		}
		if len(series) > styles {
			label, crowd = roleOf(s.Task)+" tasks", " crowd"
		}
		if _, known := positions[label]; !known {
			positions[label] = len(positions)
		}
		looks[s.Task] = line{Label: label, Style: fmt.Sprint("s", positions[label]%styles, crowd)}
	}
	return looks
}

func (v jobView) chart(q quantity, axis timeAxis, traces []trace, looks map[string]line) chart {
	c := chart{ID: q.id, Title: q.title, Unit: q.unit, Axis: axis}
	peak, peakTask := -1.0, ""
	for _, t := range traces {
		if highest := slices.MaxFunc(t.points, byValue).value; highest > peak {
			peak, peakTask = highest, t.task
		}
	}
	c.Summary = fmt.Sprintf("%s over time. The peak is %s, of %s.", q.title, q.format(peak), peakTask)

	asks, reach := v.asks(q, traces), 100.0
	if q.asked != nil {
		reach = max(peak, 1)
		for _, a := range asks {
			reach = max(reach, a.amount)
		}
	}
	step := valueStep(reach, q.binary)
	top := math.Ceil(reach/step) * step
	for level := 0.0; level <= top; level += step {
		c.Levels = append(c.Levels, mark{share(1 - level/top), q.format(level)})
	}
	labelled := math.Inf(1)
	for _, a := range asks {
		m := mark{At: share(1 - a.amount/top)}
		if labelled-a.amount > top/10 { // or the labels would overlap
			m.Label, labelled = strings.Join(a.roles, ", ")+" asked for "+q.format(a.amount), a.amount
		}
		c.Asked = append(c.Asked, m)
	}

	var blamed []line
	for _, t := range traces {
		l := looks[t.task]
		if !slices.Contains(c.Legend, l) {
			c.Legend = append(c.Legend, l)
		}
		if l.Path = v.path(axis, thin(axis, t.points, min(400, lineBudget/len(traces))), top); l.Style == "blamed" {
			blamed = append(blamed, l)
		} else {
			c.Lines = append(c.Lines, l)
		}
	}
	c.Lines, c.Columns = append(c.Lines, blamed...), v.columns(q, axis, traces) // the last line is drawn on top
	return c
}

func byValue(a, b reading) int { return cmp.Compare(a.value, b.value) }

// ask is an amount, and the roles that asked for it.
type ask struct {
	amount float64
	roles  []string
}

// asks returns the largest first.
func (v jobView) asks(q quantity, traces []trace) (asks []ask) {
	for _, role := range v.Job.Roles {
		if q.asked == nil || q.asked(role) <= 0 || !slices.ContainsFunc(traces, func(t trace) bool { return t.role == role.Name }) {
			continue
		}
		at := slices.IndexFunc(asks, func(a ask) bool { return a.amount == q.asked(role) })
		if at < 0 {
			at, asks = len(asks), append(asks, ask{amount: q.asked(role)})
		}
		asks[at].roles = append(asks[at].roles, role.Name)
	}
	slices.SortFunc(asks, func(a, b ask) int { return cmp.Compare(b.amount, a.amount) })
	return asks
}

func (a timeAxis) slot(t time.Time, slots int) int {
	return min(slots-1, int(a.fraction(t)*float64(slots)))
}

// thin keeps about limit points: the lowest and the highest of each stretch, so that no spike or stall is lost.
func thin(axis timeAxis, points []reading, limit int) (kept []reading) {
	if len(points) <= limit {
		return points
	}
	for len(points) > 0 && len(kept) < limit {
		slot, n := axis.slot(points[0].time, limit/2), 1
		for n < len(points) && axis.slot(points[n].time, limit/2) <= slot {
			n++
		}
		first, second := slices.MinFunc(points[:n], byValue), slices.MaxFunc(points[:n], byValue)
		if second.time.Before(first.time) {
			first, second = second, first
		}
		kept, points = append(kept, first, second), points[n:]
	}
	return kept
}

// path breaks the line at each restart of the gang, unless there are too many to mark.
func (v jobView) path(axis timeAxis, points []reading, top float64) string {
	var d strings.Builder
	restarts := v.Job.Restarts[:len(axis.Restarts)]
	for i, p := range points {
		broken := i == 0
		for ; len(restarts) > 0 && restarts[0].Time.Before(p.time); restarts = restarts[1:] {
			broken = broken || restarts[0].Task == ""
		}
		x, y := plotSize*axis.fraction(p.time), plotSize*(1-min(1, p.value/top))
		if broken {
			fmt.Fprintf(&d, "M%.0f %.0f", x, y) // with the next, a dot even if no point follows
		}
		fmt.Fprintf(&d, "L%.0f %.0f", x, y)
	}
	return d.String()
}

// columns label each stretch with its highest values.
func (v jobView) columns(q quantity, axis timeAxis, traces []trace) (bars []bar) {
	type entry struct {
		task string
		reading
	}
	var slots [columns][]entry
	for _, t := range traces {
		for _, p := range t.points {
			entries := &slots[axis.slot(p.time, columns)]
			if last := len(*entries) - 1; last < 0 || (*entries)[last].task != t.task {
				*entries = append(*entries, entry{t.task, p})
			} else if p.value > (*entries)[last].value {
				(*entries)[last].reading = p
			}
		}
	}
	for i, entries := range slots {
		slices.SortStableFunc(entries, func(a, b entry) int { return byValue(b.reading, a.reading) })
		var lines []string
		for _, e := range entries[:min(len(entries), styles)] {
			lines = append(lines, fmt.Sprintf("%s: %s at %s", e.task, q.format(e.value), v.elapsed(e.time)))
		}
		if len(lines) > 0 {
			bars = append(bars, bar{At: share(float64(i) / columns), Width: share(1.0 / columns), Label: strings.Join(lines, "\n")})
		}
	}
	return bars
}
