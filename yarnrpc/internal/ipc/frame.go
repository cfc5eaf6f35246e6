package ipc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"tony/yarnrpc/internal/pb"
)

// maxFrame is Hadoop's own default for ipc.maximum.response.length.
const maxFrame = 128 << 20

var errNotHadoop = errors.New("the reply is not Hadoop RPC")

// RemoteError is a Java exception raised by the server.
type RemoteError struct {
	// Class is the exception's name without its package.
	Class string
	// Message is the exception's text without the stack trace.
	Message string

	fatal bool
}

// NewRemoteError keeps the readable part of a Java exception.
func NewRemoteError(class, message string) *RemoteError {
	message, _, _ = strings.Cut(message, "\n\tat ")
	return &RemoteError{
		Class:   class[strings.LastIndexAny(class, ".$")+1:],
		Message: strings.TrimSpace(strings.TrimPrefix(message, class+": ")),
	}
}

func (e *RemoteError) Error() string { return fmt.Sprintf("%s (%s)", e.Message, e.Class) }

// writeFrame sends a length followed by delimited messages.
func writeFrame(w io.Writer, messages ...proto.Message) error {
	frame := bytes.NewBuffer(make([]byte, 4, 256))
	for _, m := range messages {
		if _, err := protodelim.MarshalTo(frame, m); err != nil {
			return err
		}
	}
	binary.BigEndian.PutUint32(frame.Bytes(), uint32(frame.Len()-4))
	_, err := w.Write(frame.Bytes())
	return err
}

// readReply reads the answer to one call into response.
func readReply(r io.Reader, callID int32, response proto.Message) error {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > maxFrame {
		return fmt.Errorf("%w: it claims %d bytes", errNotHadoop, size)
	}
	// The buffer grows with what arrives, not with what the peer claims.
	var frame bytes.Buffer
	if _, err := io.CopyN(&frame, r, int64(size)); err != nil {
		return fmt.Errorf("the reply is cut off: %w", err)
	}
	var header pb.RpcResponseHeader
	rest, err := unmarshalDelimited(frame.Bytes(), &header)
	if err != nil {
		return err
	}
	// The status comes first: a refused connection is reported under a reserved call id.
	if status := header.GetStatus(); status != pb.RpcResponseHeader_SUCCESS {
		remote := NewRemoteError(header.GetExceptionClassName(), header.GetErrorMsg())
		remote.fatal = status != pb.RpcResponseHeader_ERROR
		return remote
	}
	if got := int32(header.GetCallId()); got != callID {
		return fmt.Errorf("%w: it answers call %d, not %d", errNotHadoop, got, callID)
	}
	_, err = unmarshalDelimited(rest, response)
	return err
}

func unmarshalDelimited(data []byte, m proto.Message) (rest []byte, err error) {
	body, n := protowire.ConsumeBytes(data)
	if n < 0 {
		return nil, fmt.Errorf("%w: %w", errNotHadoop, protowire.ParseError(n))
	}
	if err := proto.Unmarshal(body, m); err != nil {
		return nil, fmt.Errorf("%w: %w", errNotHadoop, err)
	}
	return data[n:], nil
}
