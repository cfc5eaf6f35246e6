package taskexecutor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/endpoint"
	"tony/internal/lazyregexp"
)

// defaultPorts lie below the range that Linux hands out by itself. So between our letting go of
// one and the command's binding it, no outgoing connection can land on it.
var defaultPorts = conf.PortRanges{{20000, 32767}}

// nodeHost is the name that YARN knows this node by. The node's own may belong to another interface.
func nodeHost() string { return os.Getenv("NM_HOST") }

// heldPorts keeps a task's ports from other programs.
type heldPorts struct {
	api.Ports
	// sockets is keyed by the variable with which a job says that its server can share that port.
	sockets map[string]int
}

func (h *heldPorts) byVariable() map[string]*int {
	return map[string]*int{"TF_GRPC_REUSE_PORT": &h.Task, "TB_SERVER_REUSE_PORT": &h.TensorBoard}
}

func holdPorts(allowed conf.PortRanges) (held *heldPorts, err error) {
	if len(allowed) == 0 {
		allowed = defaultPorts
	}
	held = &heldPorts{sockets: map[string]int{}}
	for variable, port := range held.byVariable() {
		var socket int
		// In a narrow range, all that is left may be the ports on which the last job's connections linger.
		for _, lingering := range []bool{false, true} {
			if *port, err = endpoint.Take(nodeHost(), allowed, func(port int) (err error) {
				socket, err = bind(port, lingering)
				return err
			}); !endpoint.IsLack(err) {
				break
			}
		}
		if err != nil {
			held.release()
			return nil, err
		}
		held.sockets[variable] = socket
	}
	return held, nil
}

var errPortTaken = errors.New("another program has taken the task's port")

// holdAgain takes the ports of the last command, whose connections still linger on them.
func holdAgain(ports api.Ports) (*heldPorts, error) {
	held := &heldPorts{Ports: ports, sockets: map[string]int{}}
	for variable, port := range held.byVariable() {
		socket, err := bind(*port, true)
		if errors.Is(err, syscall.EADDRINUSE) {
			err = fmt.Errorf("%w, %d", errPortTaken, *port)
		}
		if err != nil {
			held.release()
			return nil, err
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
func bind(port int, lingering bool) (int, error) {
	// A child that was forked before CloseOnExec, such as a lodger, would hold the port for good.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return 0, err
	}
	syscall.CloseOnExec(socket)
	if lingering {
		// Left on, the option would let others bind the port too.
		_ = unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1)
		defer func() {
			if err == nil {
				_ = unix.SetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_REUSEADDR, 0)
			}
		}()
	}
	if err = syscall.Bind(socket, &syscall.SockaddrInet4{Port: port}); err != nil {
		_ = syscall.Close(socket)
		return 0, err
	}
	return socket, nil
}

var addressInUse = lazyregexp.New(`(?i)address already in use|EADDRINUSE`)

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
