package yarnrpc

import (
	"errors"
	"fmt"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"tony/internal/ipc"
	"tony/internal/pb"
)

// serveStarts answers as a NodeManager does, where a container's token is a word that says what is wrong with it.
func serveStarts(conn net.Conn) {
	defer conn.Close()
	_, _ = io.CopyN(io.Discard, conn, int64(len("hrpc...")))
	_, _ = ipc.ReadFrame(conn)
	started := map[int64]bool{}
	for {
		var header pb.RpcRequestHeader
		var request pb.StartContainersRequest
		if _, err := ipc.ReadFrame(conn, &header, &pb.RequestHeader{}, &request); err != nil {
			return
		}
		var reply pb.StartContainersResponse
		answer := &pb.RpcResponseHeader{CallId: new(uint32(header.GetCallId())), Status: pb.RpcResponseHeader_SUCCESS.Enum()}
		for _, start := range request.GetStartContainerRequest() {
			id := ContainerID{Number: int64(start.GetContainerToken().GetIdentifier()[0])}
			fail := func(message string) {
				reply.FailedRequests = append(reply.FailedRequests, &pb.ContainerExceptionMap{
					ContainerId: id.proto(), Exception: &pb.SerializedException{ClassName: new("YarnException"), Message: &message},
				})
			}
			switch word := start.GetContainerToken().GetKind(); {
			case word == "invalid":
				answer.Status, answer.ExceptionClassName = pb.RpcResponseHeader_ERROR.Enum(), new("SecretManager$InvalidToken")
			case started[id.Number]:
				fail("Attempt to relaunch the same container")
			case word == "expired":
				fail("This token is expired")
			case word == "refused":
				fail("the NodeManager is shutting down")
			default:
				started[id.Number] = true
			}
			if answer.ExceptionClassName != nil {
				break
			}
		}
		_ = ipc.WriteFrame(conn, answer, &reply)
	}
}

func TestOneContainersFailureIsNoOthers(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serveStarts(conn)
		}
	}()
	for _, c := range []struct {
		tokens []string
		want   string
	}{
		{[]string{"good", "expired", "refused", "good"}, "[started void failed started]"},
		{[]string{"good", "invalid", "expired", "good"}, "[started void void started]"},
	} {
		node := &nodeClient{Client: ipc.NewClient(ipc.Service{Addresses: []string{listener.Addr().String()}}, Identity{}, nil)}
		errs := make([]error, len(c.tokens))
		var starts []start
		for i, word := range c.tokens {
			token := &pb.Token{Identifier: []byte{byte(i)}, Password: []byte{}, Kind: &word, Service: &word}
			starts = append(starts, start{ContainerID{Number: int64(i)}, &pb.StartContainerRequest{ContainerToken: token}, &errs[i]})
		}
		node.start(t.Context(), starts)
		node.Close()
		got := fmt.Sprint(convert(errs, func(err error) string {
			if errors.Is(err, ErrVoidGrant) {
				return "void"
			}
			return map[bool]string{true: "started", false: "failed"}[err == nil]
		}))
		if got != c.want || node.Connections() != 1 {
			t.Errorf("%v gave %s over %d connections, want %s: %v", c.tokens, got, node.Connections(), c.want, errs)
		}
	}
}

func TestAConnectionIsReusedOnlyWhileItAndItsTokenAreFresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Master
		issue := func(password string) {
			m.nodes.remember([]*pb.NMToken{{NodeId: &pb.NodeId{Host: new("a"), Port: new(int32(1))}, Token: &pb.Token{Password: []byte(password)}}})
		}
		var last *nodeClient
		expect := func(reused bool, when string) {
			node, err := m.connect("a:1")
			if err != nil || (node == last) != reused {
				t.Errorf("%s, reuse is %t (%v)", when, node == last, err)
			}
			last = node
			m.nodes.keep(node)
		}
		issue("first")
		expect(false, "at first")
		time.Sleep(idleLimit - time.Millisecond)
		expect(true, "soon after")
		issue("second")
		expect(false, "with a new token")
		time.Sleep(idleLimit + time.Millisecond)
		expect(false, "long after")
		if m.nodes.closeIdle(); len(m.nodes.idle) > 0 {
			t.Error("a connection outlasts the master's")
		}
	})
}
