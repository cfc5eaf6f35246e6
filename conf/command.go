package conf

import (
	"cmp"
	"errors"
	"strings"

	"tony/internal/lazyregexp"
)

const (
	// PythonEnvDir is where a task finds the Python environment, within its working directory.
	PythonEnvDir = "venv"
	// PythonEnvZip is the name under which, as in TonY, any file is that environment.
	PythonEnvZip = PythonEnvDir + ".zip"
)

// Command is what a task runs: either shell text or a list of words.
type Command struct {
	Shell string
	Words []string
}

func (c Command) isEmpty() bool { return c.Shell == "" && len(c.Words) == 0 }

var plainWord = lazyregexp.New(`^[\w@%+=:,./-]+$`)

// String writes the command as shell text, with secrets masked.
func (c Command) String() string {
	if len(c.Words) == 0 {
		return mask("", c.Shell)
	}
	words, _ := maskWords(c.Words)
	for i, word := range words {
		if !plainWord.MatchString(strings.ReplaceAll(word, masked, "x")) {
			words[i] = Quote(word)
		}
	}
	return strings.Join(words, " ")
}

// Quote writes any text as one word of shell.
func Quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// Unquote drops a pair of double quotes around a flag's value, as TonY's parser does.
func Unquote(text string) string {
	if len(text) >= 2 && text[0] == '"' && strings.IndexByte(text[1:], '"') == len(text)-2 {
		return text[1 : len(text)-1]
	}
	return text
}

// Program returns the command's first word.
func (c Command) Program() string {
	if len(c.Words) > 0 {
		return c.Words[0]
	}
	first, _, _ := strings.Cut(c.Shell, " ")
	return first
}

// command returns the command of roles that have none of their own, and records it under its key.
func (r Request) command(v *values) Command {
	const key = "tony.containers.command"
	switch {
	case len(r.Command) > 0 && r.Executes+r.TaskParams+r.PythonBinary != "":
		v.fail(errors.New("a command after -- cannot be combined with --executes, --task_params or --python_binary_path; use one form or the other"))
	case len(r.Command) > 0:
		command := Command{Words: r.Command}
		v.config.Set(Property{Name: key, Value: command.String(), Source: "the command line"})
		return command
	case r.Executes != "":
		v.config.Set(Property{Name: key, Value: strings.TrimSpace(r.interpreter() + " " + r.Executes + " " + r.TaskParams), Source: "--executes"})
	}
	return Command{Shell: v.shellText(key)}
}

func (r Request) interpreter() string {
	if r.PythonBinary != "" && r.PythonEnv != "" && !strings.HasPrefix(r.PythonBinary, "/") {
		return PythonEnvDir + "/" + r.PythonBinary
	}
	return r.PythonBinary
}

var pythonName = lazyregexp.New(`(^|/)(python|pypy)[\d.]*[a-z]?$`)

// IsPython reports whether a path names a Python interpreter.
func IsPython(path string) bool { return pythonName.MatchString(path) }

// python returns the job's interpreter as shell text. Many nodes have only python3.
func (r Request) python(v *values) string {
	const key = "tony.python-exec-path"
	if r.PythonBinary != "" {
		v.config.Set(Property{Name: key, Value: r.interpreter(), Source: "--python_binary_path"})
	}
	if v.text(key) == "" && len(r.Command) > 0 && IsPython(r.Command[0]) {
		return Quote(r.Command[0])
	}
	return cmp.Or(v.text(key), `"$(command -v python || echo python3)"`)
}
