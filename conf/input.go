package conf

import (
	"fmt"
	"strings"

	"tony/internal/lazyregexp"
)

// HivePrefix marks an input that is a table.
const HivePrefix = "hive:"

// Input is the data that a role's tasks share out: a Hive table, or files.
type Input struct {
	// Text is as the user wrote it. It is empty for a role without input.
	Text string
	// Table is as in SQL, and Filter picks partitions as a WHERE clause would.
	Table, Filter string
}

// Paths lists the files, folders and patterns of an input that is no table.
func (in Input) Paths() []string {
	if in.Table != "" {
		return nil
	}
	paths, _ := expandBraces(in.Text)
	return paths
}

// maxInputPaths bounds what braces multiply to.
const maxInputPaths = 10_000

// braces holds a list, and no other braces. Those without a comma are part of a name.
var braces = lazyregexp.New(`\{[^{},]*,[^{}]*\}`)

// expandBraces splits a list at its commas, and makes two paths of a/{b,c}, as a shell does.
func expandBraces(list string) (paths []string, ok bool) {
	const inner = "\x00" // stands for the commas within braces, and is in no path
	for _, item := range splitList(braces.ReplaceAllStringFunc(list, func(group string) string { return strings.ReplaceAll(group, ",", inner) })) {
		item = strings.ReplaceAll(item, inner, ",")
		heads, from := []string{""}, 0
		for _, at := range braces.FindAllStringSubmatchIndex(item, -1) {
			var longer []string
			for _, head := range heads {
				for choice := range strings.SplitSeq(item[at[0]+1:at[1]-1], ",") {
					if longer = append(longer, head+item[from:at[0]]+strings.TrimSpace(choice)); len(paths)+len(longer) > maxInputPaths {
						return nil, false
					}
				}
			}
			heads, from = longer, at[1]
		}
		for _, head := range heads {
			if path := head + item[from:]; path != "" {
				paths = append(paths, path)
			}
		}
	}
	return paths, true
}

// InputKey names a role's input.
func InputKey(role string) string { return "tony." + role + ".input" }

var tableInput = lazyregexp.New(`(?is)^hive:(?://)?\s*([^\s/;]+)(?:\s+where([\s(].*?))?[\s;]*$`)

func readInput(v *values, role string) Input {
	key := InputKey(role)
	in := Input{Text: v.text(key)}
	if !strings.HasPrefix(strings.ToLower(in.Text), HivePrefix) {
		if paths, ok := expandBraces(in.Text); !ok {
			v.reject(key, fmt.Sprintf("its braces stand for more than %d paths; use wildcards", maxInputPaths))
		} else if in.Text != "" && len(paths) == 0 {
			v.reject(key, "name a path, or a table as hive:DATABASE.TABLE")
		}
		return in
	}
	match := tableInput.FindStringSubmatch(in.Text)
	if match != nil {
		in.Table, in.Filter = match[1], strings.TrimSpace(match[2])
	}
	// An empty filter is a variable that was not set, and must not pass for the whole table.
	if match == nil || (match[2] != "" && in.Filter == "") {
		v.reject(key, "write hive:DATABASE.TABLE, or hive:DATABASE.TABLE WHERE FILTER to pick partitions")
	}
	return in
}
