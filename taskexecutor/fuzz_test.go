package taskexecutor

import (
	"slices"
	"strings"
	"testing"
)

func FuzzSweepArguments(f *testing.F) {
	f.Add(markerPrefix + "4000000000000000000 17 +2")
	f.Fuzz(func(t *testing.T, text string) {
		marker, sessions, err := ParseSweep(strings.Fields(text))
		if tag, _ := tagOf(marker); err == nil && (tag < minTag || !strings.HasPrefix(marker, markerPrefix) || slices.ContainsFunc(sessions, func(s int) bool { return s <= 1 })) {
			t.Errorf("%q and %v could match strangers", marker, sessions)
		}
	})
}

func FuzzStacksAndVariables(f *testing.F) {
	f.Add("Thread 0x1 " + abortHeading + "\n  File \"/w/lib/python3.12/a.py\", line 3 in f\n  File \"/w/b.py\", line ??? in <module>\n")
	f.Add("Process 7: python --token x\n\nThread 7 (idle): \"MainThread\"\n    C.f (/w/site-packages/torch/distributed/a.py:3)\n")
	f.Add("$A:${A}<CPS>${B:-<LOG_DIR>}{{A}}")
	f.Fuzz(func(t *testing.T, text string) {
		summary := summarise([]stack{{pid: 1, frames: abortedFrames(text)}, {pid: 2, frames: spiedFrames(withoutCommandLine(text))}}, nil, "/w")
		if strings.Count(summary, "\n") > maxStacks*(maxFrames+1) || len(summary) > maxStacks*maxFrames*5000 {
			t.Errorf("the summary is unbounded:\n%s", summary)
		}
		env := environment{"A": "$A"}
		if env.setExpanded([]string{"B=" + text}, "/logs"); len(env) != 2 || env["A"] != "$A" || (!strings.ContainsAny(text, "$<{") && env["B"] != text) {
			t.Errorf("the variables are %q", env)
		}
	})
}
