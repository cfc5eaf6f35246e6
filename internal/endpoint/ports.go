// Package endpoint picks the ports and the address at which a job's processes are reached.
package endpoint

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"syscall"

	"tony/conf"
)

// Lack says that a machine does not have the port or the interface that the job allows.
type Lack struct{ Cause, Remedy string }

func (l Lack) Error() string { return l.Cause + "; " + l.Remedy }

// IsLack reports whether an error is a [Lack].
func IsLack(err error) bool { return errors.As(err, &Lack{}) }

// Take calls bind on each allowed port until one is free. It begins anywhere, so that neighbours
// seldom meet. host is for the error.
func Take(host string, allowed conf.PortRanges, bind func(port int) error) (int, error) {
	count := allowed.Count()
	for start, i := rand.N(count), 0; i < count; i++ {
		port := nth(allowed, (start+i)%count)
		if err := bind(port); !errors.Is(err, syscall.EADDRINUSE) {
			return port, err
		}
	}
	return 0, Lack{fmt.Sprintf("no port is free on %s among %s", host, allowed), "widen tony.port-range, which must hold two for each master on a host, and two for each task"}
}

func nth(ranges conf.PortRanges, n int) int {
	if size := ranges[:1].Count(); n >= size {
		return nth(ranges[1:], n-size)
	}
	return ranges[0][0] + n
}

// Listen opens a port on an address, or on all if that is empty. With no range, any port will do.
func Listen(host, address string, allowed conf.PortRanges) (listener net.Listener, port int, err error) {
	if len(allowed) == 0 {
		allowed = conf.PortRanges{{0, 0}}
	}
	if _, err = Take(host, allowed, func(port int) (err error) {
		listener, err = net.Listen("tcp", net.JoinHostPort(address, strconv.Itoa(port)))
		return err
	}); err != nil {
		return nil, 0, err
	}
	return listener, listener.Addr().(*net.TCPAddr).Port, nil
}
