package yarnrpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tony/internal/ipc"
	"tony/internal/pb"
	"tony/internal/watch"
)

// Stop kills a container, with only the cluster's own delay between SIGTERM and SIGKILL.
func (m *Master) Stop(ctx context.Context, c Container) error {
	node, err := m.connect(c.node)
	if err != nil {
		return err
	}
	defer node.Close()
	failures, err := node.stop(ctx, []ContainerID{c.ID})
	return cmp.Or(err, failures[c.ID])
}

// StopAndWait is Stop, and returns nil only once the node says that the container's process is gone. A
// node that does not know the container when first asked gives an error: it may have restarted, and left the process running.
func (m *Master) StopAndWait(ctx context.Context, c Container) (err error) {
	m.StopAll(ctx, []Container{c}, func(_ int, result error) { err = result })
	return err
}

// StopAll is StopAndWait for several containers, with one series of calls to each node in turn.
// It calls done once with the position of each, as soon as that one's result is known.
func (m *Master) StopAll(ctx context.Context, containers []Container, done func(position int, err error)) {
	for address, positions := range byNode(containers) {
		open := map[ContainerID][]int{}
		for _, i := range positions {
			open[containers[i].ID] = append(open[containers[i].ID], i)
		}
		settle := func(id ContainerID, err error) {
			for _, i := range open[id] {
				done(i, err)
			}
			delete(open, id)
		}
		node, err := m.connect(address)
		if err == nil {
			err = node.stopAndWait(ctx, func() []ContainerID { return slices.Collect(maps.Keys(open)) }, settle)
			node.Close()
		}
		for id := range open {
			settle(id, err)
		}
	}
}

// stopAndWait goes on until none is open, or returns the error of all that are.
func (n *nodeClient) stopAndWait(ctx context.Context, open func() []ContainerID, settle func(ContainerID, error)) error {
	failures, err := n.stop(ctx, open())
	if err != nil {
		return err
	}
	for id, err := range failures {
		settle(id, err)
	}
	knewThem := n.Connections()
	// The node logs each question, so they come no faster than this.
	for pause := 20 * time.Millisecond; len(open()) > 0; pause = min(2*pause, 150*time.Millisecond) {
		var reply pb.GetContainerStatusesResponse
		request := &pb.GetContainerStatusesRequest{ContainerId: convert(open(), ContainerID.proto)}
		if failures, err = n.call(ctx, "getContainerStatuses", request, &reply); err != nil {
			return err
		}
		for id, err := range failures {
			// A node forgets only what has ended, and keeps no record of an end that falls within one of its heartbeats.
			if says(err, "was recently stopped") || (says(err, "is not handled by") && n.Connections() == knewThem) {
				err = nil
			}
			settle(id, err)
		}
		for _, status := range reply.GetStatus() {
			if status.GetState() == pb.ContainerState_C_COMPLETE {
				settle(containerIDFrom(status.GetContainerId()), nil)
			}
		}
		if len(open()) > 0 && watch.Sleep(ctx, pause) != nil {
			return fmt.Errorf("node %s is still stopping the container: %w", n.address, ctx.Err())
		}
	}
	return nil
}

func (n *nodeClient) stop(ctx context.Context, ids []ContainerID) (map[ContainerID]error, error) {
	return n.call(ctx, "stopContainers", &pb.StopContainersRequest{ContainerId: convert(ids, ContainerID.proto)}, &pb.StopContainersResponse{})
}

func says(err error, words string) bool {
	remote, ok := errors.AsType[*ipc.RemoteError](err)
	return ok && strings.Contains(remote.Message, words)
}
