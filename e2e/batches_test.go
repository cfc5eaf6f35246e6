package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"tony/e2e/lab"
	"tony/internal/hadoopauth"
	"tony/yarnrpc"
)

func TestNodesTakeBatches(t *testing.T) {
	t.Parallel()
	takesBatches(t, cluster(t))
}

// takesBatches starts and stops five containers, so that some share a node, with calls as large as the master's largest.
func takesBatches(t *testing.T, on *lab.Cluster) {
	const count = 5
	_, _, tokenFile := borrowMaster(t, on)
	master, err := yarnrpc.NewMaster(on.Hadoop, tokenFile)
	check(t, err)
	defer master.Close()
	check(t, master.Register(t.Context(), "127.0.0.1", 1, ""))
	var granted []yarnrpc.Container
	asks := []yarnrpc.Ask{{ID: 1, Count: count, Resources: yarnrpc.Resources{MemoryMB: 1024, VCores: 1}}}
	eventually(t, "the ask is met", func() bool {
		allocation, err := master.Allocate(t.Context(), yarnrpc.Request{Asks: asks})
		check(t, err)
		asks, granted = nil, append(granted, allocation.Granted...)
		return len(granted) >= count
	})
	granted = granted[:count]

	dir, launches := t.TempDir(), make([]yarnrpc.Launch, count)
	for i := range launches {
		credentials := hadoopauth.Credentials{}.Clone()
		credentials.Secrets["ballast"] = make([]byte, []int{100, 4 << 20, 300 << 10, 100, 100}[i])
		_, _ = rand.Read(credentials.Secrets["ballast"])
		launches[i] = yarnrpc.Launch{Command: fmt.Sprintf("echo $$ >%s/%d; exec sleep 600", dir, i), Credentials: credentials.Marshal()}
	}
	// The node refuses the first as a repeat, which counts as started, and never hears of the last.
	check(t, master.Start(t.Context(), granted[0], launches[0]))
	launches[count-1].Files = []yarnrpc.File{{Name: "$bad"}}
	for i, err := range master.StartAll(t.Context(), granted, launches) {
		if (err != nil) != (i == count-1) {
			t.Fatalf("start %d gave %v", i, err)
		}
	}
	pids := make([]int, count-1)
	for i := range pids {
		eventually(t, "each container runs", func() bool {
			text, _ := os.ReadFile(filepath.Join(dir, strconv.Itoa(i)))
			pids[i], _ = strconv.Atoi(strings.TrimSpace(string(text)))
			return pids[i] > 0
		})
	}
	results := 0
	master.StopAll(t.Context(), granted, func(i int, err error) {
		if results++; i == count-1 && (err == nil || !strings.Contains(err.Error(), "is not handled by")) {
			t.Errorf("stopping a container that never started gave %v", err)
		} else if i < count-1 && (err != nil || syscall.Kill(pids[i], 0) == nil) {
			t.Errorf("stop %d gave %v, or its process lives", i, err)
		}
	})
	if results != count {
		t.Errorf("%d stops gave %d results", count, results)
	}
}
