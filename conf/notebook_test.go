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
	for _, key := range []string{"tony.application.hang-timeout", " tony.application.hang-timeout "} {
		r.Settings = []Property{{Name: key, Value: "2h", Source: "--conf"}}
		if job := load(t, r); job.HangTimeout != 2*time.Hour {
			t.Errorf("a flag that sets %q gives it the timeout %s", key, job.HangTimeout)
		}
	}
}

func TestANotebookDropsTheSitesHangTimeoutWithoutAWord(t *testing.T) {
	atSite(t, "application.hang-timeout=20m")
	if job := load(t, Request{Notebook: &Notebook{}}); job.HangTimeout != 0 || len(job.Warnings) > 0 {
		t.Errorf("it has the timeout %s, and the warnings %q", job.HangTimeout, job.Warnings)
	}
}
