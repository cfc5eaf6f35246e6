package process

import (
	"bytes"
	"errors"
	"iter"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// clockTick is the unit of /proc, whatever the kernel's own.
const clockTick = 10 * time.Millisecond

// procReader reads many small files into one buffer, with half the system calls of [os.ReadFile].
type procReader struct{ buffer []byte }

// read returns bytes that are good until the next call.
func (r *procReader) read(path string) ([]byte, error) {
	file, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(file)
	for r.buffer = r.buffer[:0]; ; {
		r.buffer = slices.Grow(r.buffer, 512)
		switch n, err := unix.Read(file, r.buffer[len(r.buffer):cap(r.buffer)]); {
		case n > 0:
			r.buffer = r.buffer[:len(r.buffer)+n]
		case !errors.Is(err, unix.EINTR):
			return r.buffer, err
		}
	}
}

func folderOf(pid int) string { return "/proc/" + strconv.Itoa(pid) }

// describe returns false for a process that has ended.
func (r *procReader) describe(pid int) (p Info, alive bool) {
	const state, parent, session, userTime, childrensSystemTime, threads, size, pages = 0, 1, 3, 11, 14, 17, 20, 21
	stat, err := r.read(folderOf(pid) + "/stat")
	// The fields follow the command's name, which may hold anything.
	rest := bytes.TrimLeft(stat[bytes.LastIndexByte(stat, ')')+1:], " ")
	var fields [pages + 1][]byte
	for i := range fields {
		fields[i], rest, _ = bytes.Cut(rest, []byte(" "))
	}
	number := func(field int) int {
		n, _ := strconv.Atoi(string(fields[field]))
		return n
	}
	// A zombie with more threads is still running, or still giving back its memory and GPUs.
	if err != nil || len(fields[pages]) == 0 || (string(fields[state]) == "Z" && number(threads) == 1) {
		return p, false
	}
	p = Info{PID: pid, Parent: number(parent), Session: number(session), Stopped: string(fields[state]) == "T"}
	p.Resident, p.Virtual = int64(number(pages))*int64(os.Getpagesize()), int64(number(size))
	for field := userTime; field <= childrensSystemTime; field++ {
		p.CPU += time.Duration(number(field)) * clockTick
	}
	return p, true
}

// Describe leaves out the processes that have ended.
func Describe(ids iter.Seq[int]) (all []Info) {
	var r procReader
	for pid := range ids {
		if p, alive := r.describe(pid); alive {
			all = append(all, p)
		}
	}
	return all
}

func list() []Info {
	ascending := pids()
	slices.Reverse(ascending)
	return Describe(slices.Values(ascending))
}

// walk follows the kernel's lists of children. It fails where there are none, and if it meets a process or
// a thread that has ended, since an end moves children to another list, or makes a reader skip one.
func walk(root int) (tree []Info, whole bool) {
	var r procReader
	seen := map[int]bool{}
	for ids := []int{root}; len(tree) < len(ids); {
		pid := ids[len(tree)]
		tasks := folderOf(pid) + "/task/"
		threads := namesIn(tasks)
		for _, thread := range threads {
			children, err := r.read(tasks + thread + "/children")
			if err != nil {
				return nil, false
			}
			for word := range bytes.FieldsSeq(children) {
				child, _ := strconv.Atoi(string(word))
				if seen[child] {
					return nil, false
				}
				ids, seen[child] = append(ids, child), true
			}
		}
		p, alive := r.describe(pid)
		if !alive || len(threads) == 0 {
			return nil, false
		}
		tree = append(tree, p)
	}
	return tree, true
}

func namesIn(folder string) []string {
	dir, err := os.Open(folder)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	return names
}
