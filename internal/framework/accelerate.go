package framework

import (
	"fmt"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/lazyregexp"
)

func init() {
	contracts[conf.Accelerate] = contract{fill: fillAccelerate, leader: firstRanked, launches: callsAccelerateLaunch, check: checkAccelerate, usesNCCL: true}
}

var (
	accelerateLaunch = lazyregexp.New(`\baccelerate(\s+|-|\.commands\.)launch\b`)
	machineRankFlag  = lazyregexp.New(`\s--machine[_-]rank\b`)
)

func callsAccelerateLaunch(role conf.Role) bool {
	return accelerateLaunch.MatchString(role.Command.String())
}

// checkAccelerate guards against accelerate launch, which overwrites what it inherits.
func checkAccelerate(job conf.Job) error {
	for _, role := range job.Roles {
		if callsAccelerateLaunch(role) && !worksAlone(job, role) && !machineRankFlag.MatchString(role.Command.String()) {
			return fmt.Errorf("accelerate launch would have each %s train alone; run the script with plain python, and tony starts its ranks (see --processes)", role.Name)
		}
	}
	return nil
}

func fillAccelerate(s seat, p *api.Process) {
	fillPyTorch(s, p)
	if s.job.Devices(s.role) == 0 {
		p.Defaults = append(p.Defaults, "ACCELERATE_USE_CPU=true") // or each rank silently trains alone
	}
}
