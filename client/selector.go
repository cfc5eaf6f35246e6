package client

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tony/conf"
	"tony/history"
	"tony/internal/api"
)

// ErrNoSuchTask means that a name is neither a task nor a role of the job.
var ErrNoSuchTask = errors.New("the job has no task")

// selector picks one task, a role if the index is negative, or every task if the role is empty.
type selector api.TaskID

func (s selector) picks(task api.TaskID) bool {
	return s.Role == "" || (s.Role == task.Role && (s.Index < 0 || s.Index == task.Index))
}

// parseSelector reads ROLE:INDEX or ROLE, and checks that the job has it.
func parseSelector(text string, roles []history.Role) (selector, error) {
	if text == "" {
		return selector{}, nil
	}
	name, digits, indexed := strings.Cut(strings.ToLower(strings.Trim(text, " []")), ":")
	index, err := strconv.Atoi(digits)
	if at := slices.IndexFunc(roles, func(r history.Role) bool { return r.Name == name }); at >= 0 {
		switch {
		case !indexed && roles[at].Instances == 1 && roles[at].MinInstances == 0:
			return selector{Role: name}, nil
		case !indexed:
			return selector{name, -1}, nil
		case err == nil && index >= 0 && (index < roles[at].Instances || roles[at].MinInstances > 0): // it may have been scaled up
			return selector{name, index}, nil
		}
	}
	if len(roles) == 0 {
		return selector{}, errNoHistory(text)
	}
	var known []string
	for _, r := range roles {
		if known = append(known, r.Name+":0"); r.Instances > 1 {
			known[len(known)-1] += fmt.Sprintf(" to %s:%d", r.Name, r.Instances-1)
		}
	}
	return selector{}, fmt.Errorf("%w %q; it has %s", ErrNoSuchTask, text, strings.Join(known, ", "))
}

func errNoHistory(task string) error {
	return fmt.Errorf("the job has no history that you can read, to say which container ran %s; leave the task out", task)
}

// oneTask takes a role for its first task, and no name for the job's first, which is its chief.
func oneTask(text string, job conf.Job) (api.TaskID, error) {
	if text == "" {
		return api.TaskID{Role: job.Roles[0].Name}, nil
	}
	s, err := parseSelector(text, history.RolesOf(job))
	return api.TaskID{Role: s.Role, Index: max(0, s.Index)}, err
}
