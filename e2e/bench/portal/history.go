package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"tony/conf"
	"tony/history"
	"tony/internal/api"
	"tony/internal/store"
)

const (
	users, queues, workers = 100, 10, 4
	// Each copy of a model has its own number in place of this, in its name, containers and cause.
	placeholder = "NNNNNN"
)

// model is a folder as a master writes it.
type model struct {
	state, events, config string
	details               []byte
}

func writeModel(dir string, n int, started time.Time) (model, error) {
	m := model{state: api.StateSucceeded, config: filepath.Join(dir, "tony-final.xml")}
	job := conf.Job{
		Name: "resnet-sweep-" + placeholder, Queue: fmt.Sprint("queue", n%queues), Framework: "pytorch",
		Roles: []conf.Role{{Name: "worker", Instances: workers, Size: conf.Size{MemoryMB: 16384, VCores: 4, GPUs: 2}}},
	}
	w, err := history.Create(store.Local(dir), api.Plan{ID: "application_1_1", User: "u", Job: job}, started)
	if err != nil {
		return m, err
	}
	ended := started.Add(time.Hour)
	last := api.Record{Kind: api.JobEnded, Time: ended}
	if n%7 == 0 {
		m.state, last.Reason, last.Failure = api.StateFailed, "worker:0 failed", &api.Failure{Task: "worker:0", Cause: "it used " + placeholder + " MB, more than its container has"}
	}
	last.Status = m.state
	records := []api.Record{{Kind: api.JobStarted, Time: started, Host: "node0"}}
	for _, step := range []api.Record{{Kind: api.TaskPlaced, Time: started}, {Kind: api.TaskEnded, Time: ended, Status: m.state}} {
		for i := range workers {
			step.Task, step.Host, step.Container = api.TaskID{Role: "worker", Index: i}, fmt.Sprint("node", i), fmt.Sprintf("container_1700000000000_%s_01_%06d", placeholder, i+2)
			records = append(records, step)
		}
	}
	if err := cmp.Or(w.Append(append(records, last)), w.Close(m.state, ended)); err != nil {
		return m, err
	}
	events, _ := filepath.Glob(filepath.Join(dir, "*.jhist"))
	m.events = events[0]
	m.details, err = os.ReadFile(filepath.Join(dir, "details-v1.avro"))
	return m, err
}

// writeHistory spreads jobs over a year of date folders. The two files that a scan does not read are hard links.
func writeHistory(root string, jobs int) error {
	const year, models = 365 * 24 * time.Hour, 7 * queues
	first := time.Now().Add(-year - 2*time.Hour)
	var all [models]model
	for n := range jobs {
		started := first.Add(year / time.Duration(jobs) * time.Duration(n))
		ended, m := started.Add(time.Hour), &all[n%models]
		var err error
		if m.state == "" {
			if *m, err = writeModel(filepath.Join(root, fmt.Sprint(".model", n)), n, started); err != nil {
				return err
			}
		}
		id := fmt.Sprintf("application_1700000000000_%04d", n+1)
		dir := filepath.Join(root, "finished", ended.UTC().Format(history.DayLayout), id)
		if err := cmp.Or(
			os.MkdirAll(dir, 0o770),
			os.Link(m.events, filepath.Join(dir, fmt.Sprintf("%s-%d-%d-user%d-%s.jhist", id, started.UnixMilli(), ended.UnixMilli(), n%users, m.state))),
			os.Link(m.config, filepath.Join(dir, filepath.Base(m.config))),
			os.WriteFile(filepath.Join(dir, "details-v1.avro"), bytes.ReplaceAll(m.details, []byte(placeholder), fmt.Appendf(nil, "%06d", n)), 0o640),
		); err != nil {
			return err
		}
	}
	return nil
}
