package yarn

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tony/conf"
	"tony/internal/api"
	"tony/yarnrpc"
)

// allocatorPatience is ample, since the opportunistic allocator answers within the call that asks.
const allocatorPatience = 5 * time.Second

// opportunists chooses the kind of container for opportunistic roles, and says which they got.
type opportunists struct {
	// By default no node queues one, even where the ResourceManager has them turned on. Hadoop 2 then
	// grants them and the node refuses; Hadoop 3.4 leaves the ask unanswered.
	refused, unanswered bool
	// asked is when the asks began, if they stand and none has ever been granted.
	asked  time.Time
	proven bool
	told   map[string]bool
}

func (o *opportunists) suits(role conf.Role) bool {
	return role.Opportunistic && role.Placement == nil && !o.refused && !o.unanswered
}

// watch is called after each heartbeat, with the asks that still stand.
func (o *opportunists) watch(standing wanted) {
	switch {
	case o.proven || !slices.ContainsFunc(slices.Collect(maps.Keys(standing)), func(s slot) bool { return s.opportunistic && standing[s] > 0 }):
		o.asked = time.Time{}
	case o.asked.IsZero():
		o.asked = time.Now()
	case time.Since(o.asked) >= allocatorPatience:
		o.unanswered = true
	}
}

// granted returns a note for the first container of each opportunistic role.
func (o *opportunists) granted(role conf.Role, c yarnrpc.Container) (notes []string) {
	if o.proven = o.proven || c.Opportunistic; !role.Opportunistic || o.refused || o.told[role.Name] {
		return nil
	}
	o.told[role.Name] = true
	switch {
	case c.Opportunistic:
		return []string{role.Name + " has opportunistic containers, which a node runs only while it has room to spare"}
	case role.Placement != nil:
		return []string{role.Name + " has ordinary containers, since YARN applies no placement-spec to opportunistic ones"}
	}
	return []string{role.Name + " has ordinary containers, since the cluster grants no opportunistic ones; those need " +
		"yarn.resourcemanager.opportunistic-container-allocation.enabled and yarn.nodemanager.opportunistic-containers-max-queue-length"}
}

// ended tells a refusal from an eviction by the node's words, since both have one status.
func (o *opportunists) ended(c yarnrpc.Container, done yarnrpc.Completion) (notes []string) {
	if o.refused || !c.Opportunistic || done.ExitStatus != api.StatusKilledByNode || !strings.Contains(done.Diagnostics, "queue is full") {
		return nil
	}
	o.refused = true
	return []string{fmt.Sprintf(
		"opportunistic roles get ordinary containers from now on, since %s would not queue an opportunistic one (yarn.nodemanager.opportunistic-containers-max-queue-length)", c.Host)}
}
