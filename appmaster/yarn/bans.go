package yarn

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	"tony/appmaster/core"
)

// Labels or GPUs may leave a job few of the cluster's nodes, and a master is not told which. So one
// that has been granted nothing for starvation lifts its bans, but no more often than pardonInterval:
// the cluster may only be full, and its one idle node broken.
const (
	starvation     = time.Minute
	pardonInterval = 10 * time.Minute
)

// bans turns the hosts that the core would avoid into changes to the scheduler's blacklist.
type bans struct {
	// nodes is the cluster's size, or 0 until the scheduler has told it.
	nodes int
	// told is what the scheduler has heard of each host. Of any other, an earlier master may have told it anything.
	told map[string]bool

	// missing counts the containers still awaited, and fed is when that last was none, or changed.
	missing int
	fed     time.Time
	// pardoning lasts from pardoned until the demand is met, or rises with the next loss.
	pardoning bool
	pardoned  time.Time
}

// heeded returns those of the demand's hosts that the job can afford to avoid. That is at most half of
// the cluster, so that a fault which follows the job shows itself soon.
func (b *bans) heeded(demand core.Demand) []string {
	missing := 0
	for _, count := range demand.Missing {
		missing += count
	}
	switch {
	case missing == 0 || missing > b.missing:
		b.fed, b.pardoning = time.Now(), false
	case !b.pardoning && len(demand.Avoid) > 0 && time.Since(b.fed) >= starvation && time.Since(b.pardoned) >= pardonInterval:
		slog.Info("no other node has had room, so avoided ones may serve again", "hosts", demand.Avoid)
		b.pardoned, b.pardoning = time.Now(), true
	}
	if b.missing = missing; b.pardoning {
		return nil
	}
	return demand.Avoid[:min(len(demand.Avoid), b.nodes/2)]
}

func (b *bans) granted(count int) {
	if count > 0 {
		b.missing, b.fed = b.missing-count, time.Now()
	}
}

func (b *bans) due(demand core.Demand) (ban, unban []string) {
	heeded := b.heeded(demand)
	if b.nodes == 0 {
		return nil, nil
	}
	wanted := map[string]bool{}
	for host := range b.told {
		wanted[host] = false
	}
	for _, host := range demand.Avoid {
		wanted[host] = false
	}
	for _, host := range heeded {
		wanted[host] = true
	}
	for _, host := range slices.Sorted(maps.Keys(wanted)) {
		switch banned, known := b.told[host]; {
		case known && banned == wanted[host]:
		case wanted[host]:
			ban = append(ban, host)
		default:
			unban = append(unban, host)
		}
	}
	return ban, unban
}

func (b *bans) sent(ban, unban []string) {
	for _, host := range ban {
		b.told[host] = true
	}
	for _, host := range unban {
		b.told[host] = false
	}
}

// reset is for a scheduler that has heard nothing from this master.
func (b *bans) reset() { b.told = map[string]bool{} }
