package appmaster

import (
	"context"
	"time"

	"tony/history"
	"tony/internal/api"
	"tony/internal/watch"
)

// maxNotes bounds what is remembered of the job's progress.
const maxNotes = 2000

// chronicle is all that has happened to the job. History, the live page and tony logs each read it
// at their own pace.
type chronicle struct{ watch.Value[annals] }

// annals only grow, so a copy stays good.
type annals struct {
	records   []api.Record
	executors []api.Placement
	points    []taskPoint
	// notes lacks the oldest forgotten.
	notes     []note
	forgotten int
	result    *api.Result
}

type note struct {
	time time.Time
	text string
}

type taskPoint struct {
	task api.TaskID
	api.Point
}

func (c *chronicle) record(records ...api.Record) {
	if len(records) > 0 {
		c.Update(func(a *annals) { a.records = append(a.records, records...) })
	}
}

// note takes text that has no secret left in it.
func (c *chronicle) note(text string) {
	c.Update(func(a *annals) {
		excess := max(0, len(a.notes)+1-maxNotes)
		a.notes, a.forgotten = append(a.notes[excess:], note{time.Now(), text}), a.forgotten+excess
	})
}

// journal waits until there is something past the given positions.
func (c *chronicle) journal(ctx context.Context, notes, executors int) api.Journal {
	a, _ := c.Wait(ctx, func(a annals) bool {
		return a.forgotten+len(a.notes) > notes || len(a.executors) > executors || a.result != nil
	})
	journal := api.Journal{NextNote: a.forgotten + len(a.notes), Executors: from(a.executors, executors), Result: a.result}
	if notes < 0 {
		notes = journal.NextNote - 1
	}
	for _, n := range from(a.notes, notes-a.forgotten) {
		journal.Notes = append(journal.Notes, n.text)
	}
	return journal
}

func from[T any](items []T, position int) []T { return items[min(max(0, position), len(items)):] }

func seriesOf(points []taskPoint) (all []history.Series) {
	position := map[api.TaskID]int{}
	for _, p := range points {
		if _, known := position[p.task]; !known {
			position[p.task], all = len(all), append(all, history.Series{Task: p.task.String()})
		}
		s := &all[position[p.task]]
		s.Points = append(s.Points, p.Point)
	}
	return all
}
