package conf

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

// shareSlack lets three shares of 0.3334 pass for a whole.
const shareSlack = 0.001

func colocationKey(role string) string { return "tony." + role + ".colocate-with" }
func shareKey(role string) string      { return "tony." + role + ".gpu-memory-share" }
func classKey(role string) string      { return "tony." + role + ".class" }
func lendKey(role string) string       { return "tony." + role + ".lend-memory" }

// Yielding says when opportunistic work makes way for the task in whose container it runs.
type Yielding struct {
	// BusyPercent is the utilisation of a GPU from which its owner counts as busy.
	BusyPercent int
	// TightPercent is the use of a GPU's memory from which guests are evicted.
	TightPercent int
}

func readYielding(v *values) Yielding {
	return Yielding{v.percent("tony.guest.pause-at-percent"), v.percent("tony.guest.evict-at-percent")}
}

// IsColocated reports whether the role runs inside another's containers.
func (r Role) IsColocated() bool { return r.ColocateWith != "" }

func (r *Role) readSharing(v *values) {
	r.ColocateWith = strings.ToLower(v.text(colocationKey(r.Name)))
	if r.Opportunistic = v.choice(classKey(r.Name), "guaranteed", "opportunistic") == "opportunistic"; r.Opportunistic {
		r.Kind = Sidecar
	}
	if key := lendKey(r.Name); v.text(key) != "" && v.text(key) != "0" {
		r.LendMB = v.memory(key)
	}
	if text := v.text(shareKey(r.Name)); text != "" {
		digits, inPercent := strings.CutSuffix(text, "%")
		share, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
		if r.GPUShare = share; inPercent {
			r.GPUShare /= 100
		}
		if err != nil || !(r.GPUShare >= 0.01 && r.GPUShare <= 1) {
			v.reject(shareKey(r.Name), "write a fraction from 0.01 to 1, such as 0.25, or a percentage, such as 25%")
		}
	}
}

// Lodgers returns the roles that run inside a role's containers.
func (j Job) Lodgers(host string) []Role {
	return slices.DeleteFunc(slices.Clone(j.Roles), func(r Role) bool { return r.ColocateWith != host || host == "" })
}

// Crowd returns the most tasks of a colocated role that share one container. They are dealt out in turn.
func (j Job) Crowd(r Role) int {
	hosts := max(1, j.Role(r.ColocateWith).Instances)
	return (r.Instances + hosts - 1) / hosts
}

// Ask returns the size of the containers that a role gets from the cluster: its own, with room for
// its lodgers and what it lends. A colocated role gets none.
func (j Job) Ask(r Role) Size {
	if r.IsColocated() {
		return Size{}
	}
	size, others := r.Size, r.Size.Others.ByType()
	size.MemoryMB += r.LendMB
	for _, lodger := range j.Lodgers(r.Name) {
		size.MemoryMB += j.Crowd(lodger) * lodger.Size.MemoryMB
		size.VCores += j.Crowd(lodger) * lodger.Size.VCores
		for name, amount := range lodger.Size.Others.ByType() {
			others[name] += int64(j.Crowd(lodger)) * amount
		}
	}
	size.Others = AmountsOf(others)
	return size
}

// Devices counts the GPUs that a role's tasks see, which for a colocated role are its host's.
func (j Job) Devices(r Role) int {
	if r.IsColocated() {
		return j.Role(r.ColocateWith).Size.GPUs
	}
	return r.Size.GPUs
}

// settleSharing refuses what cannot share, and gives each role that does its share.
func (j *Job) settleSharing(v *values) {
	for _, r := range j.Roles {
		j.checkClass(v, r)
		if r.IsColocated() {
			j.checkColocation(v, r)
		}
	}
	for i := range j.Roles {
		if r := &j.Roles[i]; r.IsColocated() && v.err == nil {
			r.Size.GPUs = 0
			r.Processes = j.processesIn(*r)
		}
	}
	for _, r := range j.Roles {
		if v.err == nil && !r.IsColocated() {
			j.divideGPUs(v, r)
		}
	}
}

func (j Job) processesIn(r Role) int {
	if r.ProcessPerGPU {
		return max(1, j.Devices(r))
	}
	return r.Processes
}

func (j Job) checkClass(v *values, r Role) {
	refuse := func(format string, args ...any) { v.reject(classKey(r.Name), fmt.Sprintf(format, args...)) }
	switch {
	case r.LendMB > 0 && (r.IsColocated() || r.Opportunistic):
		v.reject(lendKey(r.Name), "only a guaranteed role with containers of its own can lend; move the key to such a role")
	case !r.Opportunistic:
	case r.Kind != Sidecar || j.IsChief(r.Name, 0) || r.Name == MasterRole:
		refuse("the job's outcome depends on %s, so it must be guaranteed; to run a whole job on idle GPUs, use tony submit --borrow APP", r.Name)
	case r.StopOnFailure:
		refuse("an opportunistic role never fails the job; take %s out of %s", r.Name, stopOnFailureKey)
	case r.Stage != Training:
		refuse("an opportunistic role runs beside the training stage; move %s to %s", r.Name, trainingKey)
	case !r.IsColocated() && (r.Size.GPUs > 0 || r.Size.Others != ""):
		refuse("YARN evicts opportunistic containers only for memory and vcores, so one that holds a device would make a guaranteed launch fail; "+
			"set %s to a role that has the devices, or make %s guaranteed", colocationKey(r.Name), r.Name)
	}
}

