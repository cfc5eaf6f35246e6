package conf

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// PythonEnvDir is where a task finds the Python environment, within its working directory.
const PythonEnvDir = "venv"

// Command is what a task runs: either shell text or a list of words.
type Command struct {
	Shell string
	Words []string
}

func (c Command) isEmpty() bool { return c.Shell == "" && len(c.Words) == 0 }

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// String writes the command as shell text, with secrets masked.
func (c Command) String() string {
	if len(c.Words) == 0 {
		return mask("", c.Shell)
	}
	words, _ := maskWords(c.Words)
	for i, word := range words {
		if !plainWord.MatchString(strings.ReplaceAll(word, masked, "x")) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// command returns the command of roles that have none of their own, and records it under its key.
func (r Request) command(v *values) (Command, error) {
	const key = "tony.containers.command"
	switch {
	case len(r.Command) > 0 && r.Executes+r.TaskParams+r.PythonBinary != "":
		return Command{}, errors.New("a command after -- cannot be combined with --executes, --task_params or --python_binary_path; use one form or the other")
	case len(r.Command) > 0:
		command := Command{Words: r.Command}
		v.config.Set(Property{Name: key, Value: command.String(), Source: "the command line"})
		return command, nil
	case r.Executes != "":
		interpreter := r.PythonBinary
		if interpreter != "" && r.PythonEnv != "" && !strings.HasPrefix(interpreter, "/") {
			interpreter = PythonEnvDir + "/" + interpreter
		}
		v.config.Set(Property{Name: key, Value: strings.TrimSpace(interpreter + " " + r.Executes + " " + r.TaskParams), Source: "--executes"})
	}
	return Command{Shell: v.text(key)}, nil
}

// unusedCommand warns if the command on the command line is not the one that any role runs.
func (r Request) unusedCommand(v *values, roles []Role) []string {
	key := func(role Role) string { return "tony." + role.Name + ".command" }
	if (len(r.Command) == 0 && r.Executes == "") || slices.ContainsFunc(roles, func(role Role) bool { return v.text(key(role)) == "" }) {
		return nil
	}
	own := v.config.properties[key(roles[0])]
	return []string{fmt.Sprintf("no task runs the command that you typed, because %s (from %s) replaces it", own.Name, own.Source)}
}
