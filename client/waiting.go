package client

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tony/conf"
	"tony/history"
	"tony/internal/api"
)

// What a job can wait for.
const (
	ForMaster     = "master"
	ForContainers = "containers"
	// ForTasks is the wait for tasks that have containers to download their files and register.
	ForTasks = "tasks"
	// ForStage is the wait of later roles for earlier ones.
	ForStage = "stage"
	// ForStragglers is the wait for tasks that outlast the chief.
	ForStragglers = "stragglers"
)

// Waiting says what holds a job up.
type Waiting struct {
	// For is one of the constants that begin with For, and Summary says the same in one line.
	For     string `json:"for"`
	Summary string `json:"summary"`
	// Needs lists the containers that are missing.
	Needs []Need `json:"needs,omitempty"`
	// Has lists those that the gang holds meanwhile, and Outlook says what becomes of them.
	Has     []Need `json:"has,omitempty"`
	Outlook string `json:"outlook,omitempty"`
	// GivesBack is the earliest that they go back, unless more come. AsksAgain is set after that, while the job asks for none.
	GivesBack time.Time `json:"givesBack,omitzero"`
	AsksAgain time.Time `json:"asksAgain,omitzero"`
	// Causes holds only what YARN says, or its figures show.
	Causes []Cause `json:"causes,omitempty"`
	// Holders lists the jobs with the most GPUs, when those are what is short.
	Holders []Holder `json:"holders,omitempty"`

	// faulted lists the hosts on which the job has lost containers.
	faulted []string
	// borrows says that the needs are not the cluster's to meet.
	borrows bool
	// plan is nil for all but the job's owner.
	plan *api.Plan
}

// Need is some of a role's containers, and the size of each.
type Need struct {
	Role     string `json:"role"`
	Count    int    `json:"count"`
	MemoryMB int    `json:"memoryMB"`
	VCores   int    `json:"vcores"`
	GPUs     int    `json:"gpus"`
	Label    string `json:"label,omitempty"`
	// Others are the YARN resources of other types.
	Others conf.Amounts `json:"others,omitempty"`

	// instances counts the tasks that the role cannot run without, with those that have containers.
	instances int
	// planned says that the plan could be read, so that Label and constrained are known.
	planned, constrained bool
	layout               conf.Layout
}

func (n Need) size() conf.Size {
	return conf.Size{MemoryMB: n.MemoryMB, VCores: n.VCores, GPUs: n.GPUs, Others: n.Others}
}

func (n Need) describe() string {
	text := fmt.Sprintf("%s of %s", conf.Plural(n.Count, n.Role+" container"), n.size())
	if n.Label != "" {
		text += ", on nodes labelled " + n.Label
	}
	return text
}

// Cause is one reason for a wait.
type Cause struct {
	// Kind is for programs; docs/scripting.md lists the values.
	Kind   string `json:"kind"`
	Text   string `json:"text"`
	Remedy string `json:"remedy,omitempty"`
}

// Holder is a running job that has GPUs.
type Holder struct {
	ID    string `json:"id"`
	User  string `json:"user"`
	Queue string `json:"queue"`
	GPUs  int    `json:"gpus"`
}

// Details gives all but the summary, as indented lines that each begin with a line feed.
func (w Waiting) Details() string {
	var out strings.Builder
	field := func(label, text string) {
		if text != "" {
			fmt.Fprintf(&out, "\n  %-8s%s", label+":", text)
		}
	}
	for _, n := range w.Has {
		field("has", n.describe())
	}
	for _, n := range w.Needs {
		field("needs", n.describe())
	}
	for _, c := range w.Causes {
		field("cause", c.Text)
	}
	for _, h := range w.Holders {
		field("held", fmt.Sprintf("%s by %s (user %+q, queue %s)", conf.Plural(h.GPUs, "GPU"), h.ID, h.User, h.Queue))
	}
	field("next", w.Outlook)
	for i, c := range w.Causes {
		if !slices.ContainsFunc(w.Causes[:i], func(earlier Cause) bool { return earlier.Remedy == c.Remedy }) {
			field("try", c.Remedy)
		}
	}
	return out.String()
}

// progress is how far a running job has come. Only its owner has the plan.
type progress struct {
	history.Job
	plan *api.Plan
}

func launchFailed(run history.Run) bool { return run.Status == Failed && run.Started.IsZero() }

// withLaunchesRetried has a task lack a container if its last one failed before any command ran, and is being replaced.
func (p progress) withLaunchesRetried() progress {
	if p.plan != nil && p.plan.Job.FaultRetries == 0 {
		return p
	}
	unlaunched := map[string]bool{}
	for _, run := range p.Runs {
		unlaunched[run.Container] = launchFailed(run)
	}
	p.Tasks = slices.Clone(p.Tasks)
	for i, task := range p.Tasks {
		if task.Status == Failed && unlaunched[task.Container] && !p.Role(task.Role).Sidecar {
			p.Tasks[i].Status = api.StateNew
		}
	}
	return p
}

