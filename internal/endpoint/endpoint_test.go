package endpoint

import (
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tony/conf"
)

func TestThreePortsWithOneBusyAndThenAll(t *testing.T) {
	allowed := conf.PortRanges{{5000, 5001}, {6000, 6000}}
	for range 20 {
		busy := []int{5001}
		bind := func(port int) error {
			if slices.Contains(busy, port) {
				return syscall.EADDRINUSE
			}
			busy = append(busy, port)
			return nil
		}
		first, _ := Take("node7", allowed, bind)
		second, _ := Take("node7", allowed, bind)
		_, err := Take("node7", allowed, bind)
		if first+second != 11000 || !IsLack(err) || !strings.Contains(err.Error(), "on node7 among 5000-5001,6000; widen tony.port-range") {
			t.Fatal(first, second, err)
		}
	}
}

func TestTheFirstPatternThatFitsPicksTheInterface(t *testing.T) {
	at := netip.MustParseAddr
	present := []Interface{{"ib0", at("fd00::1")}, {"eth0", at("10.1.0.5")}, {"ib0", at("10.2.0.5")}}
	for patterns, want := range map[string]string{"ib*": "ib0 (10.2.0.5)", "bond0 10.1.0.0/16 ib0": "eth0 (10.1.0.5)", "fd00::/8": "ib0 (fd00::1)"} {
		if got, err := choose("node7", present, strings.Fields(patterns)); got.String() != want {
			t.Errorf("%s: %v, %v", patterns, got, err)
		}
	}
	if _, err := choose("node7", present, []string{"bond0"}); err == nil || !strings.Contains(err.Error(), "node7 has no interface that matches bond0, only [eth0 (10.1.0.5)") {
		t.Error(err)
	}
}
