// Command soak runs a job with steady output on the cluster that `make cluster` started, looks at it as a user would,
// and fails unless its master, its executors, its client and the portal stay flat in memory, descriptors and goroutines.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"tony/e2e/lab"
	"tony/internal/process"
	"tony/internal/watch"
)

const (
	workers        = 2
	linesPerSecond = 50
	visits         = 120

	trainer = `import sys, time
rate, seconds, began = int(sys.argv[1]), int(sys.argv[2]), time.monotonic()
for step in range(rate * seconds):
    print(f"step {step} loss {1 / (step + 1):.6f}", "." * 60, flush=True)
    time.sleep(max(0, began + step / rate - time.monotonic()))`
)

func main() {
	binary := flag.String("tony", "", "the `path` of a tony that has its symbols")
	length := flag.Duration("for", time.Hour, "how long the job runs")
	local := flag.Bool("local", false, "run the job on this machine, without Hadoop")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, &session{binary: *binary, local: *local}, *length)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "FAILED:", err)
		os.Exit(1)
	}
}

// session is a job and a portal, with the processes that show them.
type session struct {
	binary, id, portalURL string
	local                 bool
	client, portal        *exec.Cmd
}

func (s *session) command(ctx context.Context, args []string) *exec.Cmd {
	return exec.CommandContext(ctx, s.binary, slices.Insert(args, 1, fmt.Sprint("--local=", s.local))...)
}

func run(ctx context.Context, s *session, length time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, length+10*time.Minute)
	defer cancel()
	goroutines, err := findGoroutineTable(s.binary)
	if err != nil {
		return err
	}
	if s.portal, s.portalURL, _, err = s.start(ctx, "http://", "portal", "--listen", "0"); err != nil {
		return err
	}
	defer func() { cancel(); _ = s.portal.Wait() }() // an interrupt is how it ends
	// The job outlasts the last visit.
	seconds := int((length + time.Minute).Seconds())
	var output *bufio.Scanner
	s.client, s.id, output, err = s.start(ctx, "application_", "submit", "--name", "soak", "--workers", strconv.Itoa(workers), "--",
		"python3", "-c", trainer, strconv.Itoa(linesPerSecond), strconv.Itoa(seconds))
	if err != nil {
		return err
	}
	lines := 0
	running, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for output.Scan() {
			if !strings.HasPrefix(output.Text(), "[worker:") {
				fmt.Println(output.Text())
			} else if lines++; lines == 1 {
				close(running)
			}
		}
	}()
	select {
	case <-running:
	case <-ended:
	}
	readings := map[string][]reading{}
	began := time.Now()
	for visit := 1; visit <= visits && err == nil; visit++ {
		if err = watch.Sleep(ctx, time.Until(began.Add(length*time.Duration(visit)/visits))); err != nil {
			break
		}
		for name, pid := range s.processes() {
			readings[name] = append(readings[name], read(pid, goroutines))
		}
		err = s.visit(ctx)
	}
	if err != nil {
		cancel()
	}
	<-ended
	if want := workers * linesPerSecond * seconds; err == nil && lines != want {
		err = fmt.Errorf("submit showed %d lines of %d", lines, want)
	}
	fmt.Printf("%s showed %d lines in %s.\n", s.id, lines, time.Since(began).Round(time.Second))
	return errors.Join(err, s.client.Wait(), judge(os.Stdout, readings))
}

// start returns the first line of a command's that has the prefix, and the lines after it.
func (s *session) start(ctx context.Context, prefix string, args ...string) (*exec.Cmd, string, *bufio.Scanner, error) {
	cmd := s.command(ctx, args)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	output, err := cmd.StdoutPipe()
	if err == nil {
		cmd.Stderr = cmd.Stdout
		err = cmd.Start()
	}
	if err != nil {
		return nil, "", nil, err
	}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if fmt.Println(lines.Text()); strings.HasPrefix(lines.Text(), prefix) {
			return cmd, lines.Text(), lines, nil
		}
	}
	return nil, "", nil, errors.Join(fmt.Errorf("tony %s ended early", args[0]), cmd.Wait())
}

// visit opens and closes each kind of connection, since that is where leaks come from.
func (s *session) visit(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for _, args := range [][]string{{"status", s.id}, {"top", s.id}, {"logs", "--tail", "10", s.id}, {"exec", s.id, "worker:1", "--", "true"}} {
		if out, err := s.command(ctx, args).CombinedOutput(); err != nil {
			return fmt.Errorf("tony %s: %w: %s", args[0], err, out)
		}
	}
	for _, route := range []string{"/", "/jobs/" + s.id, "/logs/" + s.id, "/api/v1/jobs/" + s.id + "/series", "/metrics"} {
		if err := fetch(ctx, strings.TrimSuffix(s.portalURL, "/")+route); err != nil {
			return err
		}
	}
	return nil
}

func fetch(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// processes finds the job's by the number that each has in its container's name, or in the path of its plan.
func (s *session) processes() map[string]int {
	found := map[string]int{"client": s.client.Process.Pid, "portal": s.portal.Process.Pid}
	number := strings.TrimPrefix(s.id, "application")
	for _, p := range process.Family(func(p process.Info) bool {
		return strings.Contains(lab.Variable(p.PID, "CONTAINER_ID"), number+"_") || slices.ContainsFunc(lab.CommandLine(p.PID), func(word string) bool { return strings.Contains(word, s.id+"/") })
	}) {
		switch lab.FirstArgument(p.PID) {
		case "appmaster":
			found["master"] = p.PID
		case "executor":
			container := lab.Variable(p.PID, "CONTAINER_ID")
			found["executor "+container[strings.LastIndex(container, "_")+1:]] = p.PID
		}
	}
	return found
}
