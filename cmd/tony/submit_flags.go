package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/urfave/cli/v2"

	"tony/conf"
)

// shortFlags each set one key.
var shortFlags = []struct{ name, key, usage string }{
	{"workers", "tony.worker.instances", "`N` tasks of the role worker"},
	{"gpus", "tony.worker.gpus", "`N` GPUs for each worker"},
	{"memory", "tony.worker.memory", "`SIZE` of each worker's memory, such as 16g"},
	{"vcores", "tony.worker.vcores", "`N` virtual cores for each worker"},
	{"framework", "tony.application.framework", "`NAME` of the framework: tensorflow, pytorch or standalone"},
	{"queue", "tony.yarn.queue", "`NAME` of the YARN queue"},
	{"name", "tony.application.name", "`NAME` of the job"},
}

// firstValue keeps the first of a repeated flag's values, as TonY does.
type firstValue struct {
	text string
	set  bool
}

func (v *firstValue) String() string { return v.text }

func (v *firstValue) Set(text string) error {
	if !v.set {
		v.text, v.set = text, true
	}
	return nil
}

func submitFlags() []cli.Flag {
	var flags []cli.Flag
	for _, f := range shortFlags {
		flags = append(flags, &cli.StringFlag{Name: f.name, Usage: f.usage + " (" + f.key + ")"})
	}
	once := func(name, usage string) cli.Flag {
		return &cli.GenericFlag{Name: name, Usage: usage, Value: &firstValue{}}
	}
	repeated := func(name, usage string) cli.Flag {
		return &cli.StringSliceFlag{Name: name, Usage: usage, KeepSpace: true}
	}
	return append(flags,
		once("src_dir", "`PATH` of a folder or archive whose contents each task starts in"),
		once("python_venv", "`PATH` or URI of a Python environment, which tasks find as ./venv"),
		once("executes", "shell `TEXT` to run, in place of a command after --"),
		once("python_binary_path", "`PATH` of the interpreter for --executes, absolute or within the environment"),
		once("task_params", "`TEXT` appended to --executes"),
		once("conf_file", "`PATH` of the job's XML file, in place of ./tony.xml"),
		repeated("conf", "`KEY=VALUE`, stronger than any file"),
		repeated("shell_env", "`NAME=VALUE` for the command"),
		repeated("container_env", "`NAME=VALUE` for the command, with $VARIABLES expanded on the node"),
		localFlag(),
		toggle("detach", "print the application id, and leave the job running"),
		toggle("dry-run", "make every check and print the plan, but change nothing"),
		jsonFlag(),
	)
}

func readRequest(c *cli.Context) (conf.Request, error) {
	r := conf.Request{
		ConfFile:     c.String("conf_file"),
		Command:      c.Args().Slice(),
		Executes:     c.String("executes"),
		PythonBinary: c.String("python_binary_path"),
		TaskParams:   c.String("task_params"),
		SourceDir:    c.String("src_dir"),
		PythonEnv:    c.String("python_venv"),
		ShellEnv:     c.StringSlice("shell_env"),
		ContainerEnv: c.StringSlice("container_env"),
	}
	// The parser also stops at a stray word, which would swallow every flag after it.
	if n := len(r.Command); n > 0 && os.Args[len(os.Args)-n-1] != "--" {
		return r, fmt.Errorf("unexpected word %q; put the command after --, and quote a value that has blanks", r.Command[0])
	}
	for _, name := range []string{"src_dir", "python_venv", "conf_file"} {
		if c.IsSet(name) && c.String(name) == "" {
			return r, fmt.Errorf("--%s is empty, as from a shell variable that is not set; give it a path, or leave it out", name)
		}
	}
	for _, setting := range c.StringSlice("conf") {
		key, value, _ := strings.Cut(setting, "=")
		r.Settings = append(r.Settings, conf.Property{Name: key, Value: value, Source: "--conf"})
	}
	for _, f := range shortFlags {
		if c.IsSet(f.name) {
			r.Settings = append(r.Settings, conf.Property{Name: f.key, Value: c.String(f.name), Source: "--" + f.name})
		}
	}
	return r, nil
}
