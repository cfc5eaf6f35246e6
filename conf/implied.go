package conf

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// MasterRole runs what TonY ran inside its application master: preprocessing, and the command
	// of a job without roles. It has a container of its own, so that it cannot take the master down.
	MasterRole = "am"
	// TensorBoardRole is the sidecar.
	TensorBoardRole = "tensorboard"
	// loneMasterMB is the most that a master keeps of tony.am.memory when MasterRole has the rest.
	loneMasterMB = 2048
)

// implyWorker gives a job one worker if its flags size one, and nothing declares any role.
func implyWorker(c *Config) {
	properties := c.Properties()
	sized := slices.IndexFunc(properties, func(p Property) bool {
		return strings.HasPrefix(p.Source, "--") && p.Source != "--conf" && (strings.HasPrefix(p.Name, "tony.worker.") || p.Name == frameworkKey)
	})
	if sized >= 0 && !slices.ContainsFunc(properties, func(p Property) bool { return instancesKey.MatchString(p.Name) }) {
		c.Set(Property{Name: "tony.worker.instances", Value: "1", Source: properties[sized].Source})
	}
}

// implyTensorBoard declares the sidecar, before the roles are read.
func implyTensorBoard(v *values) {
	const source = "tony.application.tensorboard-log-dir"
	v.config.Set(Property{Name: "tony.tensorboard.instances", Value: "1", Source: source})
	if !v.config.has("tony.tensorboard.vcores") {
		v.config.Set(Property{Name: "tony.tensorboard.vcores", Value: "2", Source: source})
	}
	if sidecars := v.list(sidecarsKey); !slices.Contains(sidecars, TensorBoardRole) {
		v.config.Set(Property{Name: sidecarsKey, Value: strings.Join(append(sidecars, TensorBoardRole), ","), Source: source})
	}
}

// tensorBoardCommand names the host because TensorBoard 2 would listen on localhost alone.
func tensorBoardCommand(python string) Command {
	return Command{Words: []string{"bash", "-c", "exec " + python + ` -m tensorboard.main --logdir "$TB_LOG_DIR" --port "$TB_PORT" --host 0.0.0.0`}}
}

// IsTensorBoard reports whether a role is the sidecar that tony.application.tensorboard-log-dir asks for.
func (j Job) IsTensorBoard(role string) bool {
	return j.TensorBoardLogDir != "" && role == TensorBoardRole
}

// addMasterRole gives preprocessing, or the command of a job without roles, the size that was meant for the master.
func (j *Job) addMasterRole(v *values, role Role) {
	preprocess := v.boolean("tony.application.enable-preprocess")
	role.Input = readInput(v, MasterRole)
	j.SingleNode = !slices.ContainsFunc(j.Roles, func(r Role) bool { return !j.IsTensorBoard(r.Name) })
	if j.SingleNode && len(j.Roles) > 0 && role.Command.isEmpty() {
		j.SingleNode = false // TensorBoard is the whole job
		return
	}
	if !preprocess && !j.SingleNode {
		return
	}
	if role.Instances, role.Stage = 1, Preprocessing; j.SingleNode {
		role.Stage, j.Retries = Training, 0
	}
	j.Roles = append(j.Roles, role)
	j.Master = Size{MemoryMB: min(j.Master.MemoryMB, loneMasterMB), VCores: 1}
}

// dropHorovodDriver removes the role that served the rendezvous under TonY.
func (j *Job) dropHorovodDriver(v *values) {
	const key, debugKey = "tony.driver.instances", "tony.horovod.driver.mode.debug"
	switch debug := v.boolean(debugKey); {
	case j.Framework != Horovod || j.Role("driver").Instances == 0:
	case debug:
		v.warn(key, "has no effect: the application master serves Horovod's rendezvous, so no driver is started")
		j.Roles = slices.DeleteFunc(j.Roles, func(r Role) bool { return r.Name == "driver" })
	default:
		v.reject(key, "Horovod needs no driver, since the application master serves the rendezvous; remove the tony.driver keys")
	}
}

// trackSomething has a job without tracked roles wait for its untracked ones or, failing those, its sidecars.
func (j *Job) trackSomething(v *values) {
	for _, kind := range []RoleKind{Tracked, Untracked, Sidecar} {
		var names []string
		for i, role := range j.Roles {
			if role.Kind == kind && role.Stage != Preprocessing {
				j.Roles[i].Kind, j.Roles[i].StopOnFailure = Tracked, role.StopOnFailure || kind == Untracked
				names = append(names, role.Name)
			}
		}
		if len(names) > 0 && kind != Tracked {
			v.warnings = append(v.warnings, fmt.Sprintf("every role is untracked or a sidecar, so the job runs until you kill it, or the tasks of %s end", strings.Join(names, " and ")))
		}
		if len(names) > 0 {
			return
		}
	}
}
