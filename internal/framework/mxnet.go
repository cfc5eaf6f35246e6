package framework

import (
	"fmt"
	"net"

	"tony/conf"
	"tony/internal/api"
)

func init() {
	contracts[conf.MXNet] = contract{fill: fillMXNet, leader: mxNetLeader, check: checkMXNet, singleRoles: []string{scheduler}}
}

const scheduler = "scheduler"

func mxNetLeader(job conf.Job, stage conf.Stage) string {
	if role := job.Role(scheduler); role.Instances == 0 || role.Stage > stage {
		return ""
	}
	return scheduler
}

func checkMXNet(job conf.Job) error {
	first := job.Role(scheduler)
	if n := first.Instances * first.Processes; n != 1 {
		return fmt.Errorf("mxnet needs exactly one scheduler, and the job has %d; set tony.scheduler.instances to 1", n)
	}
	for _, name := range []string{scheduler, "server", "worker"} {
		switch role := job.Role(name); {
		case role.Opportunistic:
			return fmt.Errorf("mxnet waits for every %s, so that role cannot be opportunistic; remove tony.%[1]s.class", name)
		case role.Instances > 0 && role.Stage < first.Stage:
			return fmt.Errorf("mxnet's %s would start before its scheduler; put both in one stage", name)
		}
	}
	return nil
}

func fillMXNet(s seat, p *api.Process) {
	if mxNetLeader(s.job, s.role.Stage) == "" {
		return
	}
	count := func(name string) int { return s.job.Role(name).Instances * s.job.Role(name).Processes }
	root := s.Gang[scheduler][0]
	p.Env = append(p.Env, pairs(
		"DMLC_ROLE", s.Role, "DMLC_PS_ROOT_URI", root.Host, "DMLC_PS_ROOT_PORT", root.Ports.Task,
		"DMLC_NUM_SERVER", count("server"), "DMLC_NUM_WORKER", count("worker"), "DMLC_LOCAL", 0,
	)...)
	p.Resolve = append(p.Resolve, "DMLC_PS_ROOT_URI")
	// MXNet picks an interface by itself, but never the loopback one.
	if net.ParseIP(s.Self.Host).IsLoopback() {
		p.Defaults = append(p.Defaults, "DMLC_NODE_HOST="+s.Self.Host)
	}
}
