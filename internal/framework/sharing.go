package framework

import (
	_ "embed"
	"fmt"
	"math"
	"slices"
	"strings"

	"tony/conf"
	"tony/internal/lazyregexp"
)

// ShareVariable holds the part of each GPU's memory that a process may use, if it has a limit.
const ShareVariable = "TONY_GPU_MEMORY_SHARE"

// PythonStartup is the source of a sitecustomize.py, which passes [ShareVariable] to the libraries
// that have no variable for it. PyTorch has had one only lately, and older releases abort on it.
//
//go:embed sitecustomize.py
var PythonStartup string

// gpuMemory has the controls of every library, since a role may use any, whatever the job's framework.
func gpuMemory(job conf.Job, role conf.Role) []string {
	if role.GPUShare == 0 && !job.SharesGPUs(role) {
		return nil
	}
	// Shares that fill the device cannot all be taken ahead of need, since each process's CUDA context comes on top.
	env := pairs("TF_FORCE_GPU_ALLOW_GROWTH", true, "XLA_PYTHON_CLIENT_PREALLOCATE", false)
	if role.GPUShare == 0 {
		return env
	}
	devices := max(1, job.Devices(role))
	ranks := (role.Processes + devices - 1) / devices
	millionths := math.Floor(role.GPUShare*1e6/float64(ranks) + 1e-3)
	share := strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%.6f", millionths/1e6), "0"), ".")
	env = append(env, pairs(ShareVariable, share, "CUPY_GPU_MEMORY_LIMIT", fmt.Sprint(millionths/1e4, "%"),
		"MXNET_GPU_MEM_POOL_RESERVE", max(mxNetReserve, 100-int(millionths/1e4)))...)
	// Every release of JAX reads the older name, and the later ones refuse to have both.
	if !userSets(job, "XLA_CLIENT_MEM_FRACTION") {
		env = append(env, "XLA_PYTHON_CLIENT_MEM_FRACTION="+share)
	}
	return env
}

// mxNetReserve is the percentage that MXNet keeps free by default.
const mxNetReserve = 5

func userSets(job conf.Job, name string) bool {
	return slices.ContainsFunc(slices.Concat(job.ShellEnv, job.ContainerEnv), func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
}

var setsPythonPath = lazyregexp.New(`\bPYTHONPATH=(\S*)`)

// doubtSharing says where a job that shares GPUs is likely not to do what its user means.
func doubtSharing(job conf.Job) (warnings []string) {
	for _, role := range job.Roles {
		if match := setsPythonPath.FindStringSubmatch(role.Command.String()); role.GPUShare > 0 && match != nil && !strings.Contains(match[1], "PYTHONPATH") {
			warnings = append(warnings, fmt.Sprintf("the command of %s replaces PYTHONPATH, so PyTorch and TensorFlow will not learn its share of GPU memory; write PYTHONPATH=$PYTHONPATH:%s", role.Name, match[1]))
		}
		if contracts[job.Framework].usesNCCL && ranksShareGPUs(job, role) {
			warnings = append(warnings, fmt.Sprintf("the tasks of %s are ranks on the same GPUs as other ranks, which NCCL refuses; use another backend, such as gloo, or remove tony.%[1]s.colocate-with", role.Name))
		}
	}
	return warnings
}

func ranksShareGPUs(job conf.Job, role conf.Role) bool {
	if !role.IsColocated() || job.Devices(role) == 0 {
		return false
	}
	ranked := rankedRoles(job, role.Stage)
	neighbour := func(r conf.Role) bool {
		return r.Name == role.ColocateWith || (r.ColocateWith == role.ColocateWith && r.Name != role.Name)
	}
	return slices.ContainsFunc(ranked, func(r conf.Role) bool { return r.Name == role.Name }) && (job.Crowd(role) > 1 || slices.ContainsFunc(ranked, neighbour))
}
