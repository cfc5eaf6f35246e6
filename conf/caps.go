package conf

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
)

var capKey = regexp.MustCompile(`^tony\.(?:task\.max-total-([a-z]+)|([^.]+)\.max-instances)$`)

// checkCaps holds the job to its own caps and to the site's, which no flag or job file can lift.
func checkCaps(v *values, roles []Role) {
	roles = slices.DeleteFunc(slices.Clone(roles), func(r Role) bool { return r.Name == MasterRole })
	applyCaps(v, roles)
	site := &values{config: &Config{properties: maps.Clone(v.config.properties)}}
	for _, p := range v.config.site {
		if capKey.MatchString(p.Name) && p.Value != "" {
			site.config.Set(p)
		}
	}
	applyCaps(site, roles)
	v.fail(site.err)
}

func applyCaps(v *values, roles []Role) {
	for _, p := range v.config.Properties() {
		match := capKey.FindStringSubmatch(p.Name)
		if match == nil || v.text(p.Name) == "" {
			continue
		}
		resource, only := match[1], match[2]
		var limit int
		if _, err := parseInteger(v.text(p.Name)); err != nil && resource == "memory" {
			limit = v.memory(p.Name)
		} else {
			limit = v.integer(p.Name, math.MinInt32)
		}
		total := 0
		for _, role := range roles {
			if only == "" || only == role.Name {
				total += role.Instances * amount(v, role, resource)
			}
		}
		if limit >= 0 && total > limit {
			v.reject(p.Name, fmt.Sprintf("the job asks for %d; ask for less, or have whoever set the cap raise it", total))
		}
	}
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
