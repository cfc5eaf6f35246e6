package appmaster

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"tony/appmaster/core"
	"tony/conf"
	"tony/internal/api"
	"tony/internal/nvidia"
)

// ownFields are those of a ticket that differ between a role's tasks.
type ownFields struct {
	Token         string
	Epoch         int
	Task          api.TaskID
	TokensVersion int
}

// sharedFields encodes as a ticket without its ownFields, which the empty ones here hide.
type sharedFields struct {
	api.Ticket
	Token, Epoch, Task, TokensVersion *struct{} `json:",omitempty"`
}

// tickets has, by role, the JSON of the fields that all its tasks share. Those are nearly all of a
// ticket, so each role's are encoded once, when first needed.
type tickets map[string]func() ([]byte, error)

func newTickets(m *master) tickets {
	t := tickets{}
	for _, role := range m.plan.Job.Roles {
		t[role.Name] = sync.OnceValues(func() ([]byte, error) { return json.Marshal(sharedFields{Ticket: m.roleTicket(role)}) })
	}
	return t
}

// size is about that of each of a role's tickets, in bytes.
func (t tickets) size(role string) int {
	shared, _ := t[role]() // write reports the error
	return len(shared)
}

// write returns the JSON of a task's [api.Ticket].
func (t tickets) write(launch core.Launch, token string, tokensVersion int) ([]byte, error) {
	shared, err := t[launch.Task.Role]()
	if err != nil {
		return nil, err
	}
	own, err := json.Marshal(ownFields{token, launch.Epoch, launch.Task, tokensVersion})
	if err != nil {
		return nil, err
	}
	return slices.Concat(own[:len(own)-len("}")], []byte(","), shared[len("{"):]), nil
}

// roleTicket has all but a task's own fields.
func (m *master) roleTicket(role conf.Role) api.Ticket {
	job := m.plan.Job
	job.Sampling.GPUs = job.Sampling.GPUs && job.Devices(role) > 0
	if role.Opportunistic || job.Borrow != "" {
		job.StopGrace = min(job.StopGrace, api.GuestGrace)
	}
	return api.Ticket{
		Access:       m.secret.Access(m.address(), ""),
		ContainerEnv: job.ContainerEnv,
		Classpath:    job.Classpath,
		Bundle:       m.plan.Bundle,
		Storage:      api.Storage{User: m.plan.User, Hadoop: m.plan.Hadoop, Origin: m.plan.Origin},
		Output:       m.plan.Output,
		Network:      job.Network,
		Sampling:     job.Sampling,
		Succession:   m.succession(),
		WatchHangs:   job.HangTimeout > 0,
		GPUs:         job.Devices(role),
		AssignGPUs:   job.AssignGPUs && !role.IsColocated() && job.Borrow == "",
		HideGPUs:     job.Devices(role) == 0 && role.Size.Others == "" && slices.ContainsFunc(job.Roles, func(r conf.Role) bool { return r.Size.GPUs > 0 }),
		VisibleGPUs:  lastValue(job.ShellEnv, nvidia.VisibleVariable),
		Lending:      m.lending(role),

		FirstContactTimeout: job.FirstContactTimeout,
		ExecutionTimeout:    job.ExecutionTimeout,
		HeartbeatInterval:   heartbeatInterval(job),
		HeartbeatDeadline:   job.HeartbeatDeadline,
		StopGrace:           job.StopGrace,
	}
}

// lastValue returns what a list of NAME=VALUE pairs leaves a variable at, or nil.
func lastValue(pairs []string, name string) (last *string) {
	for _, pair := range pairs {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			last = &value
		}
	}
	return last
}
