package framework

import (
	"tony/conf"
	"tony/internal/api"
)

func init() {
	contracts[conf.XGBoost] = contract{fill: fillXGBoost, leader: firstRanked, usesNCCL: true}
}

// fillXGBoost follows the convention that rank 0 starts the tracker. XGBoost reads none of these
// itself, so the script passes them on.
func fillXGBoost(s seat, p *api.Process) {
	if w, _ := s.world(); w.ranked {
		p.Defaults = append(p.Defaults, pairs(
			"DMLC_TRACKER_URI", w.leader.Host, "DMLC_TRACKER_PORT", w.leader.Ports.Task, "DMLC_TASK_ID", w.rank, "DMLC_NUM_WORKER", w.size,
		)...)
		p.Resolve = append(p.Resolve, "DMLC_TRACKER_URI")
	}
}
