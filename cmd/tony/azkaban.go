package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/urfave/cli/v2"

	"tony/client"
	"tony/conf"
	"tony/internal/azkaban"
)

// Azkaban names a job's files in these variables.
const (
	propertiesVariable = "JOB_PROP_FILE"
	outputVariable     = "JOB_OUTPUT_PROP_FILE"
)

func azkabanCommand() *cli.Command {
	return &cli.Command{
		Name: "azkaban", Usage: "run a job from Azkaban's properties, as the job type tony",
		Description: "It reads TonY's job properties from $JOB_PROP_FILE, waits for the job, and writes the result to $JOB_OUTPUT_PROP_FILE. " +
			"A job can be checked by hand, in its project's folder. For example: JOB_PROP_FILE=train.job tony azkaban --dry-run",
		Flags: []cli.Flag{
			localFlag(), dryRunFlag(), timingsFlag(),
			&cli.BoolFlag{Name: "debug", Hidden: true}, // for main.args to set
			&cli.StringFlag{Name: guardFlag, Hidden: true},
		},
		Before: onlyFlags("the job comes from $" + propertiesVariable),
		Action: runForAzkaban,
	}
}

// azkabanRun is one attempt at a job of a flow.
type azkabanRun struct {
	c          *cli.Context
	properties azkaban.Properties
	submission *client.Submission
	guard      *guard
	status     client.Status
}

func runForAzkaban(c *cli.Context) error {
	properties, err := readJobProperties()
	if err != nil {
		return err
	}
	nameAccount()
	run := &azkabanRun{c: c, properties: properties}
	request, warnings, err := run.request()
	if err != nil {
		return err
	}
	if c.IsSet(guardFlag) {
		return run.standGuard(request)
	}
	reword = propertyWords().Replace
	warn(warnings...)
	err = submitRequest(c, request, escort{prepared: run.prepared, started: run.started, interrupted: limitCancellation, kill: run.cancel, ended: run.ended})
	return run.finish(err)
}

func readJobProperties() (azkaban.Properties, error) {
	path := os.Getenv(propertiesVariable)
	if path == "" {
		return nil, fmt.Errorf("$%s is not set; Azkaban sets it for the job type tony, and elsewhere use tony submit", propertiesVariable)
	}
	properties, err := azkaban.ReadProperties(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the job's properties ($%s): %w", propertiesVariable, err)
	}
	return properties.AsTyped(), nil
}

