package taskexecutor

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/process"
	"tony/internal/watch"
)

const (
	// Guests are weighed sooner the less room they have left, and always many times in one of YARN's three seconds.
	minWeighPause, maxWeighPause = 50 * time.Millisecond, 400 * time.Millisecond
	// fillRate is about as many bytes as a process can touch in a second.
	fillRate = 2 << 30
	// youth is how long a process does not count. Between fork and exec it seems as large as its parent.
	youth = 200 * time.Millisecond
)

// guest is one as it was at some time. Its executor is nil if that did not run.
type guest struct {
	*lodger
	executor *lodgerProcess
}

func (h *house) guests() (guests []guest) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, l := range h.present {
		if l.request.Guest {
			guests = append(guests, guest{l, l.process})
		}
	}
	return guests
}

// members lists a guest's processes, its executor among them.
func (g guest) members() []process.Info {
	switch {
	case g.executor == nil || g.executor.running.Err() != nil:
		return nil
	case process.TagOf(g.executor.pid) == g.executor.tag:
		return process.Describe(process.Tagged(g.executor.tag)) // which costs far less
	}
	return process.Tree(g.executor.pid)
}

// scales weighs guests, and remembers when it first saw each process.
type scales struct{ seen, seenBefore map[int]time.Time }

// weigh returns the bytes of the processes that count, and the resident bytes of all.
func (s *scales) weigh(members []process.Info) (resident, virtual, all int64) {
	for _, p := range members {
		s.seen[p.PID] = cmp.Or(s.seenBefore[p.PID], time.Now())
		if all += p.Resident; time.Since(s.seen[p.PID]) >= youth {
			resident, virtual = resident+p.Resident, virtual+p.Virtual
		}
	}
	return resident, virtual, all
}

// limitMemory kills a guest that uses too much before YARN kills the container. There is no time for a grace period.
func (h *house) limitMemory() {
	var s scales
	virtualLimit := int64(-1)
	for process.Measurable {
		if h.lodging.Wait(h.open, func(api.Lodging) bool { return len(h.guests()) > 0 }); h.open.Err() != nil {
			return
		}
		if virtualLimit < 0 {
			virtualLimit = nodesVirtualLimit(h.e.ticket)
		}
		s.seen, s.seenBefore = map[int]time.Time{}, s.seen
		pause := maxWeighPause
		var theirs int64
		var largest guest
		var largestSize int64
		for _, g := range h.guests() {
			resident, virtual, all := s.weigh(g.members())
			if theirs += virtual; virtual > largestSize {
				largest, largestSize = g, virtual
			}
			limit := int64(g.request.MemoryMB) << 20
			if limit <= 0 {
				continue
			}
			if pause = min(pause, time.Duration(float64(limit-all)/fillRate*float64(time.Second))); resident > limit {
				g.condemn(ending{api.StatusOverLimit, fmt.Sprintf("it used %d MB of memory, and may use %d", (resident>>20)+1, g.request.MemoryMB)})
			}
		}
		if virtualLimit > 0 && theirs > 0 {
			_, whole, _ := s.weigh(process.Tree(os.Getpid()))
			// A container that lives although it is over the limit without guests is not being checked.
			if whole > virtualLimit && whole-theirs <= virtualLimit {
				largest.condemn(ending{api.StatusOverLimit, fmt.Sprintf(
					"its %d MB of virtual memory took the container past the %d MB at which YARN kills it; give the container more memory, or ask for %s=false",
					largestSize>>20, virtualLimit>>20, conf.VirtualCheckKey)})
			}
		}
		_ = watch.Sleep(h.open, max(pause, minWeighPause))
	}
}

// nodesVirtualLimit returns the bytes of address space that the node allows the container, or 0 for any.
func nodesVirtualLimit(ticket api.Ticket) int64 {
	if ticket.Storage.Hadoop == nil {
		return 0
	}
	return int64(conf.VirtualLimitMB(os.Getenv("HADOOP_CONF_DIR"), ticket.Lending.ContainerMB)) << 20
}
