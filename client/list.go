package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"tony/internal/api"
)

var (
	queuedStates = []string{"NEW", "NEW_SAVING", "SUBMITTED", api.StateAccepted}
	endedStates  = []string{Succeeded, Failed, Killed}
	allStates    = slices.Concat(queuedStates, []string{Running}, endedStates)
	stateGroups  = map[string][]string{"QUEUED": queuedStates, "ACTIVE": allStates[:len(queuedStates)+1], "ENDED": endedStates}
)

// Filter selects jobs. The zero value selects all the caller's.
type Filter struct {
	// Users, or AllUsers, takes the caller's place.
	Users    []string
	AllUsers bool
	// States holds states in any letter case, or the words queued, active and ended for groups of them.
	States []string
	// Queues holds full paths or last names.
	Queues []string
	// Name is a part of the job's name, in any letter case.
	Name string
	// Since is the earliest start.
	Since time.Time
	// Limit, if positive, keeps only that many of the newest.
	Limit int
}

// List returns the caller's jobs, or all users', newest first and without their tasks.
func (c *Cluster) List(ctx context.Context, allUsers bool) ([]Status, error) {
	return c.Select(ctx, Filter{AllUsers: allUsers})
}

// Select is List for the jobs that pass a filter.
func (c *Cluster) Select(ctx context.Context, f Filter) (jobs []Status, err error) {
	if f.States, err = expandStates(f.States); err != nil {
		return nil, err
	}
	if f.AllUsers {
		f.Users = nil
	} else if len(f.Users) == 0 && c.hadoop != nil { // local jobs are all the caller's, under whatever name
		f.Users = []string{c.identity.User}
	}
	jobs, err = c.manager.list(ctx, f)
	jobs = slices.DeleteFunc(jobs, func(s Status) bool { return !f.passes(s) })
	slices.SortFunc(jobs, func(a, b Status) int { return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(b.ID, a.ID)) })
	if f.Limit > 0 {
		jobs = jobs[:min(len(jobs), f.Limit)]
	}
	portal := c.portalURL()
	for i := range jobs {
		jobs[i].Portal = api.PortalPage(portal, jobs[i].ID)
	}
	return jobs, err
}

func expandStates(words []string) (states []string, err error) {
	for _, word := range words {
		switch name := strings.ToUpper(word); {
		case slices.Contains(allStates, name):
			states = append(states, name)
		case stateGroups[name] != nil:
			states = append(states, stateGroups[name]...)
		default:
			return nil, fmt.Errorf("%q is not a state; use queued, running, succeeded, failed or killed, active for the first two, or ended for the rest", word)
		}
	}
	return states, nil
}

func (f Filter) passes(s Status) bool {
	return (len(f.Users) == 0 || slices.Contains(f.Users, s.User)) &&
		(len(f.States) == 0 || slices.Contains(f.States, s.State)) &&
		(len(f.Queues) == 0 || slices.ContainsFunc(f.Queues, func(name string) bool { return sameQueue(name, s.Queue) })) &&
		strings.Contains(strings.ToLower(s.Name), strings.ToLower(f.Name)) &&
		!s.Started.Before(f.Since)
}

// sameQueue allows for YARN, which gives a queue's full path or its last name, by release and scheduler.
func sameQueue(a, b string) bool {
	return strings.HasSuffix("."+a, "."+b) || strings.HasSuffix("."+b, "."+a)
}

// yarnStates gives those of YARN's in which a job may have one of ours. To YARN, a job whose master gave any verdict is FINISHED.
func yarnStates(states []string) (theirs []string) {
	for _, state := range states {
		if state != Succeeded {
			theirs = append(theirs, state)
		}
		if slices.Contains(endedStates, state) {
			theirs = append(theirs, "FINISHED")
		}
	}
	return theirs
}
