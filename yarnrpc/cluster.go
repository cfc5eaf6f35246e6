package yarnrpc

import (
	"context"
	"fmt"
	"net"
	"strconv"

	"tony/internal/pb"
)

// Node is a running NodeManager.
type Node struct {
	Address  string
	Capacity Resources
	Labels   []string
	// WebAddress is the host and port of its pages, which serve containers' logs.
	WebAddress string
	// Used is what the scheduler has granted there.
	Used Resources
}

// Nodes lists the running NodeManagers.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	var reply pb.GetClusterNodesResponse
	err := call(ctx, c.rpc, "getClusterNodes", &pb.GetClusterNodesRequest{NodeStates: []pb.NodeState{pb.NodeState_NS_RUNNING}}, &reply)
	return convert(reply.GetNodeReports(), func(p *pb.NodeReport) Node {
		return Node{nodeAddress(p.GetNodeId()), resourcesFrom(p.GetCapability()), p.GetNodeLabels(), p.GetHttpAddress(), resourcesFrom(p.GetUsed())}
	}), err
}

func nodeAddress(p *pb.NodeId) string {
	return net.JoinHostPort(p.GetHost(), strconv.Itoa(int(p.GetPort())))
}

// ResourceTypes lists the types that the cluster counts. It drops any other from an ask, silently.
func (c *Client) ResourceTypes(ctx context.Context) ([]string, error) {
	var reply pb.GetAllResourceTypeInfoResponse
	err := call(ctx, c.rpc, "getResourceTypeInfo", &pb.GetAllResourceTypeInfoRequest{}, &reply)
	return convert(reply.GetResourceTypeInfo(), (*pb.ResourceTypeInfo).GetName), err
}

// Queue is a scheduler queue. Only one without children takes applications.
type Queue struct {
	Name     string
	Running  bool
	Children []Queue
	// Labels lists the node labels that the queue may use, or holds "*".
	Labels []string
	// DefaultLabel is that of containers that name none.
	DefaultLabel string
}

// Queue describes a queue and all those below it. The top one is named root.
func (c *Client) Queue(ctx context.Context, name string) (Queue, error) {
	var reply pb.GetQueueInfoResponse
	request := &pb.GetQueueInfoRequest{QueueName: &name, IncludeChildQueues: new(true), Recursive: new(true)}
	if err := call(ctx, c.rpc, "getQueueInfo", request, &reply); err != nil {
		return Queue{}, err
	}
	if reply.QueueInfo == nil {
		return Queue{}, fmt.Errorf("queue %q: %w", name, ErrNotFound)
	}
	return queueFrom(reply.QueueInfo), nil
}

// OpenQueues lists those to which the caller may submit.
func (c *Client) OpenQueues(ctx context.Context) (names []string, err error) {
	var reply pb.GetQueueUserAclsInfoResponse
	err = call(ctx, c.rpc, "getQueueUserAcls", &pb.GetQueueUserAclsInfoRequest{}, &reply)
	for _, queue := range reply.GetQueueUserAcls() {
		if len(queue.GetUserAcls()) > 0 { // either right allows it
			names = append(names, queue.GetQueueName())
		}
	}
	return names, err
}

func queueFrom(p *pb.QueueInfo) Queue {
	return Queue{
		Name: p.GetQueueName(), Running: p.GetState() == pb.QueueState_Q_RUNNING, Children: convert(p.GetChildQueues(), queueFrom),
		Labels: p.GetAccessibleNodeLabels(), DefaultLabel: p.GetDefaultNodeLabelExpression(),
	}
}
