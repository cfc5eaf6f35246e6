package conf

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"tony/internal/lazyregexp"
	"tony/internal/timespan"
)

// century bounds a time that is multiplied by its unit. Three would overflow.
const century = 100 * 365 * 24 * time.Hour

// values reads typed keys. It keeps the first error, and returns zero values for bad input.
type values struct {
	config *Config
	err    error
	// asked holds the keys that the code has read. Any other is unknown, or without effect.
	asked    map[string]bool
	warnings []string
}

func (v *values) read(key string, onNode bool) string {
	if v.asked == nil {
		v.asked = map[string]bool{}
	}
	v.asked[key] = true
	value, err := v.config.get(key, onNode)
	v.fail(err)
	return value
}

func (v *values) raw(key string) string { return v.read(key, false) }

// shellText reads a command. As in TonY, its ${env.NAME} references mean the node's variables.
func (v *values) shellText(key string) string { return strings.TrimSpace(v.read(key, true)) }

func (v *values) fail(err error) {
	if v.err == nil {
		v.err = err
	}
}

func (v *values) warn(key, remark string) {
	v.warnings = append(v.warnings, fmt.Sprintf("%s (from %s) %s", key, v.config.properties[key].Source, remark))
}

func (v *values) text(key string) string { return strings.TrimSpace(v.raw(key)) }

// reject records a bad value together with the file or flag that gave it.
func (v *values) reject(key, problem string) {
	p := v.config.properties[key]
	v.fail(fmt.Errorf("%s is %q (from %s): %s", key, mask(key, p.Value), p.Source, problem))
}

func (v *values) list(key string) []string { return splitList(v.raw(key)) }

func splitList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func parseInteger(text string) (int, error) {
	text, base := strings.ToLower(text), 10
	if strings.HasPrefix(strings.TrimPrefix(text, "-"), "0x") {
		base = 0
	}
	n, err := strconv.ParseInt(text, base, 32)
	return int(n), err
}

func (v *values) integer(key string, least int) int {
	n, err := parseInteger(v.text(key))
	switch {
	case err != nil:
		v.reject(key, fmt.Sprintf("write a whole number up to %d", math.MaxInt32))
	case n < least:
		v.reject(key, fmt.Sprintf("write a number of at least %d", least))
	default:
		return n
	}
	return 0
}

// timeout reads a time that, as in TonY, may be a bare count of some unit. Zero or less is returned as zero.
func (v *values) timeout(key string, unit time.Duration) time.Duration {
	text := v.text(key)
	if n, err := parseInteger(text); err == nil {
		return time.Duration(max(0, n)) * unit
	}
	d, ok := timespan.Parse(text)
	if !ok {
		units := map[time.Duration]string{time.Millisecond: "milliseconds", time.Second: "seconds"}[unit]
		v.reject(key, "write a number of "+units+", or a time with its unit, such as 90s or 2h")
	}
	return max(0, d)
}

func (v *values) duration(key string) time.Duration {
	d, ok := timespan.Parse(v.text(key))
	if !ok || d < 0 {
		v.reject(key, "write a time with its unit, such as 500ms, 90s or 10m")
	}
	return d
}

// span reads a duration, or a word for none.
func (v *values) span(key string) time.Duration {
	if slices.Contains([]string{"off", "never"}, strings.ToLower(v.text(key))) {
		return 0
	}
	return v.duration(key)
}

// longTime is timeout for counts past 32 bits. It refuses a negative time, which must not pass for "keep nothing".
func (v *values) longTime(key string, unit time.Duration) time.Duration {
	text := v.text(key)
	if strings.HasPrefix(text, "-") {
		v.reject(key, "write a time that is not negative")
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return time.Duration(min(n, uint64(century/unit))) * unit
	}
	return v.timeout(key, unit)
}

func (v *values) percent(key string) int {
	n, err := parseInteger(strings.TrimSpace(strings.TrimSuffix(v.text(key), "%")))
	if err != nil || n < 1 || n > 100 {
		v.reject(key, "write a percentage from 1 to 100")
	}
	return n
}

func (v *values) boolean(key string) bool { return v.choice(key, "true", "false") == "true" }

// enabled reads a switch of Hadoop's, which is off for any word but true.
func (v *values) enabled(key string) bool { return strings.EqualFold(v.text(key), "true") }

// choice reads one of several words in any letter case, or "" if the key is not set.
func (v *values) choice(key string, options ...string) string {
	word := strings.ToLower(v.text(key))
	if word != "" && !slices.Contains(options, word) {
		v.reject(key, "choose one of "+strings.Join(options, ", "))
	}
	return word
}

func (v *values) memory(key string) int {
	mb, err := parseMemory(v.text(key))
	if err != nil {
		v.reject(key, err.Error())
	}
	return mb
}

var memorySize = lazyregexp.New(`^(\d+(?:\.\d+)?)\s*(?:([mgt])(?:i?b|i)?)?$`)

// parseMemory returns a size in MiB, rounded up.
func parseMemory(text string) (int, error) {
	match := memorySize.FindStringSubmatch(strings.ToLower(text))
	if match == nil {
		return 0, errors.New("write a size such as 512m, 4g or 1.5g")
	}
	number, _ := strconv.ParseFloat(match[1], 64) // the pattern admits only numbers
	mb := math.Ceil(number * map[string]float64{"": 1, "m": 1, "g": 1 << 10, "t": 1 << 20}[match[2]])
	if mb < 1 || mb > math.MaxInt32 {
		return 0, errors.New("write a size from 1m to 2047t; a bare number is in MiB")
	}
	return int(mb), nil
}
