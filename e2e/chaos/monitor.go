package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"tony/e2e/lab"
	"tony/internal/process"
	"tony/internal/watch"
)

// lookInterval is a fraction of a step, and of the shortest life of a rank.
const lookInterval = 40 * time.Millisecond

// rank is one training process.
type rank struct {
	pid, index, of int
	attempt        string
	container      string
	progressFile   string
	seen           time.Time
	// first and step are the first and the latest step that it has done, or 0, and at is when it did the latest.
	first, step int
	at          time.Time
}

// gang is the training processes that are alive, by rank.
type gang []rank

// training reports whether these are all the ranks of one attempt, and each has done a step.
func (g gang) training() bool {
	return len(g) > 0 && !slices.ContainsFunc(g, func(r rank) bool { return r.of != len(g) || r.attempt != g[0].attempt || r.step == 0 })
}

func (g gang) pids() (pids []int) {
	for _, r := range g {
		pids = append(pids, r.pid)
	}
	return pids
}

func (g gang) sharesAProcessWith(other gang) bool {
	return slices.ContainsFunc(g, func(r rank) bool { return slices.Contains(other.pids(), r.pid) })
}

func (g gang) String() string {
	var parts []string
	for _, r := range g {
		parts = append(parts, fmt.Sprintf("rank %d of %d (pid %d, attempt %s, step %d)", r.index, r.of, r.pid, r.attempt, r.step))
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// view is what the monitor knows. It looks only at /proc and at the progress files, and so trusts nothing that tony says.
type view struct {
	gang gang
	// reached is the highest step that each attempt has done.
	reached map[string]int
	// stepTimes are the times between one step of rank 0 and its next.
	stepTimes []time.Duration
	// startTimes are those from the start of a rank 0 to its first step.
	startTimes []time.Duration
}

// monitor keeps a view current, until ctx ends or two copies of a rank run together.
func monitor(ctx context.Context, cluster *lab.Cluster, current *watch.Value[view]) error {
	for watch.Sleep(ctx, lookInterval) == nil {
		before, _ := current.Get()
		now := look(cluster, before.gang)
		for i := 1; i < len(now); i++ {
			// A look takes time, so one may have ended before the other began.
			if pair := now[i-1 : i+1]; pair[0].index == pair[1].index && isRank(pair[0].pid) && isRank(pair[1].pid) {
				return fmt.Errorf("two copies of a rank run together: %v", pair)
			}
		}
		current.Update(func(v *view) { v.advance(now) })
	}
	return nil
}

func (v *view) advance(now gang) {
	if len(now) > 0 && len(v.gang) > 0 {
		switch old, r := v.gang[0], now[0]; {
		case r.pid != old.pid:
		case old.step == 0 && r.step > 0:
			v.startTimes = append(v.startTimes, r.at.Sub(r.seen))
		case r.step == old.step+1:
			v.stepTimes = append(v.stepTimes, r.at.Sub(old.at))
		}
	}
	v.gang, v.reached = now, maps.Clone(v.reached) // readers hold the old map
	for _, r := range now {
		v.reached[r.attempt] = max(v.reached[r.attempt], r.step)
	}
}

func isRank(pid int) bool { return lab.FirstArgument(pid) == "train.py" }

func look(cluster *lab.Cluster, known gang) (g gang) {
	for _, p := range process.Family(func(p process.Info) bool { return isRank(p.PID) }) {
		// A child looks like its parent until it has started its own program.
		if !isRank(p.PID) || isRank(p.Parent) {
			continue
		}
		r, ours := rank{}, true
		if i := slices.Index(known.pids(), p.PID); i >= 0 {
			r = known[i]
		} else {
			r, ours = describe(cluster, p.PID)
		}
		if ours {
			r.readProgress()
			g = append(g, r)
		}
	}
	slices.SortFunc(g, func(a, b rank) int { return a.index - b.index })
	return g
}

func describe(cluster *lab.Cluster, pid int) (r rank, ours bool) {
	r = rank{pid: pid, seen: time.Now(), attempt: lab.Variable(pid, "ATTEMPT_NUMBER"), container: lab.Variable(pid, "CONTAINER_ID"), progressFile: lab.Variable(pid, "TONY_PROGRESS_FILE")}
	r.index, _ = strconv.Atoi(lab.Variable(pid, "RANK"))
	r.of, _ = strconv.Atoi(lab.Variable(pid, "WORLD_SIZE"))
	// This comes last, since a process that has just ended has no variables.
	return r, strings.HasPrefix(lab.Variable(pid, "LOCAL_DIRS"), cluster.Dir+"/")
}

func (r *rank) readProgress() {
	text, _ := os.ReadFile(r.progressFile)
	info, statErr := os.Stat(r.progressFile)
	step, err := strconv.Atoi(strings.TrimSpace(string(text)))
	// The file may be half written, or left by the last command in this container.
	if statErr == nil && err == nil && info.ModTime().After(r.seen) && step != r.step {
		r.first, r.step, r.at = cmp.Or(r.first, step), step, info.ModTime()
	}
}
