package page

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"math"
	"strings"
	"time"

	"tony/conf"
	"tony/history"
	"tony/internal/api"
)

const (
	sampleID  = "application_1700000000000_0042"
	traceback = "Traceback (most recent call last):\n  File \"train.py\", line 88, in step\n    loss.backward()\ntorch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"
)

// memorySource has the same files for every container.
type memorySource struct {
	series []history.Series
	config []conf.Property
	logs   map[string]string
}

func (s *memorySource) Series(context.Context) ([]history.Series, error) { return s.series, nil }

func (s *memorySource) Config(context.Context) ([]conf.Property, error) { return s.config, nil }

func (s *memorySource) Log(_ context.Context, _, _, name string, offset int64) (*Log, error) {
	text, found := s.logs[name]
	if !found {
		return nil, fmt.Errorf("there is no log named %s: %w", name, fs.ErrNotExist)
	}
	size := int64(len(text))
	if offset < 0 {
		offset += size
	}
	offset = min(max(offset, 0), size)
	return &Log{io.NopCloser(strings.NewReader(text[offset:])), offset, size}, nil
}

func sampleContainer(index int) string {
	return fmt.Sprintf("container_1700000000000_0042_01_%06d", index+2)
}

// sampleJob has workers with two GPUs each. In every epoch of an hour, the last runs out of memory.
func sampleJob(workers, restarts int) (Job, *memorySource) {
	began := time.Date(2026, 3, 1, 9, 0, 0, 0, time.UTC)
	plan := api.Plan{ID: sampleID, User: "ml.team-a", Job: conf.Job{Name: "resnet50-imagenet", Queue: "research", Framework: "pytorch",
		Roles: []conf.Role{{Name: "worker", Instances: workers, Size: conf.Size{MemoryMB: 16384, VCores: 8, GPUs: 2}}}}}
	records := []api.Record{{Time: began, Kind: api.JobStarted, Host: "node-00", Container: sampleContainer(-1)}}
	worker := func(i int) api.TaskID { return api.TaskID{Role: "worker", Index: i} }
	host := func(i int) string { return fmt.Sprintf("gpu-%02d.example.com", i) }
	failure := &api.Failure{Task: worker(workers - 1).String(), Host: host(workers - 1), Container: sampleContainer(workers - 1),
		Cause: "the command exited with code 1", Remedy: "use a smaller batch", Stderr: traceback}
	figure := func(peak, mean float64) api.Figure { return api.Figure{Max: peak, Avg: mean} }
	usage := &api.Usage{CPU: figure(7, 5.5), MemoryBytes: figure(15<<30, 9<<30), GPUUtilization: figure(99, 81), GPUMemory: figure(98, 70), GPUBAR1: figure(-1, -1)}
	source := &memorySource{
		series: make([]history.Series, min(workers, maxSeries)),
		logs:   map[string]string{api.StdoutLog: "epoch 1\n 10%\r100%\nloss 0.25\n", api.StderrLog: traceback + "\n", api.MasterLog: "master's words\n"},
		config: []conf.Property{
			{Name: "tony.am.memory", Value: "2g", Source: "tony-default.xml"},
			{Name: "tony.history.location", Value: "/tony/history", Source: "/etc/tony/tony-site.xml", Final: true},
			{Name: "tony.worker.memory", Value: "16g", Source: "--memory"},
		},
	}
	for epoch := range restarts + 1 {
		at := func(minutes float64) time.Time {
			return began.Add(time.Duration((60*float64(epoch) + minutes) * float64(time.Minute)))
		}
		for i := range workers {
			records = append(records, api.Record{Time: at(1 + 8*float64(i)/float64(workers)), Kind: api.TaskPlaced, Epoch: epoch, Task: worker(i), Host: host(i), Container: sampleContainer(i)})
		}
		records = append(records, api.Record{Time: at(10), Kind: api.GangStarted, Epoch: epoch})
		for i := range workers {
			ended := api.Record{Time: at(60), Kind: api.TaskEnded, Epoch: epoch, Task: worker(i), Status: api.StateFinished, ExitCode: 143, Usage: usage}
			if i == workers-1 {
				ended.Status, ended.ExitCode, ended.Failure = api.StateFailed, 1, failure
			}
			records = append(records, ended)
		}
		for i := range source.series {
			for minute := 11.0; minute < 60; minute += float64(1 + restarts/4) {
				wave, growth := math.Sin(minute*0.7+float64(i)), float64(i+1)/float64(len(source.series))*minute/60
				source.series[i].Task = worker(i).String()
				source.series[i].Points = append(source.series[i].Points,
					history.Point{Time: at(minute), CPU: 5.5 + wave/2, MemoryBytes: int64((6 + 9*growth) * (1 << 30)), GPUUtilization: 81 + 6*wave, GPUMemory: 55 + 43*growth})
			}
		}
		last := api.Record{Time: at(60), Kind: api.GangReset, Epoch: epoch + 1, Reason: "a worker failed", Failure: failure}
		if epoch == restarts {
			last.Kind, last.Epoch, last.Status = api.JobEnded, epoch, api.StateFailed
		}
		records = append(records, last)
	}
	return Job{Job: history.Fold(plan, began, records), Source: source, YARNURL: "http://127.0.0.1:8088/cluster/app/" + sampleID}, source
}
