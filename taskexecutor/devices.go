package taskexecutor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/bits"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/framework"
	"tony/internal/nvidia"
	"tony/internal/watch"
)

const (
	gpuCountVariable = "TONY_GPU_COUNT"
	gpuListVariable  = "TONY_GPUS"
)

const (
	// listLimit is all that a stuck nvidia-smi adds to a task's start.
	listLimit = 5 * time.Second
	// handoverLimit covers a container that YARN has taken back, and that its node has yet to kill.
	handoverLimit = 3 * time.Second
	// localHandoverLimit covers an earlier stage's executor. It is short, as a laptop often has too few GPUs.
	localHandoverLimit = time.Second
	handoverPause      = 250 * time.Millisecond
	// occupiedPercent is more of a device's memory than a driver or a desktop takes.
	occupiedPercent = 25
)

// devices is the GPUs that the task has chosen for itself.
type devices struct {
	// variables are the task's, and its lodgers' too.
	variables []string
	count     int
	// claim lasts as long as the executor.
	claim  nvidia.Claim
	reader nvidia.Reader
}

func isLodger() bool {
	_, _, lodged := api.SplitLodgerID(os.Getenv("CONTAINER_ID"))
	return lodged
}

// assignDevices runs once, when the folder is ready. Whatever goes wrong, the task starts.
func (e *executor) assignDevices() {
	d, w := &e.devices, &e.workdir
	d.count = e.ticket.GPUs
	pin, pinned := e.pinnedDevices()
	switch {
	case isLodger():
		if hosts, err := strconv.Atoi(w.base[gpuCountVariable]); err == nil {
			d.count = hosts
		}
		if b, _ := api.ParseBorrowed(os.Getenv("CONTAINER_ID")); b.Devices != 0 {
			d.borrow(w.base, b.Devices)
		}
		if value, limited := w.base[nvidia.VisibleVariable]; limited {
			w.hostsDevices = &value
		}
	case !e.ticket.AssignGPUs:
	case e.ticket.GPUs > 0:
		if trouble := e.chooseDevices(); trouble != "" {
			slog.Warn("the task may not have GPUs of its own", "reason", trouble)
			e.report.Update(func(r *api.Report) { r.Note = fmt.Sprintf("warning: %s on %s %s", e.ticket.Task, nodeHost(), trouble) })
		}
	case e.ticket.HideGPUs && !pinned:
		d.variables = append(d.variables, nvidia.VisibleVariable+"=")
	}
	d.variables = append(d.variables, fmt.Sprint(gpuCountVariable, "=", d.count), gpuListVariable+"="+framework.DealDevices(d.count, 0, 1))
	w.base.set(d.variables...)
	// The task has this from its job's variables, which a lodger lacks.
	if pinned && !slices.ContainsFunc(d.variables, func(pair string) bool { return strings.HasPrefix(pair, nvidia.VisibleVariable+"=") }) {
		d.variables = append(d.variables, nvidia.VisibleVariable+"="+pin)
	}
}

// borrow keeps, of the host's devices, those whose bits are set.
func (d *devices) borrow(env environment, own uint64) {
	hosts, limited := env[nvidia.VisibleVariable]
	if !limited {
		hosts = framework.DealDevices(d.count, 0, 1)
	}
	if hosts == "" || hosts == "-1" {
		return
	}
	names := strings.Split(hosts, ",")
	var kept []string
	for ; own != 0; own &= own - 1 {
		// A host may have fewer than it was granted, as on a small machine.
		if name := names[bits.TrailingZeros64(own)%len(names)]; !slices.Contains(kept, name) {
			kept = append(kept, name)
		}
	}
	if d.count = len(kept); len(kept) < len(names) {
		env[nvidia.VisibleVariable] = strings.Join(kept, ",")
	}
}

// narrow gives one of the container's processes its part of the devices.
func (d *devices) narrow(env environment, rank, ranks int) {
	env[gpuListVariable] = framework.DealDevices(d.count, rank, ranks)
}

// pinnedDevices returns the CUDA_VISIBLE_DEVICES that the job itself sets.
func (e *executor) pinnedDevices() (value string, pinned bool) {
	if e.ticket.VisibleGPUs != nil {
		return *e.ticket.VisibleGPUs, true
	}
	if !slices.ContainsFunc(e.ticket.ContainerEnv, func(pair string) bool { return strings.HasPrefix(pair, nvidia.VisibleVariable+"=") }) {
		return "", false
	}
	return e.workdir.environment(api.Process{})[nvidia.VisibleVariable], true
}

