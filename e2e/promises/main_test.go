package promises

import (
	"bufio"
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tony/e2e/lab"
)

var (
	binary = flag.String("tony", "", "the absolute `path` of a binary to use, in place of a new build")
	update = flag.Bool("update", false, "add what is new to the lists")
)

func TestMain(m *testing.M) {
	flag.Parse()
	dir, err := os.MkdirTemp("", "tony-promises-")
	if err == nil {
		defer os.RemoveAll(dir)
	}
	if err == nil && *binary == "" {
		*binary, err = lab.Build(dir)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// user runs tony in a folder, with its "home" as $TONY_HOME and nothing of the machine's.
type user struct {
	t   *testing.T
	dir string
	env []string
}

func newUser(t *testing.T, dir string) *user {
	return &user{t, dir, []string{
		"PATH=" + filepath.Join(dir, "bin") + ":/usr/bin:/bin", "HOME=" + dir, "TONY_HOME=" + filepath.Join(dir, "home"), "HADOOP_USER_NAME=alice", "TZ=UTC",
	}}
}

func (u *user) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	u.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, *binary, args...)
	cmd.Dir, cmd.Env = u.dir, u.env
	return cmd
}

// tony returns stdout. A job may fail, but the request must not be refused.
func (u *user) tony(args ...string) string {
	u.t.Helper()
	var stderr bytes.Buffer
	cmd := u.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil && cmd.ProcessState.ExitCode() != 255 {
		u.t.Fatalf("tony %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

// detach starts a job that lasts no longer than the test.
func (u *user) detach(where []string, args ...string) (id string) {
	u.t.Helper()
	id = strings.TrimSpace(u.tony(append(append([]string{"submit", "--detach"}, where...), args...)...))
	u.t.Cleanup(func() { _ = u.command(append([]string{"kill", "--force", id}, where...)...).Run() }) // it may have ended
	return id
}

var local = []string{"--local"}

// portal returns its address, with no slash at the end, once it has read the history.
func (u *user) portal() string {
	cmd := u.command("portal", "--local", "--read-only", "--listen", "0")
	stdout, err := cmd.StdoutPipe()
	check(u.t, err)
	check(u.t, cmd.Start())
	u.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	check(u.t, err)
	address := strings.TrimRight(line, "/\n")
	await(u.t, "the portal's first scan", func() bool { return !strings.Contains(get(u.t, address+"/api/v1/jobs"), `"indexing":true`) })
	return address
}

func get(t *testing.T, url string) string {
	t.Helper()
	body, err := fetch(url)
	check(t, err)
	return body
}

func fetch(url string) (string, error) {
	response, err := (&http.Client{Timeout: time.Minute}).Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", url, response.Status)
	}
	return string(body), err
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(text), 0o755))
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	check(t, err)
	return string(out)
}
