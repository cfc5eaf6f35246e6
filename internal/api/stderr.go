package api

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// LastWords is what a command's stderr says of its end.
type LastWords struct {
	// Symptom is that of the error that ended it or, if it raised none, of its last line.
	Symptom          Symptom
	Raised, LostPeer bool
}

const (
	// contextLines is how far back a lost connection counts, if no error was raised.
	contextLines = 5
	// maxSequel is how many lines a message may have, if it is of a kind that has several.
	maxSequel = 15
)

var grammar = sync.OnceValue(func() (g struct {
	rank, frame, header, bareHeader, fatal, wordy, log, chatter, aside, launcher, childExit *regexp.Regexp
},
) {
	g.rank = regexp.MustCompile(`^(?:\[(?:rank|default)\d+\]: ?)+`)
	g.frame = regexp.MustCompile(`^\s*(?:frame #\d+:|#\d+ \S+.* from \S+:\d+$|\[bt\] \(\d+\)|@ +0x[0-9a-f]+ |<omitting python frames>|Exception raised from .*first\):$` +
		`|C\+\+ CapturedTraceback:|Stack trace:$|\*\*\* Check failure stack)`)
	g.header = regexp.MustCompile(`^[\w.]*(?:Error|Exception)(?::|$)`)
	g.bareHeader = regexp.MustCompile(`^[A-Za-z_][\w.]*(?::|$)`)
	g.fatal = regexp.MustCompile(`^(?:terminate called |\[?F\d{4} |[\d-]+ [\d:.]+: F )`)
	g.wordy = regexp.MustCompile(`:\s*$|(?:CUDA|HIP) error|NCCL|errors_impl|(?:XGBoost|MXNet|JaxRuntime|XlaRuntime|HorovodInternal|Import)Error|monitoredBarrier|Caught \w+ in|We couldn't connect`)
	g.log = regexp.MustCompile(`^\[?[IWE]\d{4} |^\[?[\d-]+ [\d:.]+: [IWE] |^wandb:|\d%\||it/s|Warning: |WARNING`)
	// chatter is what libraries, launchers, shells and progress bars print while a process goes down.
	g.chatter = regexp.MustCompile(g.log.String() + `|(?i:warn|\bfailed\b|\bexit|killing|terminat|aborted|core dumped)`)
	g.aside = regexp.MustCompile(`^Exception (?:ignored|in thread)`)
	g.launcher = regexp.MustCompile(`^(?:torch\.distributed\.elastic\.[\w.]+\.(?:ChildFailedError|SignalException)|subprocess\.CalledProcessError):`)
	g.childExit = regexp.MustCompile(`failed \(exitcode: (-?\d+)\) local_rank`)
	return g
})

// line is one of stderr's. text lacks the rank that PyTorch puts before it.
type line struct {
	number           int
	rank, text, full string
}

func (l line) blank() bool { return strings.TrimSpace(l.text) == "" }

func (l line) indented() bool { return strings.IndexAny(l.text, " \t") == 0 }

// toldToStop is true of torchrun's answer to SIGTERM.
func (l line) toldToStop() bool { return strings.Contains(l.text, ".SignalException:") }

// plain lines are those that a program prints as it goes on working.
func (l line) plain() bool {
	return !l.blank() && !l.indented() && !grammar().chatter.MatchString(l.text)
}

// ReadStderr finds how a command ended, and at most n lines that best show it. Those end with the
// error, without what a launcher or a native stack adds.
func ReadStderr(stderr string, n int) (words LastWords, shown string) {
	lines := splitLines(stderr)
	last, found := behindLauncher(lines)
	if !found {
		last, found = finalAmongRanks(lines)
	}
	if found {
		symptom := symptomOf(last.words)
		return LastWords{symptom, true, symptom.isVictims()}, last.show(lines, n)
	}
	shown = joinLines(lines[max(0, len(lines)-n):], true)
	if len(lines) == 0 || slices.ContainsFunc(lines, line.toldToStop) {
		return words, shown
	}
	if last := lines[len(lines)-1].text; !strings.Contains(strings.ToLower(last), "warn") {
		words.Symptom = symptomOf(last)
	}
	words.LostPeer = cmp.Or(words.Symptom, symptomOf(joinLines(lines[max(0, len(lines)-contextLines):], false))).isVictims()
	return words, shown
}

