package main

import (
	"fmt"
	"strconv"

	"github.com/dustin/go-humanize"

	"tony/client"
	"tony/conf"
)

// plannedRole and plannedJob are the JSON form of a dry run.
type plannedRole struct {
	Role      string `json:"role"`
	Instances int    `json:"instances"`
	MemoryMB  int    `json:"memoryMB"`
	VCores    int    `json:"vcores"`
	GPUs      int    `json:"gpus"`
	Processes int    `json:"processes"`
	Command   string `json:"command"`
	// MinInstances is left out unless the role is elastic.
	MinInstances int `json:"minInstances,omitempty"`
	// These are left out unless the role shares.
	ColocateWith   string  `json:"colocateWith,omitempty"`
	GPUMemoryShare float64 `json:"gpuMemoryShare,omitempty"`
	Opportunistic  bool    `json:"opportunistic,omitempty"`
	// Others are the YARN resources of other types.
	Others conf.Amounts `json:"others,omitempty"`
}

type plannedJob struct {
	Name      string           `json:"name"`
	Queue     string           `json:"queue"`
	Framework string           `json:"framework"`
	Roles     []plannedRole    `json:"roles"`
	Files     []client.File    `json:"files"`
	Inputs    []client.Dataset `json:"inputs,omitempty"`
	// BorrowedFrom is the job in whose containers the tasks would run.
	BorrowedFrom string `json:"borrowedFrom,omitempty"`
	// Master is left out of a local job, whose master has no container.
	Master plannedMaster `json:"master,omitzero"`
}

type plannedMaster struct {
	MemoryMB int `json:"memoryMB"`
	VCores   int `json:"vcores"`
	GPUs     int `json:"gpus"`
}

func printPlan(s *client.Submission, asJSON bool) error {
	plan := plannedJob{Name: s.Job.Name, Queue: s.Job.Queue, Framework: s.Job.Framework, Files: s.Files, Inputs: s.Datasets, BorrowedFrom: s.Job.Borrow}
	rows := [][]string{{"name:", plan.Name}, {"queue:", plan.Queue}, {"framework:", plan.Framework}}
	if size := s.Job.Master; s.Job.MasterFit != (conf.MasterFit{}) {
		plan.Master, rows = plannedMaster{size.MemoryMB, size.VCores, size.GPUs}, append(rows, []string{"master:", size.String()})
	}
	if plan.BorrowedFrom != "" {
		rows = append(rows, []string{"borrows from:", plan.BorrowedFrom})
	}
	rows = append(rows, nil, []string{"ROLE", "TASKS", "EACH", "COMMAND"})
	for _, r := range s.Job.Roles {
		plan.Roles = append(plan.Roles, plannedRole{
			r.Name, r.Instances, r.Size.MemoryMB, r.Size.VCores, r.Size.GPUs, r.Processes, r.Command.String(), r.MinInstances, r.ColocateWith, r.GPUShare, r.Opportunistic, r.Size.Others,
		})
		each := r.Size.String()
		if r.Processes > 1 {
			each += fmt.Sprintf(", %d processes", r.Processes)
		}
		tasks := strconv.Itoa(r.Instances)
		if r.IsElastic() {
			tasks = fmt.Sprintf("%d to %d", r.MinInstances, r.Instances)
		}
		rows = append(rows, []string{r.Name, tasks, each + describeSharing(s.Job, r), r.Command.String()})
	}
	if asJSON {
		return printJSON(plan)
	}
	rows = append(rows, nil, []string{"UPLOAD", "FILE"})
	for _, f := range s.Files {
		upload := "none"
		if f.Upload > 0 {
			upload = humanize.IBytes(uint64(f.Upload))
		}
		rows = append(rows, []string{upload, f.Source})
	}
	if len(s.Datasets) > 0 {
		rows = append(rows, nil, []string{"ROLE", "INPUT"})
	}
	for _, d := range s.Datasets {
		rows = append(rows, []string{d.Role, describeDataset(d)})
	}
	return printTable(rows)
}

// describeSharing says what a role's size does not.
func describeSharing(job conf.Job, r conf.Role) (text string) {
	if r.GPUShare > 0 {
		text = fmt.Sprintf(", %.3g%% of GPU memory", 100*r.GPUShare)
	}
	if r.Opportunistic {
		text += ", opportunistic"
	}
	if ask := job.Ask(r); r.IsColocated() {
		text += "; inside " + r.ColocateWith
	} else if ask != r.Size {
		text += "; its container has " + ask.String()
	}
	return text
}

func describeDataset(d client.Dataset) string {
	size := func(n int64) string { return humanize.IBytes(uint64(n)) }
	text := fmt.Sprintf("%s in %s", size(d.Bytes), conf.Plural(d.Files, "file"))
	if d.Partitions > 0 {
		text += " of " + conf.Plural(d.Partitions, "partition")
	}
	if text += ", " + size(d.SmallestShare); size(d.LargestShare) != size(d.SmallestShare) {
		text += " to " + size(d.LargestShare)
	}
	return text + " for each task"
}
