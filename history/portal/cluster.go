package portal

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"tony/conf"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
	"tony/internal/joblogs"
	"tony/internal/localjob"
	"tony/internal/store"
	"tony/yarnrpc"
)

// cluster is where the jobs ran: YARN, or this machine.
type cluster struct {
	// user is who the portal runs as, and home the folder of that user's own history.
	user, home string
	identity   hadoopauth.Identity
	// hadoop is nil for this machine.
	hadoop *conf.Hadoop
	stores *store.Stores
	ask    registry
	logs   *joblogs.Logs
	// webURL is the ResourceManager's, if there is one.
	webURL   string
	security conf.Security
	close    func()
}

func openCluster(ctx context.Context, config conf.Portal, local bool) (cluster, error) {
	if local || needsNoHadoop(config) {
		return openThisMachine()
	}
	return openYARN(ctx, config)
}

// needsNoHadoop holds for a look at a folder on a machine that has no cluster, not even a misnamed one.
func needsNoHadoop(config conf.Portal) bool {
	_, err := conf.FindHadoopDir()
	return config.Browses && (conf.IsOnThisMachine(config.Location) || conf.IsInBucket(config.Location)) && err != nil && os.Getenv("HADOOP_CONF_DIR")+os.Getenv("YARN_CONF_DIR") == ""
}

func openYARN(ctx context.Context, config conf.Portal) (cluster, error) {
	dir, err := conf.FindHadoopDir()
	if err != nil {
		return cluster{}, err
	}
	hadoop, err := conf.LoadHadoop(dir)
	if err != nil {
		return cluster{}, err
	}
	identity, err := hadoopauth.LogInAsServer(ctx, hadoop.Security, config.Keytab)
	if err != nil {
		return cluster{}, fmt.Errorf("the portal cannot log in (tony.keytab.location and tony.keytab.user name its keytab and principal): %w", err)
	}
	stores, client := store.New(hadoop, identity, ipc.Attended), yarnrpc.NewClient(hadoop, identity)
	c := cluster{user: identity.User, home: ".tony", identity: identity, hadoop: hadoop, stores: stores, ask: resourceManager(client), logs: joblogs.OnCluster(hadoop, identity, stores), security: hadoop.Security}
	if len(hadoop.WebURLs) > 0 {
		c.webURL = hadoop.WebURLs[0] // a standby redirects
	}
	c.close = func() {
		client.Close()
		c.logs.Close()
		_ = stores.Close() // nothing is open for writing
	}
	return c, nil
}

func openThisMachine() (cluster, error) {
	home, err := localjob.Home()
	if err != nil {
		return cluster{}, err
	}
	user, err := hadoopauth.UserName()
	jobs := filepath.Join(home, "jobs")
	return cluster{user: user, home: home, identity: hadoopauth.Identity{User: user}, stores: store.OnThisMachine(), ask: localJobs(jobs), logs: joblogs.OnThisMachine(jobs), close: func() {}}, err
}
