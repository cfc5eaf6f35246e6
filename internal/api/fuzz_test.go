package api

import (
	"strings"
	"testing"
)

func FuzzDiagnostics(f *testing.F) {
	f.Add("worker:0 failed\nhistory: not this", "hdfs://nn/history/application_1_0001")
	f.Fuzz(func(t *testing.T, summary, uri string) {
		if uri == "" || strings.Contains(uri, "\n") {
			return
		}
		if gotSummary, gotURI := SplitDiagnostics(JoinDiagnostics(summary, uri)); gotSummary != strings.TrimSpace(summary) || gotURI != uri {
			t.Errorf("they are read back as %q and %q", gotSummary, gotURI)
		}
	})
}

func FuzzStderr(f *testing.F) {
	for _, seed := range []string{
		"[rank1]: Traceback (most recent call last):\n[rank1]:   File \"a.py\", line 1\n[rank1]: RuntimeError: CUDA error: out of memory\nmore\n[rank0]: OSError: Connection reset by peer\n",
		"failed (exitcode: -9) local_rank: 0\nTraceback (most recent call last):\ntorch.distributed.elastic.multiprocessing.errors.ChildFailedError: \n",
		"KeyError: 1\n\nThe above exception was the direct cause\nImportError: libcudnn.so.9: cannot open\nterminate called after\nframe #0: a\n 5%|\r10%|",
		"Exception ignored in\nValueError\nDuring handling of the above exception\nModuleNotFoundError: No module named 'a'\nsubprocess.CalledProcessError: 1",
	} {
		f.Add(seed, uint8(4))
	}
	f.Fuzz(func(t *testing.T, stderr string, n uint8) {
		words, shown := ReadStderr(stderr, int(n))
		if brief, _ := ReadStderr(stderr, 0); brief != words {
			t.Errorf("it says %+v, and %+v if no line is shown", words, brief)
		}
		if len(shown) > len(stderr) || (shown != "" && strings.Count(shown, "\n") >= int(n)) {
			t.Errorf("%q is more than %d lines", shown, n)
		}
		for line := range strings.SplitSeq(shown, "\n") {
			if !strings.Contains(stderr, line) {
				t.Errorf("%q was never printed", line)
			}
		}
	})
}
