package client

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
	"tony/internal/kerberos"
	"tony/internal/localjob"
	"tony/internal/store"
	"tony/yarnrpc"
)

// Cluster is where jobs run.
type Cluster struct {
	manager manager
	// hadoop is nil for this machine.
	hadoop   *conf.Hadoop
	identity hadoopauth.Identity
	// keytab is set if jobs are to have it.
	keytab *kerberos.Keytab
	stores *store.Stores
	// home holds the user's cache, job folders and, by default, history.
	home   string
	upkeep upkeep
}

// manager is what differs between YARN and this machine.
type manager interface {
	// admit checks that the job can run, and reserves an id. It may shrink the master to fit.
	admit(ctx context.Context, job *conf.Job) (id string, err error)
	// launch starts the master, and returns once the job is accepted.
	launch(ctx context.Context, plan api.Plan, binary, planFile api.File, rights delegation) error
	// report gives what the manager itself knows, without tasks.
	report(ctx context.Context, id string) (Status, error)
	// list returns at least the jobs that pass the filter.
	list(ctx context.Context, f Filter) ([]Status, error)
	// explainWait adds to s.Waiting why its needs are not met.
	explainWait(ctx context.Context, s Status)
	// kill ends the job without its master's help.
	kill(ctx context.Context, id, diagnostics string) error
	close()
}

// ErrUnknownJob means that neither the cluster nor the history has a job of the given id.
var ErrUnknownJob = errors.New("unknown job")

// Open returns the YARN cluster that $HADOOP_CONF_DIR describes. It connects when first used.
func Open() (*Cluster, error) { return OpenFor(conf.Request{}) }

// OpenFor is Open for a request that may bring Hadoop files or a keytab of its own.
func OpenFor(request conf.Request) (*Cluster, error) {
	hadoop, err := conf.LoadHadoopFor(request)
	if err != nil {
		return nil, err
	}
	identity, keytab, err := hadoopauth.LogInFor(hadoop, request)
	if err != nil {
		return nil, err
	}
	manager := &yarnManager{hadoop: hadoop, identity: identity, rpc: yarnrpc.NewClient(hadoop, identity)}
	return &Cluster{manager: manager, hadoop: hadoop, identity: identity, keytab: keytab, stores: store.New(hadoop, identity, ipc.Attended), home: ".tony"}, nil
}

// OpenLocal returns this machine as a cluster. Its jobs live in $TONY_HOME, by default ~/.tony.
func OpenLocal() (*Cluster, error) {
	home, err := localjob.Home()
	if err != nil {
		return nil, err
	}
	user, err := hadoopauth.UserName()
	if err != nil {
		return nil, err
	}
	return &Cluster{manager: localManager{filepath.Join(home, jobsDir)}, identity: hadoopauth.Identity{User: user}, stores: store.OnThisMachine(), home: home}, nil
}

// Folders within a user's home.
const (
	cacheDir   = "cache"
	jobsDir    = "jobs"
	historyDir = "history"
)

func (c *Cluster) inHome(elements ...string) (store.Path, error) {
	home, err := c.stores.Resolve(c.home)
	return home.Join(elements...), err
}

func (c *Cluster) historyRoot(configured string, bySite bool) (store.Path, error) {
	// A site's file names the cluster's history, which is no reason to refuse a local job, and no place for one.
	if suitsLocal := conf.IsOnThisMachine(configured) || (conf.IsInBucket(configured) && !bySite); configured == "" || (c.hadoop == nil && !suitsLocal) {
		return c.inHome(historyDir)
	}
	root, err := c.stores.Resolve(configured)
	if err != nil {
		return root, fmt.Errorf("tony.history.location: %w", err)
	}
	return root, nil
}

func (c *Cluster) portalURL() string {
	address, _ := setting(c.hadoop, "tony.portal.url") // a link is not worth an error
	return address
}

// Close drops the connections. Jobs go on.
func (c *Cluster) Close() error {
	c.upkeep.finish()
	c.manager.close()
	return c.stores.Close()
}

// Job returns the handle of an existing job.
func (c *Cluster) Job(id string) (*Job, error) {
	parsed, err := yarnrpc.ParseApplicationID(id)
	if err != nil {
		return nil, err
	}
	return &Job{cluster: c, id: parsed.String()}, nil
}
