package conf

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// The search for a nearest key is slow, and a file may hold thousands of unknown ones.
const maxSuggestions, maxSuggestedLength = 20, 200

// knownKeys lists the documented keys for the roles in sight, each with its section's Unread.
func knownKeys(c *Config) (names []string, unread map[string]string) {
	roles, unread := slices.Clone(usualRoles), map[string]string{}
	for _, p := range c.Properties() {
		if match := instancesKey.FindStringSubmatch(p.Name); match != nil {
			roles = append(roles, match[1])
		}
	}
	for _, section := range sections() {
		for _, key := range section.Keys {
			for _, role := range roles {
				name := strings.Replace(key.Name, "ROLE", role, 1)
				if _, seen := unread[name]; !seen {
					names, unread[name] = append(names, name), section.Unread
				}
			}
		}
	}
	return names, unread
}

// unreadKeys warns of each tony.* key that nothing has read. If it is unknown, the nearest real one is named.
func unreadKeys(v *values) (warnings []string) {
	known, unread := knownKeys(v.config)
	for _, p := range v.config.Properties() {
		name, ours := strings.CutPrefix(strings.ToLower(p.Name), "tony.")
		name = "tony." + name
		_, old := findOldKey(p.Name)
		note, documented := unread[p.Name]
		warning := fmt.Sprintf("%s (from %s) has no effect", p.Name, p.Source)
		switch {
		case !ours && !strings.HasPrefix(p.Source, "-"):
			// Files may hold Hadoop's keys too, but a flag cannot change the cluster's settings.
		case old || v.asked[p.Name] || hiveSpellings(p.Name) != nil || p.Source == defaultsSource:
		case !documented:
			nearest := ""
			if len(warnings) < maxSuggestions && len(name) < maxSuggestedLength {
				nearest = nearestKey(name, known, ours)
			}
			if nearest != "" {
				warning += fmt.Sprintf("; did you mean %s?", nearest)
			} else if !ours {
				warning += ", except that tasks find it in tony-final.xml"
			}
			warnings = append(warnings, warning)
		case note != "" && note != "silent":
			warnings = append(warnings, warning+": "+note)
		}
	}
	return warnings
}

// nearestKey forgives a few letters or, in a tony.* key, a setting's whole name under the wrong heading.
func nearestKey(name string, known []string, ours bool) string {
	nearest := slices.MinFunc(known, func(a, b string) int {
		return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
	})
	if levenshtein.ComputeDistance(name, nearest) <= 3 {
		return nearest
	}
	setting := name[strings.LastIndex(name, "."):]
	if setting == ".min-workers" {
		return minInstancesKey("worker")
	}
	namesakes := slices.DeleteFunc(slices.Clone(known), func(key string) bool { return !strings.HasSuffix(key, setting) })
	if ours && len(namesakes) == 1 && strings.Contains(setting, "-") {
		return namesakes[0]
	}
	return ""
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
