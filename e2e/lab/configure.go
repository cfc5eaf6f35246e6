package lab

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"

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

func (c *Cluster) configure(extraYARN map[string]string) error {
	// Hadoop expands ${node} from each NodeManager's -Dnode, which gives each its own address.
	const master, node = "127.0.0.1", "127.0.0.1${node}"
	var ports portPicker
	nameNodeWeb, managerWeb, gpus := ports.on(master), ports.on(master), strconv.Itoa(GPUsPerNode)
	c.nameNodeURL, c.WebURL = "http://"+nameNodeWeb, "http://"+managerWeb
	data := filepath.Join(c.Dir, "data")
	files := map[string]map[string]string{
		"core-site.xml": {"fs.defaultFS": "hdfs://" + ports.on(master), "hadoop.tmp.dir": data},
		"hdfs-site.xml": {
			"dfs.replication":                 "1",
			"dfs.namenode.safemode.extension": "0",
			"dfs.namenode.http-address":       nameNodeWeb,
			"dfs.datanode.hostname":           master,
			"dfs.datanode.address":            ports.on(master),
			"dfs.datanode.ipc.address":        ports.on(master),
			"dfs.datanode.http.address":       ports.on(master),
		},
		"resource-types.xml": {"yarn.resource-types": "yarn.io/gpu", "yarn.resource-types.yarn.io/gpu.maximum-allocation": gpus},
		"node-resources.xml": {"yarn.nodemanager.resource-type.yarn.io/gpu": gpus},
		"capacity-scheduler.xml": {
			"yarn.scheduler.capacity.root.queues":           "default",
			"yarn.scheduler.capacity.root.default.capacity": "100",
			// No node has this label until a test gives it one.
			"yarn.scheduler.capacity.root.accessible-node-labels.fast.capacity":         "100",
			"yarn.scheduler.capacity.root.default.accessible-node-labels.fast.capacity": "100",
			"yarn.scheduler.capacity.maximum-am-resource-percent":                       "0.5",
			"yarn.scheduler.capacity.resource-calculator":                               "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator",
		},
		"yarn-site.xml": {
			"yarn.resourcemanager.hostname":                      master,
			"yarn.resourcemanager.address":                       ports.on(master),
			"yarn.resourcemanager.scheduler.address":             ports.on(master),
			"yarn.resourcemanager.resource-tracker.address":      ports.on(master),
			"yarn.resourcemanager.admin.address":                 ports.on(master),
			"yarn.resourcemanager.webapp.address":                managerWeb,
			"yarn.resourcemanager.recovery.enabled":              "true",
			"yarn.resourcemanager.fs.state-store.uri":            "file://" + data + "/rm-state",
			"yarn.node-labels.enabled":                           "true",
			"yarn.node-labels.fs-store.root-dir":                 "file://" + data + "/labels",
			"yarn.resourcemanager.placement-constraints.handler": "scheduler",
			// Hadoop's 30 s would be most of the time that the cluster takes to start.
			"yarn.resourcemanager.connect.retry-interval.ms": "500",
			"yarn.scheduler.maximum-allocation-mb":           "32768",
			"yarn.scheduler.maximum-allocation-vcores":       "64",
			"yarn.application.classpath":                     c.ConfDir + "," + c.Java.Jars,
			"yarn.nodemanager.hostname":                      node,
			"yarn.nodemanager.address":                       ports.on(node),
			"yarn.nodemanager.localizer.address":             ports.on(node),
			"yarn.nodemanager.webapp.address":                ports.on(node),
			"yarn.nodemanager.local-dirs":                    data + "/node${node}/local",
			"yarn.nodemanager.log-dirs":                      data + "/node${node}/log",
			"yarn.nodemanager.resource.memory-mb":            "65536",
			"yarn.nodemanager.resource.cpu-vcores":           "128",

			"yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": "99.9",
		},
	}
	maps.Copy(files["yarn-site.xml"], extraYARN)
	var err error
	// The HDFS jar has no web pages, and its daemons insist on the folders.
	for _, name := range []string{"hdfs", "datanode", "static"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(c.ConfDir, "webapps", name), 0o755))
	}
	for name, settings := range files {
		err = errors.Join(err, WriteXML(filepath.Join(c.ConfDir, name), settings))
	}
	if err = errors.Join(err, os.WriteFile(filepath.Join(c.ConfDir, "log4j.properties"), []byte(log4j), 0o644)); err != nil {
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
