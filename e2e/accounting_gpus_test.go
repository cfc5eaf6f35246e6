//go:build gpus

package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"tony/client"
	"tony/conf"
	"tony/e2e/lab"
)

// quotaQueues are the settings that docs/gpus.md gives administrators. Amounts and percentages cannot mix, not even for a label.
func quotaQueues() map[string]string {
	settings := map[string]string{}
	for line := range strings.FieldsSeq(`queues=default,research,shared,plain
		plain.capacity=[memory=16384,vcores=32] plain.maximum-capacity=[memory=32768,vcores=64]
		default.capacity=[memory=49152,vcores=96,yarn.io/gpu=2] default.user-limit-factor=10
		default.accessible-node-labels.fast.capacity=[memory=1024,vcores=1]
		default.maximum-capacity=[memory=131072,vcores=256,yarn.io/gpu=8]
		research.capacity=[memory=32768,vcores=64,yarn.io/gpu=2] research.user-limit-factor=10
		research.maximum-capacity=[memory=131072,vcores=256,yarn.io/gpu=3]
		shared.capacity=[memory=32768,vcores=64,yarn.io/gpu=4] shared.user-limit-factor=0.5
		shared.maximum-capacity=[memory=131072,vcores=256,yarn.io/gpu=8]`) {
		key, value, _ := strings.Cut(line, "=")
		settings["yarn.scheduler.capacity.root."+key] = value
	}
	return settings
}

// inventoryIs waits until the GPUs are as wanted: used, hidden, and then each queue's limit, used, free and waiting.
func (u user) inventoryIs(want string) (v client.Inventory) {
	u.t.Helper()
	var last string
	eventually(u.t, "the GPUs are "+want, func() bool {
		v = client.Inventory{}
		check(u.t, json.Unmarshal([]byte(u.run(0, "gpus", "--json").stdout.String()), &v))
		got := fmt.Sprintf("%d used, %d hidden", v.Used, v.Hidden)
		for _, q := range v.Queues {
			if q.Used+q.Waiting > 0 {
				got += fmt.Sprintf("; %s %d", strings.TrimSpace(q.Queue+" "+q.Label), []int{q.Limit, q.Used, q.Free, q.Waiting})
			}
		}
		if got != last {
			last = got
			u.t.Log(got)
		}
		return got == want
	})
	return v
}

// unyielding keeps a job's partial gang, and has the scheduler alone say no.
const unyielding = " --conf " + waitForCapacity + " --conf " + holdForEver

