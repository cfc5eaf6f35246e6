package endpoint

import (
	"fmt"
	"net"
	"net/netip"
	"path"
	"slices"
	"strings"
)

// Interface is one address of this machine.
type Interface struct {
	Name    string
	Address netip.Addr
}

func (i Interface) String() string { return fmt.Sprintf("%s (%s)", i.Name, i.Address) }

// Find returns the interface that the first possible pattern selects: a name's glob, or a network.
// host is for the error.
func Find(host string, patterns []string) (Interface, error) {
	devices, err := net.Interfaces()
	if err != nil {
		return Interface{}, fmt.Errorf("list the interfaces of %s: %w", host, err)
	}
	var present []Interface
	for _, device := range devices {
		addresses, _ := device.Addrs() // a device that has just gone has none
		for _, address := range addresses {
			if prefix, err := netip.ParsePrefix(address.String()); err == nil && device.Flags&net.FlagUp != 0 && !prefix.Addr().IsLinkLocalUnicast() {
				present = append(present, Interface{device.Name, prefix.Addr()})
			}
		}
	}
	return choose(host, present, patterns)
}

func choose(host string, present []Interface, patterns []string) (Interface, error) {
	// IPv4 comes first, as few frameworks take anything else.
	slices.SortStableFunc(present, func(a, b Interface) int { return a.Address.BitLen() - b.Address.BitLen() })
	for _, pattern := range patterns {
		network, _ := netip.ParsePrefix(pattern)
		for _, candidate := range present {
			if named, _ := path.Match(pattern, candidate.Name); named || network.Contains(candidate.Address) {
				return candidate, nil
			}
		}
	}
	return Interface{}, Lack{fmt.Sprintf("%s has no interface that matches %s, only %v", host, strings.Join(patterns, ", "), present), "change tony.network-interface"}
}
