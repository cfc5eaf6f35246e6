package yarnrpc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tony/conf"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
	"tony/internal/pb"
)

// Lower goes first. The ResourceManager's own priority, for a master, is 0.
const askPriority, latePriority = 1, 2

// Master is an application master's connection to YARN. Register, Allocate and Finish must not
// overlap; containers may be started and stopped at any time from any goroutine.
type Master struct {
	// NodePatience is how long a call goes on trying a NodeManager that refuses connections. At first
	// it outlasts a NodeManager's restart. Change it only before the first call.
	NodePatience time.Duration

	rpc        *ipc.Client
	responseID int32
	nodes      nodeManagers
	// survivors came with the registration, and go out with the next Allocation.
	survivors []Container
	replyLost bool
	// queue and memoryOnly came with it too.
	queue      string
	memoryOnly bool
}

// NewMaster returns a connection to whichever of a cluster's schedulers is active.
// tokenFile is the master container's $HADOOP_TOKEN_FILE_LOCATION.
func NewMaster(hadoop *conf.Hadoop, tokenFile string) (*Master, error) {
	credentials, err := hadoopauth.ReadCredentials(tokenFile)
	if err != nil {
		return nil, err
	}
	token := credentials.Find(hadoopauth.MasterToken)
	if token == nil {
		return nil, fmt.Errorf("%s has no token for the ResourceManager: only YARN can start an application master", tokenFile)
	}
	// Only a token opens these protocols, so there is nothing to fall back to.
	security := conf.Security{Protection: hadoop.Security.Protection}
	scheduler := ipc.Service{Name: "ResourceManager", Protocol: masterProtocol, Addresses: hadoop.Schedulers, Security: security}
	return &Master{NodePatience: nodePatience, rpc: ipc.NewClient(scheduler, Identity{}, token), nodes: nodeManagers{security: security}}, nil
}

// Close drops the connections.
func (m *Master) Close() {
	m.rpc.Close()
	m.nodes.closeIdle()
}

// Register announces the master, the address at which clients reach it, and its web page if it has one.
func (m *Master) Register(ctx context.Context, host string, port int, trackingURL string) error {
	var reply pb.RegisterApplicationMasterResponse
	request := &pb.RegisterApplicationMasterRequest{Host: &host, RpcPort: new(int32(port)), TrackingUrl: optional(trackingURL)}
	err := call(ctx, m.rpc, "registerApplicationMaster", request, &reply)
	// This is what a repeated call gets when the first one's reply was lost.
	if remote, ok := errors.AsType[*ipc.RemoteError](err); err != nil && (!ok || !strings.Contains(remote.Message, "already registered")) {
		return err
	}
	if m.responseID = 0; err == nil {
		m.queue, m.memoryOnly = reply.GetQueue(), slices.Equal(reply.GetSchedulerResourceTypes(), []pb.SchedulerResourceTypes{pb.SchedulerResourceTypes_MEMORY})
	}
	m.replyLost = err != nil
	m.survivors = append(m.survivors, convert(reply.GetContainersFromPreviousAttempts(), containerFrom)...)
	m.nodes.remember(reply.GetNmTokensFromPreviousAttempts())
	return nil
}

// Ask sets how many containers are still wanted under one id. It replaces the last count.
type Ask struct {
	ID        int64
	Count     int
	Resources Resources
	// Label is a node label. Without one, the application's applies.
	Label string
	// Host, with its Rack, is the only place where the containers may be. An id must always name the same one.
	Host, Rack string
	// Opportunistic asks for containers that a node runs only while it has room to spare. A cluster
	// that has none grants ordinary ones.
	Opportunistic bool
	// Late has the scheduler serve the application's other asks first. It, too, is fixed for an id.
	Late bool
}

// Request is one heartbeat to the scheduler.
type Request struct {
	Asks    []Ask
	Placed  []PlacedAsk
	Release []ContainerID
	// Ban and Unban change the set of hosts on which the scheduler grants nothing. A new attempt
	// starts with the last one's set, and a restarted ResourceManager with none.
	Ban, Unban []string
	// Progress runs from 0 to 1.
	Progress float32
}

