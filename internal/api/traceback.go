package api

import (
	"slices"
	"strings"
)

const tracebackStart = "Traceback (most recent call last)"

// link says how an error follows from the one before.
type link int

const (
	unrelated link = iota
	whileHandling
	causedBy
)

// thrown is a Python exception or a native abort, with all the lines up to the next one's traceback.
type thrown struct {
	lines []line
	link  link
	fatal bool
}

// wordy reports whether its message may have several lines. PyTorch marks each line of an uncaught
// exception with the rank, and nothing that the script prints.
func (t thrown) wordy() bool {
	first := t.lines[0]
	marked := strings.Contains(first.rank, "[rank") && len(t.lines) > 1 && t.lines[1].rank == first.rank
	return t.fatal || marked || grammar().wordy.MatchString(first.text)
}

// outlived reports whether the process went on working after it.
func (t thrown) outlived() bool {
	plain := len(slices.DeleteFunc(slices.Clone(t.lines[1:]), func(l line) bool { return !l.plain() }))
	return plain > maxSequel || (plain > 0 && !t.wordy())
}

func (t thrown) ending() ending {
	message := t.lines[:1]
	if t.wordy() {
		message = slices.DeleteFunc(slices.Clone(t.lines), func(l line) bool { return l.number != t.lines[0].number && grammar().log.MatchString(l.text) })
	}
	for message[len(message)-1].blank() {
		message = message[:len(message)-1]
	}
	return ending{message, joinLines(message, false)}
}

// findThrown leaves out the errors that Python only reports, and those of a launcher that was told to stop.
func findThrown(lines []line) (all []thrown) {
	g := grammar()
	var next link
	var inTraceback, inMessage, aside bool
	for _, l := range lines {
		switch fatal := g.fatal.MatchString(l.text); {
		case g.aside.MatchString(l.text):
			aside, inMessage = true, false
		case strings.HasPrefix(l.text, "During handling of the above exception"):
			next, inMessage = whileHandling, false
		case strings.HasPrefix(l.text, "The above exception was the direct cause"):
			next, inMessage = causedBy, false
		case strings.Contains(l.text, tracebackStart):
			inTraceback, inMessage = true, false
		case fatal || g.header.MatchString(l.text) || (inTraceback && g.bareHeader.MatchString(l.text)):
			// An exception often brings on an abort, as the process is torn down.
			if fatal && len(all) > 0 && len(all[len(all)-1].lines) < 3*maxSequel {
				next = causedBy
			}
			if inMessage = fatal || (!aside && !l.toldToStop()); inMessage {
				all = append(all, thrown{[]line{l}, next, fatal})
			}
			next, inTraceback, aside = unrelated, false, false
		case inMessage:
			all[len(all)-1].lines = append(all[len(all)-1].lines, l)
		}
	}
	return all
}

// final finds the error that ended one process.
func final(lines []line) (ending, bool) {
	all := findThrown(lines)
	if len(all) == 0 || all[len(all)-1].outlived() {
		return ending{}, false
	}
	at := len(all) - 1
	last := all[at].ending()
	judged := last
	for ; at > 0 && all[at].link == causedBy; at-- {
		if all[at].fatal && all[at-1].outlived() && !all[at-1].ending().isVictims() && !last.isVictims() {
			break
		}
		cause := all[at-1].ending()
		if judged.words += "\n" + cause.words; all[at].fatal {
			judged.message = cause.message
		}
	}
	if a := symptomOf(judged.words).Ailment; a != Unrecognised && !a.isVictims() {
		return judged, true
	}
	for at > 0 && all[at].link != unrelated {
		at--
	}
	// Cleaning up after a crash can lose a peer, and cleaning up after a lost peer can crash. What came first counts.
	if root := all[at].ending(); root.isVictims() || last.isVictims() {
		return root, true
	}
	return judged, true
}
