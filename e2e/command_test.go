package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"tony/client"
	"tony/e2e/lab"
	"tony/internal/process"
	"tony/internal/watch"
)

// patience bounds every wait. Only a failing test meets it.
const patience = 3 * time.Minute

// user runs tony in one place: on this machine, or on the cluster.
type user struct {
	t     *testing.T
	env   []string
	flags []string
	// program and dir, if set, replace the tony under test and the working directory.
	program, dir string
	// stdout, if set, replaces the transcript.
	stdout *os.File
	stdin  io.Reader
	// extraTime adds to patience.
	extraTime time.Duration
}

func localUser(t *testing.T) user {
	return user{t: t, env: []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "TONY_HOME=" + t.TempDir()}, flags: []string{"--local"}}
}

// yarnUser has nothing on the PATH, and so no Java.
func yarnUser(t *testing.T) user {
	return user{t: t, env: []string{"PATH=" + t.TempDir(), "HADOOP_CONF_DIR=" + cluster(t).ConfDir, "HADOOP_USER_NAME=" + superuser(t)}}
}

func (u user) with(env ...string) user {
	u.env = append(slices.Clone(u.env), env...)
	return u
}

// everywhere runs a test in local mode and on YARN.
func everywhere(t *testing.T, test func(*testing.T, user)) {
	t.Parallel()
	for name, newUser := range map[string]func(*testing.T) user{"local": localUser, "yarn": yarnUser} {
		t.Run(name, func(t *testing.T) { test(t, newUser(t)) })
	}
}

// transcript collects one of a command's outputs.
type transcript struct{ watch.Value[[]byte] }

func (w *transcript) Write(p []byte) (int, error) {
	w.Update(func(text *[]byte) { *text = append(*text, p...) })
	return len(p), nil
}

func (w *transcript) String() string {
	text, _ := w.Get()
	return string(text)
}

type command struct {
	user           user
	cmd            *exec.Cmd
	stdout, stderr transcript
	// running ends with the process.
	running context.Context
}

func (u user) start(name string, args ...string) *command {
	u.t.Helper()
	return u.spawn(cmp.Or(u.program, binary), slices.Concat([]string{name}, u.flags, args)...)
}

// spawn starts any program.
func (u user) spawn(program string, args ...string) *command {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience+u.extraTime)
	c := &command{user: u, cmd: exec.CommandContext(ctx, program, args...)}
	c.cmd.Dir = u.dir
	c.cmd.Env, c.cmd.Stdout, c.cmd.Stderr = append(lab.RaceVariables(), u.env...), &c.stdout, &c.stderr
	c.cmd.Stdin = u.stdin
	if u.stdout != nil {
		c.cmd.Stdout = u.stdout
	}
	check(u.t, c.cmd.Start())
	var exited context.CancelFunc
	c.running, exited = context.WithCancel(context.Background())
	go func() {
		_ = c.cmd.Wait()
		cancel()
		exited()
	}()
	u.t.Cleanup(func() {
		_ = c.cmd.Process.Signal(os.Interrupt) // a test that failed half-way leaves no job
		<-c.running.Done()
	})
	return c
}

func (u user) run(status int, name string, args ...string) *command {
	u.t.Helper()
	return u.start(name, args...).exits(status)
}

func (c *command) fail(format string, args ...any) {
	c.user.t.Helper()
	out := c.stdout.String()
	c.user.t.Fatalf("%s\n%s\nstdout:\n%s\nstderr:\n%s", fmt.Sprintf(format, args...), c.cmd, out[max(0, len(out)-4000):], &c.stderr)
}

func (c *command) exits(status int) *command {
	c.user.t.Helper()
	if <-c.running.Done(); c.cmd.ProcessState.ExitCode() != status {
		c.fail("%s, want %d", c.cmd.ProcessState, status)
	}
	return c
}

// await waits for an output to match a pattern, and returns the pattern's last group.
func (c *command) await(output *transcript, pattern string) string {
	c.user.t.Helper()
	re := regexp.MustCompile("(?m)" + pattern)
	output.Wait(c.running, re.Match)
	match := re.FindStringSubmatch(output.String())
	if match == nil {
		c.fail("no output matches %s", pattern)
	}
	return match[len(match)-1]
}

func (c *command) prints(pattern string) string {
	c.user.t.Helper()
	return c.await(&c.stdout, pattern)
}

func (c *command) says(patterns ...string) {
	c.user.t.Helper()
	for _, pattern := range patterns {
		c.await(&c.stderr, pattern)
	}
}

// id is the first thing that submit says.
func (c *command) id() string {
	c.user.t.Helper()
	return c.await(&c.stderr, `\A(application_\d+_\d+)\n`)
}

func (c *command) pid(pattern string) int {
	c.user.t.Helper()
	pid, err := strconv.Atoi(c.prints(pattern))
	check(c.user.t, err)
	return pid
}

func (u user) status(id string) (s client.Status) {
	u.t.Helper()
	check(u.t, json.Unmarshal([]byte(u.run(0, "status", id, "--json").stdout.String()), &s))
	return s
}

// outline gives a job as "FAILED: worker:0 FAILED, ps:0 FINISHED".
func outline(s client.Status) string {
	var tasks []string
	for _, task := range s.Tasks {
		tasks = append(tasks, fmt.Sprintf("%s:%d %s", task.Role, task.Index, task.Status))
	}
	return s.State + ": " + strings.Join(tasks, ", ")
}

func (u user) expect(id, want string) client.Status {
	u.t.Helper()
	s := u.status(id)
	if got := outline(s); got != want {
		u.t.Errorf("status is %s, want %s\n%s", got, want, s.Diagnostics)
	}
	return s
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for began := time.Now(); !holds(); time.Sleep(watch.PollPause(time.Since(began))) {
		if time.Since(began) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func exists(path string) func() bool {
	return func() bool {
		_, err := os.Stat(path)
		return err == nil
	}
}

// processesOf finds a job's processes, which all carry its number in a variable or an argument.
func processesOf(id string) []process.Info {
	number := regexp.QuoteMeta(strings.TrimPrefix(id, "application"))
	mark := regexp.MustCompile(`\x00CONTAINER_ID=container(_e\d+)?` + number + `_|appmaster\x00--plan\x00.*` + number)
	return process.Family(func(p process.Info) bool {
		environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.PID))
		return mark.MatchString(strings.Join(lab.CommandLine(p.PID), "\x00") + "\x00" + string(environ))
	})
}

// leavesNothing waits for a job's processes to be gone, with those that have shed its marks.
func leavesNothing(t *testing.T, id string, pids ...int) {
	t.Helper()
	eventually(t, "no process of "+id+" is left", func() bool {
		return len(processesOf(id))+len(process.Family(func(p process.Info) bool { return slices.Contains(pids, p.PID) })) == 0
	})
}

// writeFiles makes a folder from pairs of name and content.
func writeFiles(t *testing.T, pairs ...string) string {
	dir := t.TempDir()
	for pair := range slices.Chunk(pairs, 2) {
		path := filepath.Join(dir, pair[0])
		check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		check(t, os.WriteFile(path, []byte(pair[1]), 0o644))
	}
	return dir
}
