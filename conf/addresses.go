package conf

import (
	"cmp"
	"net"
	"slices"
	"strings"
)

// readAddresses finds the ResourceManagers. Under HA only the keys that end in an id count.
func (h *Hadoop) readAddresses(v *values) {
	const rm = "yarn.resourcemanager."
	suffixes := []string{""}
	if v.enabled(rm + "ha.enabled") {
		suffixes = nil
		for _, id := range v.list(rm + "ha.rm-ids") {
			suffixes = append(suffixes, "."+id)
		}
	} else if !v.config.has(rm + "hostname") {
		v.config.Set(Property{Name: rm + "hostname", Value: "0.0.0.0", Source: "yarn-default.xml"})
	}
	find := func(key, defaultPort string) (addresses []string) {
		for _, suffix := range suffixes {
			if address := cmp.Or(v.text(rm+key+suffix), v.text(rm+"hostname"+suffix)); address != "" {
				addresses = append(addresses, WithPort(address, defaultPort))
			}
		}
		return addresses
	}
	h.ResourceManagers, h.Schedulers = find("address", "8032"), find("scheduler.address", "8030")

	scheme, web := "http://", find("webapp.address", "8088")
	if h.HTTPS = strings.EqualFold(v.text("yarn.http.policy"), "HTTPS_ONLY"); h.HTTPS {
		scheme, web = "https://", find("webapp.https.address", "8090")
	}
	for _, address := range web {
		h.WebURLs = append(h.WebURLs, scheme+address)
	}
	if h.WebProxies = hostsOf(WithPort(v.text("yarn.web-proxy.address"), "9099")); h.WebProxies == nil {
		h.WebProxies = hostsOf(slices.Concat(web, h.ResourceManagers)...)
	}
	if h.WebProxies == nil {
		h.WebProxies = []string{"localhost"} // only on a cluster of one machine can no host be named
	}
}

// hostsOf leaves out 0.0.0.0, which says where a server listens and not where it is.
func hostsOf(addresses ...string) (hosts []string) {
	for _, address := range addresses {
		if host, _, _ := net.SplitHostPort(address); host != "" && !net.ParseIP(host).IsUnspecified() && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// WithPort adds a port to an address that has none.
func WithPort(address, port string) string {
	if _, _, err := net.SplitHostPort(address); err != nil {
		return net.JoinHostPort(strings.Trim(address, "[]"), port)
	}
	return address
}

// NameNodePort is where a NameNode listens unless its address says otherwise.
const NameNodePort = "8020"

// nameservices does not go by dfs.nameservices, which Hadoop's clients do not need either.
func nameservices(v *values) map[string][]string {
	services := map[string][]string{}
	add := func(name, key string) {
		if address := v.text(key); address != "" {
			services[name] = append(services[name], WithPort(address, NameNodePort))
		}
	}
	for _, p := range v.config.Properties() {
		if name, ok := strings.CutPrefix(p.Name, "dfs.ha.namenodes."); ok {
			for _, id := range v.list(p.Name) {
				add(name, "dfs.namenode.rpc-address."+name+"."+id)
			}
		}
		if name, ok := strings.CutPrefix(p.Name, "dfs.client.failover.proxy.provider."); ok && !v.config.has("dfs.ha.namenodes."+name) {
			add(name, "dfs.namenode.rpc-address."+name)
		}
	}
	return services
}
