package conf

import (
	"fmt"
	"strings"

	"tony/internal/lazyregexp"
)

// A comma starts the next variable only before NAME=, so that CUDA_VISIBLE_DEVICES=0,1 stays
// whole. A flag usually holds one variable, so there a name in capitals is followed only by another.
var (
	nextInList = lazyregexp.New(`,[\s,]*([A-Za-z_][\w.]*=)`)
	nextInFlag = lazyregexp.New(`,\s*([A-Z_][A-Z0-9_]*=)`)
	assignment = lazyregexp.New(`^[A-Za-z_][\w.-]*=[^\x00]*$`)
	bareName   = lazyregexp.New(`^[A-Z_][A-Z0-9_]*$`)
)

// readVariables returns a key's NAME=VALUE pairs and then a flag's, and records both under the key.
func readVariables(v *values, key, flag string, flagValues []string) []string {
	// As in TonY, a name alone is set to nothing.
	completed := func(text, source string) string {
		if bareName.MatchString(text) {
			v.warnings = append(v.warnings, fmt.Sprintf("%s has no value in %s, so it is set and empty", text, source))
			return text + "="
		}
		return text
	}
	pairs := splitVariables(completed(strings.Trim(v.raw(key), ", \t\r\n"), key), nextInList)
	if len(pairs) > 0 && !assignment.MatchString(pairs[0]) {
		v.reject(key, "write NAME=VALUE pairs, separated by commas")
	}
	for _, value := range flagValues {
		value, err := v.config.expand(completed(value, flag), false)
		if v.fail(err); !assignment.MatchString(value) {
			v.fail(fmt.Errorf("%s %q is not a variable; write NAME=VALUE", flag, mask("", value)))
		}
		next := nextInList
		if name, _, _ := strings.Cut(value, "="); bareName.MatchString(name) {
			next = nextInFlag
		}
		pairs = append(pairs, splitVariables(value, next)...)
	}
	if len(flagValues) > 0 {
		recorded, _ := maskWords(pairs) // once joined, a secret's end could pass for the next variable
		v.config.Set(Property{Name: key, Value: strings.Join(recorded, ","), Source: flag})
	}
	return pairs
}

func splitVariables(text string, next *lazyregexp.Regexp) (pairs []string) {
	start := 0
	for _, at := range next.FindAllStringSubmatchIndex(text, -1) {
		pairs = append(pairs, text[start:at[0]])
		start = at[2]
	}
	if start < len(text) {
		pairs = append(pairs, text[start:])
	}
	return pairs
}
