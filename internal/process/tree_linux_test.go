package process

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// start runs a script in a group of its own, and returns once it has printed a line.
func start(t *testing.T, shell, script string) (pid int) {
	t.Helper()
	command := exec.Command(shell, "-c", script)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		t.Error(err)
		return 0
	}
	t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		_ = command.Wait()
	})
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		t.Error(err)
	}
	return command.Process.Pid
}

func idsOf(all []Info) (ids []int) {
	for _, p := range all {
		ids = append(ids, p.PID)
	}
	slices.Sort(ids)
	return ids
}

func scan(root int) []int { return idsOf(Family(func(p Info) bool { return p.PID == root })) }

func TestAWalkFindsWhatAScanDoes(t *testing.T) {
	// So many that their list does not fit in one read.
	root := start(t, "sh", `for i in $(seq 150); do sleep 60 & done; sh -c 'sleep 60 & echo ready; wait' & wait`)
	tree, whole := walk(root)
	if _, err := os.Stat("/proc/thread-self/children"); whole != (err == nil) {
		t.Fatalf("the walk is whole: %t, but the kernel's list gives %v", whole, err)
	} else if !whole {
		tree = Tree(root)
	}
	if got, want := idsOf(tree), scan(root); len(got) != 153 || !slices.Equal(got, want) {
		t.Errorf("got %d: %v, want %v", len(got), got, want)
	}
	for i, p := range tree[1:] {
		if !slices.Contains(idsOf(tree[:i+1]), p.Parent) {
			t.Errorf("%d comes before its parent", p.PID)
		}
	}
}

func TestAFamilyWithinATreeHasDescendantsAndNoStrangers(t *testing.T) {
	root := start(t, "sh", `sh -c 'sleep 60 & echo ready; wait' & wait`)
	stranger := start(t, "sh", "echo ready; exec sleep 60")
	got := idsOf(FamilyWithin(root, func(p Info) bool { return p.Parent == root || p.PID == stranger }))
	if want := slices.DeleteFunc(scan(root), func(pid int) bool { return pid == root }); len(got) != 2 || !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestATreeLosesNobodyWhileOthersComeAndGo(t *testing.T) {
	list := filepath.Join(t.TempDir(), "lasting")
	root := start(t, "sh", `for i in $(seq 20); do sleep 0.$i & sleep 60 & echo $! >>`+list+`; done; echo ready; while :; do /bin/true; done`)
	lasting, _ := os.ReadFile(list)
	for range 30 {
		found := idsOf(Tree(root))
		for _, word := range strings.Fields(string(lasting)) {
			if pid, _ := strconv.Atoi(word); !slices.Contains(found, pid) {
				t.Fatalf("%d is not among %v", pid, found)
			}
		}
	}
	if count := len(strings.Fields(string(lasting))); count != 20 {
		t.Errorf("looked for %d processes", count)
	}
}

func TestChildrenAreFoundWhicheverThreadStartedThem(t *testing.T) {
	started, release := make(chan int), make(chan struct{})
	var want []int
	for range 4 {
		go func() {
			runtime.LockOSThread() // so the thread ends with the goroutine
			started <- start(t, "sh", "echo ready; exec sleep 60")
			<-release
		}()
		want = append(want, <-started)
	}
	want = append(want, start(t, "sh", "echo to be reaped"))
	slices.Sort(want)
	for round := range 40 {
		if got := slices.Sorted(Children()); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		if round%10 == 5 {
			release <- struct{}{}
		}
	}
}

func TestAProcessIsDescribedWhateverItsName(t *testing.T) {
	shell := filepath.Join(t.TempDir(), "a) Z 1 (\n b")
	if err := os.Symlink("/bin/sh", shell); err != nil {
		t.Fatal(err)
	}
	pid := start(t, shell, "echo ready; kill -STOP $$")
	var found []Info
	for began := time.Now(); time.Since(began) < 20*time.Second; time.Sleep(time.Millisecond) {
		if found = Describe(slices.Values([]int{pid, 1 << 30})); len(found) != 1 || found[0].Stopped {
			break
		}
	}
	if len(found) != 1 || !found[0].Stopped || found[0].Parent != os.Getpid() || found[0].Resident <= 0 || found[0].Virtual < found[0].Resident {
		t.Errorf("got %+v", found)
	}
}
