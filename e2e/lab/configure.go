package lab

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tony/conf"
)

const log4j = `log4j.rootLogger=INFO,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{1}: %m%n
`

// portPicker finds free ports below both the kernel's own range and the one that tasks use, so
// that they stay free until a daemon has started, or restarted.
type portPicker struct{ next int }

func (p *portPicker) on(host string) string {
	if p.next == 0 {
		p.next = 10000 + rand.N(9000)
	}
	for {
		p.next++
		free := true
		for _, probe := range []string{"127.0.0.1", "127.0.0.11", "127.0.0.12"} {
			listener, err := net.Listen("tcp", net.JoinHostPort(probe, strconv.Itoa(p.next)))
			free = free && err == nil && listener.Close() == nil
		}
		if free || p.next >= 19999 { // past the range, let the daemon report the trouble
			return host + ":" + strconv.Itoa(p.next)
		}
	}
}

// master is a name, since principals need one. Hadoop expands ${node} from each NodeManager's
// -Dnode, which gives each its own address.
const master, node = "localhost", "127.0.0.1${node}"

func (c *Cluster) data(name string) string { return filepath.Join(c.Dir, "data", name) }

func (c *Cluster) baseSettings() map[string]string {
	gpus := strconv.Itoa(GPUsPerNode)
	return map[string]string{
		"hadoop.tmp.dir":                  c.data(""),
		"dfs.replication":                 "1",
		"dfs.namenode.safemode.extension": "0",
		"dfs.datanode.hostname":           master,
		"dfs.datanode.address":            c.ports.on(master),
		"dfs.datanode.ipc.address":        c.ports.on(master),
		"dfs.datanode.http.address":       c.ports.on(master),

		"yarn.resource-types":                                "yarn.io/gpu",
		"yarn.resource-types.yarn.io/gpu.maximum-allocation": gpus,
		"yarn.nodemanager.resource-type.yarn.io/gpu":         gpus,

		"yarn.scheduler.capacity.root.queues":           "default",
		"yarn.scheduler.capacity.root.default.capacity": "100",
		// No node has this label until a test gives it one.
		"yarn.scheduler.capacity.root.accessible-node-labels.fast.capacity":         "100",
		"yarn.scheduler.capacity.root.default.accessible-node-labels.fast.capacity": "100",
		"yarn.scheduler.capacity.maximum-am-resource-percent":                       "0.5",
		"yarn.scheduler.capacity.resource-calculator":                               "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",

		"yarn.resourcemanager.recovery.enabled":              "true",
		"yarn.resourcemanager.fs.state-store.uri":            "file://" + c.data("rm-state"),
		"yarn.node-labels.enabled":                           "true",
		"yarn.node-labels.fs-store.root-dir":                 "file://" + c.data("labels"),
		"yarn.node-attribute.fs-store.root-dir":              "file://" + c.data("attributes"),
		"yarn.resourcemanager.placement-constraints.handler": "scheduler",
		// Hadoop's 30 s would be most of the time that the cluster takes to start.
		"yarn.resourcemanager.connect.retry-interval.ms": "500",
		"yarn.scheduler.maximum-allocation-mb":           "32768",
		"yarn.scheduler.maximum-allocation-vcores":       "64",
		"yarn.application.classpath":                     c.ConfDir + "," + c.Java.Jars,
		"yarn.nodemanager.hostname":                      node,
		"yarn.nodemanager.address":                       c.ports.on(node),
		"yarn.nodemanager.localizer.address":             c.ports.on(node),
		"yarn.nodemanager.webapp.address":                c.ports.on(node),
		"yarn.nodemanager.local-dirs":                    c.data("node${node}/local"),
		"yarn.nodemanager.log-dirs":                      c.data("node${node}/log"),
		"yarn.nodemanager.resource.memory-mb":            "65536",
		"yarn.nodemanager.resource.cpu-vcores":           "128",

		"yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": "99.9",
	}
}

// fileOf gives the file for each start of a key's name. The first that fits counts.
var fileOf = [][2]string{
	{"yarn.resource-types", "resource-types.xml"}, {"yarn.nodemanager.resource-type.", "node-resources.xml"},
	{"yarn.scheduler.capacity.", "capacity-scheduler.xml"}, {"yarn.", "yarn-site.xml"}, {"dfs.", "hdfs-site.xml"},
	{"ssl.server.", "ssl-server.xml"}, {"hadoop.kms.", "kms-site.xml"}, {"default.key.acl.", "kms-acls.xml"}, {"", "core-site.xml"},
}

// configure writes the site files, and leaves all that they say in c.Settings.
func (c *Cluster) configure() (err error) {
	settings := c.baseSettings()
	if c.HA {
		maps.Copy(settings, c.highlyAvailable())
	} else {
		maps.Copy(settings, c.resourceManager(""))
		settings["fs.defaultFS"], settings["dfs.namenode.http-address"] = "hdfs://"+c.ports.on(master), c.ports.on(master)
	}
	if c.KDC != nil {
		maps.Copy(settings, c.secure())
	}
	if c.Aggregation {
		maps.Copy(settings, aggregation())
	}
	if c.Preemption {
		maps.Copy(settings, preemption())
	}
	if c.Partitions {
		moveOntoCables(settings)
	}
	if c.Fair {
		settings["yarn.resourcemanager.scheduler.class"] = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler"
		settings["yarn.resourcemanager.placement-constraints.handler"] = "disabled" // it has none of its own
	}
	maps.Copy(settings, raceSettings())
	maps.Copy(settings, c.Settings)
	c.Settings = settings
	c.WebURL = "http://" + cmp.Or(settings["yarn.resourcemanager.webapp.address"], settings["yarn.resourcemanager.webapp.address.rm1"])

	files := map[string]map[string]string{}
	for key, value := range settings {
		name := fileOf[slices.IndexFunc(fileOf, func(pair [2]string) bool { return strings.HasPrefix(key, pair[0]) })][1]
		if files[name] == nil {
			files[name] = map[string]string{}
		}
		files[name][key] = value
	}
	// The HDFS jar has no web pages, and its daemons insist on the folders.
	for _, name := range []string{"hdfs", "datanode", "static"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(c.ConfDir, "webapps", name), 0o755))
	}
	for name, settings := range files {
		err = errors.Join(err, WriteXML(filepath.Join(c.ConfDir, name), settings))
	}
	for _, name := range []string{"log4j.properties", "kms-log4j.properties"} {
		err = errors.Join(err, os.WriteFile(filepath.Join(c.ConfDir, name), []byte(log4j), 0o644))
	}
	if err != nil {
		return fmt.Errorf("write the cluster's configuration: %w", err)
	}
	return nil
}

// WriteXML writes a Hadoop configuration file.
func WriteXML(path string, settings map[string]string) error {
	var properties []conf.Property
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		properties = append(properties, conf.Property{Name: key, Value: settings[key]})
	}
	return os.WriteFile(path, conf.MarshalXML(properties), 0o644)
}
