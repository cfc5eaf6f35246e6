package appmaster

import (
	"context"
	"errors"

	"tony/appmaster/core"
	"tony/conf"
	"tony/internal/api"
)

// Cluster is where containers come from. Register, Allocate and Finish never overlap. Start and
// Stop are called concurrently, with those and with each other.
type Cluster interface {
	// Self says where the master runs.
	Self() Self
	// Register announces where the master is reached.
	Register(ctx context.Context, at Endpoint) error
	// Allocate is the master's heartbeat. It outwaits any outage, so an error is a refusal or the end of ctx.
	Allocate(ctx context.Context, demand core.Demand, release []core.Container) (Update, error)
	// Start runs an executor. It returns before the executor's files are in place.
	Start(ctx context.Context, c core.Container, launch Launch) error
	// Stop kills a container at once, even one that an Update has reported as ended. It returns nil
	// only when the node itself says that the container's process is gone.
	Stop(ctx context.Context, c core.Container) error
	// Finish records the job's end, and gives back whatever it still holds.
	Finish(ctx context.Context, state, diagnostics string) error
}

// Batcher is a [Cluster] that can start or stop several containers of one host in one call.
type Batcher interface {
	// StartAll is Start for each container and the launch at its position. It returns each one's error.
	StartAll(ctx context.Context, containers []core.Container, launches []Launch) []error
	// StopAll is Stop for each container. It calls done once with the position of each, as soon as it has that one's result.
	StopAll(ctx context.Context, containers []core.Container, done func(position int, err error))
}

// ErrNodeUnavailable marks a failed start whose node did not answer. Those that wait for that node fail with it.
var ErrNodeUnavailable = errors.New("the node is unavailable")

// ErrDismissed is what Allocate returns once the job is no longer this master's: the cluster has
// given its own verdict, or will start another master.
var ErrDismissed = errors.New("this application master is dismissed")

// ErrVoidGrant is what Start returns for a container that should be asked for again.
var ErrVoidGrant = errors.New("the grant no longer holds")

// Breakdown is what Allocate returns if it can itself explain why the job cannot go on.
type Breakdown struct{ Reason, Cause, Remedy string }

func (b Breakdown) Error() string { return b.Cause }

// Endpoint is where a master is reached.
type Endpoint struct {
	Host string
	// Port is the control port.
	Port, WebPort int
	// Page is the address of the job's page, on WebPort. A local job's holds a secret.
	Page string
}

// Self is the master's own place in a cluster.
type Self struct {
	// Host is the cluster's name for the master's node.
	Host string
	// Interface is the address to listen on, or empty for all.
	Interface string
	Container string
	// Attempt numbers the job's masters, from 1.
	Attempt int
}

// Update is what has happened in the cluster since the last one.
type Update struct {
	Granted   []core.Container
	Completed []core.Completed
	// Inherited lists the containers of earlier masters, each once. Their Role is not known.
	Inherited []core.Container
	// Preempting lists the containers that the cluster will soon take back. It may repeat itself.
	Preempting []string
	// Room is how much more the job could have, or zero if the cluster does not say.
	Room conf.Size
	// Notes tell the job's owner what the cluster is doing about the demand.
	Notes []string
	// Placing says why the cluster holds back the demand for the sake of pack or spread, in every Update while it does.
	Placing string
}

// Launch is what an executor needs in order to start.
type Launch struct {
	Files []api.File
	// Credentials is a Hadoop token file that holds the job's tokens and the executor's ticket.
	Credentials []byte
}
