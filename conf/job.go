package conf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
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

	// Roles holds those with tasks: chief, worker, the rest by name, then MasterRole.
	Roles []Role
	// SingleNode marks a job without roles of its own, whose command runs once, as MasterRole.
	SingleNode bool
	// FCFS starts each command without waiting for the whole gang.
	FCFS            bool
	Dependencies    []Dependency
	OnWorkerFailure FailurePolicy
	Retries         int
	FaultRetries    int
	// MasterAttempts is 0 for as many as the cluster allows.
	MasterAttempts int
	// Caps bound how far elastic roles may be scaled.
	Caps []Cap `json:",omitempty"`

	Scheduling Scheduling
	// Borrow is the id of the job in whose containers this one's tasks run, or empty.
	Borrow   string `json:",omitempty"`
	Yielding Yielding
	// AssignGPUs has each task choose its devices, where nothing isolates them.
	AssignGPUs bool
	GPUPolicy  GPUPolicy

	Master        Size
	MasterFit     MasterFit `json:",omitzero"`
	MasterLabel   string
	MasterRuntime Runtime
	NodeLabel     string

	SourceDir      string
	SourceExcludes []string `json:"-"`
	ContainerEnv   []string
	ShellEnv       []string
	// Python is the shell text that starts the job's interpreter, for commands that tony supplies.
	Python            string
	Classpath         []string
	Output            string
	TensorBoardLogDir string

	Timeout              time.Duration
	MasterStartupTimeout time.Duration
	AllocationTimeout    time.Duration
	RegistrationTimeout  time.Duration
	FirstContactTimeout  time.Duration
	ExecutionTimeout     time.Duration
	HangTimeout          time.Duration
	HeartbeatInterval    time.Duration
	HeartbeatDeadline    time.Duration
	StopGrace            time.Duration
	ClientWait           time.Duration
	ConnectRetries       int

	// Viewers may see the job's logs and configuration, beside its owner.
	Viewers        ACL
	OtherNameNodes []string
	Network        Network

	Sampling Sampling
	// NoExec and NoForward forbid those commands.
	NoExec, NoForward bool
	// Jupyter is set if the job's command is the JupyterLab that tony supplies.
	Jupyter *Notebook

	StderrLines      int
	HistoryLocation  string
	PortalURL        string
	NodeBinary       string
	NodeArchitecture string

	// HistoryBySite says that HistoryLocation is the site's choice, and so meant for the cluster's jobs.
	HistoryBySite bool `json:"-"`
	// StagingLocation, unless empty, holds each user's cache and job folders, in place of their home.
	StagingLocation string `json:",omitempty"`
	// CacheExpiry is how long an unused entry stays in the staging cache. Zero means for ever.
	CacheExpiry time.Duration `json:"-"`
	// WithholdGCSKey keeps a service account's key on the client.
	WithholdGCSKey bool `json:",omitempty"`

	// Properties is the merged configuration with secrets masked, for the record.
	Properties []Property
	// Warnings names settings that have no effect, or not the one that they seem to have.
	Warnings []string

	final []Property
}

// Load layers and validates a request. hadoop is nil for a local job.
func Load(hadoop *Hadoop, r Request) (Job, error) {
	config, err := Layer(hadoop, r)
	if err != nil {
		return Job{}, err
	}
	if err := config.checkSize(); err != nil {
		return Job{}, err
	}
	job, err := readJob(&values{config: config, warnings: config.warnings}, r)
	if err == nil && hadoop != nil {
		job.sizeMaster(hadoop, config)
	}
	return job, err
}

