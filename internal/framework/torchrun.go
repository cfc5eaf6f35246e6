package framework

import (
	"fmt"
	"strings"

	"tony/conf"
	"tony/internal/api"
)

func init() {
	contracts[conf.Torchrun] = contract{fill: fillTorchrun, leader: firstRanked, launches: always, check: checkTorchrun, usesNCCL: true}
}

// checkTorchrun catches a script that would train alone in every container.
func checkTorchrun(job conf.Job) error {
	for _, role := range rankedRoles(job, conf.Training) {
		words := strings.Fields(role.Command.String())
		if len(words) > 1 && conf.IsPython(words[0]) && strings.HasSuffix(words[1], ".py") && !callsTorchrun(role) {
			return fmt.Errorf("the framework is torchrun, but %s does not run it; write torchrun %s, or pass --framework pytorch", role.Name, words[1])
		}
	}
	return nil
}

// fillTorchrun gives the defaults of torchrun's flags. The rendezvous is the static one, since
// the elastic one guesses at host names.
func fillTorchrun(s seat, p *api.Process) {
	w, _ := s.world()
	if !w.ranked || strings.Contains(s.role.Command.String(), " --standalone") {
		return
	}
	p.Defaults = append(p.Defaults, pairs(
		"PET_NNODES", w.nodes, "PET_NODE_RANK", w.node, "PET_NPROC_PER_NODE", s.role.Processes,
		"PET_MASTER_ADDR", w.leader.Host, "PET_MASTER_PORT", w.leader.Ports.Task, "PET_LOCAL_ADDR", s.Self.Host,
	)...)
}
