package framework

import "tony/conf"

// Rejoin says whether a task can start again while the others go on.
type Rejoin int

// The ways to rejoin.
const (
	Never Rejoin = iota
	// AtItsAddress needs the same host and ports, which its peers were told when they started.
	AtItsAddress
	Anywhere
)

// Rejoins says how a role's tasks can. In a collective none can, since every step needs all ranks.
func Rejoins(job conf.Job, role conf.Role) Rejoin {
	switch rejoins := contracts[job.Framework].rejoins; {
	case role.Kind == conf.Sidecar:
		return Anywhere
	case role.Kind != conf.Tracked:
		return Never // a server holds state that the others rely on
	case worksAlone(job, role):
		return Anywhere
	case rejoins != nil:
		return rejoins(job, role)
	}
	return Never
}
