package taskexecutor

import (
	"fmt"
	"os"
	"testing"

	"pgregory.net/rapid"

	"tony/internal/api"
	"tony/internal/fixtures"
)

func TestARealReportOfTwoGPUsIsRead(t *testing.T) {
	report, err := os.ReadFile(fixtures.Path(t, "nvidia-smi-p100.xml"))
	if err != nil {
		t.Fatal(err)
	}
	gpus, err := parseGPUs(report, nil)
	if err != nil || len(gpus) != 2 {
		t.Fatal(gpus, err)
	}
	if g := gpus[1]; g.Name != "Tesla P100-PCIE-12GB" || g.Utilization != 10.3 || g.MemoryTotalBytes != 12193<<20 || g.BAR1Percent != 100*2.0/16384 {
		t.Errorf("got %+v", g)
	}
}

const threeGPUs = `<?xml version="1.0" ?><!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd"><nvidia_smi_log>
<gpu><uuid>GPU-aa11</uuid><utilization><gpu_util>N/A</gpu_util></utilization><fb_memory_usage><used>Insufficient Permissions</used></fb_memory_usage></gpu>
<gpu><uuid>GPU-bb22</uuid></gpu><gpu><uuid>GPU-cc33</uuid></gpu></nvidia_smi_log>`

func TestOnlyTheGPUsThatATaskSeesCount(t *testing.T) {
	for visible, want := range map[string]string{"2, 0": "[0 2]", "GPU-bb": "[1]", "": "[]"} {
		gpus, err := parseGPUs([]byte(threeGPUs), environment{"CUDA_VISIBLE_DEVICES": visible})
		var indexes []int
		for _, g := range gpus {
			if indexes = append(indexes, g.Index); g.Utilization != api.Unmeasured || g.MemoryPercent != api.Unmeasured {
				t.Errorf("figures that are not given became %+v", g)
			}
		}
		if err != nil || fmt.Sprint(indexes) != want {
			t.Errorf("%q: got %v, %v", visible, indexes, err)
		}
	}
}

func TestAReportThatIsCutOffIsAnError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if gpus, err := parseGPUs([]byte(threeGPUs[:rapid.IntRange(0, len(threeGPUs)-1).Draw(t, "end")]), nil); err == nil {
			t.Fatal(gpus)
		}
	})
}
