package joblogs

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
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
	if err := checkJob(job); err != nil {
		return err
	}
	if _, ok := parseContainer(job, id); !ok {
		return failure(fs.ErrInvalid, "%.100q is not a container of %s", id, job)
	}
	return nil
}

// checkName passes only what stays one element of a path, on a disk and in a URL.
func checkName(what, name string) error {
	if name == "" || name == "." || name == ".." || len(name) > maxName || strings.ContainsAny(name, `/\:;%`) || strings.ContainsFunc(name, unicode.IsControl) {
		return failure(fs.ErrInvalid, "%.100q is not the name of a %s", name, what)
	}
	return nil
}

// containerNumbers holds a container's attempt, the ResourceManager's epoch, and its own number.
type containerNumbers [3]uint64

// parseContainer reads container_[eEPOCH_]START_SEQUENCE_ATTEMPT_NUMBER, if it belongs to the job.
func parseContainer(job, id string) (numbers containerNumbers, ok bool) {
	rest, isContainer := strings.CutPrefix(id, "container_")
	epoch := "0"
	if after, hasEpoch := strings.CutPrefix(rest, "e"); hasEpoch {
		epoch, rest, _ = strings.Cut(after, "_")
	}
	rest, belongs := strings.CutPrefix(rest, strings.TrimPrefix(job, "application_")+"_")
	attempt, number, _ := strings.Cut(rest, "_")
	for i, text := range []string{attempt, epoch, number} {
		var err error
		if numbers[i], err = strconv.ParseUint(text, 10, 63); err != nil {
			return numbers, false
		}
	}
	return numbers, isContainer && belongs && len(id) <= maxName
}

// inOrder sorts containers of one job, and keeps the first of any that is named twice.
func inOrder(containers []Container) []Container {
	slices.SortStableFunc(containers, func(a, b Container) int {
		first, _ := parseContainer(a.Job, a.ID)
		second, _ := parseContainer(b.Job, b.ID)
		return cmp.Or(slices.Compare(first[:], second[:]), strings.Compare(a.ID, b.ID))
	})
	return slices.CompactFunc(containers, func(a, b Container) bool { return a.ID == b.ID })
}

// firstContainer is where a local job's master runs.
func firstContainer(job string) string {
	return fmt.Sprintf("container%s_01_000001", strings.TrimPrefix(job, "application"))
}

func noSuchFile(c Container, name string) error {
	return failure(fs.ErrNotExist, "%s has no log named %s", c.ID, name)
}
