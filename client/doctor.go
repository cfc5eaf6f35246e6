package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/store"
	"tony/yarnrpc"
)

// The values of [Check.Result].
const (
	Passed  = "ok"
	Doubted = "warning"
	Broken  = "failed"
	Skipped = "skipped"
)

// Check is one finding of [Examine]. Its JSON form is what tony doctor prints.
type Check struct {
	Name   string `json:"name"`
	Result string `json:"result"`
	// Detail says what was found and, if that is bad, what to do.
	Detail string `json:"detail"`
}

// doubt is a finding that need not keep a job from running.
type doubt struct{ error }

func doubtf(format string, args ...any) error { return doubt{fmt.Errorf(format, args...)} }

type doctor struct {
	request conf.Request
	hadoop  *conf.Hadoop
	config  *conf.Config
	cluster *Cluster
	yarn    *yarnManager
	version string
	types   []string
}

// Examine checks what a job needs of the cluster, and reports each finding as it is made. It writes
// and removes one small file in the user's home and in the history folder. With run, it submits a tiny job too.
func Examine(ctx context.Context, request conf.Request, run bool, report func(Check)) {
	d := &doctor{request: request}
	steps := []struct {
		name  string
		needs []string
		check func(context.Context) (string, error)
	}{
		{"configuration", nil, d.configuration},
		{"credentials", []string{"configuration"}, d.credentials},
		{"ResourceManager", []string{"credentials"}, d.resourceManager},
		{"HDFS", []string{"credentials"}, d.hdfs},
		{"queue", []string{"ResourceManager"}, d.queue},
		{"GPU type", []string{"ResourceManager"}, d.gpuType},
		{"calculator", []string{"ResourceManager"}, d.calculator},
		{"history", []string{"HDFS"}, d.history},
		{"job", []string{"queue", "HDFS"}, d.job},
	}
	if !run {
		steps = steps[:len(steps)-1]
	}
	// blocker gives the failed step that keeps each from being of use.
	blocker := map[string]string{}
	for _, step := range steps {
		for _, needed := range step.needs {
			blocker[step.name] = cmp.Or(blocker[step.name], blocker[needed])
		}
		if blocker[step.name] != "" {
			report(Check{step.name, Skipped, "mend " + blocker[step.name] + " first"})
			continue
		}
		detail, err := step.check(ctx)
		result := Passed
		if _, mild := errors.AsType[doubt](err); mild {
			result, detail = Doubted, err.Error()
		} else if err != nil {
			result, detail, blocker[step.name] = Broken, err.Error(), step.name
		}
		report(Check{step.name, result, strings.Join(strings.Fields(detail), " ")})
	}
	if d.cluster != nil {
		_ = d.cluster.Close() // only connections are lost
	}
}

func (d *doctor) setting(key string) string {
	value, _ := d.config.Get(key) // a submit reports one that cannot be expanded
	return strings.TrimSpace(value)
}

func (d *doctor) configuration(context.Context) (_ string, err error) {
	if d.hadoop, err = conf.LoadHadoopFor(d.request); err != nil {
		return "", err
	}
	if d.config, err = conf.Layer(d.hadoop, d.request); err != nil {
		return "", err
	}
	job, err := conf.Load(d.hadoop, d.tinyJob())
	if err != nil {
		return "", err
	}
	if _, err := nodeBinary(job); err != nil {
		return "", err
	}
	security := "no security"
	if d.hadoop.Security.Kerberos {
		security = fmt.Sprint("Kerberos with ", d.hadoop.Security.Protection[0])
	} else if !slices.Contains(d.hadoop.Security.Protection, conf.Authentication) {
		return "", doubtf("hadoop.rpc.protection is %s, which without Kerberos covers only the master's calls to YARN; turn on Kerberos to cover the rest", d.hadoop.Security.Protection[0])
	}
	if len(job.Warnings) > 0 {
		return "", doubtf("%s", strings.Join(job.Warnings, "; "))
	}
	return fmt.Sprintf("%s: %s, %s", d.hadoop.Dir, d.hadoop.DefaultFS, security), nil
}

