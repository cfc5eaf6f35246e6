package conf

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tony/internal/lazyregexp"
)

// Stage orders roles. One stage's containers are asked for when the tracked tasks before it have succeeded.
type Stage int

// The stages, in order.
const (
	Preprocessing Stage = iota - 2
	Preparation
	Training
)

const (
	prepareKey  = "tony.application.prepare-stage"
	trainingKey = "tony.application.training-stage"
)

// assignStages checks the two lists by name. An empty one stands for all the roles that the other leaves.
func assignStages(v *values, roles []Role, declared []string) {
	prepare, training := v.list(prepareKey), v.list(trainingKey)
	for _, key := range []string{prepareKey, trainingKey} {
		for _, name := range v.list(key) {
			if !slices.Contains(declared, name) {
				v.reject(key, fmt.Sprintf("the job has no role %s; set tony.%[1]s.instances, or take it off the list", name))
			}
		}
	}
	for i, role := range roles {
		prepares, trains := slices.Contains(prepare, role.Name), slices.Contains(training, role.Name)
		switch {
		case prepares && trains:
			v.reject(trainingKey, fmt.Sprintf("%s is in %s too; put each role in one stage", role.Name, prepareKey))
		case prepares || (!trains && len(training) > 0 && len(prepare) == 0):
			roles[i].Stage = Preparation
		case !trains && len(training) > 0 && role.Kind != Sidecar:
			v.reject(trainingKey, fmt.Sprintf("the role %s is in neither stage; add it to this list or to %s", role.Name, prepareKey))
		}
	}
}

// Dependency bounds how long a role may outlast a group of others.
type Dependency struct {
	Role string
	// After holds the group's roles that have tasks.
	After   []string
	Timeout time.Duration
	// Ignore has the job stop waiting for the role, where it would otherwise fail.
	Ignore bool
	// Key is where the limit was set.
	Key string
}

const groupPrefix = "tony.application.group."

var dependencyKey = lazyregexp.New(`^tony\.application\.dependency\.([^.]+)\.timeout\.after\.([^.]+)$`)

func readDependencies(v *values, job Job) (dependencies []Dependency) {
	absent := func(name string) bool { return job.Role(name).Instances == 0 }
	for _, p := range v.config.Properties() {
		if strings.HasPrefix(p.Name, groupPrefix) {
			v.text(p.Name) // a group that nothing refers to is no mistake
		}
		match := dependencyKey.FindStringSubmatch(p.Name)
		if match == nil {
			continue
		}
		groupKey := groupPrefix + match[2]
		members := v.list(groupKey)
		d := Dependency{
			Role: match[1], After: slices.DeleteFunc(slices.Clone(members), absent), Key: p.Name,
			Timeout: v.timeout(p.Name, time.Second), Ignore: v.boolean(p.Name + ".ignored"),
		}
		switch {
		case len(members) == 0:
			v.warn(p.Name, "has no effect, because "+groupKey+" names no roles")
		case len(d.After) > 0 && !absent(d.Role):
			dependencies = append(dependencies, d)
		case v.config.isStray(d.Role):
			v.warn(p.Name, "has no effect, because the job has no role "+d.Role)
		}
	}
	return dependencies
}
