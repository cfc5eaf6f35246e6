package core

import (
	"cmp"
	"fmt"
	"strings"

	"tony/conf"
	"tony/internal/api"
)

// explanation turns a number into words that a user can act on.
type explanation struct{ cause, remedy string }

const (
	readStderr = "fix the error above; tony logs has all of the task's output"
	// submitAgain is read only once no restart is left.
	submitAgain = "submit again; a higher tony.application.fault-retries lets a job restart after more such faults"
	crashRemedy = "look for a mismatch among native libraries; --shell_env PYTHONFAULTHANDLER=1 prints Python's stack at the crash"
)

func raiseMemory(role conf.Role) string {
	return fmt.Sprintf("raise tony.%s.memory above %s, or have the task use less", role.Name, conf.FormatMemory(role.Size.MemoryMB))
}

// commandFailure explains what an executor saw. Signal numbers are Linux's.
func commandFailure(exit api.Exit, job conf.Job, role conf.Role) explanation {
	who := "the command"
	if exit.LocalRank != nil {
		who = fmt.Sprintf("the process of local rank %d", *exit.LocalRank)
	}
	signal := func(name string) string { return fmt.Sprintf("%s died of %s (exit code %d)", who, name, exit.Code) }
	exited := fmt.Sprintf("%s exited with code %d", who, exit.Code)
	switch {
	case exit.Error != "":
		return explanation{"the command could not start: " + exit.Error, cmp.Or(exit.Remedy, "write the command as separate words, with a script's interpreter first (python3 train.py), and ship what the nodes lack with --src_dir or --python_venv")}
	case exit.TimedOut:
		return explanation{fmt.Sprintf("the command was stopped at its time limit of %s", job.ExecutionTimeout), "raise tony.task.executor.execution-timeout-ms, or find where the task hangs"}
	case exit.PortLost:
		return explanation{"another program took the task's port", "submit again; if it keeps happening, check that the script binds its port only once"}
	case exit.Stopped:
		return explanation{"the executor stopped the command, having lost touch with the application master", "check the network between the nodes, or raise tony.task.max-missed-heartbeats"}
	}
	// After any other signal, an error in stderr is one that the command had survived.
	if why, known := diagnose(exit, job, role); known && exit.Code == 128+6 {
		return explanation{signal("an abort, SIGABRT") + ": " + why.cause, why.remedy}
	} else if known && (exit.Code <= 128 || exit.Code > 128+64) {
		return explanation{exited + ": " + why.cause, why.remedy}
	}
	switch exit.Code {
	case 126:
		return explanation{exited + ": a program is not executable", "run chmod +x on it, or name its interpreter"}
	case 127:
		return explanation{exited + ": a program was not found", "name the interpreter (python3 train.py), and ship what the nodes lack with --src_dir or --python_venv"}
	case 128 + 4:
		return explanation{signal("an illegal instruction, SIGILL"), "use builds of the native libraries that suit this host's CPU; it may lack AVX2 or AVX-512"}
	case 128 + 6:
		return explanation{signal("an abort, SIGABRT"), crashRemedy}
	case 128 + 7:
		return explanation{signal("a bus error, SIGBUS"), "check that /dev/shm and the disk have room; fewer data loader workers need less"}
	case statusSIGKILL:
		remedy := raiseMemory(role)
		if u := exit.Usage; u != nil && u.MemoryBytes.Max < float64(role.Size.MemoryMB)*(1<<20)/4 {
			remedy = fmt.Sprintf("it was seen to hold at most %s, so look for what else on the host kills processes or fills its memory; failing that, %s", conf.FormatMemory(int(u.MemoryBytes.Max)>>20), remedy)
		}
		return explanation{signal("SIGKILL") + ", which the kernel sends when memory runs out", remedy}
	case 128 + 11:
		return explanation{signal("a segmentation fault, SIGSEGV"), crashRemedy}
	case 128 + 15:
		return explanation{signal("SIGTERM") + ", which tony did not send", "find what on the host stops processes"}
	}
	if exit.Stderr == "" {
		return explanation{exited, "it wrote nothing to stderr, so read its other output, or run the command by hand"}
	}
	return explanation{exited, readStderr}
}