// waiting returns nil if the job waits for nothing but its own work.
func (p progress) waiting(queue string) *Waiting {
	stage := p.openStage()
	var open, later []history.Task
	for _, task := range p.Tasks {
		if own := p.Role(task.Role).Stage; own == stage {
			open = append(open, task)
		} else if own > stage {
			later = append(later, task)
		}
	}
	needed := p.needed(open)
	granted := p.fromCluster(needed)
	switch {
	case p.earlierStageFailed(stage):
	case len(withStatus(granted, api.StateNew)) > 0:
		return p.waitingForContainers(queue, stage, granted, p.fromCluster(open), time.Now())
	case len(withStatus(needed, api.StateReady))+len(withStatus(needed, api.StateNew)) > 0:
		return &Waiting{For: ForTasks, Summary: "waiting for tasks to download their files and register; all have their containers"}
	case len(later) > 0 && len(p.awaited(open)) > 0:
		return &Waiting{For: ForStage, Summary: fmt.Sprintf("waiting for %s to finish before asking for %s of a later stage", nameTasks(p.awaited(open)), conf.Plural(len(p.fromCluster(p.needed(later))), "container"))}
	case p.chiefIsDone() && len(p.stragglers(open)) > 0:
		return &Waiting{For: ForStragglers, Summary: "the chief has finished; waiting for " + nameTasks(p.stragglers(open))}
	}
	return nil
}

// faultedHosts are those that the master may be keeping from the scheduler.
func (p progress) faultedHosts() (hosts []string) {
	for _, run := range p.Runs {
		if launchFailed(run) {
			hosts = append(hosts, run.Host)
		}
	}
	for _, restart := range p.Restarts {
		if restart.Cause == string(api.ByFault) && restart.Failure != nil {
			hosts = append(hosts, restart.Failure.Host)
		}
	}
	return hosts
}

// needed leaves out opportunistic tasks, and those that an elastic role can run without, which have come least far.
func (p progress) needed(tasks []history.Task) []history.Task {
	lag := map[string]int{api.StateReady: 1, api.StateNew: 2}
	tasks = slices.Clone(tasks)
	slices.SortStableFunc(tasks, func(a, b history.Task) int { return lag[a.Status] - lag[b.Status] })
	counts := map[string]int{}
	return slices.DeleteFunc(tasks, func(task history.Task) bool {
		counts[task.Role]++
		return counts[task.Role] > fewest(p.Role(task.Role)) || p.Role(task.Role).Opportunistic
	})
}

// fromCluster leaves out the tasks that are no part of the gang's containers.
func (p progress) fromCluster(tasks []history.Task) []history.Task {
	return slices.DeleteFunc(slices.Clone(tasks), func(task history.Task) bool {
		role := p.Role(task.Role)
		return role.ColocateWith != "" || role.Opportunistic
	})
}

func fewest(role history.Role) int { return cmp.Or(role.MinInstances, role.Instances) }

// openStage is the first that has a task to wait for or, if later, the last that has had a container.
func (p progress) openStage() int {
	awaited := p.awaited(p.Tasks)
	stage := int(conf.Training)
	for _, task := range awaited {
		stage = min(stage, p.Role(task.Role).Stage)
	}
	for _, task := range p.Tasks {
		if task.Status != api.StateNew {
			stage = max(stage, p.Role(task.Role).Stage)
		}
	}
	return stage
}

// earlierStageFailed means that the job is stopping, and will not ask for the stage's containers.
func (p progress) earlierStageFailed(stage int) bool {
	return slices.ContainsFunc(withStatus(p.Tasks, Failed), func(task history.Task) bool { return p.Role(task.Role).Stage < stage && p.tracks(task) })
}

func (p progress) tracks(task history.Task) bool {
	return p.plan == nil || p.plan.Job.Role(task.Role).Kind == conf.Tracked
}

func (p progress) awaited(tasks []history.Task) []history.Task {
	return slices.DeleteFunc(slices.Clone(tasks), func(task history.Task) bool { return task.Ended() || !p.tracks(task) })
}

// stragglers leaves out the tasks of an elastic role that only stand by.
func (p progress) stragglers(tasks []history.Task) []history.Task {
	return withStatus(p.awaited(tasks), Running)
}

// chiefIsDone needs the plan, without which a parameter server would pass for a straggler.
func (p progress) chiefIsDone() (done bool) {
	for _, task := range p.Tasks {
		if p.plan != nil && p.plan.Job.IsChief(task.Role, task.Index) {
			if done = task.Status == Succeeded; !done {
				break
			}
		}
	}
	return done
}

// needs counts tasks by role.
func (p progress) needs(tasks []history.Task) (needs []Need) {
	counts := map[string]int{}
	for _, task := range tasks {
		counts[task.Role]++
	}
	for _, role := range p.Roles {
		need := Need{Role: role.Name, Count: counts[role.Name], MemoryMB: role.MemoryMB, VCores: role.VCores, GPUs: role.GPUs, instances: fewest(role)}
		if p.plan != nil {
			planned := p.plan.Job.Role(role.Name)
			need.Label, need.planned, need.constrained = cmp.Or(planned.NodeLabel, p.plan.Job.NodeLabel), true, planned.Placement != nil
			size := p.plan.Job.Ask(planned)
			need.MemoryMB, need.VCores, need.Others, need.layout = size.MemoryMB, size.VCores, size.Others, p.plan.Job.LayoutOf(planned)
		}
		if need.Count > 0 {
			needs = append(needs, need)
		}
	}
	return needs
}

func withStatus(tasks []history.Task, status string) []history.Task {
	return slices.DeleteFunc(slices.Clone(tasks), func(task history.Task) bool { return task.Status != status })
}

func nameTasks(tasks []history.Task) string {
	if len(tasks) == 1 {
		return tasks[0].Name()
	}
	return tasks[0].Name() + " and " + conf.Plural(len(tasks)-1, "other task")
}
