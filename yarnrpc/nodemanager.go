package yarnrpc

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"tony/conf"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
	"tony/internal/pb"
	"tony/internal/watch"
)

// nodePatience outlasts a NodeManager's restart. After that, asking for another container is quicker.
const nodePatience = 45 * time.Second

// Start runs a command in a granted container. It returns before the files are downloaded.
func (m *Master) Start(ctx context.Context, c Container, launch Launch) error {
	launchContext, err := launch.proto()
	if err != nil {
		return err
	}
	request := &pb.StartContainersRequest{StartContainerRequest: []*pb.StartContainerRequest{
		{ContainerLaunchContext: launchContext, ContainerToken: c.token},
	}}
	node, err := m.connect(c)
	if err != nil {
		return err
	}
	defer node.Close()
	err = callNode(ctx, node, "startContainers", request, &pb.StartContainersResponse{})
	switch remote, ok := errors.AsType[*ipc.RemoteError](err); {
	case errors.Is(err, ErrUnavailable):
		return classified{err, ErrVoidGrant}
	case !ok:
	case strings.Contains(remote.Message, "Attempt to relaunch the same"):
		return nil // the first try's reply was lost
	case remote.Class == "InvalidContainerException" || remote.Class == "InvalidToken" || strings.Contains(remote.Message, "This token is expired"):
		return classified{err, ErrVoidGrant}
	}
	return err
}

// Stop kills a container, with only the cluster's own delay between SIGTERM and SIGKILL.
func (m *Master) Stop(ctx context.Context, c Container) error {
	node, err := m.connect(c)
	if err != nil {
		return err
	}
	defer node.Close()
	return stop(ctx, node, c.ID)
}

// StopAndWait is Stop, and returns nil only once the node says that the container's process is gone. A
// node that does not know the container when first asked gives an error: it may have restarted, and left the process running.
func (m *Master) StopAndWait(ctx context.Context, c Container) error {
	node, err := m.connect(c)
	if err != nil {
		return err
	}
	defer node.Close()
	if err := stop(ctx, node, c.ID); err != nil {
		return err
	}
	knewIt := node.Connections()
	request := &pb.GetContainerStatusesRequest{ContainerId: []*pb.ContainerId{c.ID.proto()}}
	// The node logs each question, so they come no faster than this.
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 150*time.Millisecond) {
		var reply pb.GetContainerStatusesResponse
		err := callNode(ctx, node, "getContainerStatuses", request, &reply)
		switch remote, ok := errors.AsType[*ipc.RemoteError](err); {
		case ok && strings.Contains(remote.Message, "was recently stopped"):
			return nil
		case ok && strings.Contains(remote.Message, "is not handled by") && node.Connections() == knewIt:
			// A node forgets only what has ended, and keeps no record of an end that falls within one of its heartbeats.
			return nil
		case err != nil:
			return err
		case len(reply.GetStatus()) == 1 && reply.GetStatus()[0].GetState() == pb.ContainerState_C_COMPLETE:
			return nil
		}
		if err := watch.Sleep(ctx, pause); err != nil {
			return fmt.Errorf("node %s is still stopping %s: %w", c.node, c.ID, err)
		}
	}
}

func stop(ctx context.Context, node *ipc.Client, id ContainerID) error {
	request := &pb.StopContainersRequest{ContainerId: []*pb.ContainerId{id.proto()}}
	return callNode(ctx, node, "stopContainers", request, &pb.StopContainersResponse{})
}

// nodeManagers holds a token for each node. The scheduler sends each once, and again when it
// changes its key. A connection lasts one call, so each call uses the newest token.
type nodeManagers struct {
	security conf.Security

	mu     sync.Mutex
	tokens map[string]hadoopauth.Token
}

func (n *nodeManagers) remember(tokens []*pb.NMToken) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.tokens == nil {
		n.tokens = map[string]hadoopauth.Token{}
	}
	for _, t := range tokens {
		n.tokens[nodeAddress(t.GetNodeId())] = hadoopauth.TokenFrom(t.GetToken())
	}
}

// nodeReply can report a failure although its call succeeded.
type nodeReply interface {
	proto.Message
	GetFailedRequests() []*pb.ContainerExceptionMap
}

// connect returns a client for a container's node, which the caller closes.
func (m *Master) connect(c Container) (*ipc.Client, error) {
	m.nodes.mu.Lock()
	token, ok := m.nodes.tokens[c.node]
	m.nodes.mu.Unlock()
	if !ok {
		return nil, fmt.Errorf("the ResourceManager sent no token for node %s", c.node)
	}
	return ipc.NewClient(ipc.Service{
		Name: "NodeManager", Protocol: protocolPrefix + "ContainerManagementProtocolPB", Addresses: []string{c.node},
		Security: m.nodes.security, Patience: ipc.Patience{Lone: m.NodePatience, Unproven: nodePatience, Outage: m.NodePatience},
	}, Identity{}, &token), nil
}

func callNode(ctx context.Context, rpc *ipc.Client, method string, request proto.Message, reply nodeReply) error {
	if err := rpc.Call(ctx, method, request, reply); err != nil {
		return err
	}
	if failed := reply.GetFailedRequests(); len(failed) > 0 {
		return ipc.NewRemoteError(failed[0].GetException().GetClassName(), failed[0].GetException().GetMessage())
	}
	return nil
}
