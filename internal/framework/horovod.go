package framework

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"tony/conf"
	"tony/internal/api"
)

func init() {
	contracts[conf.Horovod] = contract{fill: fillHorovod, check: needsGang, usesNCCL: true}
}

// maxVariable is just under the longest variable that Linux passes to a program.
const maxVariable = 127 << 10

// NeedsRendezvous reports whether the master must serve a key-value store for the job's ranks to meet at.
func NeedsRendezvous(job conf.Job) bool { return job.Framework == conf.Horovod }

// slot is a rank, in the JSON form that TonY gave it.
type slot struct {
	Hostname  string `json:"hostname"`
	Rank      int    `json:"rank"`
	LocalRank int    `json:"localRank"`
	CrossRank int    `json:"crossRank"`
	Size      int    `json:"size"`
	LocalSize int    `json:"localSize"`
	CrossSize int    `json:"crossSize"`

	seat rankSeat
}

type rankSeat struct {
	task    api.TaskID
	process int
}

// horovodWorld is a stage's ranks.
type horovodWorld struct {
	slots   []slot
	rankOf  map[rankSeat]int
	encoded []byte
}

func newHorovodWorld(job conf.Job, gang Gang, stage conf.Stage) *horovodWorld {
	w := &horovodWorld{slots: horovodSlots(job, gang, stage), rankOf: map[rankSeat]int{}}
	for rank, s := range w.slots {
		w.rankOf[s.seat] = rank
	}
	w.encoded, _ = json.Marshal(w.slots) // strings and numbers always encode
	return w
}

// horovodSlots numbers ranks host by host, beginning with the chief's. Scripts pick their GPU by local
// rank, so where a role sets its processes or sees only its own GPUs, each container counts as a host.
func horovodSlots(job conf.Job, gang Gang, stage conf.Stage) (slots []slot) {
	roles := rankedRoles(job, stage)
	apart := slices.ContainsFunc(roles, func(r conf.Role) bool {
		return r.Processes > 1 || r.ProcessPerGPU || (job.AssignGPUs && job.Sampling.GPUs && job.Devices(r) > 0)
	})
	var hosts []string
	byHost := map[string][]slot{}
	crossSizes := map[int]int{}
	for _, role := range roles {
		for index, member := range gang[role.Name] {
			host := member.Host
			if apart {
				host = fmt.Sprintf("%s-%s-%d", host, role.Name, index)
			}
			if byHost[host] == nil {
				hosts = append(hosts, host)
			}
			for process := range role.Processes {
				crossSizes[len(byHost[host])]++
				byHost[host] = append(byHost[host], slot{Hostname: host, seat: rankSeat{api.TaskID{Role: role.Name, Index: index}, process}})
			}
		}
	}
	crossRanks := map[int]int{}
	for _, host := range hosts {
		for local, s := range byHost[host] {
			s.Rank, s.LocalRank, s.LocalSize, s.CrossRank, s.CrossSize = len(slots), local, len(byHost[host]), crossRanks[local], crossSizes[local]
			crossRanks[local]++
			slots = append(slots, s)
		}
	}
	for i := range slots {
		slots[i].Size = len(slots)
	}
	return slots
}

func fillHorovod(s seat, p *api.Process) {
	w := s.Memo.horovodWorld(s.job, s.Gang, s.role.Stage)
	rank, ranked := w.rankOf[rankSeat{s.TaskID, s.local}]
	if !ranked {
		return
	}
	own := w.slots[rank]
	p.Env = append(p.Env, pairs(
		"HOROVOD_CONTROLLER", "gloo", "HOROVOD_CPU_OPERATIONS", "gloo",
		"HOROVOD_GLOO_RENDEZVOUS_ADDR", s.MasterHost, "HOROVOD_GLOO_RENDEZVOUS_PORT", s.RendezvousPort,
		"HOROVOD_HOSTNAME", own.Hostname, "HOROVOD_RANK", own.Rank, "HOROVOD_SIZE", own.Size,
		"HOROVOD_LOCAL_RANK", own.LocalRank, "HOROVOD_LOCAL_SIZE", own.LocalSize,
		"HOROVOD_CROSS_RANK", own.CrossRank, "HOROVOD_CROSS_SIZE", own.CrossSize,
	)...)
	p.Defaults = append(p.Defaults, "HOROVOD_GLOO_TIMEOUT_SECONDS=2000")
	if len(w.encoded) >= maxVariable {
		return
	}

	var neighbours []int
	for _, other := range w.slots[rank-own.LocalRank:][:own.LocalSize] {
		if other.seat.process == 0 {
			neighbours = append(neighbours, other.seat.task.Index)
		}
	}
	spec, _ := json.Marshal(map[string]any{ // strings and numbers always encode
		"slotInfos": json.RawMessage(w.encoded), "port": strconv.Itoa(s.RendezvousPort), "amHost": s.MasterHost, "sameHostTaskIndexList": neighbours,
	})
	if len(spec) < maxVariable { // Horovod itself does not read it
		p.Env = append(p.Env, "CLUSTER_SPEC="+string(spec))
	}
}
