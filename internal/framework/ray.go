package framework

import (
	_ "embed"
	"errors"

	"tony/conf"
	"tony/internal/api"
)

func init() {
	contracts[conf.Ray] = contract{fill: fillRay, leader: firstRanked, check: checkRay, oneProcess: true, leaderOnly: true, rejoins: rejoinsRay}
}

//go:embed ray.sh
var rayScript string

// objectStoreShare is Ray's own default, which it would take of the whole host's memory.
const objectStoreShare = 0.3

func checkRay(job conf.Job) error {
	if !job.IsChief(firstRanked(job, conf.Training), 0) {
		return errors.New("ray runs its command on a head; give the job a tracked role named head, chief or worker, in the training stage")
	}
	return nil
}

func rejoinsRay(conf.Job, conf.Role) Rejoin { return Anywhere }

// fillRay makes each ranked task of the training stage a node. The first is the head, and runs the command.
func fillRay(s seat, p *api.Process) {
	w, exists := s.world()
	if !exists || s.role.Stage != conf.Training {
		return
	}
	p.Defaults = append(p.Defaults, pairs(
		"RAY_ADDRESS", w.leader.address(), "RAY_AUTH_MODE", "token", "RAY_AUTH_TOKEN", s.Token, "RAY_USAGE_STATS_ENABLED", 0,
		"RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S", 0, // or each node would sit out its grace period at the job's end
	)...)
	if !w.ranked {
		return
	}
	awaited := w.nodes
	if s.job.FCFS {
		awaited = 1
	}
	p.Env = append(p.Env, pairs(
		"TONY_RAY_HOST", s.Self.Host, "TONY_RAY_NODES", awaited, "TONY_RAY_CPUS", s.role.Size.VCores, "TONY_RAY_GPUS", s.job.Devices(s.role),
		"TONY_RAY_STORE_BYTES", max(80<<20, int(float64(s.role.Size.MemoryMB<<20)*objectStoreShare)),
	)...)
	p.Resolve = append(p.Resolve, "TONY_RAY_HOST")
	node := []string{"bash", "-c", "python=(" + s.job.Python + ")\n" + rayScript, "ray-node"}
	if w.node == 0 {
		p.Wrapper = node
	} else {
		p.Command = conf.Command{Words: node}
	}
}