func (d *doctor) credentials(context.Context) (_ string, err error) {
	if d.cluster, err = OpenFor(d.request); err != nil {
		return "", err
	}
	d.yarn = d.cluster.manager.(*yarnManager)
	id := d.cluster.identity
	if id.Kerberos != nil {
		if err := id.Kerberos.Check(); err != nil {
			return "", err
		}
		return fmt.Sprintf("%s; the ticket lasts until %s", id, id.Kerberos.Expires().Format(api.TimeFormat)), nil
	}
	if end := id.Credentials.End(); !end.IsZero() && time.Until(end) < 0 {
		return "", fmt.Errorf("the tokens in %s expired at %s; get new ones, or unset HADOOP_TOKEN_FILE_LOCATION and run kinit", id.TokenFile, end.Format(api.TimeFormat))
	}
	return id.String(), nil
}

func (d *doctor) resourceManager(ctx context.Context) (_ string, err error) {
	if d.types, err = d.yarn.resourceTypes(ctx); err != nil {
		return "", err
	}
	nodes, err := d.yarn.rpc.Nodes(ctx)
	if err != nil {
		return "", d.yarn.explain(err)
	}
	if len(nodes) == 0 {
		return "", errNoNodes
	}
	d.version = d.yarn.version(ctx)
	return fmt.Sprintf("%s: Hadoop %s, %s", strings.Join(d.hadoop.ResourceManagers, ", "), cmp.Or(d.version, "2.10 or newer"), conf.Plural(len(nodes), "running node")), nil
}

func (d *doctor) hdfs(context.Context) (string, error) {
	home, err := d.cluster.inHome()
	if err != nil {
		return "", err
	}
	if err := probe(home); errors.Is(err, fs.ErrPermission) {
		return "", fmt.Errorf("you cannot write to %s; ask an administrator for an HDFS home folder owned by %s", home.URI(), d.cluster.identity.User)
	} else if err != nil {
		return "", err
	}
	warnings, err := d.cluster.reachFileSystems(strings.FieldsFunc(d.setting("tony.other.namenodes"), func(r rune) bool { return r == ',' || r <= ' ' }))
	if err != nil {
		return "", err
	}
	rights, err := d.cluster.delegate()
	if warnings = append(warnings, rights.warnings...); err == nil && len(warnings) > 0 {
		err = doubtf("%s", strings.Join(warnings, "; "))
	}
	if security := d.hadoop.Security; err == nil && security.Kerberos && security.Protection[0] == conf.Privacy && !home.Encrypted() {
		err = doubtf("calls are encrypted, but the content of files is not; an administrator sets dfs.data.transfer.protection to privacy, or dfs.encrypt.data.transfer to true")
	}
	return strings.TrimSuffix("wrote and read a file in "+home.URI()+"; "+rights.lifetime, "; "), err
}

// probe writes a file in the nearest folder that exists, reads it back, and removes it.
func probe(dir store.Path) error {
	for dir.Name != "/" {
		if _, err := dir.Stat(); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		dir = dir.Join("..")
	}
	name := ".tony-doctor-" + rand.Text()
	defer func() { _ = dir.Join(name).RemoveAll() }() // it may never have been made
	if err := dir.Join(name).WriteFile([]byte(name), 0o600); err != nil {
		return err
	}
	content, err := fs.ReadFile(dir, name)
	if err == nil && string(content) != name {
		return fmt.Errorf("a file in %s did not read back as it was written; show this to an administrator", dir.URI())
	}
	return err
}

func (d *doctor) queue(ctx context.Context) (string, error) {
	name, user := d.setting("tony.yarn.queue"), d.cluster.identity.User
	queue, err := d.yarn.checkQueue(ctx, name)
	if err != nil {
		return "", d.yarn.explain(err)
	}
	if queue.Name == "" && name == "default" {
		return "the scheduler's placement rules pick one", nil
	} else if queue.Name == "" {
		return "", doubtf("there is no queue %q yet, so the scheduler's placement rules will decide; try --run", name)
	}
	open, err := d.yarn.rpc.OpenQueues(ctx)
	if err != nil {
		return "", d.yarn.explain(err)
	}
	last := func(path string) string { return path[strings.LastIndex(path, ".")+1:] }
	if !slices.ContainsFunc(open, func(other string) bool { return last(other) == last(queue.Name) }) {
		return "", fmt.Errorf("%s may not submit to %s; ask an administrator, or set tony.yarn.queue to one of: %s", user, queue.Name, cmp.Or(strings.Join(open, ", "), "there is none"))
	}
	return fmt.Sprintf("%s is running, and %s may submit to it", queue.Name, user), nil
}

