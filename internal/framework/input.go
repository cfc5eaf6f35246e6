package framework

import (
	"fmt"

	"tony/conf"
)

// doubtInput finds shares of an input that the job can succeed without having read.
func doubtInput(job conf.Job) (warnings []string) {
	for _, role := range job.Roles {
		if role.Input.Text != "" && role.Opportunistic {
			warnings = append(warnings, fmt.Sprintf("%s is opportunistic, so the job may end with some of %s unread; remove tony.%[1]s.class if every file counts",
				role.Name, conf.InputKey(role.Name)))
		}
	}
	if !contracts[job.Framework].leaderOnly {
		return warnings
	}
	ranked := rankedRoles(job, conf.Training)
	for i, role := range ranked {
		if role.Input.Text != "" && (i > 0 || role.Instances > 1 || role.IsElastic()) {
			warnings = append(warnings, fmt.Sprintf("under %s only %s:0 runs the command, and its manifest lacks the other tasks' shares of %s; to give it every file, set tony.head.instances=1 and move the input to %s",
				job.Framework, ranked[0].Name, conf.InputKey(role.Name), conf.InputKey("head")))
		}
	}
	return warnings
}
