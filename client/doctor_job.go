package client

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"tony/conf"
)

// tinyJob takes from the job file only the keys that say where and as whom a job runs.
func (d *doctor) tinyJob() conf.Request {
	r := conf.Request{SkipJobFile: true, Executes: "tony fs ls .tony >/dev/null"}
	set := func(key, value string) {
		r.Settings = append(r.Settings, conf.Property{Name: "tony." + key, Value: value, Source: "tony doctor"})
	}
	set("worker.instances", "1")
	set("worker.memory", "1g")
	set("application.name", "tony doctor")
	set("application.timeout", "3m")
	r.Settings = append(r.Settings, d.request.Settings...)
	for _, p := range d.config.Properties() {
		if key, _ := strings.CutPrefix(p.Name, "tony."); slices.Contains(surroundings, key) && p.Value != "" {
			// It may refer to a key that is left behind. If it cannot be expanded, loading the job says so.
			if value, err := d.config.Get(p.Name); err == nil {
				p.Value = value
			}
			r.Settings = append(r.Settings, p)
		}
	}
	return r
}

var surroundings = strings.Fields(`yarn.queue history.location staging.keep-days other.namenodes gcs.send-key port-range network-interface node.binary node.architecture
	application.type application.node-label application.keytab application.principal application.hdfs-conf-path application.yarn-conf-path`)

func (d *doctor) job(ctx context.Context) (string, error) {
	began := time.Now()
	submission, err := d.cluster.Prepare(ctx, d.tinyJob())
	if err != nil {
		return "", err
	}
	job, err := submission.Submit(ctx, SubmitOptions{Watch: true})
	if err != nil {
		return "", err
	}
	var warnings []string
	status, err := job.Watch(ctx, io.Discard, func(note string) {
		if warning, ok := strings.CutPrefix(note, "warning: "); ok {
			warnings = append(warnings, warning)
		}
	})
	switch {
	case err != nil:
		_, _ = job.ForceKill(context.WithoutCancel(ctx), "tony doctor was interrupted") // its own time limit ends it otherwise
		return "", err
	case status.State != Succeeded:
		return "", fmt.Errorf("%s %s: %s", status.ID, status.State, status.Diagnostics)
	case len(warnings) > 0:
		return "", doubtf("%s succeeded, but %s", status.ID, strings.Join(warnings, "; "))
	}
	return fmt.Sprintf("%s ran a task that read HDFS, in %.1f s", status.ID, time.Since(began).Seconds()), nil
}
