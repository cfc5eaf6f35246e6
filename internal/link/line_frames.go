package link

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"
)

// A line is an executor's connection. It carries the same calls as HTTP/2 would, for less than half of the master's
// memory and CPU. Both ends are always of one release. Each frame is a call's id, a status and a length, and then that many bytes.
//
// The executor first sends its token. A call is a route, a newline and a body, and an empty frame with the same id cancels it.
// An answer is frames without a status, if it is long, and then one with an HTTP status. An empty frame with the id 0 is echoed.
const (
	// LineProtocol names it in the TLS handshake.
	LineProtocol    = "tony-line"
	lineHeaderBytes = 10
	pingID          = 0
)

type lineFrame struct {
	id     uint32
	status int
	data   []byte
}

func readLineFrame(r io.Reader, limit uint32) (lineFrame, error) {
	var header [lineHeaderBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return lineFrame{}, err
	}
	size := binary.BigEndian.Uint32(header[6:])
	if size > limit {
		return lineFrame{}, fmt.Errorf("a frame claims %d bytes, and the limit is %d", size, limit)
	}
	f := lineFrame{binary.BigEndian.Uint32(header[:]), int(binary.BigEndian.Uint16(header[4:])), make([]byte, size)}
	_, err := io.ReadFull(r, f.data)
	return f, err
}

// send makes one write, so it is safe for concurrent use. A failure closes the connection, which its reader then learns.
func (f lineFrame) send(conn net.Conn) {
	data := binary.BigEndian.AppendUint32(make([]byte, 0, lineHeaderBytes+len(f.data)), f.id)
	data = binary.BigEndian.AppendUint16(data, uint16(f.status))
	data = binary.BigEndian.AppendUint32(data, uint32(len(f.data)))
	_ = conn.SetWriteDeadline(time.Now().Add(silenceLimit)) // the write reports a closed connection
	if _, err := conn.Write(append(data, f.data...)); err != nil {
		_ = conn.Close()
	}
}
