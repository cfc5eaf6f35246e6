package yarnrpc

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"tony/yarnrpc/internal/ipc"
)

// Errors to test for with [errors.Is].
var (
	// ErrUnavailable means that no server answered, or that none was ready to serve.
	ErrUnavailable = ipc.ErrUnavailable
	// ErrNotFound means that the ResourceManager does not know the application or queue.
	ErrNotFound = errors.New("not found")
	// ErrNotRegistered means that the ResourceManager restarted: register again and resend all asks.
	ErrNotRegistered = errors.New("the application master is not registered")
	// ErrAttemptOver means that the ResourceManager has ended this master's attempt, as by a kill.
	ErrAttemptOver = errors.New("the application attempt is over")
)

var errorsByClass = map[string]error{
	"ApplicationNotFoundException":            ErrNotFound,
	"ApplicationMasterNotRegisteredException": ErrNotRegistered,
	"ApplicationAttemptNotFoundException":     ErrAttemptOver,
	"InvalidToken":                            ErrAttemptOver,
}

const protocolPrefix = "org.apache.hadoop.yarn.api."

// classified is a server's error that also matches one of ours.
type classified struct {
	error
	kind error
}

func (e classified) Is(target error) bool { return target == e.kind }

func call(ctx context.Context, rpc *ipc.Client, method string, request, response proto.Message) error {
	err := rpc.Call(ctx, method, request, response)
	if remote, ok := errors.AsType[*ipc.RemoteError](err); ok && errorsByClass[remote.Class] != nil {
		return classified{err, errorsByClass[remote.Class]}
	}
	return err
}
