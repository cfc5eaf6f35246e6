package hadoopauth

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"tony/internal/lazyregexp"
)

var (
	// A rule is DEFAULT, or RULE:[components:format](filter)s/from/to/g/L, in which all after the format is optional.
	nameRule  = lazyregexp.New(`^\s*(?:(DEFAULT)|RULE:\[(\d+):([^\]]*)\](?:\(([^)]*)\))?(?:s/([^/]*)/([^/]*)/(g)?)?)/?(L)?`)
	component = lazyregexp.New(`\$(\d)`)
)

// shortName maps a principal to a user as hadoop.security.auth_to_local does. A client's copy of
// the rules may be incomplete, so where none applies, the first component is the best guess.
func shortName(rules, defaultRealm, principal string) (_ string, guessed bool, _ error) {
	name, realm, hasRealm := strings.Cut(principal, "@")
	parts := append([]string{realm}, strings.Split(name, "/")...)
	if !hasRealm && len(parts) == 2 {
		return name, false, nil
	}
	for rules = cmp.Or(strings.TrimSpace(rules), "DEFAULT"); rules != ""; {
		rule := nameRule.FindStringSubmatch(rules)
		if rule == nil {
			return "", false, fmt.Errorf("hadoop.security.auth_to_local has a rule that cannot be read, at %.40q; mend it in core-site.xml", strings.TrimSpace(rules))
		}
		rules = rules[len(rule[0]):]
		if rule[1] != "" && realm == cmp.Or(defaultRealm, realm) {
			return parts[1], false, nil
		}
		if short, err := applyRule(rule, parts); err != nil {
			return "", false, fmt.Errorf("hadoop.security.auth_to_local has the rule %s, which tony cannot use (%w); write it without look-arounds and back-references", strings.TrimSpace(rule[0]), err)
		} else if short != "" {
			return short, false, nil
		}
	}
	return parts[1], true, nil
}

// applyRule returns "" if the rule is not for this principal. parts is its realm, then its components.
func applyRule(rule, parts []string) (string, error) {
	count, format, filter, from, to, everywhere, lower := rule[2], rule[3], rule[4], rule[5], rule[6], rule[7] != "", rule[8] != ""
	if count != strconv.Itoa(len(parts)-1) {
		return "", nil
	}
	name := component.ReplaceAllStringFunc(format, func(reference string) string {
		return parts[min(int(reference[1]-'0'), len(parts)-1)]
	})
	if matches, err := regexp.MatchString(`^(?:`+cmp.Or(filter, ".*")+`)$`, name); !matches {
		return "", err
	}
	pattern, err := regexp.Compile(from)
	if err != nil {
		return "", err
	}
	to = component.ReplaceAllString(to, "$${$1}") // Go would take the letters after $1 for a name
	if at := pattern.FindStringSubmatchIndex(name); everywhere {
		name = pattern.ReplaceAllString(name, to)
	} else if at != nil {
		name = name[:at[0]] + string(pattern.ExpandString(nil, to, name, at)) + name[at[1]:]
	}
	if lower {
		name = strings.ToLower(name)
	}
	return name, nil
}
