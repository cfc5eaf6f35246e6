package conf

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tony/internal/lazyregexp"
)

const (
	untrackedKey     = "tony.application.untracked.jobtypes"
	sidecarsKey      = "tony.application.sidecar.jobtypes"
	stopOnFailureKey = "tony.application.stop-on-failure-jobtypes"
)

// RoleKind says how a role bears on the job's end.
type RoleKind string

// The job waits for tracked roles. It stops the others when those are done.
const (
	Tracked   RoleKind = "tracked"
	Untracked RoleKind = "untracked"
	Sidecar   RoleKind = "sidecar"
)

// Role is a group of like tasks, such as the workers.
type Role struct {
	Name      string
	Instances int
	// MinInstances is positive if the role is elastic. Instances is then its target.
	MinInstances int
	Size         Size
	// Processes counts the ranks in each container. ProcessPerGPU says that the GPUs decided it.
	Processes     int
	ProcessPerGPU bool

	Kind          RoleKind
	StopOnFailure bool
	Stage         Stage

	Command Command
	// PythonEnv is the folder, archive or URI that tasks find as PythonEnvDir.
	PythonEnv string
	// Resources holds the role's own and the job's, with unique names.
	Resources []Resource
	Input     Input

	// ColocateWith names the role in whose containers this one runs. Size then has no GPUs: see Job.Devices.
	ColocateWith string `json:",omitempty"`
	// GPUShare is the part of each GPU's memory that one task may use, or 0 for no limit.
	GPUShare float64 `json:",omitempty"`
	// Opportunistic marks a sidecar that the job does not even wait for at its start.
	Opportunistic bool `json:",omitempty"`
	// LendMB is added to each container, for borrowing jobs.
	LendMB int `json:",omitempty"`

	Layout         Layout `json:",omitempty"`
	NodeLabel      string
	Placement      *Placement
	AllocationTags []string
	Runtime        Runtime
}

// Size is what one container holds.
type Size struct {
	MemoryMB int
	VCores   int
	GPUs     int
	Others   Amounts `json:",omitempty"`
}

// RoundedUp is what a scheduler grants for s, if it deals memory out in multiples of grainMB. A grain of 0 changes nothing.
func (s Size) RoundedUp(grainMB int) Size {
	s.MemoryMB = roundUp(s.MemoryMB, max(1, grainMB))
	return s
}

func (s Size) String() string {
	text := FormatMemory(s.MemoryMB) + ", " + Plural(s.VCores, "vcore")
	if s.GPUs > 0 {
		text += ", " + Plural(s.GPUs, "GPU")
	}
	if s.Others != "" {
		text += ", " + strings.ReplaceAll(string(s.Others), ",", ", ")
	}
	return text
}

// FormatMemory writes a size in MiB the way a user would type it.
func FormatMemory(mb int) string {
	if mb >= 1024 && mb%512 == 0 {
		return strconv.FormatFloat(float64(mb)/1024, 'f', -1, 64) + "g"
	}
	return strconv.Itoa(mb) + "m"
}

// Plural writes a count with its noun.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

var (
	instancesKey  = lazyregexp.New(`^tony\.([^.]+)\.instances$`)
	validRoleName = lazyregexp.New(`^[a-z][a-z0-9_-]{0,63}$`)
	// reservedNames begin other keys, which a role's keys would collide with.
	reservedNames = []string{"am", "application", "container", "containers", "task"}
	// usualRoles are those that a shared file may describe although this job lacks them.
	usualRoles = []string{"worker", "ps", "chief", "evaluator", TensorBoardRole}
)

// shared is what roles have unless their own keys say otherwise.
type shared struct {
	command   Command
	pythonEnv string
	resources []Resource
}

func (j *Job) readRoles(v *values, r Request) {
	var distribution []Resource
	distribution, j.Classpath = readHadoopDistribution(v)
	all := shared{r.command(v), r.PythonEnv, overlay(distribution, r.sharedResources(v))}
	j.Python = r.python(v)
	if r.Notebook == nil {
		implyWorker(v.config)
	}
	if j.TensorBoardLogDir != "" {
		implyTensorBoard(v)
	}
	declared := declaredRoles(v)
	if len(declared) > maxDeclaredRoles {
		v.fail(fmt.Errorf("the job's files and flags give instances to %d roles, and the limit is %d, of which %d may have tasks; merge some", len(declared), maxDeclaredRoles, maxRoles))
		declared = nil
	}
	for _, name := range declared {
		if role := j.readDeclaredRole(v, name, all); role.Instances > 0 {
			j.Roles = append(j.Roles, role)
		}
	}
	leading := map[string]int{"chief": -2, "worker": -1}
	if j.Framework == Ray {
		leading["head"] = -3
	}
	slices.SortFunc(j.Roles, func(a, b Role) int {
		return cmp.Or(cmp.Compare(leading[a.Name], leading[b.Name]), cmp.Compare(a.Name, b.Name))
	})
	j.dropHorovodDriver(v)
	assignStages(v, j.Roles, declared)

	master := j.readRole(v, MasterRole, all)
	j.Master, j.MasterLabel, j.MasterRuntime = master.Size, master.NodeLabel, master.Runtime
	if r.Notebook != nil {
		j.makeNotebook(v, r, &master)
	}
	j.addMasterRole(v, master)
	j.trackSomething(v)
}

