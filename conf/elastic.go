package conf

import (
	"fmt"
	"slices"
	"strings"
)

func minInstancesKey(role string) string { return "tony." + role + ".min-instances" }

// IsElastic reports whether the role's number of tasks may change while the job runs.
func (r Role) IsElastic() bool { return r.MinInstances > 0 }

// Fewest returns the number of tasks without which the role cannot run.
func (r Role) Fewest() int {
	if r.IsElastic() {
		return r.MinInstances
	}
	return r.Instances
}

// ElasticRoles names the roles that can be scaled.
func (j Job) ElasticRoles() (names []string) {
	for _, role := range j.Roles {
		if role.IsElastic() {
			names = append(names, role.Name)
		}
	}
	return names
}

// Resized returns the job with another number of tasks in one role.
func (j Job) Resized(role string, instances int) Job {
	j.Roles = slices.Clone(j.Roles)
	for i := range j.Roles {
		if j.Roles[i].Name == role {
			j.Roles[i].Instances = instances
		}
	}
	return j
}

// checkElastic refuses a role that could not be restarted at another size.
func (j Job) checkElastic(v *values) {
	for _, role := range j.Roles {
		refuse := func(format string, args ...any) { v.reject(minInstancesKey(role.Name), fmt.Sprintf(format, args...)) }
		switch {
		case !role.IsElastic():
		case role.MinInstances > role.Instances:
			refuse("the minimum is above tony.%s.instances, which is %d; lower the one, or raise the other", role.Name, role.Instances)
		case j.Framework == Standalone:
			refuse("the standalone framework runs exactly one task; remove the minimum, or name another framework")
		case j.FCFS:
			refuse("under FCFS each task starts alone, so there is no gang to resize; remove the minimum, or set tony.application.distributed-mode to GANG")
		case role.Opportunistic:
			refuse("an opportunistic role already runs with as many tasks as there is room for; remove the minimum")
		case role.Kind == Untracked:
			refuse("only a role that the job waits for can be elastic; remove the minimum, or take %s out of %s", role.Name, untrackedKey)
		case role.Kind == Sidecar:
			refuse("a sidecar is no part of the gang, and cannot be elastic; remove the minimum, or take %s out of %s", role.Name, sidecarsKey)
		case role.Stage != Training:
			refuse("only a role of the training stage can be elastic; remove the minimum, or move %s to %s", role.Name, trainingKey)
		}
	}
}

// CheckScale says why a role cannot have so many tasks, if that is so. The other roles count with their Instances.
func (j Job) CheckScale(role string, instances int) error {
	at := slices.IndexFunc(j.Roles, func(r Role) bool { return r.Name == role })
	elastic := strings.Join(j.ElasticRoles(), ", ")
	switch {
	case elastic == "":
		return fmt.Errorf("the job has no elastic role; only one submitted with --min-workers or %s can be scaled", minInstancesKey("ROLE"))
	case at < 0:
		return fmt.Errorf("the job has no role %q; it can scale %s", role, elastic)
	case !j.Roles[at].IsElastic():
		return fmt.Errorf("%s was submitted without %s, so its size is fixed; the job can scale %s", role, minInstancesKey(role), elastic)
	case instances < j.Roles[at].MinInstances:
		return fmt.Errorf("%s cannot run with %s, since %s is %d; ask for at least that, or end the job with tony kill",
			role, Plural(instances, "task"), minInstancesKey(role), j.Roles[at].MinInstances)
	case instances > maxTasks-(j.TaskCount()-j.Role(MasterRole).Instances-j.Roles[at].Instances):
		return fmt.Errorf("with %s=%d the job would pass the limit of %d tasks; ask for fewer", role, instances, maxTasks)
	}
	resized := j.Resized(role, instances)
	if need := j.masterLacks(resized.TaskCount()); need > 0 && instances > j.Roles[at].Instances {
		return fmt.Errorf("with %s=%d the master would need %s, and it has %s; ask for fewer, or submit again with tony.am.memory=%[3]s",
			role, instances, FormatMemory(need), FormatMemory(j.Master.MemoryMB))
	}
	roles := resized.Roles
	for _, c := range j.Caps {
		if total := c.total(roles); total > c.Limit {
			return fmt.Errorf("with %s=%d the job would ask for %d, and %s is %d (from %s); ask for fewer", role, instances, total, c.Key, c.Limit, c.Source)
		}
	}
	return nil
}
