package link

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
)

// Kind says what a frame holds.
type Kind byte

// The kinds of frame. An executor begins with Accepted or Refused.
const (
	Accepted Kind = iota // JSON that depends on the request
	Refused              // why, as text
	Data                 // a log's or a connection's bytes, or a command's stdin or stdout
	End                  // there is no more Data in this direction
	Stderr
	Resize // api.Terminal
	Exit   // the exit code, as JSON
)

const (
	maxFrame    = 64 << 10
	headerBytes = 5
)

// ErrBroken means that a session's connection ended before the session did.
var ErrBroken = errors.New("the connection to the task broke")

// Refusal is the reason that the master or an executor gave for not serving a session.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// ErrEnded matches an [Ended].
var ErrEnded = errors.New("no longer running")

// Ended is the reason for not serving a session that asking again cannot change.
type Ended string

func (e Ended) Error() string { return string(e) }
func (Ended) Unwrap() error   { return ErrEnded }

// Session carries frames between the job's owner and an executor. As an [io.ReadWriter] it carries
// Data. Any goroutine may send, and one at a time may receive.
type Session struct {
	conn   io.ReadWriteCloser
	in     *bufio.Reader
	frame  []byte
	unread []byte
	ended  bool

	sending sync.Mutex
	out     []byte
}

// NewSession takes over a connection.
func NewSession(conn io.ReadWriteCloser) *Session {
	return &Session{conn: conn, in: bufio.NewReader(conn)}
}

// Send writes data, in as many frames as it takes.
func (s *Session) Send(kind Kind, data []byte) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	for {
		n := min(len(data), maxFrame)
		s.out = append(binary.BigEndian.AppendUint32(append(s.out[:0], byte(kind)), uint32(n)), data[:n]...)
		if _, err := s.conn.Write(s.out); err != nil {
			return fmt.Errorf("%w: %w", ErrBroken, err)
		}
		if data = data[n:]; len(data) == 0 {
			return nil
		}
	}
}

// SendJSON writes a small value.
func (s *Session) SendJSON(kind Kind, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.Send(kind, data)
}

// Receive returns data that is good until the next call. A Refused frame becomes a [Refusal].
func (s *Session) Receive() (Kind, []byte, error) {
	var header [headerBytes]byte
	if _, err := io.ReadFull(s.in, header[:]); err != nil {
		return 0, nil, ErrBroken
	}
	kind, size := Kind(header[0]), int(binary.BigEndian.Uint32(header[1:]))
	if size > maxFrame {
		return 0, nil, fmt.Errorf("%w: a frame claims %d bytes", ErrBroken, size)
	}
	s.frame = slices.Grow(s.frame[:0], size)[:size]
	if _, err := io.ReadFull(s.in, s.frame); err != nil {
		return 0, nil, ErrBroken
	}
	if kind == Refused {
		return kind, nil, Refusal(s.frame)
	}
	return kind, s.frame, nil
}

// AwaitAnswer reads the executor's first frame into reply, unless nil. It closes a session that fails.
func (s *Session) AwaitAnswer(reply any) error {
	_, data, err := s.Receive()
	if err == nil && reply != nil {
		err = json.Unmarshal(data, reply)
	}
	if err != nil {
		_ = s.Close()
	}
	return err
}

// Read gives io.EOF only if the other side said End.
func (s *Session) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		if s.ended {
			return 0, io.EOF
		}
		kind, data, err := s.Receive()
		if err != nil {
			return 0, err
		}
		if s.ended = kind == End; kind == Data {
			s.unread = data
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *Session) Write(p []byte) (int, error) {
	if err := s.Send(Data, p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// CloseWrite says End.
func (s *Session) CloseWrite() error { return s.Send(End, nil) }

// AwaitClose returns when the other side has closed. The executor closes last, since a connection
// that is closed with bytes unread can lose those that it has sent.
func (s *Session) AwaitClose() { _, _ = io.Copy(io.Discard, s.in) }

// Close drops the connection.
func (s *Session) Close() error { return s.conn.Close() }

// Stream is a connection whose two directions end apart.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Join copies both ways until both have ended. If one fails, it closes both streams.
func Join(a, b Stream) {
	var both sync.WaitGroup
	for _, pair := range [][2]Stream{{a, b}, {b, a}} {
		both.Go(func() {
			if _, err := io.Copy(pair[0], pair[1]); err != nil || pair[0].CloseWrite() != nil {
				_, _ = a.Close(), b.Close()
			}
		})
	}
	both.Wait()
}
