package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"tony/conf"
)

// shortFlags each set one key.
var shortFlags = []struct{ name, key, usage string }{
	{"workers", "tony.worker.instances", "`N` tasks of the role worker"},
	{"min-workers", "tony.worker.min-instances", "`N` workers with which the job can run, which makes the role elastic"},
	{"gpus", "tony.worker.gpus", "`N` GPUs for each worker"},
	{"memory", "tony.worker.memory", "`SIZE` of each worker's memory, such as 16g"},
	{"vcores", "tony.worker.vcores", "`N` virtual cores for each worker"},
	{"processes", "tony.worker.processes", "`N` ranks in each worker's container, or gpus for one for each GPU"},
	{"framework", "tony.application.framework", "`NAME` of the framework: " + strings.Join(conf.Frameworks(), ", ")},
	{"input", "tony.worker.input", "`SOURCE` that the workers share out: paths, or hive:DATABASE.TABLE [WHERE FILTER]"},
	{"output", "tony.application.output", "`FOLDER` that each task's $TONY_OUTPUT_DIR is uploaded to"},
	{"queue", "tony.yarn.queue", "`NAME` of the YARN queue"},
	{"borrow", "tony.application.borrow", "`APP`, a running job of yours, in whose idle GPU time this one runs"},
	{"name", "tony.application.name", "`NAME` of the job"},
	{"keytab", "tony.application.keytab", "`PATH` of a keytab to log in with, which lets the job outlive its tokens"},
	{"principal", "tony.application.principal", "`NAME` to log in as, if the keytab holds several"},
}

// firstValue keeps the first of a repeated flag's values, as TonY does.
type firstValue struct {
	text      string
	set, lost bool
}

func (v *firstValue) String() string { return v.text }

func (v *firstValue) Set(text string) error {
	if text = conf.Unquote(text); !v.set {
		v.text, v.set = text, true
	}
	v.lost = v.lost || text != v.text
	return nil
}

// keyFlags returns the short flags of the given names, or all.
func keyFlags(names ...string) (flags []cli.Flag) {
	for _, f := range shortFlags {
		if len(names) == 0 || slices.Contains(names, f.name) {
			flags = append(flags, &cli.StringFlag{Name: f.name, Usage: f.usage + " (" + f.key + ")"})
		}
	}
	return flags
}

func confFlag() cli.Flag { return repeated("conf", "`KEY=VALUE`, stronger than any file") }

func timingsFlag() cli.Flag {
	return toggle("timings", "show how long each phase of the launch took, and whether it was tony's or YARN's")
}

func dryRunFlag() cli.Flag {
	return toggle("dry-run", "make every check and print the plan, but change nothing")
}

// submitFlags leaves out those of the given names.
func submitFlags(except ...string) []cli.Flag {
	once := func(name, usage string, aliases ...string) cli.Flag {
		return &cli.GenericFlag{Name: name, Aliases: aliases, Usage: usage, Value: &firstValue{}}
	}
	flags := append(keyFlags(),
		once("src_dir", "`PATH` or URI of a folder or archive whose contents each task starts in", "src"),
		once("python_venv", "`PATH` or URI of a Python environment, which tasks find as ./venv"),
		once("executes", "shell `TEXT` to run, in place of a command after --"),
		once("python_binary_path", "`PATH` of the interpreter for --executes, absolute or within the environment"),
		once("task_params", "`TEXT` appended to --executes"),
		once("conf_file", "`PATH` or URI of the job's XML file, in place of ./tony.xml"),
		confFlag(),
		repeated("shell_env", "`NAME=VALUE` for the command"),
		repeated("container_env", "`NAME=VALUE` for the command, with $VARIABLES expanded on the node"),
		repeated("resources", "comma-separated `LIST` of files, folders and URIs for every task, each as SOURCE[::NAME][#archive]"),
		once("hdfs_classpath", "comma-separated `LIST` of more resources, on the default file system; a missing one is left out"),
		once("sidecar_tensorboard_log_dir", "`FOLDER` for a TensorBoard sidecar to show (tony.application.tensorboard-log-dir)"),
		toggle("debug", "keep the packed sources and the merged configuration in the current folder"),
		timingsFlag(),
		localFlag(),
		toggle("detach", "print the application id, and leave the job running"),
		dryRunFlag(),
		jsonFlag(),
	)
	return slices.DeleteFunc(flags, func(f cli.Flag) bool { return slices.Contains(except, f.Names()[0]) })
}

func eachValue(c *cli.Context, flag string) (values []string) {
	for _, value := range c.StringSlice(flag) {
		values = append(values, conf.Unquote(value))
	}
	return values
}

func requestOf(c *cli.Context) conf.Request {
	return conf.Request{
		ConfFile:      c.String("conf_file"),
		Settings:      readSettings(c),
		Command:       c.Args().Slice(),
		Executes:      c.String("executes"),
		PythonBinary:  c.String("python_binary_path"),
		TaskParams:    c.String("task_params"),
		SourceDir:     c.String("src_dir"),
		PythonEnv:     c.String("python_venv"),
		HDFSClasspath: c.String("hdfs_classpath"),
		ShellEnv:      eachValue(c, "shell_env"),
		ContainerEnv:  eachValue(c, "container_env"),
	}
}

// readSettings collects the flags that set keys, the weakest first.
func readSettings(c *cli.Context) (settings []conf.Property) {
	set := func(flag, key, value string) {
		settings = append(settings, conf.Property{Name: key, Value: value, Source: "--" + flag})
	}
	for _, setting := range eachValue(c, "conf") {
		key, value, _ := strings.Cut(setting, "=")
		set("conf", key, value)
	}
	for _, list := range eachValue(c, "resources") {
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
	return settings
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
