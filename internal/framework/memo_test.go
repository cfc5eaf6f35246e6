package framework

import (
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"tony/conf"
	"tony/internal/api"
)

func TestAMemoChangesNoVariable(t *testing.T) {
	job, err := load(conf.Horovod, "worker.instances=5")
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		var memo Memo
		for range 3 {
			gang := Gang{}
			for _, host := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 5, 5).Draw(t, "hosts") {
				gang["worker"] = append(gang["worker"], Member{Host: host})
			}
			for index, self := range gang["worker"] {
				task := Task{TaskID: api.TaskID{Role: "worker", Index: index}, Start: Start{Self: self, Gang: gang}}
				want := Processes(job, task)
				task.Memo = &memo
				if diff := cmp.Diff(want, Processes(job, task)); diff != "" {
					t.Fatal(diff)
				}
			}
		}
	})
}

func TestATasksVariablesCostLittleInAHugeJob(t *testing.T) {
	const tasks = 10_000
	gang := Gang{"scheduler": {{Host: "a"}}, "head": {{Host: "a"}}}
	for i := range tasks {
		gang["worker"] = append(gang["worker"], Member{Host: "node" + strconv.Itoa(i/8)})
	}
	roles := map[string][]string{conf.MXNet: {"scheduler.instances=1", "server.instances=1"}, conf.Ray: {"head.instances=1"}}
	for name := range contracts {
		job, err := load(name, append(roles[name], "worker.instances="+strconv.Itoa(tasks-2))...)
		if (err != nil) != (name == conf.TensorFlow || name == conf.Standalone) {
			t.Errorf("%s: %v", name, err)
		}
		if err != nil {
			continue
		}
		task := Task{TaskID: api.TaskID{Role: "worker", Index: 7}, Start: Start{Gang: gang}, Memo: &Memo{}}
		for _, pair := range Processes(job, task)[0].Env {
			if len(pair) > maxVariable {
				t.Errorf("%s: Linux would refuse %.30s", name, pair)
			}
		}
		if n := testing.AllocsPerRun(3, func() { Processes(job, task) }); n > tasks/10 {
			t.Errorf("%s: one task takes %.0f allocations", name, n)
		}
	}
}
