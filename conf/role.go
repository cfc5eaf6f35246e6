package conf

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	maxTasks = 100_000
	maxRoles = 100
	// anyRole begins the entries of tony-default.xml that hold for every role.
	anyRole = "tony.ROLE."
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
	Name          string
	Instances     int
	Size          Size
	Kind          RoleKind
	StopOnFailure bool
	Command       Command
	// Resources holds the role's own and the job's, with unique names.
	Resources []Resource
}

// Size is what one container holds.
type Size struct {
	MemoryMB int
	VCores   int
	GPUs     int
}

func (s Size) String() string {
	text := FormatMemory(s.MemoryMB) + ", " + Plural(s.VCores, "vcore")
	if s.GPUs > 0 {
		text += ", " + Plural(s.GPUs, "GPU")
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
	instancesKey  = regexp.MustCompile(`^tony\.([^.]+)\.instances$`)
	validRoleName = regexp.MustCompile(`^[a-z][a-z0-9_-]{0,63}$`)
	// reservedNames begin other keys, which a role's keys would collide with.
	reservedNames = []string{"am", "application", "container", "containers", "task"}
)

func readRoles(v *values, command Command) (roles []Role) {
	untracked := v.list("tony.application.untracked.jobtypes")
	sidecars := v.list("tony.application.sidecar.jobtypes")
	stopping := v.list("tony.application.stop-on-failure-jobtypes")
	shared := readResources(v, "tony.containers.resources")
	defaults := documentedKeys()
	for _, name := range declaredRoles(v) {
		prefix := "tony." + name + "."
		for _, p := range defaults {
			if suffix, ok := strings.CutPrefix(p.Name, anyRole); ok && p.Value != "" && !v.config.has(prefix+suffix) {
				v.config.Set(Property{Name: prefix + suffix, Value: p.Value, Source: p.Source})
			}
		}
		role := Role{
			Name:          name,
			Instances:     v.integer(prefix+"instances", 0),
			Size:          readSize(v, name),
			Kind:          Tracked,
			StopOnFailure: slices.Contains(stopping, name),
			Command:       command,
			Resources:     overlay(readResources(v, prefix+"resources"), shared),
		}
		if own := v.text(prefix + "command"); own != "" {
			role.Command = Command{Shell: own}
		}
		if slices.Contains(sidecars, name) {
			role.Kind = Sidecar
		} else if slices.Contains(untracked, name) {
			role.Kind = Untracked
		}
		if role.Instances > 0 {
			roles = append(roles, role)
		}
	}
	leading := map[string]int{"chief": -2, "worker": -1}
	slices.SortFunc(roles, func(a, b Role) int {
		return cmp.Or(cmp.Compare(leading[a.Name], leading[b.Name]), cmp.Compare(a.Name, b.Name))
	})
	return roles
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

func readSize(v *values, role string) Size {
	prefix := "tony." + role + "."
	return Size{v.memory(prefix + "memory"), v.integer(prefix+"vcores", 1), v.integer(prefix+"gpus", 0)}
}
