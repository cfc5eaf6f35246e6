package e2e

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"tony/e2e/lab"
)

// The client, the master and each executor all pay for what any package does as the program starts.
func TestPackagesDoLittleAsTheProgramStarts(t *testing.T) {
	const eachOfOurs, all = 16 << 10, 1280 << 10
	c := localUser(t).with("GODEBUG=inittrace=1").spawn(binary, "version").exits(0)
	total := 0
	for _, line := range regexp.MustCompile(`(?m)^init (\S+) .* (\d+) bytes`).FindAllStringSubmatch(c.stderr.String(), -1) {
		name := line[1]
		bytes, _ := strconv.Atoi(line[2])
		// Generated messages register themselves.
		if total += bytes; strings.HasPrefix(name, "tony/") && name != "tony/internal/pb" && bytes > eachOfOurs {
			t.Errorf("%s allocates %d bytes; use lazyregexp or sync.OnceValue", name, bytes)
		}
	}
	if total == 0 || total > all {
		c.fail("packages allocate %d bytes, and may have %d", total, all)
	}
}

func TestAnIdleJobGivesBackWhatItsLaunchTook(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux runs YARN's nodes")
	}
	t.Parallel()
	c := localUser(t).start("submit", "--workers", "1", "--", "sh", "-c", "echo running; exec sleep 60")
	c.prints("running")
	var checked []string
	for _, p := range processesOf(c.id()) {
		if part := lab.FirstArgument(p.PID); part == "executor" || part == "appmaster" {
			eventually(t, part+" is down to two thirds of its peak", func() bool {
				status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID))
				_, figures, _ := strings.Cut(string(status), "VmHWM:")
				var peak, now int
				_, err := fmt.Sscanf(figures, "%d kB\nVmRSS: %d kB", &peak, &now)
				return err == nil && now < peak*2/3
			})
			checked = append(checked, part)
		}
	}
	if len(checked) != 2 {
		t.Errorf("found only %v", checked)
	}
}
