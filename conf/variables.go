package conf

import (
	"fmt"
	"regexp"
	"strings"
)

// A comma starts the next variable only before NAME=, so that CUDA_VISIBLE_DEVICES=0,1 stays
// whole. A flag usually holds one variable, so there the name must also be in capitals.
var (
	nextInList = regexp.MustCompile(`,[\s,]*([A-Za-z_][\w.]*=)`)
	nextInFlag = regexp.MustCompile(`,\s*([A-Z_][A-Z0-9_]*=)`)
	assignment = regexp.MustCompile(`^[A-Za-z_][\w.-]*=[^\x00]*$`)
)

// readVariables returns a key's NAME=VALUE pairs and then a flag's, and records both under the key.
func readVariables(v *values, key, flag string, flagValues []string) []string {
	pairs := splitVariables(strings.Trim(v.raw(key), ", \t\r\n"), nextInList)
	if len(pairs) > 0 && !assignment.MatchString(pairs[0]) {
		v.reject(key, "write NAME=VALUE pairs, separated by commas")
	}
	for _, value := range flagValues {
		if !assignment.MatchString(value) {
			v.fail(fmt.Errorf("%s %q is not a variable; write NAME=VALUE", flag, mask("", value)))
		}
		pairs = append(pairs, splitVariables(value, nextInFlag)...)
	}
	if len(flagValues) > 0 {
		recorded, _ := maskWords(pairs) // once joined, a secret's end could pass for the next variable
		v.config.Set(Property{Name: key, Value: strings.Join(recorded, ","), Source: flag})
	}
	return pairs
}

func splitVariables(text string, next *regexp.Regexp) (pairs []string) {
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
