package yarnrpc

import (
	"fmt"
	"strconv"
	"strings"

	"tony/internal/pb"
)

// ApplicationID identifies an application.
type ApplicationID struct {
	// ClusterStart is when the ResourceManager started, in milliseconds since 1970.
	ClusterStart int64
	Sequence     int32
}

// ParseApplicationID reads the form that [ApplicationID.String] writes.
func ParseApplicationID(text string) (ApplicationID, error) {
	if parts := strings.Split(text, "_"); len(parts) == 3 && parts[0] == "application" {
		start, startErr := strconv.ParseUint(parts[1], 10, 63)
		sequence, sequenceErr := strconv.ParseUint(parts[2], 10, 31)
		if startErr == nil && sequenceErr == nil {
			return ApplicationID{int64(start), int32(sequence)}, nil
		}
	}
	return ApplicationID{}, fmt.Errorf("%q is not an application id; one looks like application_1700000000000_0001", text)
}

func (id ApplicationID) String() string {
	return fmt.Sprintf("application_%d_%04d", id.ClusterStart, id.Sequence)
}

func (id ApplicationID) proto() *pb.ApplicationId {
	return &pb.ApplicationId{ClusterTimestamp: &id.ClusterStart, Id: &id.Sequence}
}

func applicationIDFrom(p *pb.ApplicationId) ApplicationID {
	return ApplicationID{p.GetClusterTimestamp(), p.GetId()}
}

// ContainerID identifies a container.
type ContainerID struct {
	Application ApplicationID
	Attempt     int32
	// Number holds the ResourceManager's restart count in bits 40 and up.
	Number int64
}

const epochShift = 40

// ParseContainerID reads the form that [ContainerID.String] writes.
func ParseContainerID(text string) (ContainerID, error) {
	rest, valid := strings.CutPrefix(text, "container_")
	epoch := "0"
	if after, ok := strings.CutPrefix(rest, "e"); ok {
		epoch, rest, _ = strings.Cut(after, "_")
	}
	number := func(digits string, bits int) int64 {
		n, err := strconv.ParseUint(digits, 10, bits)
		valid = valid && err == nil
		return int64(n)
	}
	if parts := strings.Split(rest, "_"); len(parts) == 4 {
		application := ApplicationID{number(parts[0], 63), int32(number(parts[1], 31))}
		id := ContainerID{application, int32(number(parts[2], 31)), number(epoch, 63-epochShift)<<epochShift | number(parts[3], epochShift)}
		if valid {
			return id, nil
		}
	}
	return ContainerID{}, fmt.Errorf("%q is not a container id; one looks like container_1700000000000_0001_01_000002", text)
}

func (id ContainerID) String() string {
	epoch := ""
	if e := id.Number >> epochShift; e > 0 {
		epoch = fmt.Sprintf("e%02d_", e)
	}
	return fmt.Sprintf("container_%s%d_%04d_%02d_%06d",
		epoch, id.Application.ClusterStart, id.Application.Sequence, id.Attempt, id.Number&(1<<epochShift-1))
}

func (id ContainerID) proto() *pb.ContainerId {
	return &pb.ContainerId{
		AppAttemptId: &pb.ApplicationAttemptId{ApplicationId: id.Application.proto(), AttemptId: &id.Attempt},
		Id:           &id.Number,
	}
}

func containerIDFrom(p *pb.ContainerId) ContainerID {
	attempt := p.GetAppAttemptId()
	return ContainerID{applicationIDFrom(attempt.GetApplicationId()), attempt.GetAttemptId(), p.GetId()}
}
