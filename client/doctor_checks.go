package client

import (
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

func (d *doctor) configuration(context.Context) (_ string, err error) {
	if d.hadoop, err = conf.LoadHadoopFor(d.request); err != nil {
		return "", err
	}
	if d.config, err = conf.Layer(d.hadoop, d.request); err != nil {
		return "", err
	}
	if d.tiny, err = conf.Load(d.hadoop, d.tinyJob()); err != nil {
		return "", err
	}
	if _, err := nodeBinary(d.tiny); err != nil {
		return "", err
	}
	security := "no security"
	if d.hadoop.Security.Kerberos {
		security = fmt.Sprint("Kerberos with ", d.hadoop.Security.Protection[0])
	} else if !slices.Contains(d.hadoop.Security.Protection, conf.Authentication) {
		return "", doubtf("hadoop.rpc.protection is %s, which without Kerberos covers only the master's calls to YARN; turn on Kerberos to cover the rest", d.hadoop.Security.Protection[0])
	}
	if len(d.tiny.Warnings) > 0 {
		return "", doubtf("%s", strings.Join(d.tiny.Warnings, "; "))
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
		if id.NameGuessed {
			return "", doubtf("no rule of hadoop.security.auth_to_local here covers %s, so %s is a guess at your user name; copy the cluster's rules", id.Kerberos.Principal, cmp.Or(id.RealUser, id.User))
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
	if d.nodes, err = d.yarn.rpc.Nodes(ctx); err != nil {
		return "", d.yarn.explain(err)
	}
	if len(d.nodes) == 0 {
		return "", errNoNodes
	}
	version := cmp.Or(d.yarn.version(ctx), "2.10 or newer")
	return fmt.Sprintf("%s: Hadoop %s, %s", strings.Join(d.hadoop.ResourceManagers, ", "), version, conf.Plural(len(d.nodes), "running node")), nil
}

func (d *doctor) hdfs(context.Context) (string, error) {
	home, err := d.cluster.inStaging()
	if err != nil {
		return "", err
	}
	if err := probe(home); errors.Is(err, fs.ErrPermission) && !home.InBucket() {
		return "", fmt.Errorf("you cannot write to %s; ask an administrator for an HDFS home folder owned by %s", home.URI(), d.cluster.identity.User)
	} else if err != nil {
		return "", err
	}
	warnings, err := d.cluster.reachFileSystems(d.tiny.OtherNameNodes)
	if err != nil {
		return "", err
	}
	rights, err := d.cluster.delegate(false)
	if warnings = append(warnings, rights.warnings...); err == nil && len(warnings) > 0 {
		err = doubtf("%s", strings.Join(warnings, "; "))
	}
	if security := d.hadoop.Security; err == nil && security.Kerberos && security.Protection[0] == conf.Privacy && !home.Encrypted() && !home.InBucket() {
		err = doubtf("calls are encrypted, but nothing insists on that for the content of files; set dfs.data.transfer.protection to privacy, here and on the cluster")
	}
	return strings.TrimSuffix("wrote and read a file in "+home.URI()+"; "+rights.lifetime, "; "), err
}

// probe writes a file in the nearest folder that exists, reads it back, and removes it.
func probe(dir store.Path) error {
	if !dir.InBucket() { // there, no folder need exist
		dir = dir.Nearest()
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
	name, user := d.tiny.Queue, d.cluster.identity.User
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
	if !slices.ContainsFunc(open, func(other string) bool { return lastName(other) == lastName(queue.Name) }) {
		return "", fmt.Errorf("%s may not submit to %s; ask an administrator, or set tony.yarn.queue to one of: %s", user, queue.Name, cmp.Or(strings.Join(open, ", "), "there is none"))
	}
	return fmt.Sprintf("%s is running, and %s may submit to it", queue.Name, user), nil
}

func (d *doctor) gpuType(context.Context) (string, error) {
	if !slices.Contains(d.types, yarnrpc.GPUType) {
		return "", doubtf("the cluster counts only %s, so no job can ask for GPUs; an administrator adds %s to yarn.resource-types", strings.Join(d.types, ", "), yarnrpc.GPUType)
	}
	total, largest := 0, 0
	for _, node := range d.nodes {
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
	root, err := d.cluster.historyRoot(d.tiny.HistoryLocation, d.tiny.HistoryBySite)
	if err == nil {
		err = probe(root.Join("intermediate"))
	}
	if errors.Is(err, fs.ErrPermission) && !root.InBucket() {
		return "", fmt.Errorf("you cannot write to %s/intermediate, so jobs would run without history; an administrator gives it mode 1777, or you set tony.history.location", root.URI())
	}
	return root.URI() + " is writable", err
}
