package history

import (
	_ "embed"

	"github.com/linkedin/goavro/v2"

	"tony/conf"
	"tony/internal/api"
)

// detailsSchema holds what TonY's cannot: sizes, exit codes, causes and restarts.
//
//go:embed details.avsc
var detailsSchema string

// maxRoleSize keeps a damaged file from claiming all memory.
const maxRoleSize = 100_000

func encodeDetail(r api.Record, roles []conf.Role) fields {
	detail := fields{
		"time": r.Time.UnixMilli(), "kind": string(r.Kind), "epoch": r.Epoch, "role": r.Task.Role, "index": r.Task.Index,
		"host": r.Host, "container": r.Container, "status": r.Status, "reason": r.Reason,
	}
	if f := r.Failure; f != nil {
		detail["failure"] = goavro.Union("tony.history.Failure", fields{
			"task": f.Task, "host": f.Host, "container": f.Container, "cause": f.Cause, "remedy": f.Remedy, "stderr": f.Stderr})
	}
	switch r.Kind {
	case api.TaskEnded:
		detail["exitCode"] = r.ExitCode
	case api.JobStarted:
		var asked []any
		for _, role := range roles {
			asked = append(asked, fields{
				"name": role.Name, "instances": role.Instances, "memoryMB": role.Size.MemoryMB, "vcores": role.Size.VCores, "gpus": role.Size.GPUs})
		}
		detail["roles"] = asked
	}
	return detail
}

func (f *folder) applyDetail(detail record) {
	id := api.TaskID{Role: detail.text("role"), Index: detail.number("index")}
	switch api.RecordKind(detail.text("kind")) {
	case api.JobStarted:
		roles, _ := detail["roles"].([]any)
		for _, role := range roles {
			for index := range min(asRecord(role).number("instances"), maxRoleSize) {
				f.task(api.TaskID{Role: asRecord(role).text("name"), Index: index})
			}
		}
	case api.TaskPlaced:
		task := f.task(id)
		task.Status, task.Host, task.Container = api.StateReady, detail.text("host"), detail.text("container")
	case api.GangStarted:
		for i, task := range f.job.Tasks {
			if task.Status == api.StateReady {
				f.job.Tasks[i].Status = api.StateRunning
			}
		}
	case api.TaskRunning:
		f.task(id).Status = api.StateRunning
	case api.TaskEnded:
		task := f.task(id)
		task.Status = detail.text("status")
		if code := detail.number("exitCode"); code != api.NoCode {
			task.ExitCode = &code
		}
	case api.GangReset:
		for i, task := range f.job.Tasks {
			f.job.Tasks[i] = Task{Role: task.Role, Index: task.Index, Status: api.StateNew}
		}
	case api.JobEnded:
		f.job.Reason = detail.text("reason")
		if r := asRecord(union(detail["failure"])); r != nil {
			f.job.Failure = &Failure{
				Task: r.text("task"), Host: r.text("host"), Container: r.text("container"),
				Cause: r.text("cause"), Remedy: r.text("remedy"), Stderr: r.text("stderr")}
		}
	}
}