func splitLines(stderr string) (lines []line) {
	for full := range strings.Lines(stderr) {
		full = strings.TrimRight(full, "\r\n")
		full = full[strings.LastIndexByte(full, '\r')+1:]
		rank := grammar().rank.FindString(full)
		if text := full[len(rank):]; !grammar().frame.MatchString(text) {
			lines = append(lines, line{len(lines), strings.TrimSpace(rank), text, full})
		}
	}
	for len(lines) > 0 && lines[len(lines)-1].blank() {
		lines = lines[:len(lines)-1]
	}
	return lines
}

func joinLines(lines []line, full bool) string {
	texts := make([]string, len(lines))
	for i, l := range lines {
		if texts[i] = l.text; full {
			texts[i] = l.full
		}
	}
	return strings.Join(texts, "\n")
}

// ending is the error of which one process died.
type ending struct {
	// message is the lines to show, and words those to judge by.
	message []line
	words   string
}

func (e ending) isVictims() bool { return symptomOf(e.words).isVictims() }

// show keeps the start of a long message, and half the lines for the traceback before it.
func (e ending) show(lines []line, n int) string {
	first, message := e.message[0], e.message
	if len(message) > n/2 {
		message = slices.DeleteFunc(slices.Clone(message), func(l line) bool { return l.blank() || strings.HasPrefix(l.text, "  File ") })
		message = message[:min(len(message), (n+1)/2)]
	}
	before := slices.DeleteFunc(slices.Clone(lines[:first.number]), func(l line) bool { return first.rank != "" && l.rank != first.rank })
	return joinLines(append(before[max(0, len(before)-(n-len(message))):], message...), true)
}

// behindLauncher looks past the traceback of a program, such as torchrun, that only reports its child's failure.
func behindLauncher(lines []line) (ending, bool) {
	end := slices.IndexFunc(lines, func(l line) bool { return grammar().launcher.MatchString(l.text) })
	if end < 0 {
		return ending{}, false
	}
	if strings.HasPrefix(lines[end].text, "subprocess.") && slices.ContainsFunc(lines[end+1:], line.plain) {
		return ending{}, false // it was caught
	}
	for end > 0 && !strings.HasPrefix(lines[end].text, tracebackStart) {
		end--
	}
	child, found := finalAmongRanks(lines[:end])
	for _, l := range slices.Backward(lines[:end]) {
		// A child that died without a word leaves only its siblings' errors. Python's is 1, and an abort's -6.
		if code := grammar().childExit.FindStringSubmatch(l.text); code != nil && (!found || (child.isVictims() && code[1] != "1" && code[1] != "-6")) {
			return ending{[]line{l}, l.text}, true
		}
	}
	return child, found
}

// finalAmongRanks takes the first rank to have had an error of its own, or else the last victim.
func finalAmongRanks(lines []line) (ending, bool) {
	byRank := map[string][]line{}
	for _, l := range lines {
		byRank[l.rank] = append(byRank[l.rank], l)
	}
	var endings []ending
	for _, own := range byRank {
		if e, found := final(own); found {
			endings = append(endings, e)
		}
	}
	if len(endings) == 0 {
		return ending{}, false
	}
	slices.SortFunc(endings, func(a, b ending) int { return a.message[0].number - b.message[0].number })
	// Only an exception that nothing catches gets a rank.
	at := slices.IndexFunc(endings, func(e ending) bool { return !e.isVictims() && e.message[0].rank != "" })
	if at < 0 {
		at = len(endings) - 1
	}
	return endings[at], true
}
