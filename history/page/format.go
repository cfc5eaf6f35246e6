package page

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"tony/internal/api"
	"tony/internal/plaintext"
)

const (
	mebibyte = 1 << 20
	// lineWidth is the most characters that a line of anyone's text keeps.
	lineWidth = 2000
)

func count(n int) string { return humanize.Comma(int64(n)) }

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}

// decimal keeps at most the given number of digits after the point.
func decimal(v float64, digits int) string {
	scale := math.Pow10(digits)
	return humanize.Commaf(math.Round(v*scale) / scale)
}

func size(bytes int64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	v := float64(bytes)
	for ; v >= 1024 && len(units) > 1; units = units[1:] {
		v /= 1024
	}
	if v >= 100 {
		return decimal(v, 0) + " " + units[0]
	}
	return decimal(v, 1) + " " + units[0]
}

func memory(bytes float64) string { return size(int64(bytes)) }

func cores(v float64) string { return decimal(v, 2) }

func percent(v float64) string { return decimal(v, 0) + "%" }

// measured writes nothing for a figure that could not be had.
func measured(v float64, format func(float64) string) string {
	if !isAmount(v) {
		return ""
	}
	return format(v)
}

// isAmount is false for api.Unmeasured, and for what only a damaged file holds.
func isAmount(v float64) bool { return v >= 0 && v < math.MaxInt64 }

func hours(v float64) string {
	if v > 0 && v < 0.05 {
		return "<0.1"
	}
	return humanize.FormatFloat("#,###.#", v)
}

// span writes a duration in its two largest units.
func span(d time.Duration) string {
	if d < 10*time.Second {
		return decimal(max(0, d.Seconds()), 1) + "s"
	}
	d = d.Round(time.Second)
	units := []time.Duration{day, time.Hour, time.Minute, time.Second}
	const names = "dhms"
	i := 0
	for d < units[i] {
		i++
	}
	text := fmt.Sprintf("%d%c", d/units[i], names[i])
	if rest := d % units[i]; i+1 < len(units) && rest >= units[i+1] {
		text += fmt.Sprintf(" %d%c", rest/units[i+1], names[i+1])
	}
	return text
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// clock is what a reader without JavaScript sees. The script puts it in their own zone.
func clock(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }

// sentence dresses a message as errors write it. A first word that may be a name keeps its case.
func sentence(text string) string {
	text = strings.TrimSpace(plaintext.Render(text, lineWidth))
	first, _, _ := strings.Cut(text, " ")
	if first != "" && strings.Contains(" a an the this there its it no only every all some one you your history ", " "+first+" ") {
		text = strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}

// stateLabel words the states of jobs and the statuses of tasks.
func stateLabel(state string) string {
	switch state {
	case "":
		return "Unknown"
	case api.StateNew:
		return "No container"
	case api.StateReady, api.StateAccepted:
		return "Waiting"
	case api.StateFinished:
		return "Stopped"
	}
	return strings.ToUpper(state[:1]) + strings.ToLower(state[1:])
}

// stateTone names the style that gives a state its colour and its sign.
func stateTone(state string) string {
	switch state {
	case api.StateRunning, api.StateSucceeded, api.StateFailed, api.StateKilled:
		return strings.ToLower(state)
	case api.StateNew, api.StateReady, api.StateAccepted:
		return "waiting"
	case api.StateFinished:
		return "stopped"
	}
	return "lost"
}

// share writes a fraction as a length for SVG.
func share(fraction float64) string {
	if !(fraction > 0) { // or not a number
		fraction = 0
	}
	return fmt.Sprintf("%.2f%%", 100*min(1, fraction))
}
