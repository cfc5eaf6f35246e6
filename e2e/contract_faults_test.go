//go:build faults

package e2e

import (
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"tony/appmaster"
	"tony/appmaster/core"
	"tony/appmaster/yarn"
	"tony/conf"
	"tony/e2e/lab"
	"tony/internal/api"
	"tony/yarnrpc"
)

// Once the master has heard that a container is over, the node drops it as soon as it ends, at
// times without a trace. Frequent heartbeats make that likely, and many containers nearly certain.
func TestFaultsANodeVouchesForContainersThatItForgets(t *testing.T) {
	const rounds, each = 10, 6
	s := startSite(t, lab.Options{Settings: map[string]string{"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": "20"}})
	_, id, tokenFile := borrowMaster(t, s.Cluster)
	job := conf.Job{Roles: []conf.Role{{Name: "worker", Size: conf.Size{MemoryMB: 1024, VCores: 1}}}}
	self := appmaster.Self{Attempt: 1, Container: yarnrpc.ContainerID{Application: id, Attempt: 1, Number: 1}.String()}
	c, err := yarn.New(api.Plan{Job: job, Hadoop: s.Hadoop}, self, tokenFile)
	check(t, err)
	check(t, c.Register(t.Context(), appmaster.Endpoint{Host: "127.0.0.1", Port: 1}))
	allocate := func(missing int, release ...core.Container) []core.Container {
		update, err := c.Allocate(t.Context(), core.Demand{Missing: []int{max(0, missing)}}, release)
		check(t, err)
		return update.Granted
	}
	for range rounds {
		var granted []core.Container
		eventually(t, "the demand is met", func() bool {
			granted = append(granted, allocate(each-len(granted))...)
			return len(granted) >= each
		})
		for _, container := range granted {
			startSleeper(t, c, container, s.path(t, "/"))
		}
		var stops errgroup.Group
		for _, container := range granted {
			stops.Go(func() error { return c.Stop(t.Context(), container) })
		}
		allocate(0, granted...)
		for range 4 { // one heartbeat brings the ends, and the next acknowledges them
			time.Sleep(20 * time.Millisecond)
			allocate(0)
		}
		check(t, stops.Wait())
	}
}
