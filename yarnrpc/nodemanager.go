package yarnrpc

import (
	"context"
	"fmt"
	"sync"

	"google.golang.org/protobuf/proto"

	"tony/internal/hadoopauth"
	"tony/yarnrpc/internal/ipc"
	"tony/yarnrpc/internal/pb"
)

// Start runs a command in a granted container. It returns before the files are downloaded.
func (m *Master) Start(ctx context.Context, c Container, launch Launch) error {
	launchContext, err := launch.proto()
	if err != nil {
		return err
	}
	request := &pb.StartContainersRequest{StartContainerRequest: []*pb.StartContainerRequest{
		{ContainerLaunchContext: launchContext, ContainerToken: c.token},
	}}
	return m.nodes.call(ctx, c.node, "startContainers", request, &pb.StartContainersResponse{})
}

// Stop kills a container, with only the cluster's own delay between SIGTERM and SIGKILL.
func (m *Master) Stop(ctx context.Context, c Container) error {
	request := &pb.StopContainersRequest{ContainerId: []*pb.ContainerId{c.ID.proto()}}
	return m.nodes.call(ctx, c.node, "stopContainers", request, &pb.StopContainersResponse{})
}

// nodeManagers holds a token for each node. The scheduler sends each once, and again when it
// changes its key. A connection lasts one call, so each call uses the newest token.
type nodeManagers struct {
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
		n.tokens[nodeAddress(t.GetNodeId())] = tokenFrom(t.GetToken())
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
	rpc := ipc.NewClient(protocolPrefix+"ContainerManagementProtocolPB", []string{node}, ipc.Identity{Token: &token})
	defer rpc.Close()
	if err := rpc.Call(ctx, method, request, reply); err != nil {
		return err
	}
	if failed := reply.GetFailedRequests(); len(failed) > 0 {
		return ipc.NewRemoteError(failed[0].GetException().GetClassName(), failed[0].GetException().GetMessage())
	}
	return nil
}
