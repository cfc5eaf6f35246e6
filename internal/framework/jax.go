package framework

import (
	"tony/conf"
	"tony/internal/api"
)

func init() {
	contracts[conf.JAX] = contract{fill: fillJAX, leader: firstRanked, usesNCCL: true}
}

// fillJAX also poses as Open MPI, the simplest cluster in which a bare jax.distributed.initialize()
// finds its rank. That detection comes first, so JAX never goes on to look for a cloud.
func fillJAX(s seat, p *api.Process) {
	w, _ := s.world()
	if !w.ranked {
		return
	}
	p.Defaults = append(p.Defaults, pairs(
		"JAX_COORDINATOR_ADDRESS", w.leader.address(), "JAX_NUM_PROCESSES", w.size, "JAX_PROCESS_ID", w.rank,
		"OMPI_MCA_orte_hnp_uri", "0.0;tcp://"+w.leader.address(),
		"OMPI_COMM_WORLD_SIZE", w.size, "OMPI_COMM_WORLD_RANK", w.rank, "OMPI_COMM_WORLD_LOCAL_RANK", s.local,
	)...)
	// Under Open MPI each process would take one GPU, however many the container has.
	if gpus := s.job.Devices(s.role); gpus > 0 {
		p.Defaults = append(p.Defaults, "JAX_LOCAL_DEVICE_IDS="+DealDevices(gpus, s.local, s.role.Processes))
	}
}
