package ipc

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"tony/conf"
	"tony/internal/hadoopauth"
	"tony/internal/pb"
)

func frame(header *pb.RpcResponseHeader, name string) []byte {
	var out bytes.Buffer
	_ = WriteFrame(&out, header, &pb.QueueInfo{QueueName: &name})
	return out.Bytes()
}

func success(id int32) []byte {
	return frame(&pb.RpcResponseHeader{CallId: new(uint32(id)), Status: pb.RpcResponseHeader_SUCCESS.Enum()}, "ok")
}

func failure(class string) func(int32) []byte {
	return func(id int32) []byte {
		return frame(&pb.RpcResponseHeader{
			CallId: new(uint32(id)), Status: pb.RpcResponseHeader_ERROR.Enum(),
			ExceptionClassName: new("org.apache.hadoop." + class), ErrorMsg: new("no\n\tat Some.java:1"),
		}, "")
	}
}

// serve answers one call on each connection and then drops it, as a server drops an idle one.
func serve(t *testing.T, answer func(callID int32) []byte) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			var header pb.RpcRequestHeader
			_, _ = io.CopyN(io.Discard, conn, 7)
			for range 2 { // the context, then the call
				var size uint32
				_ = binary.Read(conn, binary.BigEndian, &size)
				data, _ := io.ReadAll(io.LimitReader(conn, int64(size)))
				_, _ = unmarshalDelimited(data, &header)
			}
			_, _ = conn.Write(answer(header.GetCallId()))
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func clientOf(addresses ...string) *Client {
	return NewClient(Service{Name: "server", Protocol: "p", Addresses: addresses}, hadoopauth.Identity{User: "u"}, nil)
}

func ask(ctx context.Context, c *Client) (string, error) {
	var reply pb.QueueInfo
	err := c.Call(ctx, "method", &pb.QueueInfo{}, &reply)
	return reply.GetQueueName(), err
}

func TestACallFindsTheActiveServerAndRedials(t *testing.T) {
	c := clientOf(serve(t, failure("ipc.StandbyException")), serve(t, success))
	for range 3 {
		if got, err := ask(t.Context(), c); got != "ok" || err != nil {
			t.Fatal(got, err)
		}
	}
	if n := c.Connections(); n != 4 {
		t.Errorf("%d connections were counted, want one to the standby and three to the active server", n)
	}
}

func TestARefusalIsFinalAndHasNoStackTrace(t *testing.T) {
	_, err := ask(t.Context(), clientOf(serve(t, failure("security.SecretManager$InvalidToken")), serve(t, success)))
	if err == nil || err.Error() != "no (InvalidToken)" || errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestABrokenReplyIsAnError(t *testing.T) {
	for name, answer := range map[string]func(int32) []byte{
		"oversized":    func(int32) []byte { return []byte{0x7f, 0xff, 0xff, 0xff, 1} },
		"cut off":      func(id int32) []byte { return success(id)[:8] },
		"another call": func(id int32) []byte { return success(id + 1) },
	} {
		if _, err := ask(t.Context(), clientOf(serve(t, answer))); !errors.Is(err, ErrUnavailable) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAWebPortIsNamedAtOnce(t *testing.T) {
	_, err := ask(t.Context(), clientOf(serve(t, func(int32) []byte { return []byte("HTTP/1.1 400 Bad Request\r\n\r\n") })))
	if err == nil || errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "is a web port; give its RPC port") {
		t.Error(err)
	}
}

func TestASilentServerDoesNotOutlastTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	address := serve(t, func(int32) []byte {
		cancel()
		<-t.Context().Done()
		return nil
	})
	if _, err := ask(ctx, clientOf(address)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestADamagedFrameNeverAnswersTheWrongCall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := success(1)
		data[rapid.IntRange(0, len(data)-1).Draw(t, "at")] ^= rapid.ByteRange(1, 255).Draw(t, "flip")
		if readReply(bytes.NewReader(data), 1000, &pb.QueueInfo{}) == nil {
			t.Fatalf("accepted % x", data)
		}
	})
}

func TestABusyServerIsAskedAgainUnderTheSameCallID(t *testing.T) {
	for _, class := range append(busyClasses, "") {
		var tries atomic.Int32
		c := clientOf(serve(t, func(id int32) []byte {
			switch n := tries.Add(1); {
			case n == 1:
				return success(id)
			case id != 2:
				t.Errorf("%s: try %d has the id %d", class, n, id)
			case n < 4 && class == "":
				return nil // the reply is lost
			case n < 4:
				return failure(class)(id)
			}
			return success(id)
		}))
		c.Patience = Attended
		for range 2 {
			if got, err := ask(t.Context(), c); got != "ok" {
				t.Errorf("%s: %v", class, err)
			}
		}
	}
}