// readRole reads the keys that the master shares with every role.
func (j *Job) readRole(v *values, name string, all shared) Role {
	prefix := "tony." + name + "."
	role := Role{
		Name: name, Processes: 1, Kind: Tracked, Command: all.command, PythonEnv: all.pythonEnv,
		Size:      Size{MemoryMB: v.memory(prefix + "memory"), VCores: v.integer(prefix+"vcores", 1), GPUs: v.integer(prefix+"gpus", 0)},
		Resources: overlay(readResources(v, prefix+"resources"), all.resources),
		NodeLabel: readLabel(v, prefix+"node-label"),
		Runtime:   readRuntime(v, name, j.ContainerEnv),
	}
	if own := v.shellText(prefix + "command"); own != "" {
		role.Command = Command{Shell: own}
	} else if j.IsTensorBoard(name) {
		role.Command = tensorBoardCommand(j.Python)
	}
	if at := slices.IndexFunc(role.Resources, Resource.isPythonEnv); at >= 0 && role.PythonEnv == "" {
		role.PythonEnv = role.Resources[at].Source
		role.Resources = slices.Delete(role.Resources, at, at+1)
	}
	if zipped := filepath.Join(j.SourceDir, PythonEnvZip); role.PythonEnv == "" && j.SourceDir != "" && isFile(zipped) {
		role.PythonEnv = zipped // TonY unpacked that too
	}
	return role
}

func (j *Job) readDeclaredRole(v *values, name string, all shared) Role {
	v.config.setDefaults(name)
	prefix := "tony." + name + "."
	role := j.readRole(v, name, all)
	role.Instances = v.integer(prefix+"instances", 0)
	if key := minInstancesKey(name); v.text(key) != "" {
		role.MinInstances = v.integer(key, 1)
	}
	role.Input = readInput(v, name)
	role.StopOnFailure = slices.Contains(v.list(stopOnFailureKey), name)
	if slices.Contains(v.list(untrackedKey), name) {
		role.Kind = Untracked
	}
	if slices.Contains(v.list(sidecarsKey), name) {
		role.Kind = Sidecar
	}
	role.readSharing(v)
	role.Size.Others, role.Layout = readAmounts(v, name), readLayout(v, prefix+"placement")
	role.Placement, role.AllocationTags = readPlacement(v, name), readAllocationTags(v, name)
	if p := role.Placement; p != nil && role.NodeLabel != "" && len(p.All)+len(p.Any) > 0 {
		v.warn(prefix+"node-label", "has no effect, because YARN cannot join a label with several placement constraints; set tony.application.node-label")
		role.NodeLabel = ""
	}

	key := prefix + "processes"
	var err error
	if role.ProcessPerGPU = strings.EqualFold(v.text(key), "gpus"); role.ProcessPerGPU {
		role.Processes = max(1, role.Size.GPUs)
	} else {
		role.Processes, err = parseInteger(v.text(key))
	}
	if err != nil || role.Processes < 1 || role.Processes > maxProcesses {
		v.reject(key, fmt.Sprintf("write a number from 1 to %d, or gpus for one process for each GPU", maxProcesses))
	}
	return role
}

func (c *Config) declares(role string) bool { return c.has("tony." + role + ".instances") }

// isStray reports whether a name that should be a role's is probably a slip.
func (c *Config) isStray(role string) bool {
	return !c.declares(role) && !slices.Contains(usualRoles, role)
}

func declaredRoles(v *values) (names []string) {
	for _, p := range v.config.Properties() {
		match := instancesKey.FindStringSubmatch(p.Name)
		switch {
		case match == nil:
		case !validRoleName.MatchString(match[1]):
			v.reject(p.Name, "a role's name starts with a lower-case letter, and goes on with at most 63 of those, digits, _ or -")
		case slices.Contains(reservedNames, match[1]):
			v.reject(p.Name, fmt.Sprintf("%s cannot name a role; to get tasks, set tony.worker.instances", match[1]))
		default:
			names = append(names, match[1])
		}
	}
	return names
}
