package client

import (
	"testing"

	"tony/conf"
)

func TestTheDoctorsJobRunsWhereTheUsersWould(t *testing.T) {
	config, err := conf.Layer(nil, conf.Request{Properties: []conf.Property{
		{Name: "team", Value: "vision"}, {Name: "tony.yarn.queue", Value: "root.${team}"},
		{Name: "tony.gcs.send-key", Value: "false"}, {Name: "tony.worker.gpus", Value: "8"},
	}})
	if err != nil {
		t.Fatal(err)
	}
	job, err := conf.Load(nil, (&doctor{config: config}).tinyJob())
	if err != nil || job.Queue != "root.vision" || !job.WithholdGCSKey || job.HeldGPUs() != 0 {
		t.Errorf("queue %q, key withheld: %t, %d GPUs: %v", job.Queue, job.WithholdGCSKey, job.HeldGPUs(), err)
	}
}
