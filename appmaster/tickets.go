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

// tickets has, by role, what all its tasks share and how many bytes that takes. Each is made when first needed.
type tickets map[string]func() (api.Ticket, int)

func newTickets(m *master) tickets {
	t := tickets{}
	for _, role := range m.plan.Job.Roles {
		t[role.Name] = sync.OnceValues(func() (api.Ticket, int) {
			ticket := m.roleTicket(role)
			data, _ := json.Marshal(ticket) // write reports the error
			return ticket, len(data)
		})
	}
	return t
}

// size is about that of each of a role's tickets, in bytes.
func (t tickets) size(role string) int {
	_, size := t[role]()
	return size
}

// write returns the JSON of a task's ticket.
func (t tickets) write(launch core.Launch, token string, tokensVersion int) ([]byte, error) {
	ticket, _ := t[launch.Task.Role]()
	ticket.Token, ticket.Epoch, ticket.Task, ticket.TokensVersion = token, launch.Epoch, launch.Task, tokensVersion
	return json.Marshal(ticket)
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