// containerFailure explains a container that ended before its executor could tell of its command.
func containerFailure(e Completed, role conf.Role) explanation {
	why := explanation{fmt.Sprintf("the executor ended unexpectedly (status %d)", e.ExitStatus), "read the executor's own log, with tony logs --executor; if the node was at fault, " + submitAgain}
	switch e.ExitStatus {
	case api.StatusLost:
		why = explanation{"the container was lost with its node (YARN status -100)", submitAgain}
	case api.StatusDisksFailed:
		why = explanation{"the node's disks failed or are full (YARN status -101)", submitAgain}
	case api.StatusPreempted:
		why = explanation{"the container was preempted (YARN status -102)", "use a queue with guaranteed capacity, or " + submitAgain}
	case api.StatusVirtualMemory:
		why = explanation{
			"YARN killed the task for exceeding its virtual memory limit (YARN status -103)",
			raiseMemory(role) + "; CUDA and threads reserve far more than they use, so GPU clusters usually set yarn.nodemanager.vmem-check-enabled to false",
		}
	case api.StatusMemory:
		why = explanation{"YARN killed the task for exceeding its memory limit (YARN status -104)", raiseMemory(role)}
	case api.StatusEvicted:
		why = explanation{"it was evicted", "borrow from a job that leaves more room, or submit without --borrow"}
	case api.StatusOverLimit:
		why = explanation{"it was evicted for exceeding its memory", raiseMemory(role)}
	case api.StatusKilledByRM, api.StatusKilledByNode:
		why = explanation{fmt.Sprintf("YARN killed the container (YARN status %d)", e.ExitStatus), submitAgain}
	case api.StatusTooMuchLog:
		why = explanation{"YARN killed the task for writing too much log (YARN status -109)", "have the task print less"}
	case api.StatusNotLocalised:
		// YARN's message seldom says which file it was.
		sources := []string{cmp.Or(role.PythonEnv, "the staged files")}
		for _, r := range role.Resources {
			sources = append(sources, r.Source)
		}
		why = explanation{"the node could not download or unpack the job's files", "check the node's free disk space, and that these are whole and unchanged: " + strings.Join(sources, ", ")}
	case statusSIGKILL:
		why = explanation{"the executor was killed by SIGKILL (status 137), which the kernel sends when memory runs out", raiseMemory(role)}
	}
	if detail := gist(cmp.Or(executorsReason(e), e.Diagnostics)); detail != "" {
		why.cause += ": " + detail
	}
	return why
}

// executorsReason finds why an executor gave up or crashed, in the end of its log that the node appends to its own words.
func executorsReason(e Completed) (words string) {
	const statusError, statusCrash = 1, 2
	for line := range strings.Lines(e.Diagnostics) {
		said, gaveUp := strings.CutPrefix(line, "tony: ")
		crashed := strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ")
		if (gaveUp && e.ExitStatus == statusError) || (crashed && e.ExitStatus == statusCrash) {
			words = said
		}
	}
	return words
}

// gist takes the sentence that matters from YARN's diagnostics, without its time stamp.
func gist(diagnostics string) string {
	const limit, causedBy = 600, "Caused by: "
	if at := strings.LastIndex(diagnostics, causedBy); at >= 0 {
		diagnostics = diagnostics[at+len(causedBy):]
	}
	for line := range strings.Lines(diagnostics) {
		if strings.HasPrefix(line, "[") {
			_, line, _ = strings.Cut(line, "]")
		}
		if line = strings.TrimSpace(line); line != "" && line != "N/A" {
			return strings.ToValidUTF8(line[:min(len(line), limit)], "")
		}
	}
	return ""
}
