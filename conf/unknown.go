package conf

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// unsupportedKeys are TonY's keys that change what runs, or where. To ignore one would run
// another job than the user wrote, so any value but TonY's default is refused.
var unsupportedKeys = regexp.MustCompile(`^tony\.(application\.(distributed-mode|enable-preprocess|prepare-stage|training-stage)|docker\.enabled|[^.]+\.(node-label|placement-spec))$`)

func refuseUnsupported(v *values) {
	for _, p := range v.config.Properties() {
		isDefault := slices.Contains([]string{"", "false", "gang"}, strings.ToLower(strings.TrimSpace(p.Value)))
		if unsupportedKeys.MatchString(p.Name) && !isDefault {
			v.reject(p.Name, "this version of tony does not support the key; remove it")
		}
	}
}

// unknownKeys warns of each tony.* key that nothing reads, and names the nearest real one.
func unknownKeys(c *Config) (warnings []string) {
	roles := []string{"worker", "ps", "chief"}
	for _, p := range c.Properties() {
		if match := instancesKey.FindStringSubmatch(p.Name); match != nil {
			roles = append(roles, match[1])
		}
	}
	var known []string
	for _, p := range documentedKeys() {
		suffix, perRole := strings.CutPrefix(p.Name, anyRole)
		if !perRole {
			known = append(known, p.Name)
			continue
		}
		for _, role := range roles {
			known = append(known, "tony."+role+"."+suffix)
		}
	}
	for _, p := range c.Properties() {
		name, ours := strings.CutPrefix(strings.ToLower(p.Name), "tony.")
		name = "tony." + name
		// Files may hold Hadoop's keys too, but a flag cannot change the cluster's settings.
		if (!ours && !strings.HasPrefix(p.Source, "-")) || slices.Contains(known, p.Name) || unsupportedKeys.MatchString(p.Name) {
			continue
		}
		warning := fmt.Sprintf("%s (from %s) has no effect", p.Name, p.Source)
		nearest := slices.MinFunc(known, func(a, b string) int {
			return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
		})
		if levenshtein.ComputeDistance(name, nearest) <= 3 {
			warning += fmt.Sprintf("; did you mean %s?", nearest)
		}
		warnings = append(warnings, warning)
	}
	return warnings
}

// withHints adds the misspelt keys to an error that they may well have caused.
func withHints(err error, warnings []string) error {
	for _, warning := range warnings {
		if strings.HasSuffix(warning, "?") {
			err = fmt.Errorf("%w\n  %s", err, warning)
		}
	}
	return err
}
