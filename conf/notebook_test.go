package conf

import (
	"strings"
	"testing"
	"time"
)

func TestANotebookHasAHangTimeoutOnlyIfAskedTo(t *testing.T) {
	r := Request{Notebook: &Notebook{}, ConfFile: "hdfs:///training.xml", ConfText: []byte(
		"<configuration><property><name>tony.application.hang-timeout</name><value>20m</value></property></configuration>")}
	if job := load(t, r); job.HangTimeout != 0 || !strings.Contains(strings.Join(job.Warnings, "\n"), "no effect on a notebook") {
		t.Errorf("a job file gives it the timeout %s, and the warnings %q", job.HangTimeout, job.Warnings)
	}
	r.Settings = []Property{{Name: "tony.application.hang-timeout", Value: "2h", Source: "--conf"}}
	if job := load(t, r); job.HangTimeout != 2*time.Hour {
		t.Errorf("a flag gives it the timeout %s", job.HangTimeout)
	}
}
