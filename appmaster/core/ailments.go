package core

import (
	"fmt"
	"strconv"
	"strings"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/lazyregexp"
)

// diagnose explains an error that the command's stderr shows. Its cause goes after how the command ended.
func diagnose(exit api.Exit, job conf.Job, role conf.Role) (why explanation, known bool) {
	switch s := exit.Symptom(); s.Ailment {
	case api.DeviceFault:
		why = explanation{"a GPU of this host has a hardware fault", "ask the cluster's administrator to check the host's GPUs, then " + submitAgain}
	case api.DeviceMemoryFull:
		why = explanation{"it ran out of GPU memory", deviceMemoryRemedy(role)}
	case api.SharedMemoryFull:
		why = explanation{"the host's shared memory, /dev/shm, is full", sharedMemoryRemedy(role)}
	case api.HostMemoryFull:
		why = explanation{"it ran out of host memory", raiseMemory(role) + ", as with smaller batches or fewer data loader workers"}
	case api.ProcessKilled:
		why = explanation{"one of its processes died of SIGKILL, which the kernel sends when memory runs out", raiseMemory(role) + ", as with fewer data loader workers"}
	case api.StoreFull:
		why = explanation{"HDFS is full, or a folder's quota is", "see the quota with hdfs dfs -count -q -h FOLDER; remove old checkpoints, or ask the cluster's administrator for more room"}
	case api.DiskFull:
		why = explanation{"a disk is full, or its quota is", diskRemedy}
	case api.CheckpointCut:
		why = explanation{"PyTorch could not write a file, most likely because the disk is full", diskRemedy}
	case api.DriverTooOld:
		why = oldDriver(s.Name)
	case api.NoDevice:
		why = noDevice(role)
	case api.NoCUDABuild:
		why = explanation{"the job's PyTorch is a build without CUDA", "install a CUDA build in the environment of --python_venv"}
	case api.MissingLibrary:
		why = missingLibrary(s.Name)
	case api.MissingModule:
		why = missingModule(s.Name, job, role)
	case api.MissingModel:
		why = explanation{
			"a Hugging Face model is not among the task's files, and the hub is out of reach",
			"download it with hf download NAME --local-dir FOLDER, pass --resources FOLDER, and load it by that folder's name",
		}
	case api.RanksNeverMet:
		why = explanation{
			"it gave up waiting for the other ranks to join",
			"see with tony logs which rank never got that far; check that the nodes can reach each other's ports, and that the script takes its rank and size from the environment",
		}
	case api.CollectiveTimeout:
		why = explanation{"a collective timed out, which usually means that another rank is stuck or dead", hangRemedy(job)}
	default:
		if !exit.LostPeer() {
			return why, false
		}
		why = explanation{"it lost a connection, as happens when a peer dies", "see how each task ended with tony logs --stderr --tail 20, and check the network between the nodes"}
	}
	return why, true
}

// raisedThenStopped explains a command that was slower to exit than its victims.
func raisedThenStopped(exit api.Exit, job conf.Job, role conf.Role) explanation {
	const cause = "the command raised an error, and was stopped while it was exiting"
	if why, known := diagnose(exit, job, role); known {
		return explanation{cause + ": " + why.cause, why.remedy}
	}
	return explanation{cause, readStderr}
}

const diskRemedy = "keep fewer checkpoints and caches on the node, and put large files on HDFS with tony fs put; if other jobs fill the disk, tell the cluster's administrator"

func deviceMemoryRemedy(role conf.Role) string {
	remedy := "use smaller batches, mixed precision or activation checkpointing, or shard the model over more GPUs; tony." + role.Name + ".memory does not govern this"
	if role.GPUShare > 0 && role.GPUShare < 1 {
		remedy = fmt.Sprintf("raise tony.%s.gpu-memory-share above %.3g; or %s", role.Name, role.GPUShare, remedy)
	}
	if gpus := role.Size.GPUs; gpus > 0 && role.Processes > gpus {
		return fmt.Sprintf("%d processes share %s, so lower tony.%s.processes; or %s", role.Processes, conf.Plural(gpus, "GPU"), role.Name, remedy)
	}
	return remedy
}

func sharedMemoryRemedy(role conf.Role) string {
	const remedy = "use fewer data loader workers, or a lower prefetch_factor"
	if role.Runtime.Docker() {
		return remedy + "; Docker's /dev/shm is 64 MB unless the cluster's administrator sets default-shm-size"
	}
	return remedy + ", or ask the cluster's administrator to clear or enlarge /dev/shm"
}

func oldDriver(version string) explanation {
	why := explanation{
		"the host's NVIDIA driver is too old for the job's CUDA",
		"use builds for the CUDA version that nvidia-smi shows on the nodes, or ask the cluster's administrator for a newer driver",
	}
	if n, err := strconv.Atoi(version); err == nil {
		why.cause += fmt.Sprintf(": it supports up to CUDA %d.%d", n/1000, n%1000/10)
	}
	return why
}

func noDevice(role conf.Role) explanation {
	why := explanation{"it found no GPU, or no NVIDIA driver", "ask the cluster's administrator to check the driver on this host, and that containers can see it"}
	if role.Size.GPUs == 0 {
		why.remedy = fmt.Sprintf("ask for GPUs, with tony.%s.gpus", role.Name)
	}
	return why
}

var cudaLibrary = lazyregexp.New(`^lib(cu(da|dnn|blas|fft|rand|solver|sparse|pti|file)|nccl|nv)`)

func missingLibrary(name string) explanation {
	const path = ", or name its folder on the nodes with --shell_env LD_LIBRARY_PATH=FOLDER"
	if cudaLibrary.MatchString(name) {
		return explanation{"the CUDA library " + name + " is missing", "install the framework with its CUDA packages in the environment of --python_venv" + path}
	}
	return explanation{"the library " + name + " is missing", "add it to a conda environment and pass that with --python_venv" + path}
}

func missingModule(name string, job conf.Job, role conf.Role) explanation {
	why := explanation{cause: "Python has no module " + name}
	switch {
	case job.Jupyter != nil && name == "jupyterlab":
		return explanation{"the job's Python has no JupyterLab", "install jupyterlab in an environment, and pass that with --python_venv"}
	case strings.Contains(name, "."):
		why.remedy = "its package is there, so check that package's version in the job's environment"
	case role.PythonEnv == "":
		why.remedy = "install it in an environment, and pass that with --python_venv"
	default:
		why.remedy = "install it in " + role.PythonEnv + ", and check that the command runs that environment's python"
	}
	why.remedy += "; if the module is your own, ship it with --src_dir"
	return why
}

func hangRemedy(job conf.Job) string {
	if job.HangTimeout > 0 {
		return fmt.Sprintf("lower tony.application.hang-timeout, now %s, below the collective's own timeout, so that tony finds the stuck rank first", job.HangTimeout)
	}
	return "set tony.application.hang-timeout below the collective's own timeout: tony then saves each rank's Python stack, and names the one that is stuck"
}
