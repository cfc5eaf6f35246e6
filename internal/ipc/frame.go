package ipc

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"tony/internal/pb"
)

// maxFrame is Hadoop's own default for ipc.maximum.response.length.
const maxFrame = 128 << 20

// WriteFrame sends a length followed by delimited messages, in one write.
func WriteFrame(w io.Writer, messages ...proto.Message) error {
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

// ReadFrame reads a frame's first messages, and returns what follows them.
func ReadFrame(r io.Reader, messages ...proto.Message) (rest []byte, err error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size == binary.BigEndian.Uint32([]byte("HTTP")) {
		return nil, refusal{errWebPort}
	}
	if size > maxFrame {
		return nil, fmt.Errorf("%w: it claims %d bytes, and the limit is %d MiB", errNotHadoop, size, maxFrame>>20)
	}
	// The buffer grows with what arrives, not with what the peer claims.
	var frame bytes.Buffer
	if _, err := io.CopyN(&frame, r, int64(size)); err != nil {
		return nil, fmt.Errorf("the reply is cut off: %w", err)
	}
	return unmarshalDelimited(frame.Bytes(), messages...)
}

// readReply reads the answer to one call into response.
func readReply(r io.Reader, callID int32, response proto.Message) error {
	var header pb.RpcResponseHeader
	rest, err := ReadFrame(r, &header)
	if err != nil {
		return err
	}
	// The status comes first: a refused connection is reported under a reserved call id.
	if status := header.GetStatus(); status != pb.RpcResponseHeader_SUCCESS {
		remote := NewRemoteError(header.GetExceptionClassName(), header.GetErrorMsg())
		remote.Fatal = status != pb.RpcResponseHeader_ERROR
		return remote
	}
	if got := int32(header.GetCallId()); got != callID {
		return fmt.Errorf("%w: it answers call %d, not %d", errNotHadoop, got, callID)
	}
	_, err = unmarshalDelimited(rest, response)
	return err
}

func unmarshalDelimited(data []byte, messages ...proto.Message) (rest []byte, err error) {
	for _, m := range messages {
		body, n := protowire.ConsumeBytes(data)
		if n < 0 {
			return nil, fmt.Errorf("%w: %w", errNotHadoop, protowire.ParseError(n))
		}
		if err := proto.Unmarshal(body, m); err != nil {
			return nil, fmt.Errorf("%w: %w", errNotHadoop, err)
		}
		data = data[n:]
	}
	return data, nil
}
