package joblogs

import (
	"cmp"
	"fmt"
	"io/fs"
	"net"
	"slices"
	"strings"
	"unicode"

	"tony/yarnrpc"
)

// maxName is the longest name that file systems take.
const maxName = 255

func checkJob(job string) error {
	if _, err := yarnrpc.ParseApplicationID(job); err != nil {
		return failure(fs.ErrInvalid, "%v", err)
	}
	return nil
}

func checkContainer(job, id string) error {
	if !belongsTo(job, id) {
		return failure(fs.ErrInvalid, "%.100q is not a container of %s", id, job)
	}
	return nil
}

// checkFileName also bars what a NodeManager's URLs and paths give a meaning.
func checkFileName(name string) error {
	if !isElement(name) || strings.ContainsAny(name, `\:;%`) {
		return failure(fs.ErrInvalid, "%.100q is not the name of a log file", name)
	}
	return nil
}

func checkOwner(owner string) error {
	if !isElement(owner) {
		return failure(fs.ErrInvalid, "%.100q is not the name of a user", owner)
	}
	return nil
}

// isElement reports whether a name stays one element of a path.
func isElement(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= maxName && !strings.Contains(name, "/") && !strings.ContainsFunc(name, unicode.IsControl)
}

// sameHost ignores ports, and lets a short name stand for a full one, as TonY's master recorded its own.
func sameHost(a, b string) bool {
	a, b = strings.ToLower(withoutPort(a)), strings.ToLower(withoutPort(b))
	if len(a) > len(b) {
		a, b = b, a
	}
	return a != "" && (a == b || (!strings.Contains(a, ".") && strings.HasPrefix(b, a+".")))
}

func withoutPort(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return address
}

func belongsTo(job, container string) bool {
	id, err := yarnrpc.ParseContainerID(container)
	application, _ := yarnrpc.ParseApplicationID(job) // checked already
	return err == nil && id.Application == application && len(container) <= maxName
}

// inOrder sorts containers of one job, and keeps the first of any that is named twice.
func inOrder(containers []Container) []Container {
	slices.SortStableFunc(containers, func(a, b Container) int {
		first, _ := yarnrpc.ParseContainerID(a.ID)
		second, _ := yarnrpc.ParseContainerID(b.ID)
		return cmp.Or(cmp.Compare(first.Attempt, second.Attempt), cmp.Compare(first.Number, second.Number), strings.Compare(a.ID, b.ID))
	})
	return slices.CompactFunc(containers, func(a, b Container) bool { return a.ID == b.ID })
}

// isFirst reports whether a container has the number that a master's has, unless the scheduler first reserved one.
func isFirst(c Container) bool { return strings.HasSuffix(c.ID, "_000001") }

// firstContainer is where a local job's master runs.
func firstContainer(job string) string {
	return fmt.Sprintf("container%s_01_000001", strings.TrimPrefix(job, "application"))
}

func noSuchFile(c Container, name string) error {
	return failure(fs.ErrNotExist, "%s has no log named %s", c.ID, name)
}
