package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
)

// reword puts a message in the terms of a user who has typed no flags.
var reword = func(text string) string { return text }

// say tells the user of tony's own progress, apart from the tasks' output.
func say(format string, args ...any) {
	text := reword(fmt.Sprintf(format, args...))
	if rest, warns := strings.CutPrefix(text, "warning:"); warns {
		text = paletteOf(os.Stderr).paint(yellow, "warning:") + rest
	}
	fmt.Fprintln(bottom.above(os.Stderr), "tony: "+text)
}

func warn(warnings ...string) {
	for _, warning := range warnings {
		if warning != "" {
			say("warning: %s", warning)
		}
	}
}

func printJSON(document any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}
