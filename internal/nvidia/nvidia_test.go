package nvidia

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"tony/internal/api"
	"tony/internal/fixtures"
	"tony/internal/nvidia/nvidiatest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestARealReportOfTwoGPUsIsRead(t *testing.T) {
	report, err := os.ReadFile(fixtures.Path(t, "nvidia-smi-p100.xml"))
	check(t, err)
	devices, err := parseReport(report)
	if err != nil || len(devices) != 2 {
		t.Fatal(devices, err)
	}
	d := devices[1]
	if d.Name != "Tesla P100-PCIE-12GB" || d.Utilization != 10.3 || d.MemoryTotalBytes != 12193<<20 || d.BAR1Percent != 100*2.0/16384 ||
		d.Index != 1 || d.UUID != "GPU-46915a82-3fd2-8e11-ae26-a80b607c04f3" || d.MIG || len(d.Processes) > 0 {
		t.Errorf("got %+v", d)
	}
}

const threeGPUs = `<?xml version="1.0" ?><!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd"><nvidia_smi_log>
<gpu><uuid>GPU-aa11</uuid><minor_number>N/A</minor_number><mig_mode><current_mig>Enabled</current_mig></mig_mode>
<mig_devices><mig_device><fb_memory_usage><used>5 MiB</used><free>5 MiB</free></fb_memory_usage></mig_device></mig_devices>
<utilization><gpu_util>N/A</gpu_util></utilization><fb_memory_usage><used>Insufficient Permissions</used></fb_memory_usage></gpu>
<gpu><uuid>GPU-bb22</uuid><processes>
<process_info><pid>7</pid><type>G</type><used_memory>N/A</used_memory></process_info>
<process_info><pid>8</pid><type>C+G</type><used_memory>3 MiB</used_memory></process_info>
<process_info><pid>N/A</pid></process_info></processes></gpu>
<gpu><uuid>GPU-cc33</uuid><processes>N/A</processes></gpu></nvidia_smi_log>`

func TestWhatAReportLeavesOutIsUnmeasured(t *testing.T) {
	devices, err := parseReport([]byte(threeGPUs))
	check(t, err)
	if d := devices[0]; !d.MIG || d.Utilization != api.Unmeasured || d.MemoryPercent != api.Unmeasured || d.MemoryBytes != 0 {
		t.Errorf("got %+v", d)
	}
	if got := devices[1].Processes; !slices.Equal(got, []Process{{7, api.Unmeasured, true}, {8, 3 << 20, false}}) {
		t.Errorf("got %+v", got)
	}
}

func TestAReportThatIsCutOffIsAnError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if devices, err := parseReport([]byte(threeGPUs[:rapid.IntRange(0, len(threeGPUs)-1).Draw(t, "end")])); err == nil {
			t.Fatal(devices)
		}
	})
}

func TestVisibleDevicesAreThoseOfCUDA(t *testing.T) {
	devices, err := parseReport([]byte(threeGPUs))
	check(t, err)
	for value, want := range map[string]string{"2, 0": "[2 0]", "GPU-bb": "[1]", "": "[]", "-1": "[]", "0,2,-1,1": "[0 2]", "1,GPU-bb22": "[1]", "MIG-aa": "[]"} {
		if got := indexes(Visible(devices, value)); fmt.Sprint(got) != want {
			t.Errorf("%q: got %v", value, got)
		}
	}
}

func TestPmonIsReadWhateverItsColumns(t *testing.T) {
	headers := []string{"gpu pid type sm mem enc dec", "gpu pid type sm mem enc dec jpg ofa", "gpu pid type fb ccpm sm mem", "Date Time gpu pid type sm"}
	rapid.Check(t, func(t *rapid.T) {
		columns := strings.Fields(rapid.SampledFrom(headers).Draw(t, "header"))
		table := "#" + rapid.StringMatching(` ?`).Draw(t, "gap") + strings.Join(columns, "   ") + " command \n# Idx # C/G % name\n"
		var want []Load
		for range rapid.IntRange(0, 5).Draw(t, "rows") {
			load := Load{rapid.IntRange(0, 15).Draw(t, "gpu"), rapid.IntRange(-1, 1<<22).Draw(t, "pid"), float64(rapid.IntRange(-1, 100).Draw(t, "sm"))}
			cells := map[string]any{"gpu": load.Device, "pid": load.PID, "sm": load.Utilization, "type": "C+G"}
			for _, column := range columns {
				table += "  " + strings.NewReplacer("-1", "-", "<nil>", "7").Replace(fmt.Sprint(cells[column]))
			}
			if table += " python train.py\n"; load.PID > 0 {
				want = append(want, load)
			}
		}
		if got, err := ParsePmon([]byte(table)); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%s\ngave %v, %v", table, got, err)
		}
	})
}

func TestTheStandInFollowsItsProcesses(t *testing.T) {
	tool, err := nvidiatest.Install(t.TempDir(), 10)
	check(t, err)
	ask := func(args []string) []byte {
		command := exec.Command(tool.Path(), args...)
		command.Env = []string{"PATH="}
		output, _ := command.Output()
		return output
	}
	expect := func(percent float64, mebibytes int64, loads ...Load) {
		t.Helper()
		devices, err := parseReport(ask(reportArgs()))
		check(t, err)
		if d := devices[9]; d.Utilization != percent || d.MemoryBytes != mebibytes<<20 || d.UUID != tool.UUID(9) || len(d.Processes) != len(loads) {
			t.Errorf("got %+v", d)
		}
		if got, err := ParsePmon(ask(PmonArgs(devices[8:]))); err != nil || !slices.Equal(got, loads) {
			t.Errorf("got %v, %v", got, err)
		}
	}
	worker := exec.CommandContext(t.Context(), "sleep", "60")
	check(t, worker.Start())
	pid := worker.Process.Pid
	check(t, tool.Set(nvidiatest.Load{Device: 9, Utilization: 60, MemoryMB: 100, PID: pid}))
	check(t, os.WriteFile(tool.Dir+"/loads/other", []byte(tool.UUID(9)+" 5 10\n"), 0o644))
	expect(65, 110, Load{9, pid, 60})

	check(t, worker.Process.Signal(syscall.SIGSTOP))
	_, err = syscall.Wait4(pid, nil, syscall.WUNTRACED, nil)
	check(t, err)
	expect(5, 110, Load{9, pid, api.Unmeasured})

	check(t, worker.Process.Kill())
	_ = worker.Wait()
	expect(5, 10)

	check(t, tool.Break(nvidiatest.NoPmon))
	if loads, err := ParsePmon(ask(PmonArgs([]Device{{}}))); err == nil {
		t.Errorf("an unsupported pmon gave %v", loads)
	}
	check(t, tool.Break(nvidiatest.Fail))
	if devices, err := parseReport(ask(reportArgs())); err == nil || len(tool.Calls()) != 8 {
		t.Errorf("got %v after %q", devices, tool.Calls())
	}
}
