package conf

import (
	"errors"
	"fmt"
	"time"
)

// Frameworks, which select the variables that tasks get.
const (
	TensorFlow = "tensorflow"
	PyTorch    = "pytorch"
	Standalone = "standalone"
)

// FailurePolicy says what the failure of an ordinary task does to its job.
type FailurePolicy string

// The values of tony.application.on-worker-failure.
const (
	Tolerate FailurePolicy = "tolerate"
	Report   FailurePolicy = "report"
	Fail     FailurePolicy = "fail"
)

// Job is a validated description of one job. Treat it as immutable. tony-default.xml explains
// the fields; a timeout of zero means no limit.
type Job struct {
	Name      string
	Type      string
	Queue     string
	Tags      []string
	Framework string

	// Roles holds those with tasks: chief, worker, then the rest by name.
	Roles           []Role
	Master          Size
	OnWorkerFailure FailurePolicy

	SourceDir    string
	PythonEnv    string
	ContainerEnv []string
	ShellEnv     []string

	Timeout              time.Duration
	MasterStartupTimeout time.Duration
	AllocationTimeout    time.Duration
	RegistrationTimeout  time.Duration
	HeartbeatInterval    time.Duration
	HeartbeatDeadline    time.Duration
	StopGrace            time.Duration
	ClientWait           time.Duration

	StderrLines      int
	HistoryLocation  string
	NodeBinary       string
	NodeArchitecture string

	// Properties is the merged configuration with secrets masked, for the record.
	Properties []Property
	// Warnings names settings that have no effect.
	Warnings []string
}

// Load layers and validates a request. hadoop is nil for a local job.
func Load(hadoop *Hadoop, r Request) (Job, error) {
	config, err := Layer(hadoop, r)
	if err != nil {
		return Job{}, err
	}
	return readJob(&values{config: config}, r)
}

func readJob(v *values, r Request) (Job, error) {
	refuseUnsupported(v)
	command, err := r.command(v)
	if err != nil {
		return Job{}, err
	}
	job := Job{
		Name:      v.text("tony.application.name"),
		Type:      v.text("tony.application.type"),
		Queue:     v.text("tony.yarn.queue"),
		Tags:      v.list("tony.application.tags"),
		Framework: v.choice("tony.application.framework", TensorFlow, PyTorch, Standalone),
		Roles:     readRoles(v, command),
		Master:    readSize(v, "am"),

		SourceDir:    r.SourceDir,
		PythonEnv:    r.PythonEnv,
		ContainerEnv: readVariables(v, "tony.containers.envs", "--container_env", r.ContainerEnv),
		ShellEnv:     readVariables(v, "tony.execution.envs", "--shell_env", r.ShellEnv),

		Timeout:              v.timeout("tony.application.timeout", time.Millisecond),
		MasterStartupTimeout: v.timeout("tony.am.startup-timeout", time.Millisecond),
		AllocationTimeout:    v.timeout("tony.container.allocation.timeout", time.Millisecond),
		RegistrationTimeout:  v.timeout("tony.container.registration.timeout", time.Millisecond),
		HeartbeatInterval:    v.timeout(heartbeatKey, time.Millisecond),
		StopGrace:            v.duration("tony.task.stop-grace-period"),
		ClientWait:           v.timeout("tony.am.wait-client-signal-stop-timeout-sec", time.Second),

		StderrLines:      v.integer("tony.task.executor.execution.error-message-max-depth", 0),
		HistoryLocation:  v.text("tony.history.location"),
		NodeBinary:       v.text("tony.node.binary"),
		NodeArchitecture: v.choice("tony.node.architecture", "amd64", "arm64"),
	}
	job.HeartbeatDeadline = readHeartbeatDeadline(v, job.HeartbeatInterval)
	job.OnWorkerFailure = readFailurePolicy(v, job.Framework)
	v.text("tony.application.security.enabled") // known, and without effect
	if job.Framework == "" {
		v.reject("tony.application.framework", "name a framework, or leave the key out")
	}
	if v.err != nil {
		return Job{}, v.err
	}
	job.Warnings = unknownKeys(v.config)
	if err := job.validate(); err != nil {
		return Job{}, withHints(err, job.Warnings)
	}
	job.Warnings = append(job.Warnings, r.unusedCommand(v, job.Roles)...)
	for _, p := range v.config.Properties() {
		p.Value = mask(p.Name, p.Value)
		job.Properties = append(job.Properties, p)
	}
	return job, nil
}

const heartbeatKey = "tony.task.heartbeat-interval-ms"

func readHeartbeatDeadline(v *values, interval time.Duration) time.Duration {
	if interval < 10*time.Millisecond {
		v.reject(heartbeatKey, "write at least 10 milliseconds")
	}
	const key, century = "tony.task.max-missed-heartbeats", 100 * 365 * 24 * time.Hour
	missed := time.Duration(max(3, v.integer(key, 0)))
	if interval > century/missed {
		return century // the product would overflow
	}
	return interval * missed
}

func readFailurePolicy(v *values, framework string) FailurePolicy {
	strict := v.boolean("tony.application.fail-on-worker-failure-enabled")
	policy := FailurePolicy(v.choice("tony.application.on-worker-failure", string(Tolerate), string(Report), string(Fail)))
	switch {
	case policy != "":
		return policy
	case strict || framework == PyTorch:
		return Fail
	}
	return Tolerate
}

func (j Job) validate() error {
	switch total := j.TaskCount(); {
	case total == 0:
		return errors.New("the job has no tasks: pass --workers N, or set tony.worker.instances")
	case total > maxTasks:
		return fmt.Errorf("the job has %d tasks, and the limit is %d; lower the roles' instances", total, maxTasks)
	case len(j.Roles) > maxRoles:
		return fmt.Errorf("the job has %d roles, and the limit is %d; merge some", len(j.Roles), maxRoles)
	case j.Framework == Standalone && total != 1:
		return fmt.Errorf("the standalone framework runs exactly one task, and the job has %d; change the instances or the framework", total)
	case j.TrackedCount() == 0:
		return errors.New("every role is untracked or a sidecar, so the job would never end; add workers, or shorten tony.application.untracked.jobtypes")
	}
	for _, role := range j.Roles {
		if role.Command.isEmpty() {
			return fmt.Errorf("the role %s has no command: put one after --, pass --executes, or set tony.%[1]s.command", role.Name)
		}
	}
	return nil
}

// TaskCount returns the number of tasks in all roles.
func (j Job) TaskCount() (n int) {
	for _, role := range j.Roles {
		n += role.Instances
	}
	return n
}

// TrackedCount returns the number of tasks that the job waits for.
func (j Job) TrackedCount() (n int) {
	for _, role := range j.Roles {
		if role.Kind == Tracked {
			n += role.Instances
		}
	}
	return n
}

// IsChief reports whether a task is a chief: any task of the role chief or, without it, worker:0.
func (j Job) IsChief(role string, index int) bool {
	return role == j.Roles[0].Name && (role == "chief" || (role == "worker" && index == 0))
}

// Role returns the role with the given name, or the zero Role.
func (j Job) Role(name string) Role {
	for _, role := range j.Roles {
		if role.Name == name {
			return role
		}
	}
	return Role{}
}
