package page

import (
	"slices"
	"strings"
	"time"

	"tony/history"
	"tony/internal/api"
)

const tasksPerPage = 200

type tasksView struct {
	jobView
	Query  Query
	Counts []statusCount
	Tasks  []taskRow
	Pager  pager
}

type taskRow struct {
	history.Task
	Ran, Memory, CPU, GPU string
	Cause, Log            string
}

type statusCount struct {
	Status, Link string
	Count        int
	Current      bool
}

func (v jobView) tasks(q Query) tasksView {
	text := strings.ToLower(q.Text)
	matches := slices.DeleteFunc(v.byUrgency(), func(t history.Task) bool {
		return q.State != "" && t.Status != q.State || !strings.Contains(strings.ToLower(t.Name()+" "+t.Host+" "+t.Container), text)
	})
	shown, pager := paginate(matches, q.Page, tasksPerPage, func(page string) string {
		return v.Site.Job(v.Job.ID, "view", "tasks", "q", q.Text, "state", q.State, "page", page)
	})
	return tasksView{v, q, v.statusCounts(q.State), v.taskRows(shown), pager}
}

func (v jobView) statusCounts(current string) (counts []statusCount) {
	tally := map[string]int{}
	for _, task := range v.Job.Tasks {
		tally[task.Status]++
	}
	for _, status := range []string{api.StateFailed, api.StateRunning, api.StateReady, api.StateNew, api.StateSucceeded, api.StateFinished} {
		if tally[status] > 0 {
			counts = append(counts, statusCount{status, v.Site.Job(v.Job.ID, "view", "tasks", "state", status), tally[status], status == current})
		}
	}
	return counts
}

func idOf(t history.Task) api.TaskID { return api.TaskID{Role: t.Role, Index: t.Index} }

// runsOf gives each of some tasks the runs that held a container after some time.
func (v jobView) runsOf(tasks []history.Task, since time.Time) map[api.TaskID][]history.Run {
	runs := map[api.TaskID][]history.Run{}
	for _, task := range tasks {
		runs[idOf(task)] = nil
	}
	for _, run := range v.Job.Runs {
		if released := run.Released(); !released.IsZero() && !released.After(since) {
			continue
		}
		if earlier, wanted := runs[idOf(run.Task)]; wanted {
			runs[idOf(run.Task)] = append(earlier, run)
		}
	}
	return runs
}

func (v jobView) taskRows(tasks []history.Task) (rows []taskRow) {
	runs := v.runsOf(tasks, time.Time{})
	for _, task := range tasks {
		row := taskRow{Task: task, Log: v.logLink(task.Container, "")}
		if own := runs[idOf(task)]; len(own) > 0 && task.Host+task.Container != "" {
			last := own[len(own)-1]
			if !last.Started.IsZero() {
				row.Ran = span(v.until(last).Sub(last.Started))
			}
			if last.Failure != nil {
				row.Cause, row.Log = v.cause(last.Failure), v.logLink(task.Container, stderr)
			}
		}
		if u := task.Usage; u != nil {
			row.Memory, row.CPU, row.GPU = measured(u.MemoryBytes.Max, memory), measured(u.CPU.Avg, cores), measured(u.GPUUtilization.Avg, percent)
		}
		rows = append(rows, row)
	}
	return rows
}

// epochAfter gives the epoch that a number of restarts led to.
func (v jobView) epochAfter(restarts int) int {
	if restarts == 0 {
		return 0
	}
	return v.Job.Restarts[restarts-1].Epoch
}
