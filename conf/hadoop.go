package conf

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"tony/internal/timespan"
)

// Hadoop is what tony needs to know of a cluster. It holds no secret.
type Hadoop struct {
	// Dir is the configuration folder.
	Dir string
	// ResourceManagers and Schedulers are the host:port addresses for clients and for masters.
	ResourceManagers []string
	Schedulers       []string
	// WebURLs are the ResourceManagers' web addresses.
	WebURLs []string
	// HTTPS says that YARN's daemons serve their pages over TLS.
	HTTPS bool `json:",omitempty"`
	// WebProxies are the hosts from which YARN's proxy calls a master's web port.
	WebProxies []string
	// CreatesQueues is set when a queue that does not exist may still take a job.
	CreatesQueues bool
	// RetryInterval is the pause that Hadoop's clients make between tries to reach the ResourceManager.
	RetryInterval time.Duration
	// MasterExpiry is the least time for which YARN waits for a silent master before it starts another.
	MasterExpiry time.Duration `json:",omitempty"`
	// MasterAttempts is how many masters these files allow a job, or 0 in an older release's plan.
	MasterAttempts int `json:",omitempty"`
	// GrainMB is the multiple to which the scheduler rounds a container's memory up.
	GrainMB int `json:",omitempty"`
	// Places and RunsDocker say that these files turn on placement constraints, and the Docker runtime.
	Places, RunsDocker bool
	// Classpath is yarn.application.classpath, with the nodes' variables in it.
	Classpath []string
	// SiteFiles gives the path of each file that tasks get a copy of.
	SiteFiles map[string]string `json:"-"`
	// LogDir is where nodes upload the logs of finished jobs, or empty if they do not.
	LogDir string
	// OtherLogDirs are those that single formats have in its place.
	OtherLogDirs []string `json:",omitempty"`
	// LogNests are the parents that suffixes such as yarn/logs put within a user's folder there.
	LogNests []string `json:",omitempty"`

	DefaultFS string
	// HomePrefix is the folder that holds users' homes.
	HomePrefix string
	// Nameservices gives the NameNode addresses behind each logical name.
	Nameservices map[string][]string
	// MountTables gives each viewfs table by its name.
	MountTables         map[string]MountTable
	UseDatanodeHostname bool
	CloudStorage        CloudStorage `json:",omitzero"`

	Security Security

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
	extra := map[string]string{}
	if config, ok := r.layerLocally(); ok {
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
	h.readAddresses(v)
	h.CreatesQueues = strings.Contains(v.text("yarn.resourcemanager.scheduler.class"), "FairScheduler") || mapsQueues(dir)
	h.RetryInterval = 30 * time.Second
	if ms, err := parseInteger(v.text("yarn.resourcemanager.connect.retry-interval.ms")); err == nil {
		h.RetryInterval = time.Duration(ms) * time.Millisecond
	}
	h.MasterExpiry = min(readExpiry(v, "yarn.am.liveness-monitor.expiry-interval-ms"), readExpiry(v, "yarn.nm.liveness-monitor.expiry-interval-ms"))
	h.MasterAttempts = 2
	if n, err := parseInteger(v.text("yarn.resourcemanager.am.max-attempts")); err == nil {
		h.MasterAttempts = n
	}
	h.GrainMB = readGrain(v)
	h.Places = !slices.Contains([]string{"", "disabled"}, v.text("yarn.resourcemanager.placement-constraints.handler"))
	h.RunsDocker = slices.Contains(v.list("yarn.nodemanager.runtime.linux.allowed-runtimes"), "docker")
	h.Classpath = v.list("yarn.application.classpath")
	if h.DefaultFS = v.text("fs.defaultFS"); h.DefaultFS == "" {
		h.DefaultFS = v.text("fs.default.name")
	}
	h.HomePrefix = v.text("dfs.user.home.dir.prefix")
	h.Nameservices, h.MountTables = nameservices(v), mountTables(v)
	h.UseDatanodeHostname = v.enabled("dfs.client.use.datanode.hostname")
	if v.enabled("yarn.log-aggregation-enable") {
		h.readLogDirs(v)
	}
	h.Security, h.CloudStorage = readSecurity(v), readCloudStorage(&h.config)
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

// readExpiry gives YARN's default for a value that it cannot read, since that is the daemons' to refuse.
func readExpiry(v *values, key string) time.Duration {
	text := v.text(key)
	if _, err := strconv.Atoi(text); err == nil {
		text += "ms"
	}
	if d, ok := timespan.Parse(text); ok && d > 0 {
		return d
	}
	return 10 * time.Minute
}

// readGrain, too, gives YARN's default for a value that it cannot read.
func readGrain(v *values) int {
	text := v.text("yarn.scheduler.minimum-allocation-mb")
	if strings.Contains(v.text("yarn.resourcemanager.scheduler.class"), "FairScheduler") {
		text = cmp.Or(v.text("yarn.resource-types.memory-mb.increment-allocation"), v.text("yarn.scheduler.increment-allocation-mb"))
	}
	if mb, err := parseInteger(text); err == nil && mb > 0 {
		return mb
	}
	return 1024
}

// readLogDirs takes the keys of every format, since one that is no longer listed may have left files.
func (h *Hadoop) readLogDirs(v *values) {
	h.LogDir = cmp.Or(v.text("yarn.nodemanager.remote-app-log-dir"), "/tmp/logs")
	add := func(list *[]string, item, implied string) {
		if item != "" && item != implied && !slices.Contains(*list, item) {
			*list = append(*list, item)
		}
	}
	for _, p := range v.config.Properties() {
		switch {
		case !strings.HasPrefix(p.Name, "yarn."):
		case strings.HasSuffix(p.Name, ".remote-app-log-dir"):
			add(&h.OtherLogDirs, v.text(p.Name), h.LogDir)
		case strings.HasSuffix(p.Name, ".remote-app-log-dir-suffix"):
			add(&h.LogNests, path.Dir(v.text(p.Name)), ".")
		}
	}
}

// Calculator returns the class name, without its package, with which the Capacity scheduler counts
// resources. It is empty under another scheduler, and if the folder lacks the scheduler's file.
func (h *Hadoop) Calculator() string {
	var scheduler Config
	class, _ := h.config.Get("yarn.resourcemanager.scheduler.class")
	if (class != "" && !strings.Contains(class, "CapacityScheduler")) || scheduler.AddFile(filepath.Join(h.Dir, "capacity-scheduler.xml")) != nil {
		return ""
	}
	name, _ := scheduler.Get("yarn.scheduler.capacity.resource-calculator")
	return cmp.Or(strings.TrimSpace(name[strings.LastIndex(name, ".")+1:]), "DefaultResourceCalculator")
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
