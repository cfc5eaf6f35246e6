package taskexecutor

import (
	"encoding/json"
	"fmt"
	"os"
	"syscall"

	"tony/internal/api"
)

// stayVariable holds a stay as JSON. Only the lodger's executor sees it.
const stayVariable = "TONY_LODGER"

// stay is what a host tells the executor of a lodger. The two may be of different releases.
type stay struct {
	Name  string
	Guest bool
	// Tag is chosen by the host, which has to know the lodger's orphans from its own.
	Tag uint64
}

// stance is what a host wants of a guest's command. Each change is one byte on the lodger's stdin.
type stance byte

const (
	working stance = iota
	// probed is a pause that is too short to be worth a report.
	probed
	paused
)

func takeStay() (s stay, err error) {
	text, lodged := os.LookupEnv(stayVariable)
	if !lodged {
		return s, nil
	}
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return s, fmt.Errorf("%s: %w", stayVariable, err)
	}
	return s, os.Unsetenv(stayVariable)
}

// logName returns the name that one of this executor's files has in the log folder.
func (s stay) logName(file string) string {
	if s.Name == "" {
		return file
	}
	return api.LodgerLog(s.Name, file)
}

// obeyHost dies with the host, where the kernel does not see to that, and leaves the command to the watchdog.
func (e *executor) obeyHost() {
	for wishes := make([]byte, 64); ; {
		n, err := os.Stdin.Read(wishes)
		if err != nil {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
			return
		}
		e.stance.Set(stance(wishes[n-1]))
	}
}
