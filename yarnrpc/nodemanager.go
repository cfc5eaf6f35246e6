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
	err = m.nodes.call(ctx, c.node, "startContainers", request, &pb.StartContainersResponse{})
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
	request := &pb.StopContainersRequest{ContainerId: []*pb.ContainerId{c.ID.proto()}}
	return m.nodes.call(ctx, c.node, "stopContainers", request, &pb.StopContainersResponse{})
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

func (n *nodeManagers) call(ctx context.Context, node, method string, request proto.Message, reply nodeReply) error {
	n.mu.Lock()
	token, ok := n.tokens[node]
	n.mu.Unlock()
	if !ok {
		return fmt.Errorf("the ResourceManager sent no token for node %s", node)
	}
	rpc := ipc.NewClient(ipc.Service{
		Name: "NodeManager", Protocol: protocolPrefix + "ContainerManagementProtocolPB", Addresses: []string{node},
		Security: n.security, Patience: ipc.Patience{Lone: nodePatience, Unproven: nodePatience, Outage: nodePatience},
	}, Identity{}, &token)
	defer rpc.Close()
	if err := rpc.Call(ctx, method, request, reply); err != nil {
		return err
	}
	if failed := reply.GetFailedRequests(); len(failed) > 0 {
		return ipc.NewRemoteError(failed[0].GetException().GetClassName(), failed[0].GetException().GetMessage())
	}
	return nil
}
