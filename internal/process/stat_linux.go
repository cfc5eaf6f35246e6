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
	stat, err := r.read(folderOf(pid) + "/stat")
	if err != nil {
		return p, false
	}
	return parseStat(pid, stat)
}

func parseStat(pid int, stat []byte) (p Info, alive bool) {
	const state, parent, session, userTime, childrensSystemTime, threads, size, pages = 0, 1, 3, 11, 14, 17, 20, 21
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
	if len(fields[pages]) == 0 || (string(fields[state]) == "Z" && number(threads) == 1) {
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

// children reads the kernel's lists, one for each thread. It fails where there are none, and if a thread ends meanwhile.
func (r *procReader) children(pid int) (ids []int, ok bool) {
	tasks := folderOf(pid) + "/task/"
	threads := namesIn(tasks)
	for _, thread := range threads {
		words, err := r.read(tasks + thread + "/children")
		if err != nil {
			return nil, false
		}
		for word := range bytes.FieldsSeq(words) {
			child, _ := strconv.Atoi(string(word))
			ids = append(ids, child)
		}
	}
	return ids, len(threads) > 0
}

// walk fails if it meets a process that has ended, since an end moves children to another list, or makes a reader skip one.
func walk(root int) (tree []Info, whole bool) {
	var r procReader
	seen := map[int]bool{}
	for ids := []int{root}; len(tree) < len(ids); {
		pid := ids[len(tree)]
		children, listed := r.children(pid)
		p, alive := r.describe(pid)
		if !listed || !alive || seen[pid] {
			return nil, false
		}
		ids, tree, seen[pid] = append(ids, children...), append(tree, p), true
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
