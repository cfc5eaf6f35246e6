package ipc

import (
	"errors"
	"fmt"
	"net"
	"syscall"

	"tony/internal/hadoopauth"
	"tony/internal/pb"
)

// connection is a stream of frames. Once it has a layer, no byte goes either way except through that.
type connection struct {
	net.Conn
	clientID []byte
	layer    hadoopauth.Layer
	// unread is what has been unwrapped, as one wrapped message need not be one frame.
	unread []byte
}

func (c *connection) header(callID int32) *pb.RpcRequestHeader {
	return &pb.RpcRequestHeader{
		RpcKind:  pb.RpcKind_RPC_PROTOCOL_BUFFER.Enum(),
		RpcOp:    pb.RpcRequestHeader_RPC_FINAL_PACKET.Enum(),
		CallId:   &callID,
		ClientId: c.clientID,
	}
}

// lastWords looks for the reason why a server hung up while we were still writing.
func (c *connection) lastWords(err error) error {
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
		if remote, ok := errors.AsType[*RemoteError](readReply(c, contextCallID, &pb.RpcSasl{})); ok {
			remote.Fatal = true
			return remote
		}
	}
	return err
}

func (c *connection) sendSASL(message *pb.RpcSasl) error {
	return WriteFrame(c.Conn, c.header(saslCallID), message)
}

// exchangeSASL sends a message, and returns the answer if it is in one of the given states.
func (c *connection) exchangeSASL(message *pb.RpcSasl, states ...pb.RpcSasl_SaslState) (*pb.RpcSasl, error) {
	if err := c.sendSASL(message); err != nil {
		return nil, err
	}
	return c.receiveSASL(states...)
}

func (c *connection) receiveSASL(states ...pb.RpcSasl_SaslState) (*pb.RpcSasl, error) {
	var reply pb.RpcSasl
	if err := readReply(c.Conn, saslCallID, &reply); err != nil {
		return nil, err
	}
	for _, state := range states {
		if reply.GetState() == state {
			return &reply, nil
		}
	}
	return nil, fmt.Errorf("%w: it has the SASL state %s, not %s", errNotHadoop, reply.GetState(), states[0])
}

func (c *connection) Write(data []byte) (int, error) {
	if c.layer == nil {
		return c.Conn.Write(data)
	}
	token, err := c.layer.Wrap(data)
	if err == nil {
		err = c.sendSASL(&pb.RpcSasl{State: pb.RpcSasl_WRAP.Enum(), Token: token})
	}
	return len(data), err
}

func (c *connection) Read(data []byte) (int, error) {
	if c.layer == nil {
		return c.Conn.Read(data)
	}
	for len(c.unread) == 0 {
		reply, err := c.receiveSASL(pb.RpcSasl_WRAP)
		if remote, bare := errors.AsType[*RemoteError](err); bare {
			// Anyone on the way could have written it, so it must not pass for the server's answer.
			return 0, errors.New("an unprotected reply says: " + remote.Error())
		}
		if err == nil {
			c.unread, err = c.layer.Unwrap(reply.GetToken())
		}
		if err != nil {
			return 0, err
		}
	}
	n := copy(data, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}