// Container is a granted container. Its size can differ from the ask's, so match them by id.
type Container struct {
	ID        ContainerID
	AskID     int64
	Host      string
	Resources Resources
	// OfMaster says that the container is an application master's, as a survivor's can be.
	OfMaster      bool
	Opportunistic bool

	node  string
	token *pb.Token
}

// Completion reports that a container has ended.
type Completion struct {
	ID ContainerID
	// ExitStatus is the process's exit code or, when negative, a ContainerExitStatus of YARN's.
	ExitStatus  int
	Diagnostics string
}

// Allocation is what happened since the last heartbeat.
type Allocation struct {
	Granted   []Container
	Completed []Completion
	// Rejected gives the ID and Count of placed asks that the scheduler has given up on.
	Rejected []Ask
	// Survivors were running before the master registered, if it was submitted with KeepContainers. After
	// the ResourceManager's restart they are listed again, and the master's own grants with them.
	Survivors []Container
	// SurvivorsUnknown says that the reply to the registration was lost. The scheduler does not repeat
	// that list, nor the tokens for its nodes, so this master can start no container on those either.
	SurvivorsUnknown bool
	// Preempting lists the containers that the scheduler will soon take back, again in each Allocation.
	Preempting []ContainerID
	// Nodes counts the cluster's live nodes.
	Nodes int
	// Headroom is how much more the scheduler reckons that the application may have.
	Headroom Resources
	// Queue is where the scheduler has put the application, and MemoryOnly says that it counts no other resource.
	Queue      string
	MemoryOnly bool
}

// Allocate sends a heartbeat. After [ErrUnavailable], send the same request again: if the first
// one did arrive, the scheduler repeats its answer and ignores what the second one says.
func (m *Master) Allocate(ctx context.Context, r Request) (Allocation, error) {
	var reply pb.AllocateResponse
	request := &pb.AllocateRequest{
		Ask:                slices.Concat(convert(r.Asks, Ask.levels)...),
		SchedulingRequests: convert(r.Placed, PlacedAsk.proto),
		Release:            convert(r.Release, ContainerID.proto),
		ResponseId:         new(m.responseID),
		Progress:           &r.Progress,
	}
	if len(r.Ban)+len(r.Unban) > 0 {
		request.BlacklistRequest = &pb.ResourceBlacklistRequest{BlacklistAdditions: r.Ban, BlacklistRemovals: r.Unban}
	}
	if err := call(ctx, m.rpc, "allocate", request, &reply); err != nil {
		return Allocation{}, err
	}
	m.responseID = reply.GetResponseId()
	if reply.AmRmToken != nil {
		m.rpc.SetToken(hadoopauth.TokenFrom(reply.AmRmToken))
	}
	m.nodes.remember(reply.GetNmTokens())
	survivors := slices.Concat(m.survivors, convert(reply.GetContainersFromPreviousAttempts(), containerFrom))
	m.survivors = nil
	// The CapacityScheduler fills one contract, and the FairScheduler the other.
	preempting := slices.Concat(reply.GetPreempt().GetContract().GetContainer(), reply.GetPreempt().GetStrictContract().GetContainer())
	return Allocation{
		Survivors:        survivors,
		SurvivorsUnknown: m.replyLost,
		Preempting:       convert(preempting, func(p *pb.PreemptionContainer) ContainerID { return containerIDFrom(p.GetId()) }),
		Nodes:            int(reply.GetNumClusterNodes()),
		Headroom:         resourcesFrom(reply.GetLimit()),
		Queue:            m.queue,
		MemoryOnly:       m.memoryOnly,
		Granted:          convert(reply.GetAllocatedContainers(), containerFrom),
		Completed:        convert(reply.GetCompletedContainerStatuses(), completionFrom),
		Rejected: convert(reply.GetRejectedSchedulingRequests(), func(p *pb.RejectedSchedulingRequest) Ask {
			return Ask{ID: p.GetRequest().GetAllocationRequestId(), Count: int(p.GetRequest().GetResourceSizing().GetNumAllocations())}
		}),
	}, nil
}

