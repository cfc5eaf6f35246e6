package conf

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"tony/internal/lazyregexp"
)

const maxPlacementDepth = 8

// Placement is one of YARN's placement constraints. Exactly one of All, Any, Tags and Attribute is set.
type Placement struct {
	All, Any []Placement `json:",omitempty"`

	// From Min to Max containers with each of Tags must already be in the same Scope, "node" or "rack".
	Tags     []AllocationTag `json:",omitempty"`
	Scope    string
	Min, Max int

	// The node's Attribute must have one of Values or, if Negated, none.
	Attribute string
	Values    []string `json:",omitempty"`
	Negated   bool
}

// AllocationTag marks containers. Its namespace says whose: self, not-self, all, app-id/ID or app-tag/TAG.
type AllocationTag struct{ Namespace, Name string }

const placementForms = "write it as notin,node,TAG or in,rack,TAG or cardinality,node,TAG,MIN,MAX or ATTRIBUTE=VALUE, or join those as and(A:B) or or(A:B)"

var (
	conjunction   = lazyregexp.New(`(?is)^(and|or)\s*\((.*)\)$`)
	attributeTest = lazyregexp.New(`^([^\s!=():]+)\s*(!?=)\s*([^!=():]+)$`)
	tagNamespace  = lazyregexp.New(`^(self|not-self|all|app-(id|tag)(/[^/]+)?)$`)
)

// parsePlacement reads an expression in the syntax of Hadoop's PlacementConstraintParser.
func parsePlacement(text string, depth int) (Placement, error) {
	text = strings.TrimSpace(text)
	if match := conjunction.FindStringSubmatch(text); match != nil {
		return parseConjunction(strings.ToLower(match[1]), match[2], depth)
	}
	if match := attributeTest.FindStringSubmatch(text); match != nil && len(splitList(match[3])) > 0 {
		return Placement{Scope: "node", Attribute: match[1], Negated: match[2] == "!=", Values: splitList(match[3])}, nil
	}
	words := splitList(text)
	malformed := fmt.Errorf("%q is no placement constraint; %s", text, placementForms)
	if len(words) < 3 || strings.ContainsAny(text, "():") {
		return Placement{}, malformed
	}
	p, tags := Placement{Scope: strings.ToLower(words[1])}, words[2:]
	switch kind := strings.ToLower(words[0]); {
	case p.Scope != "node" && p.Scope != "rack":
		return p, malformed
	case kind == "in":
		p.Min, p.Max = 1, math.MaxInt32
	case kind == "cardinality" && len(tags) >= 3:
		least, leastErr := strconv.ParseUint(tags[len(tags)-2], 10, 31)
		most, mostErr := strconv.ParseUint(tags[len(tags)-1], 10, 31)
		if errors.Join(leastErr, mostErr) != nil || least > most {
			return p, malformed
		}
		p.Min, p.Max, tags = int(least), int(most), tags[:len(tags)-2]
	case kind != "notin":
		return p, malformed
	}
	for _, text := range tags {
		tag := AllocationTag{"self", text}
		if at := strings.LastIndex(text, "/"); at >= 0 {
			tag = AllocationTag{text[:at], text[at+1:]}
		}
		if !tagNamespace.MatchString(tag.Namespace) {
			return p, fmt.Errorf("%q is no namespace of tags; write self, not-self, all, app-id/ID or app-tag/TAG", tag.Namespace)
		}
		p.Tags = append(p.Tags, tag)
	}
	return p, nil
}

func parseConjunction(kind, inner string, depth int) (Placement, error) {
	if depth == maxPlacementDepth {
		return Placement{}, fmt.Errorf("constraints may be nested at most %d deep", maxPlacementDepth)
	}
	var parts []Placement
	start, open := 0, 0
	for i, c := range inner + ":" {
		switch {
		case c == '(':
			open++
		case c == ')':
			open--
		case c == ':' && (open == 0 || i == len(inner)):
			part, err := parsePlacement(inner[start:i], depth+1)
			if err != nil {
				return Placement{}, err
			}
			parts, start = append(parts, part), i+1
		}
	}
	if kind == "and" {
		return Placement{All: parts}, nil
	}
	return Placement{Any: parts}, nil
}

// readPlacement joins the application's constraint with the role's. It returns nil if there is neither.
func readPlacement(v *values, role string) *Placement {
	own, fallback := "tony."+role+".placement-spec", "tony.containers.placement-spec"
	if v.text(fallback); v.text(own) == "" {
		own = fallback
	}
	var parts []Placement
	for _, key := range []string{"tony.application.placement-spec", own} {
		if text := v.text(key); text != "" {
			part, err := parsePlacement(text, 0)
			if err != nil {
				v.reject(key, err.Error())
			}
			parts = append(parts, part)
		}
	}
	switch len(parts) {
	case 0:
		return nil
	case 1:
		return &parts[0]
	}
	return &Placement{All: parts}
}

func readAllocationTags(v *values, role string) []string {
	return splitList(cmp.Or(v.text("tony."+role+".allocation-tags"), v.text("tony.containers.allocation-tags"), role))
}

var labelName = lazyregexp.New(`^([0-9a-zA-Z][\w-]{0,254})?$`)

func readLabel(v *values, key string) string {
	label := v.text(key)
	if !labelName.MatchString(label) {
		v.reject(key, "YARN takes one label, of letters, digits, _ and -")
	}
	return label
}

// UsesPlacement reports whether any role has a placement constraint.
func (j Job) UsesPlacement() bool {
	return slices.ContainsFunc(j.Roles, func(r Role) bool { return r.Placement != nil })
}
