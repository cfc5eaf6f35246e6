package crowd

import (
	"context"
	"fmt"
	"net"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"tony/internal/pb"
)

const (
	tasksPerNode = 8
	loopback     = "127.0.0.1"
)

var application = &pb.ApplicationId{ClusterTimestamp: new(int64(1700000000000)), Id: new(int32(1))}

// cluster is a ResourceManager that grants every ask at once, and nodes that each have an address on loopback.
type cluster struct {
	// execute runs a container until it returns.
	execute   func(context.Context, *pb.ContainerLaunchContext)
	listeners []net.Listener
	nodes     []*pb.NodeId
	running   sync.WaitGroup

	mu         sync.Mutex
	attempt    int32
	master     *pb.RegisterApplicationMasterRequest
	containers map[int64]*container
	granted    int
	completed  []*pb.ContainerStatus
	// introduced marks the nodes whose tokens the master has.
	introduced map[*pb.NodeId]bool
}

type container struct {
	*pb.Container
	kill context.CancelFunc
}

func startCluster(tasks int, execute func(context.Context, *pb.ContainerLaunchContext)) (*cluster, error) {
	c := &cluster{execute: execute, containers: map[int64]*container{}}
	_, err := c.listen(loopback, map[string]method{
		"registerApplicationMaster": methodOf(c.register), "allocate": methodOf(c.allocate),
		"finishApplicationMaster": methodOf(c.finish), "getApplicationReport": methodOf(c.report),
	})
	node := map[string]method{"startContainers": methodOf(c.start), "stopContainers": methodOf(c.stop), "getContainerStatuses": methodOf(c.statuses)}
	for n := 0; n*tasksPerNode < tasks && err == nil; n++ {
		var id *pb.NodeId
		id, err = c.listen(fmt.Sprintf("127.1.%d.%d", n/250, 1+n%250), node)
		c.nodes = append(c.nodes, id)
	}
	if err != nil {
		c.close()
	}
	return c, err
}

func (c *cluster) listen(host string, methods map[string]method) (*pb.NodeId, error) {
	listener, err := net.Listen("tcp", host+":0")
	if err != nil {
		return nil, err
	}
	c.listeners = append(c.listeners, listener)
	go serveRPC(listener, methods)
	return &pb.NodeId{Host: &host, Port: new(int32(listener.Addr().(*net.TCPAddr).Port))}, nil
}

func (c *cluster) address() string { return c.listeners[0].Addr().String() }

func (c *cluster) close() {
	for _, listener := range c.listeners {
		_ = listener.Close()
	}
	c.mu.Lock()
	for number := range c.containers {
		c.end(number)
	}
	c.mu.Unlock()
	c.running.Wait()
}

func (c *cluster) register(request *pb.RegisterApplicationMasterRequest) proto.Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.attempt, c.master, c.introduced = c.attempt+1, request, map[*pb.NodeId]bool{}
	reply := &pb.RegisterApplicationMasterResponse{Queue: new("default")}
	for _, held := range c.containers {
		reply.ContainersFromPreviousAttempts = append(reply.ContainersFromPreviousAttempts, held.Container)
	}
	reply.NmTokensFromPreviousAttempts = c.introduce(reply.ContainersFromPreviousAttempts)
	return reply
}

func (c *cluster) introduce(containers []*pb.Container) (tokens []*pb.NMToken) {
	for _, held := range containers {
		if node := held.GetNodeId(); !c.introduced[node] {
			c.introduced[node], tokens = true, append(tokens, &pb.NMToken{NodeId: node, Token: token("NMToken")})
		}
	}
	return tokens
}

func (c *cluster) allocate(request *pb.AllocateRequest) proto.Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range request.GetRelease() {
		c.end(id.GetId())
	}
	reply := &pb.AllocateResponse{ResponseId: new(request.GetResponseId() + 1), NumClusterNodes: new(int32(len(c.nodes)))}
	for _, ask := range request.GetAsk() {
		for range ask.GetNumContainers() {
			reply.AllocatedContainers = append(reply.AllocatedContainers, c.grant(ask))
		}
	}
	reply.NmTokens = c.introduce(reply.AllocatedContainers)
	reply.CompletedContainerStatuses, c.completed = c.completed, nil
	return reply
}

