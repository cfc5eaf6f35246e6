package nvidia

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"tony/internal/api"
	"tony/internal/nvidia/nvidiatest"
)

const twoIdentities = `00000000:2B:00.0, GPU-aa11, Disabled, Large Card 80GB
00000000:C4:00.0, GPU-bb22, Enabled, Split Card, Rev 2
`

// twoFigures has a recent driver's shape for the first device, and an older one's for the second.
const twoFigures = `
==============NVSMI LOG==============

Timestamp                                 : Mon Jan  5 09:00:00 2026
Attached GPUs                             : 2
GPU 00000000:2B:00.0
    FB Memory Usage
        Total                             : 80400 MiB
        Reserved                          : 400 MiB
        Used                              : 20000 MiB
        Free                              : 60000 MiB
    BAR1 Memory Usage
        Total                             : 1000 MiB
        Used                              : 10 MiB
        Free                              : 990 MiB
    Conf Compute Protected Memory Usage
        Total                             : 0 MiB
        Used                              : 0 MiB
        Free                              : 0 MiB
    Utilization
        GPU                               : 83 %
        Memory                            : 40 %
    GPU Utilization Samples
        Duration                          : 14.00 sec
        Avg                               : 12 %
    Processes
        GPU instance ID                   : N/A
        Compute instance ID               : N/A
        Process ID                        : 71
            Type                          : C
            Name                          : ray::Worker : step
            Used GPU Memory               : 19900 MiB
        GPU instance ID                   : N/A
        Compute instance ID               : N/A
        Process ID                        : 72
            Type                          : G
            Name                          : 
            Used GPU Memory               : N/A

GPU 00000000:C4:00.0
    FB Memory Usage
        Total                             : Insufficient Permissions
        Used                              : Insufficient Permissions
        Free                              : Insufficient Permissions
    BAR1 Memory Usage
        Used                              : N/A
        Free                              : N/A
    Utilization
        Gpu                               : N/A
    Processes                             : None

`

func TestTheBriefAnswersAreRead(t *testing.T) {
	want := []Device{{
		GPU:  api.GPU{Name: "Large Card 80GB", Utilization: 83, MemoryBytes: 20000 << 20, MemoryTotalBytes: 80400 << 20, MemoryPercent: 25, BAR1Percent: 1},
		UUID: "GPU-aa11", Processes: []Process{{71, 19900 << 20, false}, {72, api.Unmeasured, true}},
	}, {
		GPU:  api.GPU{Index: 1, Name: "Split Card, Rev 2", Utilization: api.Unmeasured, MemoryPercent: api.Unmeasured, BAR1Percent: api.Unmeasured},
		UUID: "GPU-bb22", MIG: true,
	}}
	if diff := cmp.Diff(want, parseFigures([]byte(twoFigures), parseIdentities([]byte(twoIdentities)))); diff != "" {
		t.Error(diff)
	}
}

func TestBriefAnswersThatAreCutOffGiveNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		answers := []string{twoIdentities, twoFigures}
		cut := &answers[rapid.IntRange(0, 1).Draw(t, "answer")]
		*cut = (*cut)[:rapid.IntRange(0, len(*cut)-1).Draw(t, "end")]
		if devices := parseFigures([]byte(answers[1]), parseIdentities([]byte(answers[0]))); devices != nil {
			t.Fatal(devices)
		}
	})
}

func TestBriefAnswersInOtherWordsGiveNothing(t *testing.T) {
	for _, word := range []string{"2B:00", "FB Memory", "BAR1", "Gpu ", "Processes"} {
		if devices := parseFigures([]byte(strings.Replace(twoFigures, word, "Other", 1)), parseIdentities([]byte(twoIdentities))); devices != nil {
			t.Errorf("without %s, got %v", word, devices)
		}
	}
}

func TestTheFullReportIsOnlyAFallback(t *testing.T) {
	tool, err := nvidiatest.Install(t.TempDir(), 2)
	check(t, err)
	check(t, tool.Set(nvidiatest.Load{Device: 1, Utilization: 30, MemoryMB: 500, PID: 1}))
	ask := func(args []string) ([]byte, error) { return run(t.Context(), tool.Path(), args) }
	report, err := ask(reportArgs())
	check(t, err)
	want, err := parseReport(report)
	check(t, err)
	const identities, figures, full = "--query-gpu", "-q", "-x"
	reads := func(r *Reader, fault nvidiatest.Fault, calls ...string) {
		t.Helper()
		check(t, tool.Break(fault))
		before := len(tool.Calls())
		devices, err := r.Read(ask)
		if diff := cmp.Diff(want, devices); (err != nil) != (fault == nvidiatest.Fail) || (err == nil && diff != "") {
			t.Error(err, diff)
		}
		if got := slices.Sorted(slices.Values(tool.Calls()[before:])); !slices.EqualFunc(got, calls, strings.HasPrefix) {
			t.Errorf("it asked %q, want %q", got, calls)
		}
	}
	var recent, old Reader
	reads(&recent, nvidiatest.Fail, identities, figures, full)
	reads(&recent, nvidiatest.Healthy, identities, figures)
	reads(&recent, nvidiatest.Healthy, figures)
	reads(&recent, nvidiatest.Fail, figures, full)
	reads(&recent, nvidiatest.OldDriver, identities, figures, full)
	reads(&recent, nvidiatest.Healthy, identities, figures)

	reads(&old, nvidiatest.OldDriver, identities, figures, full)
	reads(&old, nvidiatest.OldDriver, full)
}

func TestASilentToolIsNotWaitedForTwice(t *testing.T) {
	silence := errors.New("no answer")
	_, err := new(Reader).Read(func(args []string) ([]byte, error) {
		if slices.Equal(args, reportArgs()) {
			t.Error("it asked for the full report too")
		}
		return nil, silence
	})
	if !errors.Is(err, silence) {
		t.Error(err)
	}
}