// replay is a server that says the same whatever it hears.
type replay struct {
	net.Conn
	says  io.Reader
	heard bytes.Buffer
}

func (r *replay) Read(p []byte) (int, error)  { return r.says.Read(p) }
func (r *replay) Write(p []byte) (int, error) { return r.heard.Write(p) }
func (r *replay) Close() error                { return nil }

func saslReply(message *pb.RpcSasl) []byte {
	var out bytes.Buffer
	_ = WriteFrame(&out, &pb.RpcResponseHeader{CallId: new(uint32(1<<32 + saslCallID)), Status: pb.RpcResponseHeader_SUCCESS.Enum()}, message)
	return out.Bytes()
}

func offer(method, challenge string) []byte {
	return saslReply(&pb.RpcSasl{State: pb.RpcSasl_NEGOTIATE.Enum(), Auths: []*pb.RpcSasl_SaslAuth{{Method: &method, Mechanism: new("DIGEST-MD5"), Challenge: []byte(challenge)}}})
}

var unsecured = saslReply(&pb.RpcSasl{State: pb.RpcSasl_SUCCESS.Enum()})

// callSecurely makes a call under privacy, with a token that the server does not know.
func callSecurely(says []byte, fallsBack bool) (sentRequest bool, err error) {
	security := conf.Security{Kerberos: true, Protection: []conf.Protection{conf.Privacy}, FallsBack: fallsBack}
	c := NewClient(Service{Addresses: []string{"server"}, Security: security}, hadoopauth.WithTokens("u", hadoopauth.Credentials{}), &hadoopauth.Token{Password: []byte("p")})
	server := &replay{says: bytes.NewReader(says)}
	c.conn = &connection{Conn: server, clientID: c.id[:]}
	err = c.exchange(context.Background(), true, &call{method: "hush", request: &pb.QueueInfo{}, response: &pb.QueueInfo{}, id: 1})
	return bytes.Contains(server.heard.Bytes(), []byte("hush")), err
}

func TestSimpleAuthenticationNeedsPermission(t *testing.T) {
	for _, says := range [][]byte{unsecured, offer("SIMPLE", "")} {
		says = append(says[:len(says):len(says)], success(1)...)
		if sent, err := callSecurely(says, false); sent || err == nil || !strings.Contains(err.Error(), "ipc.client.fallback-to-simple-auth-allowed") || mayPass(err) {
			t.Error(sent, err)
		}
		if sent, err := callSecurely(says, true); !sent || err != nil {
			t.Error(sent, err)
		}
	}
}

func FuzzHandshake(f *testing.F) {
	f.Add(append(offer("TOKEN", `nonce="n",qop="auth-conf",cipher="3des"`), unsecured...))
	f.Add(offer("KERBEROS", ""))
	f.Add(unsecured)
	f.Fuzz(func(t *testing.T, says []byte) {
		if sent, err := callSecurely(says, false); sent || err == nil {
			t.Fatal("a server that proved nothing was called")
		}
	})
}

func FuzzFrame(f *testing.F) {
	f.Add(success(1))
	f.Add(failure("ipc.StandbyException")(1))
	f.Fuzz(func(t *testing.T, data []byte) {
		if readReply(bytes.NewReader(data), 1, &pb.AllocateResponse{}) == nil && readReply(bytes.NewReader(data), 2, &pb.AllocateResponse{}) == nil {
			t.Fatal("one reply answers two calls")
		}
	})
}

func TestOneReplicasRefusalCountsOnlyIfNoOtherServes(t *testing.T) {
	refuses := serve(t, func(int32) []byte {
		return frame(&pb.RpcResponseHeader{CallId: new(uint32(0)), Status: pb.RpcResponseHeader_FATAL.Enum(), ErrorMsg: new("GSS initiate failed")}, "")
	})
	if got, err := ask(t.Context(), clientOf(refuses, serve(t, success))); got != "ok" {
		t.Error(err)
	}
	_, err := ask(t.Context(), clientOf(refuses, serve(t, failure("ipc.StandbyException"))))
	if err == nil || errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), refuses+" refuses") {
		t.Error(err)
	}
}
