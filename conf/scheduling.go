package conf

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"tony/internal/lazyregexp"
)

// Layout is a preference for how containers lie across nodes. The zero Layout leaves that to the scheduler.
type Layout string

// The values of tony.ROLE.placement and tony.application.placement.
const (
	Pack   Layout = "pack"
	Spread Layout = "spread"
)

const layoutKey = "tony.application.placement"

// Scheduling says how a job gets its containers.
type Scheduling struct {
	// GangHold is how long a partial gang that has stopped growing is first held, or zero for ever.
	GangHold time.Duration
	// OldestFirst says that the queue serves its jobs in the order of their submission. The client finds that out.
	OldestFirst     bool `json:",omitempty"`
	WaitForCapacity bool
	// Layout is of the roles that have none of their own, taken together. LayoutWait is how long any is insisted on.
	Layout     Layout
	LayoutWait time.Duration
	Priority   int
}

func readScheduling(v *values) Scheduling {
	return Scheduling{
		GangHold:        v.span("tony.application.gang-hold-timeout"),
		WaitForCapacity: v.boolean("tony.application.wait-for-capacity"),
		Layout:          readLayout(v, layoutKey),
		LayoutWait:      v.span("tony.application.placement-wait"),
		Priority:        v.integer("tony.application.priority", 0),
	}
}

func readLayout(v *values, key string) Layout {
	return Layout(v.choice(key, string(Pack), string(Spread)))
}

// LayoutOf returns the preference that holds for a role's own containers.
func (j Job) LayoutOf(r Role) Layout {
	if r.Placement != nil || r.IsColocated() || r.Opportunistic || j.Borrow != "" {
		return ""
	}
	return cmp.Or(r.Layout, j.Scheduling.Layout)
}

// UsesLayout reports whether any role is to be packed or spread.
func (j Job) UsesLayout() bool {
	return slices.ContainsFunc(j.Roles, func(r Role) bool { return j.LayoutOf(r) != "" })
}

func (j Job) checkLayouts(v *values) {
	for _, r := range j.Roles {
		key := "tony." + r.Name + ".placement"
		switch {
		case r.Layout == "" && j.Scheduling.Layout == "":
		case j.UsesPlacement():
			if r.Layout == "" {
				key = layoutKey
			}
			v.reject(key, "YARN cannot mix this with a placement-spec in one job; remove the one or the other")
		case r.Layout != "" && j.LayoutOf(r) == "":
			v.warn(key, "has no effect on a role that is colocated, opportunistic or borrowing")
		}
	}
}

// Amounts holds YARN resources other than memory, vcores and GPUs. It is text, as in "a=1,b=2" with
// the types in order, so that sizes can be compared.
type Amounts string

// AmountsOf leaves out the types of which there is none.
func AmountsOf(byType map[string]int64) Amounts {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(byType)) {
		if byType[name] > 0 {
			parts = append(parts, fmt.Sprint(name, "=", byType[name]))
		}
	}
	return Amounts(strings.Join(parts, ","))
}

// ByType returns each type's amount.
func (a Amounts) ByType() map[string]int64 {
	byType := map[string]int64{}
	for _, part := range splitList(string(a)) {
		name, amount, _ := strings.Cut(part, "=")
		byType[name], _ = strconv.ParseInt(amount, 10, 64)
	}
	return byType
}

// Covers reports whether a has at least as much of each type as wanted.
func (a Amounts) Covers(wanted Amounts) bool {
	have := a.ByType()
	for name, amount := range wanted.ByType() {
		if have[name] < amount {
			return false
		}
	}
	return true
}

var resourceType = lazyregexp.New(`^[\w-][\w./-]*$`)

func readAmounts(v *values, role string) Amounts {
	own := map[string]string{"yarn.io/gpu": "gpus", "memory-mb": "memory", "memory": "memory", "vcores": "vcores"}
	byType := map[string]int64{}
	for _, p := range v.config.Properties() {
		name, ours := strings.CutPrefix(p.Name, "tony."+role+".yarn-resource.")
		switch {
		case !ours || v.text(p.Name) == "":
		case own[name] != "":
			v.reject(p.Name, fmt.Sprintf("that resource has a key of its own; set tony.%s.%s", role, own[name]))
		case !resourceType.MatchString(name):
			v.reject(p.Name, "end the key with a type from yarn.resource-types, such as yarn.io/fpga")
		default:
			byType[name] = int64(v.integer(p.Name, 0))
		}
	}
	return AmountsOf(byType)
}
