package framework

import (
	"fmt"

	"tony/conf"
	"tony/internal/api"
)

func init() {
	contracts[conf.Lightning] = contract{fill: fillLightning, leader: firstRanked, launches: always, check: checkLightning, usesNCCL: true}
}

func checkLightning(job conf.Job) error {
	roles := rankedRoles(job, conf.Training)
	for _, role := range roles {
		if role.Processes != roles[0].Processes {
			return fmt.Errorf("lightning needs as many processes in every container; make tony.%s.processes and tony.%s.processes equal", roles[0].Name, role.Name)
		}
	}
	return nil
}

// fillLightning sets neither LOCAL_RANK nor RANK: with either, Lightning would not start the
// container's other ranks. The last four are the defaults of Trainer's and Fabric's arguments.
func fillLightning(s seat, p *api.Process) {
	w, _ := s.world()
	if !w.ranked {
		return
	}
	p.Defaults = append(p.Defaults, pairs(
		"MASTER_ADDR", w.leader.Host, "MASTER_PORT", w.leader.Ports.Task, "NODE_RANK", w.node,
		"PL_TRAINER_NUM_NODES", w.nodes, "LT_NUM_NODES", w.nodes,
	)...)
	if s.role.Processes > 1 {
		p.Defaults = append(p.Defaults, pairs("PL_TRAINER_DEVICES", s.role.Processes, "LT_DEVICES", s.role.Processes)...)
	}
}
