package history

import (
	_ "embed"
	"time"

	"github.com/linkedin/goavro/v2"

	"tony/internal/api"
)

// detailsSchema holds what TonY's cannot: sizes, exit codes, causes and restarts.
//
//go:embed details.avsc
var detailsSchema string

// maxRoles bounds what a damaged file can make each record cost.
const maxRoles = 1000

func encodeDetail(r api.Record, job description) fields {
	detail := fields{
		"time": r.Time.UnixMilli(), "kind": string(r.Kind), "epoch": r.Epoch, "role": r.Task.Role, "index": r.Task.Index,
		"host": r.Host, "container": r.Container, "status": r.Status, "reason": r.Reason, "cause": string(r.Cause), "master": r.Master,
	}
	if !r.Since.IsZero() {
		detail["since"] = r.Since.UnixMilli()
	}
	if r.Stage != nil {
		detail["stage"] = goavro.Union("int", *r.Stage)
	}
	if f := r.Failure; f != nil {
		detail["failure"] = goavro.Union("tony.history.Failure", fields{
			"task": f.Task, "host": f.Host, "container": f.Container, "cause": f.Cause, "remedy": f.Remedy, "stderr": f.Stderr})
	}
	if r.Usage != nil {
		detail["gpuGaps"] = r.Usage.GPUGaps
	}
	switch r.Kind {
	case api.TaskEnded:
		detail["exitCode"], detail["metrics"] = r.ExitCode, encodeMetrics(r.Usage, allMetrics)
		detail["pausedMillis"] = r.PausedFor.Milliseconds()
	case api.GPUsGauged:
		detail["metrics"] = encodeMetrics(r.Usage, allMetrics)
	case api.JobStarted:
		var asked []any
		for _, role := range job.roles {
			asked = append(asked, fields{
				"name": role.Name, "instances": role.Instances, "memoryMB": role.MemoryMB, "vcores": role.VCores, "gpus": role.GPUs, "stage": role.Stage,
				"minInstances": role.MinInstances, "sidecar": role.Sidecar, "colocateWith": role.ColocateWith, "opportunistic": role.Opportunistic, "lendMB": role.LendMB})
		}
		detail["roles"], detail["name"], detail["queue"], detail["framework"] = asked, job.name, job.queue, job.framework
		detail["masterGPUs"], detail["borrowedFrom"] = job.masterGPUs, job.borrowedFrom
	}
	return detail
}

func decodeDetail(detail record) api.Record {
	r := api.Record{
		Time: detail.time("time"), Kind: api.RecordKind(detail.text("kind")), Epoch: detail.number("epoch"),
		Task: api.TaskID{Role: detail.text("role"), Index: detail.number("index")},
		Host: detail.text("host"), Container: detail.text("container"), Status: detail.text("status"),
		ExitCode: detail.number("exitCode"), Reason: detail.text("reason"), Usage: decodeMetrics(detail.list("metrics")),
		Cause: api.RestartCause(detail.text("cause")), Master: detail.number("master"),
		PausedFor: time.Duration(detail.time("pausedMillis").UnixMilli()) * time.Millisecond,
	}
	if r.Usage != nil {
		r.Usage.GPUGaps = max(0, detail.real("gpuGaps")) // older files have none
	}
	if since := detail.time("since"); since.UnixMilli() > 0 {
		r.Since = since
	}
	if stage, ok := union(detail["stage"]).(int32); ok {
		r.Stage = new(int(stage))
	}
	if failure := asRecord(union(detail["failure"])); failure != nil {
		r.Failure = &Failure{
			Task: failure.text("task"), Host: failure.text("host"), Container: failure.text("container"),
			Cause: failure.text("cause"), Remedy: failure.text("remedy"), Stderr: failure.text("stderr")}
	}
	return r
}

func (f *folder) applyDetail(detail record) {
	r := decodeDetail(detail)
	if r.Kind == api.JobStarted {
		f.job.Timed = true
		job, roles := description{name: detail.text("name"), queue: detail.text("queue"), framework: detail.text("framework")}, detail.list("roles")
		for _, role := range roles[:min(len(roles), maxRoles)] {
			job.roles = append(job.roles, Role{
				role.text("name"), role.number("instances"), role.number("memoryMB"), role.number("vcores"), role.number("gpus"), role.number("stage"),
				role.number("minInstances"), role["sidecar"] == true, role.text("colocateWith"), role["opportunistic"] == true, role.number("lendMB")})
		}
		job.masterGPUs, job.borrowedFrom = detail.number("masterGPUs"), detail.text("borrowedFrom")
		f.describe(job, true)
	}
	f.apply(r)
}
