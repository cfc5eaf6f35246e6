//go:build device

package e2e

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"tony/internal/process"
)

// startTask submits one local worker, and returns the first line that it prints, as a number.
func startTask(b *testing.B, env []string, gpus int, script string) (*exec.Cmd, int64) {
	submit := exec.Command(binary, "submit", "--local", "--workers", "1", "--gpus", strconv.Itoa(gpus), "--executes", script)
	submit.Env = env
	stdout, err := submit.StdoutPipe()
	if err == nil {
		err = submit.Start()
	}
	if err != nil {
		b.Fatal(err)
	}
	line, _ := bufio.NewReader(stdout).ReadString('\n')
	number, err := strconv.ParseInt(strings.TrimSpace(strings.TrimPrefix(line, "[worker:0]")), 10, 64)
	if err != nil {
		b.Fatal(err)
	}
	return submit, number
}

// BenchmarkDeviceLaunch times a local job from the command to its task's first instruction, with a GPU and without in turn.
func BenchmarkDeviceLaunch(b *testing.B) {
	env := deviceVariables(b, firstCard(b))
	var spent [2]time.Duration
	for b.Loop() {
		for gpus := range spent {
			began := time.Now()
			submit, noted := startTask(b, env, gpus, "date +%s%N")
			spent[gpus] += time.Unix(0, noted).Sub(began)
			if err := submit.Wait(); err != nil {
				b.Fatal(err)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	for gpus, sum := range spent {
		b.ReportMetric(sum.Seconds()*1000/float64(b.N), fmt.Sprint("ms/", gpus, "-GPUs"))
	}
}

// BenchmarkDeviceIdleExecutor weighs the executor of a sleeping task, and all that it runs, with a GPU and without at once.
func BenchmarkDeviceIdleExecutor(b *testing.B) {
	const settle, span = 3 * time.Second, 30 * time.Second
	env := deviceVariables(b, firstCard(b))
	var executors [2]int
	for gpus := range executors {
		submit, pid := startTask(b, env, gpus, "echo $PPID; exec sleep 3600")
		b.Cleanup(func() {
			_ = submit.Process.Signal(os.Interrupt)
			_ = submit.Wait()
		})
		executors[gpus] = int(pid)
	}
	weigh := func() (totals [2]process.Info) {
		for gpus, executor := range executors {
			for _, p := range process.Family(func(p process.Info) bool { return p.PID == executor }) {
				totals[gpus].CPU, totals[gpus].Resident = totals[gpus].CPU+p.CPU, totals[gpus].Resident+p.Resident
			}
		}
		return totals
	}
	time.Sleep(settle)
	before := weigh()
	for b.Loop() {
		time.Sleep(span)
	}
	b.ReportMetric(0, "ns/op")
	for gpus, after := range weigh() {
		b.ReportMetric(100*(after.CPU-before[gpus].CPU).Seconds()/b.Elapsed().Seconds(), fmt.Sprint("core-percent/", gpus, "-GPUs"))
		b.ReportMetric(float64(after.Resident)/1e6, fmt.Sprint("MB/", gpus, "-GPUs"))
	}
}
