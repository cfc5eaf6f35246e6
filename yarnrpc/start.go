package yarnrpc

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"tony/internal/ipc"
	"tony/internal/pb"
)

// Start runs a command in a granted container. It returns before the files are downloaded.
func (m *Master) Start(ctx context.Context, c Container, launch Launch) error {
	return m.StartAll(ctx, []Container{c}, []Launch{launch})[0]
}

// StartAll is Start for each container and the launch at its position, with one call to each node in turn. It returns
// each container's error. A node takes calls of at most ipc.maximum.data.length, which is 64 MiB or more by default.
func (m *Master) StartAll(ctx context.Context, containers []Container, launches []Launch) []error {
	errs := make([]error, len(containers))
	for address, positions := range byNode(containers) {
		var starts []start
		node, unknown := m.connect(address)
		for _, i := range positions {
			launch, err := launches[i].proto()
			if errs[i] = cmp.Or(err, unknown); errs[i] == nil {
				request := &pb.StartContainerRequest{ContainerLaunchContext: launch, ContainerToken: containers[i].token}
				starts = append(starts, start{containers[i].ID, request, &errs[i]})
			}
		}
		if len(starts) > 0 {
			node.start(ctx, starts)
		}
		if node != nil {
			m.nodes.keep(node)
		}
	}
	return errs
}

type start struct {
	id      ContainerID
	request *pb.StartContainerRequest
	result  *error
}

func (n *nodeClient) start(ctx context.Context, starts []start) {
	request := &pb.StartContainersRequest{StartContainerRequest: convert(starts, func(s start) *pb.StartContainerRequest { return s.request })}
	failures, err := n.call(ctx, "startContainers", request, &pb.StartContainersResponse{})
	// One bad token ends the whole call, and the node says neither whose it was nor what it had started by then.
	remote, answered := errors.AsType[*ipc.RemoteError](err)
	singly := answered && !remote.Fatal && len(starts) > 1
	for i, s := range starts {
		if singly && !errors.Is(err, ErrUnavailable) {
			n.start(ctx, starts[i:i+1])
			err = *s.result
		} else {
			*s.result = classifyStart(cmp.Or(err, failures[s.id]))
		}
	}
}

func classifyStart(err error) error {
	switch remote, ok := errors.AsType[*ipc.RemoteError](err); {
	case errors.Is(err, ErrUnavailable):
		return classified{err, ErrVoidGrant}
	case !ok:
	case strings.Contains(remote.Message, "Attempt to relaunch the same"):
		return nil // an earlier try started it
	case remote.Class == "InvalidContainerException" || remote.Class == "InvalidToken" || strings.Contains(remote.Message, "This token is expired"):
		return classified{err, ErrVoidGrant}
	}
	return err
}
