package link

import (
	"bytes"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

// tape is a connection that plays one text and records another.
type tape struct {
	net.Conn
	played   io.Reader
	recorded bytes.Buffer
}

func (c *tape) Read(p []byte) (int, error)     { return c.played.Read(p) }
func (c *tape) Write(p []byte) (int, error)    { return c.recorded.Write(p) }
func (*tape) SetWriteDeadline(time.Time) error { return nil }

func FuzzFrames(f *testing.F) {
	secret := Secret("secret")
	f.Add([]byte("\x00\x00\x00\x00\x02{}\x02\x00\x00\x00\x02hi\x03\x00\x00\x00\x00\x01\x00\x00\x00\x02no"))
	f.Add([]byte("\x00\x00\x00\x07\x00\xc8\x00\x00\x00\x03a\nb\x00\x00\x00\x00\x00\x00\xff\xff\xff\xff"))
	f.Add([]byte(Secret("another").Token(Owner)))
	f.Fuzz(func(t *testing.T, data []byte) {
		const limit = 100
		line := &tape{played: bytes.NewReader(data)}
		for frame, err := readLineFrame(line, limit); err == nil; frame, err = readLineFrame(line, limit) {
			if frame.send(line); len(frame.data) > limit {
				t.Fatalf("a frame of %d bytes passed", len(frame.data))
			}
		}
		conn := &tape{played: bytes.NewReader(data)}
		session, ended := NewSession(conn), false
		for kind, content, err := session.Receive(); err == nil; kind, content, err = session.Receive() {
			ended = ended || kind == End
			if err := session.Send(kind, content); err != nil {
				t.Fatal(err)
			}
		}
		if !bytes.HasPrefix(data, line.recorded.Bytes()) || !bytes.HasPrefix(data, conn.recorded.Bytes()) {
			t.Fatalf("the frames are written back as %q and %q", &line.recorded, &conn.recorded)
		}
		_, err := io.ReadAll(NewSession(&tape{played: bytes.NewReader(data)}))
		if _, refused := errors.AsType[Refusal](err); ended != (err == nil) || (err != nil && !refused && !errors.Is(err, ErrBroken)) {
			t.Fatalf("the peer said End: %t, and the reader got %v", ended, err)
		}
		if caller, genuine := secret.bearer(string(data)); genuine || strings.Contains(caller, ".") {
			t.Fatalf("it passes for %q", caller)
		}
	})
}