func (c *cluster) grant(ask *pb.ResourceRequest) *pb.Container {
	id := &pb.ContainerId{AppAttemptId: c.attemptID(), Id: new(int64(c.granted + 2))} // the first is the master's
	containerToken := token("ContainerToken")
	containerToken.Identifier = fmt.Appendf(nil, "%d %200s", id.GetId(), "") // as long as a real one
	granted := &pb.Container{
		Id: id, NodeId: c.nodes[c.granted%len(c.nodes)], ContainerToken: containerToken,
		Resource: ask.GetCapability(), Priority: ask.GetPriority(), AllocationRequestId: ask.AllocationRequestId,
	}
	c.containers[id.GetId()] = &container{granted, func() {}}
	c.granted++
	return granted
}

func (c *cluster) attemptID() *pb.ApplicationAttemptId {
	return &pb.ApplicationAttemptId{ApplicationId: application, AttemptId: new(c.attempt)}
}

// end needs the lock.
func (c *cluster) end(number int64) {
	if held := c.containers[number]; held != nil {
		held.kill()
		delete(c.containers, number)
		c.completed = append(c.completed, &pb.ContainerStatus{ContainerId: held.GetId(), State: pb.ContainerState_C_COMPLETE.Enum(), ExitStatus: new(int32(0))})
	}
}

func (*cluster) finish(*pb.FinishApplicationMasterRequest) proto.Message {
	return &pb.FinishApplicationMasterResponse{IsUnregistered: new(true)}
}

// report serves the commands that look at a running job.
func (c *cluster) report(*pb.GetApplicationReportRequest) proto.Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	return &pb.GetApplicationReportResponse{ApplicationReport: &pb.ApplicationReport{
		ApplicationId: application, CurrentApplicationAttemptId: c.attemptID(), User: new(user), Name: new("crowd"), Queue: new("default"),
		YarnApplicationState: pb.YarnApplicationState_RUNNING.Enum(), StartTime: new(time.Now().UnixMilli()),
		Host: new(c.master.GetHost()), RpcPort: new(c.master.GetRpcPort()), TrackingUrl: new(c.master.GetTrackingUrl()), OriginalTrackingUrl: new(c.master.GetTrackingUrl()),
	}}
}

func (c *cluster) start(request *pb.StartContainersRequest) proto.Message {
	reply := &pb.StartContainersResponse{}
	for _, r := range request.GetStartContainerRequest() {
		if err := c.launch(r); err != nil {
			reply.FailedRequests = append(reply.FailedRequests, &pb.ContainerExceptionMap{Exception: &pb.SerializedException{Message: new(err.Error())}})
		}
	}
	return reply
}

func (c *cluster) launch(request *pb.StartContainerRequest) error {
	var number int64
	if _, err := fmt.Sscan(string(request.GetContainerToken().GetIdentifier()), &number); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	held := c.containers[number]
	if held == nil {
		return fmt.Errorf("container %d has ended", number)
	}
	ctx, kill := context.WithCancel(context.Background())
	held.kill = kill
	c.running.Go(func() {
		c.execute(ctx, request.GetContainerLaunchContext())
		c.mu.Lock()
		defer c.mu.Unlock()
		c.end(number)
	})
	return nil
}

func (c *cluster) stop(request *pb.StopContainersRequest) proto.Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range request.GetContainerId() {
		c.end(id.GetId())
	}
	return &pb.StopContainersResponse{}
}

// statuses is asked only of containers that were stopped.
func (*cluster) statuses(request *pb.GetContainerStatusesRequest) proto.Message {
	reply := &pb.GetContainerStatusesResponse{}
	for _, id := range request.GetContainerId() {
		reply.Status = append(reply.Status, &pb.ContainerStatus{ContainerId: id, State: pb.ContainerState_C_COMPLETE.Enum()})
	}
	return reply
}
