package api

import (
	"fmt"
	"strings"
	"time"
)

// States of a job, as YARN names them, and statuses of a task, as TonY does.
const (
	StateAccepted  = "ACCEPTED" // a job whose master has not started
	StateNew       = "NEW"      // a task without a container
	StateReady     = "READY"    // a task with a container, whose command has not started
	StateRunning   = "RUNNING"
	StateSucceeded = "SUCCEEDED"
	StateFailed    = "FAILED"
	StateKilled    = "KILLED"   // a job that was killed or timed out
	StateFinished  = "FINISHED" // a task that tony stopped
)

// Failure explains why a task, or the job as a whole, failed.
type Failure struct {
	// Task, as role:index, is empty if no one task is to blame.
	Task      string `json:"task,omitempty"`
	Host      string `json:"host,omitempty"`
	Container string `json:"container,omitempty"`
	Cause     string `json:"cause"`
	Remedy    string `json:"remedy,omitempty"`
	// Stderr is the last lines of the command's stderr.
	Stderr string `json:"stderr,omitempty"`
}

// Result is how a job ended.
type Result struct {
	State string
	// Reason names the rule that ended the job, or warns of failed tasks in a job that succeeded.
	Reason string
	// Failure is the first failure, if there was one.
	Failure *Failure
	// History is the URI of the job's history folder, if it has one.
	History string
	// HungSince is when training stopped, in a job that ended in a hang.
	HungSince time.Time `json:",omitzero"`
}

// Summary explains the result in a few lines, or is empty for a clean success.
func (r Result) Summary() string {
	var out strings.Builder
	out.WriteString(r.Reason)
	field := func(label, text string) {
		if text != "" {
			fmt.Fprintf(&out, "\n  %-8s%s", label+":", strings.ReplaceAll(text, "\n", "\n          "))
		}
	}
	if f := r.Failure; f != nil {
		if f.Task != "" {
			field("task", fmt.Sprintf("%s failed first, on %s (%s)", f.Task, f.Host, f.Container))
		}
		field("cause", f.Cause)
		field("stderr", f.Stderr)
		field("try", f.Remedy)
	}
	return out.String()
}

const historyLabel = "\nhistory: "

// JoinDiagnostics builds the text that YARN keeps of a finished job. The job's folder is gone by
// then, so this is what leads to its history.
func JoinDiagnostics(summary, historyURI string) string {
	if historyURI == "" {
		return summary
	}
	return strings.TrimPrefix(summary+historyLabel+historyURI, "\n")
}

// SplitDiagnostics undoes JoinDiagnostics. Text that YARN wrote itself has no history.
func SplitDiagnostics(diagnostics string) (summary, historyURI string) {
	text := "\n" + diagnostics
	at := strings.LastIndex(text, historyLabel)
	if at < 0 {
		return strings.TrimSpace(diagnostics), ""
	}
	historyURI, _, _ = strings.Cut(text[at+len(historyLabel):], "\n")
	return strings.TrimSpace(text[:at]), historyURI
}

// TimeoutReason is the Reason of a job that ran out of time, whether client or master noticed.
func TimeoutReason(limit time.Duration) string {
	return fmt.Sprintf("the job reached its time limit of %s (tony.application.timeout)", limit)
}