func (j Job) checkColocation(v *values, r Role) {
	refuse := func(format string, args ...any) { v.reject(colocationKey(r.Name), fmt.Sprintf(format, args...)) }
	switch host := j.Role(r.ColocateWith); {
	case host.Instances == 0 || host.Name == MasterRole || host.Name == r.Name:
		var others []string
		for _, other := range j.Roles {
			if other.Name != r.Name && other.Name != MasterRole {
				others = append(others, other.Name)
			}
		}
		if len(others) == 0 {
			refuse("the job has no other role; declare one with tony.ROLE.instances, or remove the key")
		}
		refuse("the job has no other role of that name; choose one of %s", strings.Join(others, ", "))
	case host.IsColocated():
		refuse("%s has no containers of its own, since it runs in those of %s; name a role that has", host.Name, host.ColocateWith)
	case host.Opportunistic:
		refuse("%s is opportunistic, and may never get a container; name a guaranteed role", host.Name)
	case host.Kind == Sidecar:
		refuse("%s is a sidecar, which the job can lose; name a role that trains", host.Name)
	case host.Stage != r.Stage:
		refuse("%s and %s are in different stages, so they never run together; put them in one, or remove the key", r.Name, host.Name)
	case host.IsElastic() || r.IsElastic():
		refuse("an elastic role cannot share containers, since their number changes; remove the min-instances of %s and %s", r.Name, host.Name)
	case r.Size.GPUs > host.Size.GPUs:
		refuse("%s would run on the %s of %s, and asks for %d; remove tony.%[1]s.gpus, or raise tony.%[3]s.gpus", r.Name, Plural(host.Size.GPUs, "GPU"), host.Name, r.Size.GPUs)
	case !maps.Equal(r.Runtime, host.Runtime):
		refuse("%s would run in the container of %s, so it cannot have another Docker image; give both the same", r.Name, host.Name)
	case j.Crowd(r) > maxCrowd:
		refuse("each container of %s would hold %d tasks of %s, and the limit is %d; lower tony.%[3]s.instances", host.Name, j.Crowd(r), r.Name, maxCrowd)
	case r.NodeLabel != "" && r.NodeLabel != host.NodeLabel:
		v.warn("tony."+r.Name+".node-label", "has no effect, because the role runs wherever "+host.Name+" does")
	}
}

// maxCrowd bounds the tasks of one role in one container.
const maxCrowd = 32

// divideGPUs gives the guaranteed tasks in a host's container that name no share an equal part of what
// the others leave. Opportunistic tasks take nothing from them, and have a limit only if they name one.
func (j *Job) divideGPUs(v *values, host Role) {
	var named, promised float64
	var terms []string
	guaranteed, unnamed, lastNamed := 0, 0, ""
	for _, r := range append(j.Lodgers(host.Name), host) {
		tasks := 1
		if r.IsColocated() {
			tasks = j.Crowd(r)
		}
		if r.GPUShare > 0 && host.Size.GPUs == 0 {
			v.warn(shareKey(r.Name), "has no effect, because "+host.Name+" has no GPUs")
		} else if r.GPUShare > 0 {
			named, lastNamed = named+float64(tasks)*r.GPUShare, r.Name
			terms = append(terms, fmt.Sprintf("%g for %s of %s", r.GPUShare, Plural(tasks, "task"), r.Name))
		}
		if r.Opportunistic {
			continue
		}
		if guaranteed, promised = guaranteed+tasks, promised+float64(tasks)*r.GPUShare; r.GPUShare == 0 {
			unnamed += tasks
		}
	}
	rest := math.Floor((1-promised)/float64(max(1, unnamed))*1000+1e-6) / 1000
	switch list := strings.Join(terms, " and "); {
	case named > 1+shareSlack:
		v.reject(shareKey(lastNamed), fmt.Sprintf("the shares in one container add up to %.3g, which is more than the whole: %s; lower them to 1 in all", named, list))
	case unnamed > 0 && rest < 0.01 && lastNamed != "":
		v.reject(shareKey(lastNamed), fmt.Sprintf("%s leaves nothing for the other tasks in the container; lower it", list))
	}
	for i := range j.Roles {
		switch r := &j.Roles[i]; {
		case r.Name != host.Name && r.ColocateWith != host.Name:
		case host.Size.GPUs == 0:
			r.GPUShare = 0
		case r.GPUShare == 0 && guaranteed > 1 && !r.Opportunistic:
			r.GPUShare = rest
		}
	}
}

// SharesGPUs reports whether other tasks, of this job or another, may be on a role's GPUs.
func (j Job) SharesGPUs(r Role) bool {
	return j.Borrow != "" || (j.Devices(r) > 0 && (r.LendMB > 0 || r.IsColocated() || len(j.Lodgers(r.Name)) > 0))
}
