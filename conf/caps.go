package conf

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
)

var capKey = regexp.MustCompile(`^tony\.(?:task\.max-total-([a-z]+)|([^.]+)\.max-instances)$`)

// Cap bounds a sum over a job's tasks.
type Cap struct {
	Key, Source string
	Limit       int
	// Each is what one task counts for, by role.
	Each map[string]int
}

func (c Cap) total(roles []Role) (sum int) {
	for _, role := range roles {
		sum += role.Instances * c.Each[role.Name]
	}
	return sum
}

// checkCaps holds the job to its own caps and to the site's, which no flag or job file can lift.
func checkCaps(v *values, roles []Role) []Cap {
	roles = slices.DeleteFunc(slices.Clone(roles), func(r Role) bool { return r.Name == MasterRole })
	caps := applyCaps(v, roles)
	site := &values{config: &Config{properties: maps.Clone(v.config.properties)}}
	for _, p := range v.config.site {
		if capKey.MatchString(p.Name) && p.Value != "" {
			site.config.Set(p)
		}
	}
	caps = append(caps, applyCaps(site, roles)...)
	v.fail(site.err)
	return caps
}

func applyCaps(v *values, roles []Role) (caps []Cap) {
	for _, p := range v.config.Properties() {
		match := capKey.FindStringSubmatch(p.Name)
		if match == nil || v.text(p.Name) == "" {
			continue
		}
		resource, only := match[1], match[2]
		c := Cap{Key: p.Name, Source: p.Source, Each: map[string]int{}}
		if _, err := parseInteger(v.text(p.Name)); err != nil && resource == "memory" {
			c.Limit = v.memory(p.Name)
		} else {
			c.Limit = v.integer(p.Name, math.MinInt32)
		}
		for _, role := range roles {
			if only == "" || only == role.Name {
				c.Each[role.Name] = amount(v, role, resource)
			}
		}
		if c.Limit < 0 {
			continue
		}
		if caps = append(caps, c); c.total(roles) > c.Limit {
			v.reject(p.Name, fmt.Sprintf("the job asks for %d; ask for less, or have whoever set the cap raise it", c.total(roles)))
		}
	}
	return caps
}

// amount is what one of a role's tasks counts towards a cap.
func amount(v *values, role Role, resource string) int {
	switch key := "tony." + role.Name + "." + resource; {
	case resource == "" || resource == "instances":
		return 1
	case resource == "memory":
		return role.Size.MemoryMB
	case resource == "processes":
		return role.Processes
	case v.text(key) != "":
		return v.integer(key, 0)
	}
	return 0
}
