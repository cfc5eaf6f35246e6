package yarn

import (
	"context"

	"tony/yarnrpc"
)

// Connection is what a [Cluster] needs of a [yarnrpc.Master].
type Connection interface {
	Register(ctx context.Context, host string, port int, trackingURL string) error
	Allocate(context.Context, yarnrpc.Request) (yarnrpc.Allocation, error)
	StartAll(context.Context, []yarnrpc.Container, []yarnrpc.Launch) []error
	StopAll(ctx context.Context, containers []yarnrpc.Container, done func(position int, err error))
	FinishWithPage(ctx context.Context, finalStatus, diagnostics, trackingURL string) error
	Close()
}
