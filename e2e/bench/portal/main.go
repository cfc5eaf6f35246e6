// Command portal compares tony portal over a small history and a large one, and fails if it misses a target.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"tony/e2e/lab"
	"tony/internal/watch"
)

const (
	small, large = 1000, 100_000
	rounds       = 301
	maxRatio     = 2
	maxMB        = 300
)

// The first is the one with a target.
var requests = []struct{ name, path string }{
	{"List page", ""},
	{"Page 20", "?page=20"},
	{"One filter", "?queue=queue3"},
	{"Two filters", "?queue=queue3&state=FAILED"},
	{"Search, every job matching", "?q=resnet"},
	{"Search, one job matching", "?q=sweep-000777"},
	{"Usage of all time", "usage?days=400"},
	{"Job page", "jobs/application_1700000000000_0777"},
	{"List as JSON", "api/v1/jobs"},
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type portal struct {
	cmd *exec.Cmd
	url string
	// firstPage and indexed count from the start of the process.
	firstPage, indexed time.Duration
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "tony-bench-portal-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary, err := lab.Build(dir)
	if err != nil {
		return err
	}
	var portals [2]portal
	for i, jobs := range []int{small, large} {
		home, p := filepath.Join(dir, fmt.Sprint(jobs)), &portals[i]
		if err := writeHistory(filepath.Join(home, "history"), jobs); err != nil {
			return err
		}
		p.cmd = exec.CommandContext(ctx, binary, "portal", "--local", "--listen", "127.0.0.1:0")
		p.cmd.Env = []string{"TONY_HOME=" + home, "TONY_CONF_DIR=" + home}
		defer p.stop()
		if err := p.start(ctx, jobs); err != nil {
			return err
		}
	}
	return report(portals)
}

func (p *portal) start(ctx context.Context, jobs int) error {
	out, err := p.cmd.StdoutPipe()
	began := time.Now()
	if err := errors.Join(err, p.cmd.Start()); err != nil {
		return err
	}
	if _, err := fmt.Fscanln(bufio.NewReader(out), &p.url); err != nil {
		return fmt.Errorf("the portal printed no address: %w", err)
	}
	for {
		var list struct {
			Total    int
			Indexing bool
		}
		body, err := p.get("api/v1/jobs")
		if err := errors.Join(err, json.Unmarshal(body, &list), watch.Sleep(ctx, 20*time.Millisecond)); err != nil {
			return err
		}
		if p.indexed = time.Since(began); p.firstPage == 0 && list.Total >= 50 {
			p.firstPage = p.indexed
		}
		switch {
		case list.Indexing:
		case list.Total != jobs:
			return fmt.Errorf("the portal lists %d of %d jobs", list.Total, jobs)
		default:
			return nil
		}
	}
}

func (p *portal) stop() {
	if p.cmd.Process != nil {
		_ = p.cmd.Process.Signal(syscall.SIGTERM)
		_ = p.cmd.Wait()
	}
}

func (p *portal) get(path string) ([]byte, error) {
	response, err := http.Get(p.url + path)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("/%s answers %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}

func (p *portal) peakMB() (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kB float64
	_, scanErr := fmt.Sscan(rest, &kB)
	return kB * 1024 / 1e6, errors.Join(err, scanErr)
}

// compare asks the two in turn, so that they share whatever else the machine is doing. It gives medians in milliseconds.
func compare(portals [2]portal, path string) (medians [2]float64, _ error) {
	var times [2][]float64
	for range rounds {
		for i, p := range portals {
			began := time.Now()
			if _, err := p.get(path); err != nil {
				return medians, err
			}
			times[i] = append(times[i], time.Since(began).Seconds()*1000)
		}
	}
	for i := range times {
		medians[i] = slices.Sorted(slices.Values(times[i]))[rounds/2]
	}
	return medians, nil
}

func report(portals [2]portal) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	line := func(name, unit string, a, b float64) {
		fmt.Fprintf(table, "%s\t%.2f %s\t%.2f %[3]s\t%.2[5]f\n", name, a, unit, b, b/a)
	}
	fmt.Fprintf(table, "Measure\t%d jobs\t%d jobs\tRatio\n", small, large)
	var missed error
	for i, request := range requests {
		ms, err := compare(portals, request.path)
		if err != nil {
			return err
		}
		if line(request.name, "ms", ms[0], ms[1]); i == 0 && ms[1] > maxRatio*ms[0] {
			missed = fmt.Errorf("the list page takes more than %d times as long", maxRatio)
		}
	}
	line("Start to a full first page", "s", portals[0].firstPage.Seconds(), portals[1].firstPage.Seconds())
	line("Start to every job listed", "s", portals[0].indexed.Seconds(), portals[1].indexed.Seconds())
	less, lessErr := portals[0].peakMB()
	more, moreErr := portals[1].peakMB()
	if line("Peak resident memory", "MB", less, more); more > maxMB {
		missed = errors.Join(missed, fmt.Errorf("the portal takes more than %d MB", maxMB))
	}
	return errors.Join(lessErr, moreErr, missed)
}