func (d *doctor) gpuType(ctx context.Context) (string, error) {
	if !slices.Contains(d.types, yarnrpc.GPUType) {
		return "", doubtf("the cluster counts only %s, so no job can ask for GPUs; an administrator adds %s to yarn.resource-types", strings.Join(d.types, ", "), yarnrpc.GPUType)
	}
	nodes, err := d.yarn.rpc.Nodes(ctx)
	if err != nil {
		return "", d.yarn.explain(err)
	}
	total, largest := 0, 0
	for _, node := range nodes {
		total, largest = total+node.Capacity.GPUs, max(largest, node.Capacity.GPUs)
	}
	if total == 0 {
		return "", doubtf("no running node reports a GPU; an administrator sets yarn.nodemanager.resource-plugins to %s on those that have one", yarnrpc.GPUType)
	}
	return fmt.Sprintf("%s: %s, at most %d on a node", yarnrpc.GPUType, conf.Plural(total, "GPU"), largest), nil
}

// calculator goes by the files here and by the scheduler's web page, since no call tells.
func (d *doctor) calculator(ctx context.Context) (string, error) {
	const remedy = "an administrator sets yarn.scheduler.capacity.resource-calculator to DominantResourceCalculator"
	var page struct {
		Scheduler struct{ SchedulerInfo struct{ Type string } }
	}
	_ = d.yarn.fetchPage(ctx, "scheduler", &page) // the files may do
	switch name := d.hadoop.Calculator(); {
	case page.Scheduler.SchedulerInfo.Type == "fairScheduler":
		return "the Fair scheduler counts every resource type", nil
	case name == "DefaultResourceCalculator":
		return "", doubtf("capacity-scheduler.xml here has %s, which counts only memory, and drops GPUs from a request; %s", name, remedy)
	case name != "":
		return name + ", says capacity-scheduler.xml", nil
	}
	return "", doubtf("unknown, as %s has no capacity-scheduler.xml; --run --conf tony.worker.gpus=1 shows whether GPUs are granted, and if not, %s", d.hadoop.Dir, remedy)
}

func (d *doctor) history(context.Context) (string, error) {
	root, err := d.cluster.historyRoot(d.setting("tony.history.location"))
	if err == nil {
		err = probe(root.Join("intermediate"))
	}
	if errors.Is(err, fs.ErrPermission) {
		return "", fmt.Errorf("you cannot write to %s/intermediate, so jobs would run without history; an administrator gives it mode 1777, or you set tony.history.location", root.URI())
	}
	return root.URI() + " is writable", err
}

// tinyJob takes from the job file only the keys that say where and as whom a job runs.
func (d *doctor) tinyJob() conf.Request {
	r := conf.Request{SkipJobFile: true, Executes: "tony fs ls .tony >/dev/null"}
	set := func(key, value string) {
		r.Settings = append(r.Settings, conf.Property{Name: "tony." + key, Value: value, Source: "tony doctor"})
	}
	set("worker.instances", "1")
	set("worker.memory", "1g")
	set("application.name", "tony doctor")
	set("application.timeout", "3m")
	for _, p := range d.config.Properties() {
		if key, _ := strings.CutPrefix(p.Name, "tony."); slices.Contains(surroundings, key) && p.Value != "" {
			r.Settings = append(r.Settings, p)
		}
	}
	r.Settings = append(r.Settings, d.request.Settings...)
	return r
}

var surroundings = strings.Fields(`yarn.queue history.location other.namenodes port-range network-interface node.binary node.architecture
	application.type application.node-label application.keytab application.principal application.hdfs-conf-path application.yarn-conf-path`)

func (d *doctor) job(ctx context.Context) (string, error) {
	began := time.Now()
	submission, err := d.cluster.Prepare(ctx, d.tinyJob())
	if err != nil {
		return "", err
	}
	job, err := submission.Submit(ctx, SubmitOptions{Watch: true})
	if err != nil {
		return "", err
	}
	var warnings []string
	status, err := job.Watch(ctx, &bytes.Buffer{}, func(note string) {
		if warning, ok := strings.CutPrefix(note, "warning: "); ok {
			warnings = append(warnings, warning)
		}
	})
	switch {
	case err != nil:
		_, _ = job.ForceKill(context.WithoutCancel(ctx), "tony doctor was interrupted") // its own time limit ends it otherwise
		return "", err
	case status.State != Succeeded:
		return "", fmt.Errorf("%s %s: %s", status.ID, status.State, status.Diagnostics)
	case len(warnings) > 0:
		return "", doubtf("%s succeeded, but %s", status.ID, strings.Join(warnings, "; "))
	}
	return fmt.Sprintf("%s ran a task that read HDFS, in %.1f s", status.ID, time.Since(began).Seconds()), nil
}
