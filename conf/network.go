package conf

import (
	"fmt"
	"net/netip"
	"path"
	"strconv"
	"strings"
)

// Network says where a job's processes listen.
type Network struct {
	// Ports is empty if any will do.
	Ports PortRanges `json:",omitempty"`
	// Interfaces lists name patterns and networks, of which a node takes the first that it has.
	Interfaces []string `json:",omitempty"`
}

// PortRanges lists ranges, each with both its ends.
type PortRanges [][2]int

// Count returns how many ports there are.
func (ranges PortRanges) Count() (n int) {
	for _, r := range ranges {
		n += r[1] - r[0] + 1
	}
	return n
}

func (ranges PortRanges) String() string {
	var parts []string
	for _, r := range ranges {
		if r[0] == r[1] {
			parts = append(parts, strconv.Itoa(r[0]))
		} else {
			parts = append(parts, fmt.Sprintf("%d-%d", r[0], r[1]))
		}
	}
	return strings.Join(parts, ",")
}

func readNetwork(v *values) (n Network) {
	const portsKey, interfaceKey = "tony.port-range", "tony.network-interface"
	for _, item := range v.list(portsKey) {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, _ := strconv.Atoi(strings.TrimSpace(from))
		last, _ := strconv.Atoi(strings.TrimSpace(to))
		if first < 1024 || last < first || last > 65535 {
			v.reject(portsKey, "write ports from 1024 to 65535, and ranges with the lower end first, as in 41000-41099,42000")
		}
		n.Ports = append(n.Ports, [2]int{first, last})
	}
	if n.Ports.Count() == 1 {
		v.reject(portsKey, "the master alone needs two ports; write a range, as in 41000-41099")
	}
	n.Interfaces = v.list(interfaceKey)
	for _, item := range n.Interfaces {
		_, notNetwork := netip.ParsePrefix(item)
		_, notAddress := netip.ParseAddr(item)
		if _, err := path.Match(item, ""); err != nil || notAddress == nil || (strings.Contains(item, "/") && notNetwork != nil) {
			v.reject(interfaceKey, "name an interface, such as eth1 or ib*, or a network, such as 10.2.0.0/16")
		}
	}
	return n
}
