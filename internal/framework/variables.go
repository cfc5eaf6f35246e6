package framework

import (
	"slices"

	"tony/conf"
	"tony/internal/api"
)

// commonProcess has the variables of every framework. In Env, later ones win: TonY's common
// variables, the user's, then those that TonY set for the framework. What TonY never set goes in
// Defaults, so that a job which sets it for itself keeps its own value.
func commonProcess(s seat, siblings int) api.Process {
	mode := "GANG"
	if s.job.FCFS {
		mode = "FCFS"
	}
	p := api.Process{Command: s.role.Command, Env: pairs(
		"JOB_NAME", s.Role, "TASK_INDEX", s.Index, "TASK_NUM", s.job.TrackedCount()-s.job.Role(conf.MasterRole).Instances,
		"JOB_ID", s.JobID, "appid", s.JobID, "DISTRIBUTED_MODE", mode, "SESSION_ID", s.Attempt, "ATTEMPT_NUMBER", s.Attempt,
		"AM_HOST", s.MasterHost, "AM_PORT", s.MasterPort, "METRICS_RPC_PORT", s.MasterPort,
	)}
	if s.Attempt > 0 {
		p.Env = append(p.Env, pairs("NUM_AM_RETRIES", s.Attempt, "TONY_RESTART_CAUSE", s.Cause)...)
	}
	if s.ModelParams != nil {
		p.Env = append(p.Env, "MODEL_PARAMS="+*s.ModelParams)
	}
	chief := s.job.IsChief(s.Role, s.Index) && s.local == 0
	if chief {
		p.Env = append(p.Env, "IS_CHIEF=true")
	}
	p.Env = append(p.Env, s.job.ShellEnv...)
	servesBoard := chief && s.job.Framework != conf.Standalone
	if s.job.TensorBoardLogDir != "" {
		p.Env, servesBoard = append(p.Env, "TB_LOG_DIR="+s.job.TensorBoardLogDir), s.job.IsTensorBoard(s.Role)
	}
	if servesBoard {
		p.Env = append(p.Env, pairs("TB_PORT", s.Self.Ports.TensorBoard)...)
	}
	if siblings > 1 {
		p.Defaults = pairs("LOCAL_RANK", s.local, "LOCAL_WORLD_SIZE", siblings)
	}
	p.Defaults = slices.Concat(p.Defaults, threads(s.role), gpuMemory(s.job, s.role))
	return p
}

// threads shares out the container's vcores. One process with the default of one vcore is left
// alone: few clusters enforce vcores, and such a job has always had the whole node.
func threads(role conf.Role) []string {
	if role.Size.VCores == 1 && role.Processes == 1 {
		return nil
	}
	n := max(1, role.Size.VCores/role.Processes)
	return pairs("OMP_NUM_THREADS", n, "TF_NUM_INTRAOP_THREADS", n) // MKL and OpenBLAS follow the first
}

// masterProcess has only what TonY gave a command that it ran in its master.
func masterProcess(job conf.Job, role conf.Role, task Task) api.Process {
	p := api.Process{Command: role.Command, Defaults: threads(role), Env: append(slices.Clone(job.ShellEnv), "PREPROCESSING_JOB=true")}
	if job.SingleNode {
		p.Env = append(p.Env, pairs("TB_PORT", task.Self.Ports.TensorBoard)...)
	}
	if job.Jupyter != nil {
		p.Env = append(p.Env, "JUPYTER_TOKEN="+task.Token)
	}
	return p
}
