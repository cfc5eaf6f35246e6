package conf

import (
	"fmt"
	"slices"
	"strings"

	"tony/internal/lazyregexp"
)

// tinyMemoryMB is less than any training script needs, and so probably a size without its unit.
const tinyMemoryMB = 129

// remarks warns where a valid job is probably not the one that was meant.
func (r Request) remarks(v *values, job Job) []string {
	v.warnings = nil
	r.remarkOnCommands(v, job)
	remarkOnRoleNames(v)
	for _, role := range job.Roles {
		key := "tony." + role.Name + ".memory"
		if _, err := parseInteger(v.text(key)); err == nil && role.Size.MemoryMB < tinyMemoryMB {
			v.warn(key, fmt.Sprintf("is in MiB, having no unit; did you mean %dg?", role.Size.MemoryMB))
		}
		if job.Framework == PyTorch && role.Kind == Untracked && v.shellText("tony."+role.Name+".command") == "" {
			v.warn("tony."+role.Name+".instances", "adds untracked tasks, which get no RANK and yet run the workers' command; PyTorch needs none, so set it to 0")
		}
	}
	return v.warnings
}

func (r Request) remarkOnCommands(v *values, job Job) {
	if r.TaskParams != "" && r.Executes == "" {
		v.warnings = append(v.warnings, "--task_params has no effect without --executes")
	}
	if job.SingleNode && r.Notebook == nil {
		v.warnings = append(v.warnings, "the job has no roles, so its command runs once, as am:0; for workers, pass --workers N or set tony.worker.instances")
	}
	key := func(role string) string { return "tony." + role + ".command" }
	for _, own := range []string{key(MasterRole), InputKey(MasterRole)} {
		if v.shellText(own) != "" && job.Role(MasterRole).Instances == 0 {
			v.warn(own, "has no effect in a job with roles, unless tony.application.enable-preprocess is true")
		}
	}
	if (len(r.Command) > 0 || r.Executes != "") && !slices.ContainsFunc(job.Roles, func(role Role) bool { return v.shellText(key(role.Name)) == "" }) {
		own := v.config.properties[key(job.Roles[0].Name)]
		v.warnings = append(v.warnings, fmt.Sprintf("no task runs the command that you typed, because %s (from %s) replaces it", own.Name, own.Source))
	}
}

var roleSetting = lazyregexp.New(`^tony\.([^.]+)\.(memory|vcores|gpus|processes|min-instances|command|resources)$`)

// remarkOnRoleNames passes over the site's file, which serves jobs of every shape.
func remarkOnRoleNames(v *values) {
	for _, p := range v.config.Properties() {
		if p.Source == defaultsSource || v.config.isFromSite(p.Name) {
			continue
		}
		if match := roleSetting.FindStringSubmatch(p.Name); match != nil && slices.Contains(usualRoles, match[1]) && !v.config.declares(match[1]) {
			v.warn(p.Name, fmt.Sprintf("has no effect, because tony.%s.instances is not set", match[1]))
		}
		if slices.Contains([]string{untrackedKey, sidecarsKey, stopOnFailureKey}, p.Name) || strings.HasPrefix(p.Name, groupPrefix) {
			for _, name := range v.list(p.Name) {
				if v.config.isStray(name) {
					v.warn(p.Name, fmt.Sprintf("names %s, and the job has no such role", name))
				}
			}
		}
	}
}
