package store

import (
	"bytes"
	"context"
	"errors"
	"net"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"tony/internal/ipc"
	"tony/internal/pb"
)

const (
	// leaseInterval is well within the minute for which a NameNode keeps a silent writer's file.
	leaseInterval = 20 * time.Second
	// shouldReplicate keeps a new file from being erasure coded, which the library cannot write.
	shouldReplicate = 0x80
	// ourFailure is the exception in which an error of ours passes through the library.
	ourFailure = "tony"
)

// relay is the HDFS library's connection to "the NameNode". It hands each call to our own RPC client,
// since the library's sends requests in the clear under privacy, cannot use a token, and gives up
// in the middle of a failover. The library makes one call at a time, and writes each whole.
type relay struct {
	net.Conn // nil: the library calls only the methods below
	ctx      context.Context
	rpc      *ipc.Client
	dead     *deadNodes
	replies  bytes.Buffer

	// leaseDue is zero until a file has been created. The library would renew every second regardless.
	leaseDue time.Time
	// file describes the last one that was opened or created.
	file *pb.HdfsFileStatus
	// pipeline lists the DataNodes of its last block.
	pipeline []*pb.DatanodeInfo
}

func (r *relay) Read(data []byte) (int, error) { return r.replies.Read(data) }
func (r *relay) Close() error                  { return nil }

func (r *relay) Write(frame []byte) (int, error) {
	if bytes.HasPrefix(frame, []byte("hrpc")) {
		return len(frame), nil
	}
	var header pb.RpcRequestHeader
	if _, err := ipc.ReadFrame(bytes.NewReader(frame), &header); err != nil || header.GetCallId() < 0 {
		return len(frame), err // the connection's context
	}
	var method pb.RequestHeader
	var request emptypb.Empty // it keeps the fields that it does not know, which is all of them
	if _, err := ipc.ReadFrame(bytes.NewReader(frame), &header, &method, &request); err != nil {
		return 0, err
	}
	reply := &pb.RpcResponseHeader{CallId: new(uint32(header.GetCallId())), Status: pb.RpcResponseHeader_SUCCESS.Enum()}
	response, err := r.forward(method.GetMethodName(), &request)
	if err == nil {
		return len(frame), ipc.WriteFrame(&r.replies, reply, response)
	}
	reply.Status, reply.ExceptionClassName, reply.ErrorMsg = pb.RpcResponseHeader_ERROR.Enum(), new(ourFailure), new(explainOutage(err).Error())
	if remote, ok := errors.AsType[*ipc.RemoteError](err); ok && !remote.Fatal && !errors.Is(err, ipc.ErrUnavailable) {
		reply.ExceptionClassName, reply.ErrorMsg = &remote.FullClass, &remote.Message
	}
	return len(frame), ipc.WriteFrame(&r.replies, reply)
}

func (r *relay) forward(method string, request proto.Message) (proto.Message, error) {
	var response emptypb.Empty
	switch method {
	case "renewLease":
		if r.leaseDue.IsZero() || time.Now().Before(r.leaseDue) {
			return &response, nil
		}
		r.leaseDue = time.Now().Add(leaseInterval)
		return &response, r.rpc.CallWith(r.ctx, ipc.Patience{}, method, request, &response)
	case "addBlock":
		var added pb.AddBlockResponse
		avoiding := &pb.AddBlockRequest{ExcludeNodes: r.dead.list(r.ctx)}
		avoiding.ProtoReflect().SetUnknown(request.ProtoReflect().GetUnknown())
		err := r.rpc.Call(r.ctx, method, avoiding, &added)
		if r.pipeline = added.GetBlock().GetLocs(); err != nil {
			r.dead.forgive() // there may be no other
		}
		return &added, err
	case "getBlockLocations":
		var located pb.GetBlockLocationsResponse
		err := r.rpc.Call(r.ctx, method, request, &located)
		if err == nil && !bytes.Equal(located.GetLocations().GetFileEncryptionInfo().GetIv(), r.file.GetFileEncryptionInfo().GetIv()) {
			err = errors.New("the file was replaced while it was being opened; try again") // our key is the old one's
		}
		return &located, err
	case "create":
		var create pb.CreateRequest
		if err := proto.Unmarshal(request.ProtoReflect().GetUnknown(), &create); err != nil {
			return nil, err
		}
		*create.CreateFlag |= shouldReplicate
		request, r.leaseDue = &create, time.Now().Add(leaseInterval)
		fallthrough
	case "getFileInfo":
		var status pb.GetFileInfoResponse
		err := r.rpc.Call(r.ctx, method, request, &status)
		if r.file = proto.CloneOf(status.Fs); r.file != nil {
			status.Fs.FileEncryptionInfo = nil // or the library would call the KMS, with no login
		}
		return &status, err
	}
	return &response, r.rpc.Call(r.ctx, method, request, &response)
}
