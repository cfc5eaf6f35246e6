package page

import (
	"math"
	"time"
)

// timeAxis lays a stretch of a job out from left to right. Its labels count from the job's start, so they need no time zone.
type timeAxis struct {
	from, to time.Time
	Ticks    []mark
	Restarts []mark
	Masters  []mark
}

// mark is a label at a position, which is a length for SVG.
type mark struct{ At, Label string }

// maxRestartMarks is as many as can be told apart.
const maxRestartMarks = 30

func (v jobView) timeAxis(from time.Time) timeAxis {
	a := timeAxis{from: from, to: v.End}
	if a.to.Sub(from) < time.Second {
		a.to = from.Add(time.Second)
	}
	const most = 6
	length, skipped := a.to.Sub(from), from.Sub(v.Job.Started)
	step := timeStep(length / most)
	first := (skipped + step - 1) / step * step
	for i := range time.Duration(most + 1) {
		if at := first + i*step; float64(at-skipped) <= 0.96*float64(length) {
			a.Ticks = append(a.Ticks, mark{share(a.fraction(v.Job.Started.Add(at))), span(at)})
		}
	}
	for i, r := range v.Job.Restarts {
		if i >= len(v.Job.Restarts)-maxRestartMarks && r.Time.After(from) {
			a.Restarts = append(a.Restarts, mark{share(a.fraction(r.Time)), listed("Restart "+count(i+1)+" at "+v.elapsed(r.Time), cost(r))})
		}
	}
	for _, r := range v.Job.Replacements[max(0, len(v.Job.Replacements)-maxRestartMarks):] {
		if r.Time.After(from) {
			a.Masters = append(a.Masters, mark{share(a.fraction(r.Time)), "Master " + count(r.Attempt) + " took over at " + v.elapsed(r.Time)})
		}
	}
	return a
}

func (v jobView) elapsed(t time.Time) string { return span(t.Sub(v.Job.Started)) }

func (a timeAxis) fraction(t time.Time) float64 {
	return min(1, max(0, float64(t.Sub(a.from))/float64(a.to.Sub(a.from))))
}

// timeStep rounds up to a duration that people count in.
func timeStep(least time.Duration) time.Duration {
	const s, m, h = time.Second, time.Minute, time.Hour
	for _, step := range []time.Duration{s / 5, s / 2, s, 2 * s, 5 * s, 10 * s, 15 * s, 30 * s, m, 2 * m, 5 * m, 10 * m, 15 * m, 30 * m, h, 2 * h, 3 * h, 6 * h, 12 * h} {
		if step >= least {
			return step
		}
	}
	return (least/day + 1) * day
}

// valueStep divides an axis that must reach peak into at most four steps, of round numbers or of powers of two.
func valueStep(peak float64, binary bool) float64 {
	least := peak / 4
	if binary {
		return math.Exp2(math.Ceil(math.Log2(least)))
	}
	power := math.Pow10(int(math.Floor(math.Log10(least))))
	for _, factor := range []float64{1, 2, 2.5, 5} {
		if factor*power >= least {
			return factor * power
		}
	}
	return 10 * power
}
