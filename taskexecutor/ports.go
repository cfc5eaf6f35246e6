package taskexecutor

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"tony/internal/api"
)

// Ports come from below the range that Linux hands out by itself. So between our letting go of
// one and the command's binding it, no outgoing connection can land on it.
const (
	firstPort = 20000
	lastPort  = 32767
	portTries = 200
)

// holdPorts reserves a task's ports until release is called.
func holdPorts() (ports api.Ports, release func(), err error) {
	var sockets []int
	release = func() {
		for _, socket := range sockets {
			_ = syscall.Close(socket)
		}
	}
	for _, port := range []*int{&ports.Task, &ports.TensorBoard} {
		var socket int
		for range portTries {
			*port = firstPort + rand.N(lastPort-firstPort+1)
			if socket, err = bind(*port); !errors.Is(err, syscall.EADDRINUSE) {
				break
			}
		}
		if err != nil {
			release()
			return ports, nil, fmt.Errorf("reserve a port between %d and %d: %w", firstPort, lastPort, err)
		}
		sockets = append(sockets, socket)
	}
	return ports, release, nil
}

// bind holds a port on every interface without listening. A peer that starts first is refused and
// tries again, where it would hang in the queue of a listener that never accepts.
func bind(port int) (int, error) {
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return 0, err
	}
	syscall.CloseOnExec(socket)
	if err := syscall.Bind(socket, &syscall.SockaddrInet4{Port: port}); err != nil {
		_ = syscall.Close(socket)
		return 0, err
	}
	return socket, nil
}

var addressInUse = regexp.MustCompile(`(?i)address already in use|EADDRINUSE`)

// lostPort reports whether a command failed because one of its own ports was taken. Its processes
// are gone by now, so whoever still has the port is a stranger. If the stranger has gone too, the
// command's last words must name the port.
func lostPort(ports api.Ports, stderr string) bool {
	if !addressInUse.MatchString(stderr) {
		return false
	}
	lines := strings.Split(strings.TrimSpace(stderr), "\n")
	lastWords := lines[max(0, len(lines)-3):]
	for _, port := range []int{ports.Task, ports.TensorBoard} {
		listener, err := net.Listen("tcp", ":"+strconv.Itoa(port))
		if err == nil {
			_ = listener.Close()
		}
		number := regexp.MustCompile(fmt.Sprintf(`\b%d\b`, port))
		named := slices.ContainsFunc(lastWords, func(line string) bool { return addressInUse.MatchString(line) && number.MatchString(line) })
		if named || errors.Is(err, syscall.EADDRINUSE) {
			return true
		}
	}
	return false
}
