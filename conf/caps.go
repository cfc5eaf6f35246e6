package conf

import (
	"fmt"
	"math"

	"tony/internal/lazyregexp"
)

var capKey = lazyregexp.New(`^tony\.(?:task\.max-total-([a-z]+)|([^.]+)\.max-instances)$`)

// Cap bounds a sum over a job's tasks.
type Cap struct {
	Key, Source string
	Limit       int
	// Each is what one task counts for, by role, and Master what the application master does.
	Each   map[string]int
	Master int `json:",omitempty"`
}

func (c Cap) total(roles []Role) int {
	sum := c.Master
	for _, role := range roles {
		sum += role.Instances * c.Each[role.Name]
	}
	return sum
}

// applyLimits holds the job to its own caps, and to what the site asks of it, which no flag or job file can lift.
func (j *Job) applyLimits(v *values) {
	site := v.ofSite()
	caps := append(j.checkCaps(v, v), j.checkCaps(v, site)...)
	if v.fail(site.err); len(j.ElasticRoles()) > 0 {
		j.Caps = caps
	}
	j.bindSampling(v)
}

// checkCaps takes the caps from limits, and what the job asks for from v.
func (j Job) checkCaps(v, limits *values) (caps []Cap) {
	for _, p := range limits.config.Properties() {
		match := capKey.FindStringSubmatch(p.Name)
		if match == nil || limits.text(p.Name) == "" {
			continue
		}
		resource, only := match[1], match[2]
		c := Cap{Key: p.Name, Source: p.Source, Each: map[string]int{}}
		if _, err := parseInteger(limits.text(p.Name)); err != nil && resource == "memory" {
			c.Limit = limits.memory(p.Name)
		} else {
			c.Limit = limits.integer(p.Name, math.MinInt32)
		}
		if resource == "gpus" {
			c.Master = j.Master.GPUs
		}
		for _, role := range j.Roles {
			if only == "" || only == role.Name {
				c.Each[role.Name] = j.amount(v, role, resource)
			}
		}
		if c.Limit < 0 {
			continue
		}
		if caps = append(caps, c); c.total(j.Roles) > c.Limit {
			limits.reject(p.Name, fmt.Sprintf("the job asks for %d; ask for less, or have whoever set the cap raise it", c.total(j.Roles)))
		}
	}
	return caps
}

// amount is what one of a role's tasks counts towards a cap. As in TonY, what is meant for the master counts for nothing, except its GPUs.
func (j Job) amount(v *values, role Role, resource string) int {
	switch key := "tony." + role.Name + "." + resource; {
	case resource == "gpus":
		return j.HeldBy(role)
	case role.Name == MasterRole:
		return 0
	case resource == "" || resource == "instances":
		return 1
	case resource == "memory":
		return role.Size.MemoryMB + role.LendMB
	case resource == "processes":
		return role.Processes
	case v.text(key) != "":
		return v.integer(key, 0)
	}
	return 0
}
