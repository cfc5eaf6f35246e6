package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"tony/client"
)

func printJSON(document any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}

func started(s client.Status) string { return s.Started.Local().Format(time.DateTime) }

func duration(s client.Status) string {
	end := s.Finished
	if end.IsZero() {
		end = time.Now()
	}
	return max(0, end.Sub(s.Started)).Round(time.Second).String()
}

func printList(jobs []client.Status, asJSON bool) error {
	if asJSON {
		return printJSON(append([]client.Status{}, jobs...))
	}
	rows := [][]string{{"ID", "STATE", "USER", "QUEUE", "STARTED", "TIME", "NAME"}}
	for _, s := range jobs {
		rows = append(rows, []string{s.ID, s.State, s.User, s.Queue, started(s), duration(s), s.Name})
	}
	return printTable(rows)
}

func printStatus(c *cli.Context, job *client.Job) error {
	s, err := job.Status(c.Context)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(s)
	}
	if s.Warning != "" {
		say("warning: %s", s.Warning)
	}
	rows := [][]string{
		{"id:", s.ID}, {"name:", s.Name}, {"state:", s.State}, {"user:", s.User}, {"queue:", s.Queue},
		{"started:", started(s)}, {"time:", duration(s)}, {"history:", s.History},
	}
	if len(s.Tasks) > 0 {
		rows = append(rows, nil, []string{"TASK", "STATUS", "EXIT", "HOST", "CONTAINER"})
	}
	for _, t := range s.Tasks {
		exit := ""
		if t.ExitCode != nil {
			exit = strconv.Itoa(*t.ExitCode)
		}
		rows = append(rows, []string{fmt.Sprintf("%s:%d", t.Role, t.Index), t.Status, exit, t.Host, t.Container})
	}
	if s.Diagnostics != "" {
		rows = append(rows, nil)
		for line := range strings.SplitSeq(s.Diagnostics, "\n") {
			rows = append(rows, []string{cmp.Or(line, " ")})
		}
	}
	return printTable(rows)
}

// plannedRole and plannedJob are the JSON form of a dry run.
type plannedRole struct {
	Role      string `json:"role"`
	Instances int    `json:"instances"`
	MemoryMB  int    `json:"memoryMB"`
	VCores    int    `json:"vcores"`
	GPUs      int    `json:"gpus"`
	Processes int    `json:"processes"`
	Command   string `json:"command"`
}

type plannedJob struct {
	Name      string        `json:"name"`
	Queue     string        `json:"queue"`
	Framework string        `json:"framework"`
	Roles     []plannedRole `json:"roles"`
	Files     []client.File `json:"files"`
}

func printPlan(s *client.Submission, asJSON bool) error {
	plan := plannedJob{Name: s.Job.Name, Queue: s.Job.Queue, Framework: s.Job.Framework, Files: s.Files}
	rows := [][]string{
		{"name:", plan.Name}, {"queue:", plan.Queue}, {"framework:", plan.Framework},
		nil, {"ROLE", "TASKS", "EACH", "COMMAND"},
	}
	for _, r := range s.Job.Roles {
		plan.Roles = append(plan.Roles, plannedRole{r.Name, r.Instances, r.Size.MemoryMB, r.Size.VCores, r.Size.GPUs, r.Processes, r.Command.String()})
		each := r.Size.String()
		if r.Processes > 1 {
			each += fmt.Sprintf(", %d processes", r.Processes)
		}
		rows = append(rows, []string{r.Name, strconv.Itoa(r.Instances), each, r.Command.String()})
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
	return printTable(rows)
}
