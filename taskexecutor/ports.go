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

	"golang.org/x/sys/unix"

	"tony/internal/api"
)

// Ports come from below the range that Linux hands out by itself. So between our letting go of
// one and the command's binding it, no outgoing connection can land on it.
const (
	firstPort = 20000
	lastPort  = 32767
	portTries = 200
)

// heldPorts keeps a task's ports from other programs.
type heldPorts struct {
	api.Ports
	// sockets is keyed by the variable with which a job says that its server can share that port.
	sockets map[string]int
}

func holdPorts() (held *heldPorts, err error) {
	held = &heldPorts{sockets: map[string]int{}}
	for variable, port := range map[string]*int{"TF_GRPC_REUSE_PORT": &held.Task, "TB_SERVER_REUSE_PORT": &held.TensorBoard} {
		var socket int
		for range portTries {
			*port = firstPort + rand.N(lastPort-firstPort+1)
			if socket, err = bind(*port); !errors.Is(err, syscall.EADDRINUSE) {
				break
			}
		}
		if err != nil {
			held.release()
			return nil, fmt.Errorf("reserve a port between %d and %d: %w", firstPort, lastPort, err)
		}
		held.sockets[variable] = socket
	}
	return held, nil
}

// handOver lets the command have the ports. One that it can share stays held, so that it cannot be lost.
func (h *heldPorts) handOver(env environment) {
	for variable, socket := range h.sockets {
		if !strings.EqualFold(env[variable], "true") || unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) != nil {
			_ = syscall.Close(socket)
			delete(h.sockets, variable)
		}
	}
}

func (h *heldPorts) release() { h.handOver(nil) }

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
