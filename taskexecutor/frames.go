package taskexecutor

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"tony/internal/lazyregexp"
	"tony/internal/process"
)

const (
	maxFrames = 12
	// maxStacks is how many of a task's different stacks its summary has.
	maxStacks = 3
	// abortHeading begins each thread's part of what faulthandler writes.
	abortHeading = "(most recent call first):"
)

var (
	abortedFrame = lazyregexp.New(`  File "(.{1,503})", line (\d+|\?\?\?) in (.{1,503})`)
	spiedFrame   = lazyregexp.New(`(?m)^\s+(\S{1,500}) \((.{1,500}):(\d+)\)$`)
	// placeOnNode matches the part of a file's name that differs from one task to the next.
	placeOnNode = lazyregexp.New(`^.*/((site|dist)-packages|lib(64)?/python\d[\d.]*t?|container_\w+|filecache/\d+)/`)
)

// Files that tell a process's part. Helpers wait for work from a rank, and launchers for the ranks' end.
var (
	helperFiles = []string{
		"torch/utils/data/_utils/worker.py", "torch/_inductor/compile_worker/", "multiprocessing/resource_tracker.py",
	}
	helperFunctions = []frame{
		{file: "multiprocessing/pool.py", function: "worker"}, {file: "concurrent/futures/process.py", function: "_process_worker"},
		{file: "multiprocessing/managers.py", function: "serve_forever"},
	}
	launcherFiles   = []string{"subprocess.py", "multiprocessing/", "selectors.py", "torch/distributed/elastic/", "horovod/runner/"}
	collectiveFiles = []string{"torch/distributed/", "torch/autograd/", "horovod/"}
)

type frame struct{ file, line, function string }

// stack is a process's main thread, with the innermost call first.
type stack struct {
	pid     int
	stopped bool
	frames  []frame
}

// abortedFrames reads faulthandler's dump, which has the main thread last.
func abortedFrames(dump string) (frames []frame) {
	if strings.Contains(dump, "\n...\n") {
		return nil // it ends after 100 threads
	}
	for _, thread := range slices.Backward(strings.Split(dump, abortHeading)[1:]) {
		for _, m := range abortedFrame.FindAllStringSubmatch(thread, -1) {
			frames = append(frames, frame{m[1], m[2], m[3]})
		}
		if len(frames) > 0 {
			break
		}
	}
	return frames
}

// spiedFrames reads py-spy's dump, which names the main thread or else has it first.
func spiedFrames(dump string) (frames []frame) {
	threads := strings.Split(dump, "\nThread ")[1:]
	if len(threads) == 0 {
		return nil
	}
	main := slices.IndexFunc(threads, func(thread string) bool { return strings.Contains(thread, `: "MainThread"`) })
	for _, m := range spiedFrame.FindAllStringSubmatch(threads[max(main, 0)], -1) {
		frames = append(frames, frame{m[2], m[3], m[1][strings.LastIndex(m[1], ".")+1:]}) // faulthandler leaves out the class
	}
	return frames
}

// withoutCommandLine drops the head of py-spy's dump, where arguments may hold a secret.
func withoutCommandLine(dump string) string { return dump[strings.Index(dump, "\nThread ")+1:] }

func (s stack) helps() bool {
	return slices.ContainsFunc(s.frames, func(f frame) bool {
		return f.within(helperFiles) || slices.Contains(helperFunctions, frame{file: f.file, function: f.function})
	})
}

func (s stack) waitsIn(files []string) bool {
	return !s.stopped && len(s.frames) > 0 && s.frames[0].within(files)
}

func (f frame) within(files []string) bool {
	return slices.ContainsFunc(files, func(prefix string) bool { return strings.HasPrefix(f.file, prefix) })
}

func (s stack) String() string {
	var text strings.Builder
	for _, f := range slices.Backward(s.frames[:min(len(s.frames), maxFrames)]) {
		fmt.Fprintf(&text, "File \"%s\", line %s, in %s\n", f.file, f.line, f.function)
	}
	if s.stopped {
		text.WriteString("(suspended by a signal)\n")
	}
	return text.String()
}

// summarise gives the ranks' stacks, the most suspect last, in words that are the same for any task that is stuck in the same place.
func summarise(stacks []stack, members []process.Info, workdir string) string {
	for _, s := range stacks {
		for i, f := range s.frames {
			s.frames[i].file = path.Clean(placeOnNode.ReplaceAllString(strings.TrimPrefix(f.file, workdir+"/"), ""))
		}
	}
	stacks = slices.DeleteFunc(stacks, func(s stack) bool { return (len(s.frames) == 0 && !s.stopped) || s.helps() })
	parents, ancestors := map[int]int{}, map[int]bool{}
	for _, p := range members {
		parents[p.PID] = p.Parent
	}
	for _, s := range stacks {
		for pid := parents[s.pid]; pid != 0 && !ancestors[pid]; pid = parents[pid] {
			ancestors[pid] = true
		}
	}
	stacks = slices.DeleteFunc(stacks, func(s stack) bool { return ancestors[s.pid] && s.waitsIn(launcherFiles) })
	return describe(stacks)
}

func describe(ranks []stack) string {
	var texts []string
	// The more ranks share a stack, the less it is to blame, and least if it only waits for others.
	counts, innocence := map[string]int{}, map[string]int{}
	for _, s := range ranks {
		text := s.String()
		texts = append(texts, text)
		counts[text]++
		if innocence[text] = counts[text]; s.waitsIn(collectiveFiles) {
			innocence[text] += len(ranks)
		}
	}
	slices.SortFunc(texts, func(a, b string) int { return cmp.Or(cmp.Compare(innocence[b], innocence[a]), cmp.Compare(a, b)) })
	if texts = slices.Compact(texts); len(texts) > 1 {
		for i, text := range texts {
			texts[i] = fmt.Sprintf("%d of %d processes:\n%s", counts[text], len(ranks), text)
		}
	}
	return strings.TrimSuffix(strings.Join(texts[max(0, len(texts)-maxStacks):], ""), "\n")
}