// chooseDevices returns what the user should know, as the rest of a sentence about the task.
func (e *executor) chooseDevices() (trouble string) {
	const unassigned = "may share GPUs with other tasks, since "
	if !e.ticket.Sampling.GPUs {
		if !nvidia.HasDriver() {
			return ""
		}
		return unassigned + "tony.task.gpu-metrics.enabled forbids nvidia-smi; if the cluster isolates GPUs, set tony.task.assign-gpus=false"
	}
	tool, local := e.gpuTool(), e.ticket.Storage.Hadoop == nil
	tool.limit = listLimit
	all, err := tool.all(context.Background())
	if errors.Is(err, nvidia.ErrNoTool) && !nvidia.HasDriver() && (local || tool.configured == "") {
		slog.Info("assigned no GPUs, as the node has neither NVIDIA's driver nor nvidia-smi")
		return ""
	} else if err != nil {
		return fmt.Sprintf("%sthey cannot be listed: %v; check the node's driver, and tony.gpu-exec-path", unassigned, err)
	}
	limit := handoverLimit
	if local {
		limit = localHandoverLimit
	}
	handover, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	for {
		want := e.wantedDevices(all)
		if want.unclaimable {
			if want.pinned || want.seen <= e.ticket.GPUs {
				return ""
			}
			return unassigned + "the node's are split by MIG or have no UUID; have the cluster isolate them, or set " + nvidia.VisibleVariable
		}
		claim, err := nvidia.Take(want.pool, want.count)
		if err != nil {
			return unassigned + "it cannot " + err.Error()
		}
		if trouble = contention(claim, want.pinned); trouble == "" || handover.Err() != nil {
			e.devices.adopt(claim, want)
			if trouble == "" && want.seen < e.ticket.GPUs && !local { // the client has told of a small machine
				trouble = fmt.Sprintf("was granted %s, and sees %d; tell the cluster's administrator", conf.Plural(e.ticket.GPUs, "GPU"), want.seen)
			}
			return trouble
		}
		// It waits with nothing in hand, or two that wait could each hold what the other lacks.
		claim.Release()
		if watch.Sleep(handover, handoverPause) != nil {
			continue
		}
		if again, err := tool.all(handover); err == nil {
			all = again
		}
	}
}

// wanted is what a task chooses from.
type wanted struct {
	pool  []nvidia.Device
	count int
	// seen counts the devices that it would see if it chose none.
	seen int
	// pinned says that the job has named the pool, and unclaimable that too few devices can be told apart.
	pinned, unclaimable bool
}

func (e *executor) wantedDevices(all []nvidia.Device) wanted {
	want := wanted{pool: all, count: e.ticket.GPUs}
	if inherited, limited := e.workdir.base[nvidia.VisibleVariable]; limited {
		want.pool = nvidia.Visible(all, inherited)
	}
	want.seen = len(want.pool)
	value, _ := e.pinnedDevices()
	if named := nvidia.Visible(all, value); len(named) > 0 {
		want.pool, want.count, want.seen, want.pinned = named, len(named), len(all), true
	}
	whole := slices.DeleteFunc(slices.Clone(want.pool), func(d nvidia.Device) bool { return !d.Claimable() })
	want.pool, want.unclaimable = whole, len(whole) < min(want.count, len(want.pool))
	return want
}

// adopt names the devices by UUID, which no isolation renumbers. It names none if the container has no others.
func (d *devices) adopt(claim nvidia.Claim, want wanted) {
	var uuids []string
	for _, device := range claim.Devices {
		uuids = append(uuids, device.UUID)
	}
	if want.seen > d.count {
		d.variables = append(d.variables, nvidia.VisibleVariable+"="+strings.Join(uuids, ","))
	}
	d.claim, d.count = claim, len(uuids)
	slog.Info("claimed GPUs", "uuids", uuids, "seen", want.seen)
}

// contention says with whom a claim's devices are shared, if with anyone.
func contention(claim nvidia.Claim, pinned bool) string {
	occupied := slices.DeleteFunc(slices.Clone(claim.Devices), func(d nvidia.Device) bool { return d.MemoryPercent < occupiedPercent })
	switch {
	case len(claim.Shared) > 0 && pinned:
		return fmt.Sprintf("shares %s with another task, since the job sets %s; remove that, and each task gets its own", nameDevices(claim.Shared), nvidia.VisibleVariable)
	case len(claim.Shared) > 0:
		return fmt.Sprintf("shares %s with another task, since too few are free", nameDevices(claim.Shared))
	case len(occupied) > 0:
		return fmt.Sprintf("has %s, where another program holds %.0f%% of the memory", nameDevices(occupied[:1]), occupied[0].MemoryPercent)
	}
	return ""
}

func nameDevices(list []nvidia.Device) string {
	var indexes []string
	for _, d := range list {
		indexes = append(indexes, strconv.Itoa(d.Index))
	}
	if len(list) == 1 {
		return "GPU " + indexes[0]
	}
	return "GPUs " + strings.Join(indexes, ", ")
}
