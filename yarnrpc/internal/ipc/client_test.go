package ipc

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"testing"

	"pgregory.net/rapid"

	"tony/yarnrpc/internal/pb"
)

func frame(header *pb.RpcResponseHeader, name string) []byte {
	var out bytes.Buffer
	_ = writeFrame(&out, header, &pb.QueueInfo{QueueName: &name})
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

func call(ctx context.Context, c *Client) (string, error) {
	var reply pb.QueueInfo
	err := c.Call(ctx, "method", &pb.QueueInfo{}, &reply)
	return reply.GetQueueName(), err
}

func TestACallFindsTheActiveServerAndRedials(t *testing.T) {
	c := NewClient("p", []string{serve(t, failure("ipc.StandbyException")), serve(t, success)}, Identity{User: "u"})
	for range 3 {
		if got, err := call(t.Context(), c); got != "ok" || err != nil {
			t.Fatal(got, err)
		}
	}
}

func TestARefusalIsFinalAndHasNoStackTrace(t *testing.T) {
	_, err := call(t.Context(), NewClient("p", []string{serve(t, failure("security.SecretManager$InvalidToken")), serve(t, success)}, Identity{}))
	if err == nil || err.Error() != "no (InvalidToken)" || errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestABrokenReplyIsAnError(t *testing.T) {
	for name, answer := range map[string]func(int32) []byte{
		"web server":   func(int32) []byte { return []byte("HTTP/1.1 400 Bad Request\r\n\r\n") },
		"cut off":      func(id int32) []byte { return success(id)[:8] },
		"another call": func(id int32) []byte { return success(id + 1) },
	} {
		if _, err := call(t.Context(), NewClient("p", []string{serve(t, answer)}, Identity{})); !errors.Is(err, ErrUnavailable) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestASilentServerDoesNotOutlastTheContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	address := serve(t, func(int32) []byte {
		cancel()
		<-t.Context().Done()
		return nil
	})
	if _, err := call(ctx, NewClient("p", []string{address}, Identity{})); !errors.Is(err, context.Canceled) {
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
