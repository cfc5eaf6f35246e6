package conf

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Hadoop is what tony needs to know of a cluster.
type Hadoop struct {
	// Dir is the configuration folder.
	Dir string
	// ResourceManagers and Schedulers are the host:port addresses for clients and for masters.
	ResourceManagers []string
	Schedulers       []string
	// CreatesQueues is set when a queue that does not exist may still take a job.
	CreatesQueues bool
	// RetryInterval is the pause that Hadoop's clients make between tries to reach the ResourceManager.
	RetryInterval time.Duration
	// Places and RunsDocker say that these files turn on placement constraints, and the Docker runtime.
	Places, RunsDocker bool
	// Classpath is yarn.application.classpath, with the nodes' variables in it.
	Classpath []string
	// SiteFiles gives the path of each file that tasks get a copy of.
	SiteFiles map[string]string `json:"-"`

	DefaultFS string
	// HomePrefix is the folder that holds users' homes.
	HomePrefix string
	// Nameservices gives the NameNode addresses behind each logical name.
	Nameservices        map[string][]string
	UseDatanodeHostname bool

	config Config
}

// FindHadoopDir returns the configuration folder that the environment names.
func FindHadoopDir() (string, error) {
	for _, variable := range []string{"HADOOP_CONF_DIR", "YARN_CONF_DIR"} {
		if dir := os.Getenv(variable); dir != "" {
			if !isDir(dir) {
				return "", fmt.Errorf("$%s is %s, which is not a folder; point it at the folder with core-site.xml and yarn-site.xml", variable, dir)
			}
			return dir, nil
		}
	}
	if home := os.Getenv("HADOOP_HOME"); home != "" && isDir(filepath.Join(home, "etc/hadoop")) {
		return filepath.Join(home, "etc/hadoop"), nil
	}
	if isDir("/etc/hadoop/conf") {
		return "/etc/hadoop/conf", nil
	}
	return "", errors.New("no Hadoop cluster is configured: set HADOOP_CONF_DIR to the folder with core-site.xml and yarn-site.xml, or pass --local to use this machine")
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// siteFileKeys name a job's own versions of the cluster's files.
var siteFileKeys = map[string]string{"hdfs-site.xml": "tony.application.hdfs-conf-path", "yarn-site.xml": "tony.application.yarn-conf-path"}

// LoadHadoopFor reads the cluster that the environment names, under the files that a request adds.
func LoadHadoopFor(r Request) (*Hadoop, error) {
	if r.HasRemoteFile() {
		r.ConfText = []byte("<configuration/>") // only the cluster can lead to it
	}
	extra := map[string]string{}
	// A broken job file is for Load to report. It must not keep anyone from the cluster.
	if config, err := Layer(nil, r); err == nil {
		v := &values{config: config}
		for name, key := range siteFileKeys {
			if path := localPath(v.text(key)); path != "" {
				if _, err := os.Stat(path); err != nil {
					v.reject(key, "name a Hadoop XML file on this machine")
				}
				extra[name] = path
			}
		}
		if v.err != nil {
			return nil, v.err
		}
	}
	dir, err := FindHadoopDir()
	if err != nil && len(extra) < len(siteFileKeys) {
		return nil, err
	}
	return readHadoop(cmp.Or(dir, filepath.Dir(extra["yarn-site.xml"])), extra)
}

// LoadHadoop reads a Hadoop configuration folder.
func LoadHadoop(dir string) (*Hadoop, error) { return readHadoop(dir, nil) }

func readHadoop(dir string, extra map[string]string) (*Hadoop, error) {
	h := &Hadoop{Dir: dir, SiteFiles: map[string]string{}}
	h.config.Set(Property{Name: "dfs.user.home.dir.prefix", Value: "/user", Source: "hdfs-default.xml"})
	names := []string{"core-site.xml", "hdfs-site.xml", "yarn-site.xml"}
	own := map[string]string{}
	for _, name := range names {
		own[name] = filepath.Join(dir, name)
	}
	for _, files := range []map[string]string{own, extra} {
		for _, name := range names {
			if _, err := os.Stat(files[name]); errors.Is(err, fs.ErrNotExist) {
				continue
			}
			h.SiteFiles[name] = files[name]
			if err := h.config.AddFile(files[name]); err != nil {
				return nil, err
			}
		}
	}
	v := &values{config: &h.config}
	h.ResourceManagers = managerAddresses(v, "yarn.resourcemanager.address", "8032")
	h.Schedulers = managerAddresses(v, "yarn.resourcemanager.scheduler.address", "8030")
	h.CreatesQueues = strings.Contains(v.text("yarn.resourcemanager.scheduler.class"), "FairScheduler") || mapsQueues(dir)
	h.RetryInterval = 30 * time.Second
	if ms, err := parseInteger(v.text("yarn.resourcemanager.connect.retry-interval.ms")); err == nil {
		h.RetryInterval = time.Duration(ms) * time.Millisecond
	}
	h.Places = !slices.Contains([]string{"", "disabled"}, v.text("yarn.resourcemanager.placement-constraints.handler"))
	h.RunsDocker = slices.Contains(v.list("yarn.nodemanager.runtime.linux.allowed-runtimes"), "docker")
	h.Classpath = v.list("yarn.application.classpath")
	if h.DefaultFS = v.text("fs.defaultFS"); h.DefaultFS == "" {
		h.DefaultFS = v.text("fs.default.name")
	}
	h.HomePrefix = v.text("dfs.user.home.dir.prefix")
	h.Nameservices = nameservices(v)
	h.UseDatanodeHostname = strings.EqualFold(v.text("dfs.client.use.datanode.hostname"), "true")
	requireUnsecured(v)
	switch {
	case v.err != nil:
		return nil, v.err
	case h.DefaultFS == "":
		return nil, fmt.Errorf("no file in %s sets fs.defaultFS; point HADOOP_CONF_DIR at the cluster's configuration, or pass --local", dir)
	case len(h.ResourceManagers) == 0:
		return nil, fmt.Errorf("no file in %s says where the ResourceManager is; set yarn.resourcemanager.hostname in yarn-site.xml", dir)
	}
	return h, nil
}

func managerAddresses(v *values, key, defaultPort string) (addresses []string) {
	suffixes := []string{""}
	if strings.EqualFold(v.text("yarn.resourcemanager.ha.enabled"), "true") {
		suffixes = nil
		for _, id := range v.list("yarn.resourcemanager.ha.rm-ids") {
			suffixes = append(suffixes, "."+id)
		}
	} else if !v.config.has("yarn.resourcemanager.hostname") {
		v.config.Set(Property{Name: "yarn.resourcemanager.hostname", Value: "0.0.0.0", Source: "yarn-default.xml"})
	}
	for _, suffix := range suffixes {
		address := v.text(key + suffix)
		if address == "" {
			address = v.text("yarn.resourcemanager.hostname" + suffix)
		}
		if address == "" {
			continue
		}
		if _, _, err := net.SplitHostPort(address); err != nil {
			address = net.JoinHostPort(address, defaultPort)
		}
		addresses = append(addresses, address)
	}
	return addresses
}

func nameservices(v *values) map[string][]string {
	services := map[string][]string{}
	for _, name := range v.list("dfs.nameservices") {
		for _, id := range v.list("dfs.ha.namenodes." + name) {
			services[name] = append(services[name], v.text("dfs.namenode.rpc-address."+name+"."+id))
		}
	}
	return services
}

// mapsQueues reports whether the Capacity scheduler rewrites or creates queue names.
func mapsQueues(dir string) bool {
	var scheduler Config
	if scheduler.AddFile(filepath.Join(dir, "capacity-scheduler.xml")) != nil {
		return false // clients often lack this file
	}
	return slices.ContainsFunc(scheduler.Properties(), func(p Property) bool {
		automatic := strings.HasSuffix(p.Name, ".auto-create-child-queue.enabled") || strings.HasSuffix(p.Name, ".auto-queue-creation-v2.enabled")
		return (automatic && strings.EqualFold(strings.TrimSpace(p.Value), "true")) ||
			(strings.HasSuffix(p.Name, ".queue-mappings") && strings.TrimSpace(p.Value) != "")
	})
}

func requireUnsecured(v *values) {
	if strings.EqualFold(v.text("hadoop.security.authentication"), "kerberos") {
		v.reject("hadoop.security.authentication", "this version of tony cannot log in with Kerberos; use a cluster with simple authentication")
	}
	levels := splitList(strings.ToLower(v.text("hadoop.rpc.protection")))
	if len(levels) > 0 && !slices.Contains(levels, "authentication") {
		v.reject("hadoop.rpc.protection", "this version of tony supports only the level authentication")
	}
}
