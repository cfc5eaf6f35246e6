package main

import (
	"fmt"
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
	{"processes", "tony.worker.processes", "`N` ranks in each worker's container, or gpus for one for each GPU"},
	{"framework", "tony.application.framework", "`NAME` of the framework: " + strings.Join(conf.Frameworks(), ", ")},
	{"output", "tony.application.output", "`FOLDER` that each task's $TONY_OUTPUT_DIR is uploaded to"},
	{"queue", "tony.yarn.queue", "`NAME` of the YARN queue"},
	{"name", "tony.application.name", "`NAME` of the job"},
}

// firstValue keeps the first of a repeated flag's values, as TonY does.
type firstValue struct {
	text      string
	set, lost bool
}

func (v *firstValue) String() string { return v.text }

func (v *firstValue) Set(text string) error {
	if text = unquote(text); !v.set {
		v.text, v.set = text, true
	}
	v.lost = v.lost || text != v.text
	return nil
}

// unquote drops a pair of double quotes that no shell has removed, as TonY's parser does.
func unquote(text string) string {
	if len(text) >= 2 && text[0] == '"' && strings.IndexByte(text[1:], '"') == len(text)-2 {
		return text[1 : len(text)-1]
	}
	return text
}

func submitFlags() []cli.Flag {
	var flags []cli.Flag
	for _, f := range shortFlags {
		flags = append(flags, &cli.StringFlag{Name: f.name, Usage: f.usage + " (" + f.key + ")"})
	}
	once := func(name, usage string, aliases ...string) cli.Flag {
		return &cli.GenericFlag{Name: name, Aliases: aliases, Usage: usage, Value: &firstValue{}}
	}
	repeated := func(name, usage string) cli.Flag {
		return &cli.StringSliceFlag{Name: name, Usage: usage, KeepSpace: true}
	}
	return append(flags,
		once("src_dir", "`PATH` of a folder or archive whose contents each task starts in", "src"),
		once("python_venv", "`PATH` or URI of a Python environment, which tasks find as ./venv"),
		once("executes", "shell `TEXT` to run, in place of a command after --"),
		once("python_binary_path", "`PATH` of the interpreter for --executes, absolute or within the environment"),
		once("task_params", "`TEXT` appended to --executes"),
		once("conf_file", "`PATH` or URI of the job's XML file, in place of ./tony.xml"),
		repeated("conf", "`KEY=VALUE`, stronger than any file"),
		repeated("shell_env", "`NAME=VALUE` for the command"),
		repeated("container_env", "`NAME=VALUE` for the command, with $VARIABLES expanded on the node"),
		repeated("resources", "comma-separated `LIST` of files, folders and URIs for every task, each as SOURCE[::NAME][#archive]"),
		once("hdfs_classpath", "comma-separated `LIST` of more resources, on the default file system; a missing one is left out"),
		once("sidecar_tensorboard_log_dir", "`FOLDER` for a TensorBoard sidecar to show (tony.application.tensorboard-log-dir)"),
		toggle("debug", "keep the packed sources and the merged configuration in the current folder"),
		localFlag(),
		toggle("detach", "print the application id, and leave the job running"),
		toggle("dry-run", "make every check and print the plan, but change nothing"),
		jsonFlag(),
	)
}

func readRequest(c *cli.Context) (conf.Request, error) {
	each := func(name string) (values []string) {
		for _, value := range c.StringSlice(name) {
			values = append(values, unquote(value))
		}
		return values
	}
	r := conf.Request{
		ConfFile:      c.String("conf_file"),
		Command:       c.Args().Slice(),
		Executes:      c.String("executes"),
		PythonBinary:  c.String("python_binary_path"),
		TaskParams:    c.String("task_params"),
		SourceDir:     c.String("src_dir"),
		PythonEnv:     c.String("python_venv"),
		HDFSClasspath: c.String("hdfs_classpath"),
		ShellEnv:      each("shell_env"),
		ContainerEnv:  each("container_env"),
	}
	if err := checkWords(c); err != nil {
		return r, err
	}
	set := func(flag, key, value string) {
		r.Settings = append(r.Settings, conf.Property{Name: key, Value: value, Source: "--" + flag})
	}
	for _, setting := range each("conf") {
		key, value, _ := strings.Cut(setting, "=")
		set("conf", key, value)
	}
	for _, list := range each("resources") {
		set("resources", "tony.containers.resources", list)
	}
	if flag := "sidecar_tensorboard_log_dir"; c.IsSet(flag) {
		set(flag, "tony.application.tensorboard-log-dir", c.String(flag))
	}
	for _, f := range shortFlags {
		if c.IsSet(f.name) {
			set(f.name, f.key, c.String(f.name))
		}
	}
	return r, nil
}

// repeatedFlags warns of each value that an earlier one displaced.
func repeatedFlags(c *cli.Context) (warnings []string) {
	for _, flag := range c.Command.Flags {
		if generic, ok := flag.(*cli.GenericFlag); ok && generic.Value.(*firstValue).lost {
			warnings = append(warnings, fmt.Sprintf("--%s is given more than once, and only the first counts", generic.Name))
		}
	}
	return warnings
}