func readJob(v *values, r Request) (Job, error) {
	if r.Notebook != nil {
		implyNotebook(v)
	}
	job := Job{
		Name:      v.text("tony.application.name"),
		Type:      v.text("tony.application.type"),
		Queue:     v.text("tony.yarn.queue"),
		Tags:      v.list("tony.application.tags"),
		Framework: v.choice(frameworkKey, Frameworks()...),
		FCFS:      v.choice("tony.application.distributed-mode", "gang", "fcfs") == "fcfs",
		Retries:   v.integer("tony.am.retry-count", 0),
		NodeLabel: readLabel(v, "tony.application.node-label"),

		FaultRetries:   v.integer("tony.application.fault-retries", 0),
		MasterAttempts: v.integer("tony.am.max-attempts", 0),

		Scheduling: readScheduling(v),
		Borrow:     v.text(borrowKey),
		Yielding:   readYielding(v),
		AssignGPUs: v.boolean("tony.task.assign-gpus"),
		GPUPolicy:  readGPUPolicy(v),

		SourceDir:         r.SourceDir,
		SourceExcludes:    r.SourceExcludes,
		ContainerEnv:      readVariables(v, "tony.containers.envs", "--container_env", r.ContainerEnv),
		ShellEnv:          readVariables(v, "tony.execution.envs", "--shell_env", r.ShellEnv),
		Output:            v.text("tony.application.output"),
		TensorBoardLogDir: v.text("tony.application.tensorboard-log-dir"),

		Viewers:        readViewers(v),
		OtherNameNodes: v.list("tony.other.namenodes"),
		Network:        readNetwork(v),

		Sampling:  readSampling(v),
		NoExec:    forbids(v, execKey),
		NoForward: forbids(v, forwardKey),

		StderrLines:      v.integer("tony.task.executor.execution.error-message-max-depth", 0),
		HistoryLocation:  v.text(locationKey),
		HistoryBySite:    v.config.isFromSite(locationKey),
		StagingLocation:  v.text("tony.staging.location"),
		CacheExpiry:      readCacheExpiry(v),
		WithholdGCSKey:   !v.boolean("tony.gcs.send-key"),
		PortalURL:        strings.TrimRight(v.text("tony.portal.url"), "/"),
		NodeBinary:       v.text("tony.node.binary"),
		NodeArchitecture: v.choice("tony.node.architecture", "amd64", "arm64"),
	}
	if job.Framework == "" {
		v.reject(frameworkKey, "name a framework, or leave the key out")
	}
	job.OnWorkerFailure = readFailurePolicy(v, job.Framework)
	job.readTimeouts(v)
	job.readRoles(v, r)
	job.Dependencies = readDependencies(v, job)
	job.settleSharing(v)
	job.checkBorrowing(v)
	job.checkLayouts(v)
	job.checkElastic(v)
	job.applyLimits(v)
	for _, key := range siteFileKeys {
		v.text(key) // LoadHadoopFor has used it
	}
	readKeytab(v) // and LoadKeytab this
	if v.err != nil {
		return Job{}, v.err
	}
	job.Warnings = slices.Concat(v.warnings, unreadKeys(v))
	if err := job.validate(); err != nil {
		return Job{}, withHints(err, job.Warnings)
	}
	job.Warnings = append(job.Warnings, r.remarks(v, job)...)
	job.record(v.config)
	return job, nil
}

func readFailurePolicy(v *values, framework string) FailurePolicy {
	strict := v.boolean("tony.application.fail-on-worker-failure-enabled")
	policy := FailurePolicy(v.choice("tony.application.on-worker-failure", string(Tolerate), string(Report), string(Fail)))
	if !strict && outlivesFailures(framework) {
		return cmp.Or(policy, Tolerate)
	}
	return cmp.Or(policy, Fail)
}

func (j Job) validate() error {
	const declare = "pass --workers N, or set tony.worker.instances"
	own, beside := j.TaskCount()-j.Role(MasterRole).Instances, 0
	for _, role := range j.Roles {
		if role.IsColocated() || role.Opportunistic {
			beside += role.Instances
		}
	}
	switch {
	case j.SingleNode && j.Role(MasterRole).Command.isEmpty():
		return errors.New("the job has no tasks and no command: " + declare + ", and put a command after --")
	case j.SingleNode && slices.ContainsFunc(j.Warnings, func(w string) bool { return strings.HasSuffix(w, ".instances?") }):
		return errors.New("the job has no tasks: " + declare)
	case own > maxTasks:
		return fmt.Errorf("the job has %d tasks, and the limit is %d; lower the roles' instances", own, maxTasks)
	case len(j.Roles) > maxRoles:
		return fmt.Errorf("the job has %d roles, and the limit is %d; merge some", len(j.Roles), maxRoles)
	case j.Framework == Standalone && own-beside > 1:
		return fmt.Errorf("the standalone framework runs exactly one task, and the job has %d; change the instances or the framework", own-beside)
	}
	for _, role := range j.Roles {
		if role.Command.isEmpty() && (j.Framework != Ray || j.IsChief(role.Name, 0) || role.Kind != Tracked || role.Stage != Training) {
			return fmt.Errorf("the role %s has no command: put one after --, pass --executes, or set tony.%[1]s.command", role.Name)
		}
	}
	return j.checkArguments()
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
// Under Ray, a role named head comes before both.
func (j Job) IsChief(role string, index int) bool {
	return role == j.Roles[0].Name && (role == "chief" || (index == 0 && (role == "worker" || (role == "head" && j.Framework == Ray))))
}

// EndsWithChief reports whether the other tasks only serve the chief, so that its success ends the job.
func (j Job) EndsWithChief() bool { return j.Framework == Ray }

// Role returns the role with the given name, or the zero Role.
func (j Job) Role(name string) Role {
	for _, role := range j.Roles {
		if role.Name == name {
			return role
		}
	}
	return Role{}
}
