package taskexecutor

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"tony/internal/api"
)

// The model is the list of answers, from which the rules are worked out anew at every step.
func TestALeaseKeepsItsPromises(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		span := func(name string, least, most int) time.Duration {
			return time.Duration(rapid.IntRange(least, most).Draw(t, name))
		}
		ticket := api.Ticket{HeartbeatDeadline: span("deadline", 1, 20), FirstContactTimeout: span("first contact", 1, 40)}
		ticket.Succession.Limit = span("limit", 0, 60)
		now := instant(100)
		l, waitingSince := newLease(ticket, now), now
		var reports, runs, stays []instant
		ahead := func(ends []instant) (some bool) {
			for _, end := range ends {
				some = some || end > now
			}
			return some
		}
		var over, valid bool
		var lapses int
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			now += span("pause", 0, 6)
			began := now - span("latency", 0, 8)
			event := rapid.SampledFrom([]string{"tick", "report", "allowing look", "other look", "new master"}).Draw(t, "event")
			met := len(reports) > 0
			if !met {
				began = max(began, waitingSince) // nothing is asked of a master before it is known
			}
			over = over || (met && !ahead(stays)) || (!met && now >= waitingSince+ticket.FirstContactTimeout)
			if valid && (over || !ahead(runs)) {
				lapses++
			}
			end := began + ticket.HeartbeatDeadline
			switch event {
			case "tick":
				l.tick(now)
			case "new master":
				l.redirected(now)
				waitingSince = now
			case "report":
				if l.answered(began, now); end > now {
					reports, runs, stays = append(reports, began), append(runs, end), append(stays, end)
				}
			default:
				l.looked(began, now, event == "allowing look")
				for _, contact := range reports {
					if stays = append(stays, min(end, contact+ticket.Succession.Limit)); event == "allowing look" {
						runs = append(runs, stays[len(stays)-1])
					}
				}
			}
			if valid = !over && ahead(runs); l.valid != valid || l.over != over || l.lapses != lapses {
				t.Fatalf("at %d the lease is %+v, want valid %t, over %t, %d lapses", now, l, valid, over, lapses)
			}
			if !over {
				before, at := l, l
				before.tick(l.due() - 1)
				if at.tick(l.due()); l.due() <= now || before != l || at == l {
					t.Fatalf("at %d, %+v is not due at %d", now, l, l.due())
				}
			}
		}
	})
}
