package api

import (
	"regexp"
	"strings"
)

// A crash takes its peers down with it, and they can be quicker to exit. Their last words tell them apart.
var (
	victimSigns = regexp.MustCompile(`(?i)connection ?(reset|closed|refused|aborted)|broken ?pipe|closed by (remote )?peer|remote process exited|socket closed`)
	// raised matches the last line of a Python traceback, with the prefix that PyTorch may add.
	raised = regexp.MustCompile(`(?m)^(\[rank\d+\]: *)?[\w.]*(Error|Exception)(:|$)`)
)

// LostPeer reports whether the command seems to have died of another's death.
func (e Exit) LostPeer() bool { return victimSigns.MatchString(e.lastLines()) }

// BrokenDevice reports whether the command died of a fault in a GPU, which is the node's and not the job's.
func (e Exit) BrokenDevice() bool {
	last := strings.ToLower(e.lastLines())
	return e.Code != 0 && (strings.Contains(last, "uncorrectable ecc error") || strings.Contains(last, "fallen off the bus"))
}

// Raised reports whether the command ended in an error of its own, even if it was stopped before it could exit.
func (e Exit) Raised() bool { return e.Code != 0 && raised.MatchString(e.lastLines()) && !e.LostPeer() }

// lastLines returns the part of stderr that says how a command died, without earlier warnings.
func (e Exit) lastLines() string {
	lines := strings.Split(strings.TrimRight(e.Stderr, "\n"), "\n")
	return strings.Join(lines[max(0, len(lines)-5):], "\n")
}
