package yarnrpc

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"tony/conf"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
	"tony/internal/pb"
)

const (
	// nodePatience outlasts a NodeManager's restart. After that, asking for another container is quicker.
	nodePatience = 45 * time.Second
	// A connection is kept for idleLimit after a start, since a launch's grants come a few to a heartbeat.
	idleLimit = 5 * time.Second
	maxIdle   = 256
)

// nodeManagers holds a token for each node. The scheduler sends each once, and again when it changes its key.
type nodeManagers struct {
	security conf.Security

	mu     sync.Mutex
	tokens map[string]hadoopauth.Token
	idle   map[string]*nodeClient
}

// nodeClient serves one caller at a time.
type nodeClient struct {
	*ipc.Client
	address string
	token   hadoopauth.Token
	expiry  *time.Timer
}

func (n *nodeManagers) remember(tokens []*pb.NMToken) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.tokens == nil {
		n.tokens, n.idle = map[string]hadoopauth.Token{}, map[string]*nodeClient{}
	}
	for _, t := range tokens {
		n.tokens[nodeAddress(t.GetNodeId())] = hadoopauth.TokenFrom(t.GetToken())
	}
}

// connect returns a client for a node, which the caller closes or keeps. A node judges each start by the token
// that opened the connection, so one is reused only while that is the newest.
func (m *Master) connect(address string) (*nodeClient, error) {
	m.nodes.mu.Lock()
	defer m.nodes.mu.Unlock()
	token, ok := m.nodes.tokens[address]
	if !ok {
		return nil, fmt.Errorf("the ResourceManager sent no token for node %s", address)
	}
	if kept := m.nodes.idle[address]; kept != nil && kept.expiry.Stop() {
		if delete(m.nodes.idle, address); bytes.Equal(kept.token.Password, token.Password) {
			return kept, nil
		}
		kept.Close()
	}
	return &nodeClient{address: address, token: token, Client: ipc.NewClient(ipc.Service{
		Name: "NodeManager", Protocol: protocolPrefix + "ContainerManagementProtocolPB", Addresses: []string{address},
		Security: m.nodes.security, Patience: ipc.Patience{Lone: m.NodePatience, Unproven: nodePatience, Outage: m.NodePatience},
	}, Identity{}, &token)}, nil
}

// keep leaves a client to the next call for its node, if that comes soon.
func (n *nodeManagers) keep(node *nodeClient) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.idle[node.address] != nil || len(n.idle) >= maxIdle {
		node.Close()
		return
	}
	n.idle[node.address] = node
	node.expiry = time.AfterFunc(idleLimit, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.idle, node.address)
		node.Close()
	})
}

func (n *nodeManagers) closeIdle() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for address, node := range n.idle {
		if node.expiry.Stop() {
			delete(n.idle, address)
			node.Close()
		}
	}
}

// byNode groups the positions of containers by their nodes' addresses.
func byNode(containers []Container) map[string][]int {
	groups := map[string][]int{}
	for i, c := range containers {
		groups[c.node] = append(groups[c.node], i)
	}
	return groups
}

// nodeReply can report failures although its call succeeded.
type nodeReply interface {
	proto.Message
	GetFailedRequests() []*pb.ContainerExceptionMap
}

// call returns the failures of single containers, or that of the whole call.
func (n *nodeClient) call(ctx context.Context, method string, request proto.Message, reply nodeReply) (map[ContainerID]error, error) {
	if err := n.Call(ctx, method, request, reply); err != nil {
		return nil, err
	}
	failures := map[ContainerID]error{}
	for _, failed := range reply.GetFailedRequests() {
		err := ipc.NewRemoteError(failed.GetException().GetClassName(), failed.GetException().GetMessage())
		if failed.ContainerId == nil {
			return nil, err // the node could not tell whose token it was
		}
		failures[containerIDFrom(failed.ContainerId)] = err
	}
	return failures, nil
}