func TestGPUsAreAccountedFor(t *testing.T) {
	s := startSite(t, lab.Options{Kerberos: conf.Authentication, Settings: quotaQueues()})

	t.Run("a queue's quota holds, and others see it", func(t *testing.T) {
		alice, bob := s.as(t, "alice"), s.as(t, "bob")
		foreign := bob.hold("--name etl --gpus 2 --conf tony.application.type=SPARK")
		capped := alice.idle("--name resnet --queue research --workers 5 --gpus 1" + unyielding)
		const queues = "; root.research [3 3 0 2]; root.default [8 2 3 0]"
		v := s.as(t, "hdfs").inventoryIs("5 used, 0 hidden" + queues)
		if len(v.Jobs) != 2 || v.Jobs[0].ID != capped || v.Jobs[0].Asked != 5 || v.Jobs[1].Type != "SPARK" || len(v.Jobs[1].Nodes) != 1 || v.Nodes[0].Free+v.Nodes[1].Free != 3 {
			t.Errorf("%+v", v)
		}
		alice.inventoryIs("5 used, 2 hidden" + queues)
		table := alice.run(0, "gpus")
		t.Log(table.stdout.String())
		table.prints(`\A8 GPUs: 3 free, 5 used \(2 by jobs that you may not see\)`)
		table.prints(capped + ` +alice +\S*research +RUNNING +3 +5 .* resnet`)
		table.prints(foreign + ` +bob +\S*default +RUNNING +\? +2 `)
		closed := changedConf(t, s.Cluster, "yarn.resourcemanager.webapp.address", "localhost:1", "yarn.resourcemanager.webapp.https.address", "localhost:1")
		alice.with(closed).run(0, "gpus").says("the queues' figures leave out the 2 held by jobs that you may not see")
	})

	t.Run("a user's limit lets one container more through", func(t *testing.T) {
		bob := s.as(t, "bob")
		bob.idle("--queue shared --workers 5 --gpus 1" + unyielding)
		bob.inventoryIs("3 used, 0 hidden; root.shared [8 3 5 2]")
	})

	t.Run("a maximum that names no GPUs allows none", func(t *testing.T) {
		bob := s.as(t, "bob")
		barred := bob.idle("--queue plain --workers 2 --gpus 1" + unyielding)
		bob.hold("--gpus 1") // by when the scheduler has had its turns
		bob.inventoryIs("1 used, 0 hidden; root.default [8 1 7 0]; root.plain [0 0 0 2]")
		bob.waitsFor(barred, client.ForContainers, "queue-limit").prints(`the queue \S*plain may use no GPUs`)
	})

	t.Run("the cap counts what waits, and what is scaled", func(t *testing.T) {
		dir := t.TempDir()
		check(t, lab.WriteXML(filepath.Join(dir, "tony-site.xml"), map[string]string{conf.UserCapKey: "7"}))
		alice := s.as(t, "alice").with("TONY_CONF_DIR=" + dir)
		waiting := alice.idle("--queue research --gpus 4" + unyielding)
		elastic := alice.hold("--framework pytorch --workers 1 --min-workers 1 --gpus 1")
		alice.run(0, "scale", elastic, "worker=2")
		alice.run(1, "scale", elastic, "worker=4").says("asks for 4 GPUs, your other jobs hold or wait for 4", waiting+"  4 GPUs")
		for _, mode := range []string{"--dry-run", "--detach"} {
			alice.run(1, "submit", mode, "--gpus", "2", "--conf", conf.UserCapKey+"=99", "--", "true").says("hold or wait for 6", elastic+"  2 GPUs")
		}
		s.as(t, "bob").with("TONY_CONF_DIR="+dir).run(0, "submit", "--dry-run", "--gpus", "2", "--", "true")

		var rivals []*command
		for range 3 {
			rivals = append(rivals, alice.start("submit", "--detach", "--gpus", "1", "--", "/bin/sleep", "600"))
		}
		for _, rival := range rivals {
			<-rival.running.Done()
		}
		active := strings.Fields(alice.run(0, "list", "-q", "--state", "active").stdout.String())
		if alice.discard(active...); len(active) != 3 {
			t.Errorf("of three jobs with room for one, %d run", len(active)-2)
		}
	})
}

func TestGPUsAreListedByLabel(t *testing.T) {
	s := startSite(t, lab.Options{})
	alice := s.as(t, "alice")
	node := alice.inventoryIs("0 used, 0 hidden").Nodes[1].Node
	const rmAdmin = "yarn.client.cli.RMAdminCLI"
	s.run(t, rmAdmin+" -addToClusterNodeLabels fast")
	s.run(t, rmAdmin+" -replaceLabelsOnNode "+node+"=fast")
	alice.hold("--gpus 3 --conf tony.worker.node-label=fast")
	alice.inventoryIs("3 used, 0 hidden; root.default fast [4 3 1 0]")
	alice.run(0, "gpus").prints(node + ` +fast +4 +3 +1 `)
}

func TestGPUsHaveAQuotaUnderTheFairScheduler(t *testing.T) {
	dir := writeFiles(t, "fair.xml", `<allocations><defaultQueueSchedulingPolicy>drf</defaultQueueSchedulingPolicy>
		<queue name="research"><maxResources>memory-mb=65536, vcores=64, yarn.io/gpu=3</maxResources></queue></allocations>`)
	s := startSite(t, lab.Options{Fair: true, Settings: map[string]string{"yarn.scheduler.fair.allocation.file": filepath.Join(dir, "fair.xml")}})
	alice := s.as(t, "alice")
	alice.idle("--queue research --workers 5 --gpus 1" + unyielding)
	alice.inventoryIs("3 used, 0 hidden; root.research [3 3 0 0]")
}
