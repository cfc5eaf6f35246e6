package core

import (
	"time"

	"tony/conf"
	"tony/internal/api"
)

// backOff is the time after a give-back in which the job asks for nothing. It is cut short once the cluster
// has room for the whole gang. That is only a hint, since the room may lie in pieces, or go to another job.
type backOff struct {
	// end is the latest that the job asks again, and cutAt when it will if the room lasts.
	end, cutAt time.Time
	// cuts counts the back-offs that were cut short. If the job stands back again, the hint was wrong.
	cuts int
	room conf.Size
}

// mostCuts keeps the doubling of the wait from overflowing.
const mostCuts = 10

func (e Room) apply(m *Machine) { m.backOff.room = e.Free }

// standingBack reports whether the job has given its containers back, and asks for none yet.
func (m *Machine) standingBack() bool { return m.backOff.end.After(m.now) }

// reviewBackOff runs after every event. All the jobs that stand back see the same room, so each waits
// for a random time, and finds the room gone if another was quicker.
func (m *Machine) reviewBackOff() {
	switch b := &m.backOff; {
	case !m.standingBack() || m.state != gathering || !m.gangFits(b.room):
		b.cutAt = never
	case b.cutAt.IsZero():
		b.cutAt = m.now.Add(time.Millisecond + m.holding.draw(m.job.Scheduling.GangHold, 0, float64(int(1)<<b.cuts)))
	case m.passed(b.cutAt):
		b.end, b.cutAt, b.cuts = m.now, never, min(b.cuts+1, mostCuts)
		m.record(api.Record{Kind: api.GangAsked})
		m.note("YARN reports room for the whole gang; asking again now")
	}
}

// gangFits reports whether the containers that the stage cannot start without add up to no more than room.
func (m *Machine) gangFits(room conf.Size) bool {
	others := room.Others.ByType()
	for _, r := range m.roles {
		if !m.inGang(r) {
			continue
		}
		n, each := r.lacking(), r.ask.RoundedUp(m.job.MasterFit.GrainMB)
		room.MemoryMB, room.VCores, room.GPUs = room.MemoryMB-n*each.MemoryMB, room.VCores-n*each.VCores, room.GPUs-n*each.GPUs
		for name, amount := range each.Others.ByType() {
			if others[name] -= int64(n) * amount; others[name] < 0 {
				return false
			}
		}
	}
	return min(room.MemoryMB, room.VCores, room.GPUs) >= 0
}