// request reads main.args with submit's own flags, and adds the other properties.
func (r *azkabanRun) request() (conf.Request, []string, error) {
	words, err := r.properties.Arguments()
	if err != nil {
		return conf.Request{}, nil, err
	}
	// The job must be waited for, and its place is the job type's to choose.
	command := &cli.Command{Flags: submitFlags("detach", "json", "dry-run", "local")}
	set := flag.NewFlagSet("main.args", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	for _, f := range command.Flags {
		err = cmp.Or(err, f.Apply(set))
	}
	if err = cmp.Or(err, set.Parse(words)); err == nil && set.NArg() > 0 {
		err = fmt.Errorf("word %d belongs to no flag", len(words)-set.NArg()+1)
	}
	if err != nil {
		return conf.Request{}, nil, fmt.Errorf("main.args: %w; it takes the flags that describe a job to tony submit, with quotes around a value that has blanks", err)
	}
	args := cli.NewContext(r.c.App, set, nil)
	args.Command = command
	for _, name := range []string{"debug", "timings"} { // these are no part of a request
		if args.Bool(name) {
			_ = r.c.Set(name, "true") // the flag exists
		}
	}
	request, warnings, err := r.properties.Request(requestOf(args))
	return request, append(warnings, repeatedFlags(args)...), err
}

// nameAccount corrects $USER, which is still Azkaban's after execute-as-user has switched to user.to.proxy.
// A static binary believes it for an account that /etc/passwd lacks, such as one from LDAP.
func nameAccount() {
	if name, err := exec.Command("id", "-un").Output(); err == nil {
		_ = os.Setenv("USER", strings.TrimSpace(string(name))) // it fails only for a bad name
	}
}

func (r *azkabanRun) prepared(ctx context.Context, cluster *client.Cluster, s *client.Submission) (err error) {
	if err := r.killEarlierAttempt(ctx, cluster); err != nil {
		return err
	}
	r.submission = s
	r.guard, err = r.postGuard(s.ID)
	return err
}

func (r *azkabanRun) started(job *client.Job) {
	// YARN's Java client says these words, and tools that read Azkaban's logs look for them.
	say("Submitted application %s", job.ID())
	wanted := strings.TrimSpace(r.properties["user.to.proxy"])
	if wanted == "" || r.c.Bool("local") {
		return
	}
	ctx, cancel := context.WithTimeout(r.c.Context, historyPatience)
	defer cancel()
	if s, err := job.Glance(ctx); err == nil && s.User != wanted {
		say("warning: the job runs as %s, and user.to.proxy is %s; Azkaban applies that through execute-as-user or tokens, "+
			"or on an unsecured cluster env.HADOOP_USER_NAME=${user.to.proxy}", s.User, wanted)
	}
}

func (r *azkabanRun) ended(status client.Status) { r.status = status }

// finish takes the outcome of the submission, and returns that of the Azkaban job.
func (r *azkabanRun) finish(err error) error {
	_, mayHaveStarted := errors.AsType[exitStatus](err)
	if !r.status.Ended() {
		if !mayHaveStarted && !errors.Is(err, client.ErrUnconfirmed) {
			r.guard.dismiss()
		}
		return err
	}
	r.guard.dismiss()
	return cmp.Or(err, r.writeOutput())
}

func (r *azkabanRun) writeOutput() error {
	path := os.Getenv(outputVariable)
	if path == "" {
		return nil
	}
	// All are written, or a later job would take an earlier one's for this one's.
	output := azkaban.Properties{}
	for name, value := range map[string]string{"id": r.status.ID, "state": r.status.State, "history": r.status.History, "output": r.submission.Output} {
		output[azkaban.ResultPrefix+name] = value
	}
	if err := azkaban.WriteOutput(path, output); err != nil {
		return fmt.Errorf("%s %s, but later jobs cannot be told ($%s): %w", r.status.ID, r.status.State, outputVariable, err)
	}
	return nil
}

// propertyWords turns the flags that messages name into the properties that stand for them. It keeps to
// whole phrases and TonY's own names, since a message may quote a task's output.
func propertyWords() *strings.Replacer {
	return strings.NewReplacer(
		"pass --workers N, or set", "set", "pass --workers N or set", "set",
		"and put a command after --", "and set executes", "put one after --, pass --executes, or", "set executes, or",
		"the command that you typed", "executes",
		"pass --python_binary_path ", "set python_binary_path=", "pass that with --python_venv", "name that in python_venv",
		"--shell_env PYTHON", "worker_env.PYTHON", "list it in --resources", "list it in tony.containers.resources",
		"pass --framework ", "set tony.application.framework=", "another --framework", "another tony.application.framework",
		"(see --processes)", "(see tony.worker.processes)",
		"a longer job needs --keytab", "a longer job needs tony.application.keytab", "with --keytab", "with tony.application.keytab",
		"pass --keytab", "set tony.application.keytab", "out --keytab", "out tony.application.keytab", "of --keytab", "of tony.application.keytab",
		"with --principal", "with tony.application.principal", "change --principal", "change tony.application.principal",
		"run kinit, or point KRB5_CLIENT_KTNAME at a keytab", "have the job type fetch tokens, with HadoopShell in its private.properties, or set tony.application.keytab",
		"set HADOOP_CONF_DIR", "set env.HADOOP_CONF_DIR", "point HADOOP_CONF_DIR", "point env.HADOOP_CONF_DIR",
		", or pass --local to use this machine", "", ", or pass --local", "",
		"--src_dir", "src_dir", "--python_venv", "python_venv", "--python_binary_path", "python_binary_path",
		"--executes", "executes", "--task_params", "task_params", "--hdfs_classpath", "hdfs_classpath",
		"--conf_file", "-conf_file in main.args", "(from --conf)", "(from main.args)",
	)
}