// Finish unregisters the master with a final status of SUCCEEDED, FAILED or KILLED.
func (m *Master) Finish(ctx context.Context, finalStatus, diagnostics string) error {
	return m.FinishWithPage(ctx, finalStatus, diagnostics, "")
}

// FinishWithPage is Finish, and also names the page to which YARN sends visitors from now on.
func (m *Master) FinishWithPage(ctx context.Context, finalStatus, diagnostics, trackingURL string) error {
	status, ok := pb.FinalApplicationStatus_value["APP_"+finalStatus]
	if !ok {
		return fmt.Errorf("%q is not a final status", finalStatus)
	}
	request := &pb.FinishApplicationMasterRequest{
		FinalApplicationStatus: pb.FinalApplicationStatus(status).Enum(), Diagnostics: &diagnostics, TrackingUrl: optional(trackingURL),
	}
	return repeatUntilDone(ctx, func() (bool, error) {
		var reply pb.FinishApplicationMasterResponse
		err := call(ctx, m.rpc, "finishApplicationMaster", request, &reply)
		return reply.GetIsUnregistered(), err
	})
}

// levels pins an ask. The scheduler wants the count on the host, on its rack and on the whole
// cluster, and stays on the host if the last two may not be relaxed to. Only the last may have a label.
func (a Ask) levels() []*pb.ResourceRequest {
	anywhere := a.proto()
	if a.Host == "" {
		return []*pb.ResourceRequest{anywhere}
	}
	a.Label = ""
	host, rack := a.proto(), a.proto()
	host.ResourceName, rack.ResourceName = &a.Host, &a.Rack
	rack.RelaxLocality, anywhere.RelaxLocality = new(false), new(false)
	return []*pb.ResourceRequest{host, rack, anywhere}
}

func (a Ask) proto() *pb.ResourceRequest {
	p := &pb.ResourceRequest{
		AllocationRequestId:  &a.ID,
		Priority:             &pb.Priority{Priority: new(int32(askPriority))},
		ResourceName:         new("*"),
		Capability:           a.Resources.proto(),
		NumContainers:        new(int32(a.Count)),
		NodeLabelExpression:  optional(a.Label),
		ExecutionTypeRequest: guaranteed(),
	}
	if a.Opportunistic {
		p.ExecutionTypeRequest.ExecutionType = pb.ExecutionType_OPPORTUNISTIC.Enum()
	}
	if a.Late {
		p.Priority.Priority = new(int32(latePriority))
	}
	return p
}

// guaranteed is optional on paper, but the opportunistic allocator reads it unchecked.
func guaranteed() *pb.ExecutionTypeRequest {
	return &pb.ExecutionTypeRequest{ExecutionType: pb.ExecutionType_GUARANTEED.Enum()}
}

// optional leaves a field unset, since to YARN an empty label is one: that of the unlabelled nodes.
func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func containerFrom(p *pb.Container) Container {
	return Container{
		ID:        containerIDFrom(p.GetId()),
		AskID:     p.GetAllocationRequestId(),
		Host:      p.GetNodeId().GetHost(),
		Resources: resourcesFrom(p.GetResource()),
		OfMaster:  p.GetPriority() != nil && p.GetPriority().GetPriority() == 0,
		node:      nodeAddress(p.GetNodeId()),
		token:     p.GetContainerToken(),

		Opportunistic: p.GetExecutionType() == pb.ExecutionType_OPPORTUNISTIC,
	}
}

func completionFrom(p *pb.ContainerStatus) Completion {
	return Completion{containerIDFrom(p.GetContainerId()), int(p.GetExitStatus()), p.GetDiagnostics()}
}
