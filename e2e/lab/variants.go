package lab

import (
	"maps"
	"path/filepath"
	"strconv"
	"strings"
)

// The functions in this file each give the settings of one option.

func (c *Cluster) secure() map[string]string {
	k := c.KDC
	settings := map[string]string{
		"hadoop.security.authentication": "kerberos",
		"hadoop.security.authorization":  "true",
		"hadoop.rpc.protection":          string(c.Kerberos),
		"hadoop.security.auth_to_local":  "RULE:[2:$1@$0]([nd]n@\\QLAB.TEST\\E)s/.*/hdfs/\nRULE:[2:$1@$0]([rn]m@.*)s/.*/yarn/\nRULE:[1:$1@$0](.*@CORP.TEST)s/@.*///L\nDEFAULT",
		"hadoop.proxyuser.oscar.users":   "alice",
		"hadoop.proxyuser.oscar.hosts":   "*",
		// These users have no accounts, and Hadoop would ask a shell about each.
		"hadoop.user.group.static.mapping.overrides": "dr.who=;hdfs=;yarn=;alice=;bob=;oscar=",

		"hadoop.http.filter.initializers":                  "org.apache.hadoop.security.AuthenticationFilterInitializer",
		"hadoop.http.authentication.type":                  "kerberos",
		"hadoop.http.authentication.kerberos.principal":    "*", // each of the keytab's, since the nodes share these files
		"hadoop.http.authentication.kerberos.keytab":       k.Keytab("HTTP"),
		"hadoop.http.authentication.signature.secret.file": k.Config,
		"dfs.web.authentication.kerberos.principal":        "HTTP/localhost@" + Realm,
		"dfs.web.authentication.kerberos.keytab":           k.Keytab("HTTP"),

		"dfs.encrypt.data.transfer.cipher.suites":           "AES/CTR/NoPadding", // the default, 3DES, moves 1 MB a second
		"dfs.block.access.token.enable":                     "true",
		"dfs.data.transfer.protection":                      string(c.Kerberos),
		"dfs.namenode.kerberos.principal":                   "nn/_HOST@" + Realm,
		"dfs.namenode.keytab.file":                          k.Keytab("nn"),
		"dfs.datanode.kerberos.principal":                   "dn/_HOST@" + Realm,
		"dfs.datanode.keytab.file":                          k.Keytab("dn"),
		"ignore.secure.ports.for.testing":                   "true", // in place of HTTPS
		"yarn.resourcemanager.principal":                    "rm/_HOST@" + Realm,
		"yarn.resourcemanager.keytab":                       k.Keytab("rm"),
		"yarn.nodemanager.principal":                        "nm/localhost@" + Realm,
		"yarn.nodemanager.keytab":                           k.Keytab("nm"),
		"yarn.nodemanager.admin-env":                        "JAVA_TOOL_OPTIONS=" + k.javaOption(),
		"yarn.acl.enable":                                   "true",
		"yarn.admin.acl":                                    "yarn,hdfs",
		"yarn.scheduler.capacity.root.acl_administer_queue": "hdfs",
	}
	if c.Hive {
		maps.Copy(settings, hiveRights())
	}
	if c.KMS {
		c.kmsAddress = c.ports.on(master)
		maps.Copy(settings, map[string]string{
			"hadoop.security.key.provider.path":             "kms://http@" + c.kmsAddress + "/kms",
			"hadoop.kms.http.host":                          master,
			"hadoop.kms.http.port":                          strings.TrimPrefix(c.kmsAddress, master+":"),
			"hadoop.kms.key.provider.uri":                   "jceks://file@" + filepath.Join(c.Dir, "kms.keystore"),
			"hadoop.kms.authentication.type":                "kerberos",
			"hadoop.kms.authentication.kerberos.principal":  "HTTP/localhost",
			"hadoop.kms.authentication.kerberos.keytab":     k.Keytab("HTTP"),
			"hadoop.kms.authentication.kerberos.name.rules": settings["hadoop.security.auth_to_local"],
			"hadoop.kms.proxyuser.oscar.users":              "alice",
			"hadoop.kms.proxyuser.oscar.hosts":              "*",
			"default.key.acl.MANAGEMENT":                    "hdfs",
			"default.key.acl.GENERATE_EEK":                  "hdfs",
			"default.key.acl.READ":                          "*",
			"default.key.acl.DECRYPT_EEK":                   "alice",
		})
	}
	return settings
}

