package framework

import (
	"fmt"
	"slices"

	"tony/conf"
	"tony/internal/lazyregexp"
)

// fixedSize finds a launcher's flag that counts the gang with a number. One machine is no gang,
// and torchrun's MIN:MAX is no fixed size.
var fixedSize = lazyregexp.New(`\s'?(--(?:nnodes|num[_-]machines)[= ]+['"]?(?:[2-9]|[1-9]\d+))(?:['"\s;]|$)`)

// checkElastic refuses a job that its framework could run at only one size.
func checkElastic(job conf.Job) error {
	elastic := job.ElasticRoles()
	for _, name := range elastic {
		if slices.Contains(contracts[job.Framework].singleRoles, name) {
			return fmt.Errorf("%s allows only one %s, so that role cannot be elastic; remove tony.%[2]s.min-instances", job.Framework, name)
		}
	}
	if len(elastic) == 0 {
		return nil
	}
	for _, role := range rankedRoles(job, conf.Training) {
		if match := fixedSize.FindStringSubmatch(role.Command.String()); match != nil && (callsTorchrun(role) || callsAccelerateLaunch(role)) {
			return fmt.Errorf("the command of %s has %s, and would wait for ever at any other size; take the number from the environment, as torchrun does without the flag, or remove tony.%s.min-instances",
				role.Name, match[1], elastic[0])
		}
	}
	return nil
}
