package crowd

import (
	"bufio"
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"regexp"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"tony/internal/ipc"
	"tony/internal/pb"
)

// password is that of every token.
var password = []byte("crowd")

func token(kind string) *pb.Token {
	return &pb.Token{Identifier: bytes.Repeat([]byte{1}, 96), Password: password, Kind: &kind, Service: new("")}
}

// method answers one call, given its encoded request.
type method func(request []byte) (proto.Message, error)

func methodOf[Request any, P interface {
	*Request
	proto.Message
}](answer func(P) proto.Message) method {
	return func(data []byte) (proto.Message, error) {
		request := P(new(Request))
		if err := protodelim.UnmarshalFrom(bytes.NewReader(data), request); err != nil {
			return nil, err
		}
		return answer(request), nil
	}
}

// serveRPC speaks Hadoop's protocol until the listener is closed.
func serveRPC(listener net.Listener, methods map[string]method) {
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		go func() {
			defer conn.Close()
			_ = converse(conn, methods) // the caller sees the connection end
		}()
	}
}

func converse(conn net.Conn, methods map[string]method) error {
	in := bufio.NewReader(conn)
	preamble := make([]byte, len("hrpc")+3)
	if _, err := io.ReadFull(in, preamble); err != nil {
		return err
	}
	if usesSASL := preamble[len(preamble)-1] != 0; usesSASL {
		if err := takeToken(in, conn); err != nil {
			return err
		}
	}
	if _, err := ipc.ReadFrame(in, &pb.RpcRequestHeader{}, &pb.IpcConnectionContext{}); err != nil {
		return err
	}
	for {
		var header pb.RpcRequestHeader
		var call pb.RequestHeader
		request, err := ipc.ReadFrame(in, &header, &call)
		if err != nil {
			return err
		}
		answer := methods[call.GetMethodName()]
		if answer == nil {
			return ipc.WriteFrame(conn, &pb.RpcResponseHeader{
				CallId: new(uint32(header.GetCallId())), Status: pb.RpcResponseHeader_FATAL.Enum(), ErrorMsg: new(call.GetMethodName() + " is not simulated"),
			})
		}
		response, err := answer(request)
		if err == nil {
			err = reply(conn, &header, response)
		}
		if err != nil {
			return err
		}
	}
}

func reply(w io.Writer, to *pb.RpcRequestHeader, response proto.Message) error {
	return ipc.WriteFrame(w, &pb.RpcResponseHeader{CallId: new(uint32(to.GetCallId())), Status: pb.RpcResponseHeader_SUCCESS.Enum()}, response)
}

var digestResponse = regexp.MustCompile(`username="([^"]*)".*cnonce="([^"]*)",digest-uri="([^"]*)"`)

// takeToken is the server's side of DIGEST-MD5. It proves itself, and believes the caller.
func takeToken(in io.Reader, out io.Writer) error {
	var header pb.RpcRequestHeader
	var message pb.RpcSasl
	if _, err := ipc.ReadFrame(in, &header, &message); err != nil {
		return err
	}
	offer := &pb.RpcSasl_SaslAuth{Method: new("TOKEN"), Mechanism: new("DIGEST-MD5"), Challenge: []byte(`realm="default",nonce="n",qop="auth"`)}
	if err := reply(out, &header, &pb.RpcSasl{State: pb.RpcSasl_NEGOTIATE.Enum(), Auths: []*pb.RpcSasl_SaslAuth{offer}}); err != nil {
		return err
	}
	if _, err := ipc.ReadFrame(in, &header, &message); err != nil {
		return err
	}
	said := digestResponse.FindSubmatch(message.GetToken())
	if said == nil {
		return fmt.Errorf("%q is no answer to a challenge", message.GetToken())
	}
	sum := func(format string, args ...any) [md5.Size]byte { return md5.Sum(fmt.Appendf(nil, format, args...)) }
	name, nonce, uri := said[1], said[2], said[3]
	session := sum("%s:n:%s", sum("%s:default:%s", name, base64.StdEncoding.EncodeToString(password)), nonce)
	proof := sum("%x:n:00000001:%s:auth:%x", session, nonce, sum(":%s", uri))
	return reply(out, &header, &pb.RpcSasl{State: pb.RpcSasl_SUCCESS.Enum(), Token: fmt.Appendf(nil, "rspauth=%x", proof)})
}