// highlyAvailable needs no ZooKeeper: each pair shares a folder, and Activate picks the active one.
func (c *Cluster) highlyAvailable() map[string]string {
	c.OtherFS = "hdfs://" + c.ports.on(master)
	settings := map[string]string{
		// Daemons override these four.
		"rm": "rm1", "nn": "nn1", "ns": "lab", "dn": "1",

		"dfs.replication":       "2",
		"dfs.datanode.data.dir": c.data("blocks${dn}"),

		"fs.defaultFS":                         "viewfs://view",
		"fs.viewfs.mounttable.view.link./user": "hdfs://lab/people",
		"fs.viewfs.mounttable.view.link./data": c.OtherFS + "/sets",

		"dfs.nameservices":                       "lab,other",
		"dfs.nameservice.id":                     "${ns}",
		"dfs.ha.namenodes.lab":                   "nn1,nn2",
		"dfs.ha.namenode.id":                     "${nn}",
		"dfs.namenode.name.dir":                  c.data("name-${ns}-${nn}"),
		"dfs.namenode.shared.edits.dir.lab":      "file://" + c.data("edits"),
		"dfs.namenode.rpc-address.other":         strings.TrimPrefix(c.OtherFS, "hdfs://"),
		"dfs.namenode.http-address.other":        c.ports.on(master),
		"dfs.client.failover.proxy.provider.lab": "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",

		"yarn.resourcemanager.ha.enabled":                    "true",
		"yarn.resourcemanager.ha.automatic-failover.enabled": "false",
		"yarn.resourcemanager.cluster-id":                    "lab",
		"yarn.resourcemanager.ha.rm-ids":                     "rm1,rm2",
		"yarn.resourcemanager.ha.id":                         "${rm}",
	}
	for _, id := range []string{"1", "2"} {
		settings["dfs.namenode.rpc-address.lab.nn"+id] = c.ports.on(master)
		settings["dfs.namenode.http-address.lab.nn"+id] = c.ports.on(master)
		maps.Copy(settings, c.resourceManager(".rm"+id))
		for _, key := range []string{"address", "ipc.address", "http.address"} {
			settings["dfs.datanode."+key], settings["dn."+key+id] = "${dn."+key+"${dn}}", c.ports.on(master)
		}
	}
	return settings
}

func (c *Cluster) resourceManager(suffix string) map[string]string {
	settings := map[string]string{"yarn.resourcemanager.hostname" + suffix: master}
	for _, key := range []string{"address", "scheduler.address", "resource-tracker.address", "admin.address", "webapp.address"} {
		settings["yarn.resourcemanager."+key+suffix] = c.ports.on(master)
	}
	return settings
}

func preemption() map[string]string {
	const queues, monitor = "yarn.scheduler.capacity.root.", "yarn.resourcemanager.monitor.capacity.preemption."
	settings := map[string]string{
		queues + "queues":                               "default," + UrgentQueue,
		"yarn.nodemanager.resource.memory-mb":           strconv.Itoa(SmallNodeMB),
		"yarn.scheduler.maximum-allocation-mb":          strconv.Itoa(SmallNodeMB),
		"yarn.resourcemanager.scheduler.monitor.enable": "true",
		monitor + "monitoring_interval":                 "500",
		monitor + "max_wait_before_kill":                "3000",
		// Hadoop would take a little in each round.
		monitor + "total_preemption_per_round": "1",
		monitor + "natural_termination_factor": "1",
	}
	for _, queue := range []string{"default", UrgentQueue} {
		settings[queues+queue+".capacity"], settings[queues+queue+".user-limit-factor"] = "50", "2"
	}
	return settings
}

// moveOntoCables takes every daemon off loopback, which the second node does not share.
func moveOntoCables(settings map[string]string) {
	for key, value := range settings {
		k := hdfsCable
		if strings.HasPrefix(key, "yarn.") {
			k = yarnCable
		}
		settings[key] = strings.NewReplacer(master, k.address(near), node, k.prefix+"${node}").Replace(value)
	}
	settings["dfs.namenode.datanode.registration.ip-hostname-check"] = "false" // no address has a name
}
