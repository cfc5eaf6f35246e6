package yarnrpc

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/protobuf/proto"

	"tony/internal/ipc"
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
	// ErrVoidGrant means that a node is gone, or no longer honours a grant, as after the ResourceManager's restart: ask again.
	ErrVoidGrant = errors.New("the grant is void")
	// ErrTooOld means that the server does not have the call.
	ErrTooOld = errors.New("the server is too old")
	// ErrDenied means that the caller may not do this.
	ErrDenied = errors.New("permission denied")
)

var errorsByClass = map[string]error{
	"ApplicationNotFoundException":            ErrNotFound,
	"ApplicationMasterNotRegisteredException": ErrNotRegistered,
	"ApplicationAttemptNotFoundException":     ErrAttemptOver,
	"RpcNoSuchMethodException":                ErrTooOld,
}

const (
	protocolPrefix = "org.apache.hadoop.yarn.api."
	masterProtocol = protocolPrefix + "ApplicationMasterProtocolPB"
)

// classified is a server's error that also matches one of ours.
type classified struct {
	error
	kind error
}

func (e classified) Is(target error) bool { return target == e.kind }
func (e classified) Unwrap() error        { return e.error }

func call(ctx context.Context, rpc *ipc.Client, method string, request, response proto.Message) error {
	err := rpc.Call(ctx, method, request, response)
	switch remote, ok := errors.AsType[*ipc.RemoteError](err); {
	case !ok:
	case errorsByClass[remote.Class] != nil:
		return classified{err, errorsByClass[remote.Class]}
	case remote.Class == "InvalidToken" && rpc.Protocol == masterProtocol:
		return classified{err, ErrAttemptOver}
	case !remote.Fatal && strings.Contains(remote.Message, "AccessControlException: "): // it comes wrapped in a YarnException
		_, reason, _ := strings.Cut(remote.Message, "AccessControlException: ")
		return classified{errors.New(reason), ErrDenied}
	}
	return err
}
