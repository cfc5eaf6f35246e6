//go:build faults

package e2e

import (
	"strings"
	"testing"
	"time"
)

// rankFiveRunsOut has its address space capped, as a limit on memory would, and asks for more.
const rankFiveRunsOut = `import resource, torch, torch.distributed as dist

def load_batch() -> torch.Tensor:
    resource.setrlimit(resource.RLIMIT_AS, (16 << 30, 16 << 30))
    return torch.ones(32 << 30, dtype=torch.uint8)

dist.init_process_group("gloo")
for step in range(100):
    if step == 3 and dist.get_rank() == 5:
        load_batch()
    dist.all_reduce(torch.ones(4))
`

func TestFaultsCauseIsTheRankThatRanOutOfMemory(t *testing.T) {
	for name, c := range map[string]struct{ args, task string }{
		"eight tasks": {"--workers 8 -- python train.py", "worker:5"},
		"torchrun":    {"--workers 2 --processes 4 -- torchrun train.py", "worker:1"},
	} {
		t.Run(name, func(t *testing.T) {
			u := localUser(t)
			u.extraTime = 5 * time.Minute
			flags := []string{"--framework", "pytorch", "--src_dir", writeFiles(t, "train.py", rankFiveRunsOut), "--container_env", "PATH=" + tool(t, "pytorch") + "/env/bin:$PATH"}
			job := u.run(255, "submit", append(flags, strings.Fields(c.args)...)...)
			job.says(`task: +` + c.task + ` failed first.*\n +cause: .*ran out of host memory.*\n(?s:.*)` +
				`\[rank5\]: Traceback(?s:.*)in load_batch(?s:.*)\[rank5\]: RuntimeError: .*DefaultCPUAllocator.*\n +try: `)
		})
	}
}

func TestFaultsCauseIsAFullDisk(t *testing.T) {
	for _, c := range []struct{ folder, script, cause string }{
		{"$PWD", `open("model", "wb").write(bytes(2 << 20))`, "a disk is full"},
		{"$PWD", `import torch; torch.save(torch.ones(1 << 20), "model")`, "could not write a file, most likely because the disk is full"},
		{"/dev/shm", `import torch; list(torch.utils.data.DataLoader(torch.ones(8, 1 << 20), num_workers=1))`, "/dev/shm, is full"},
	} {
		// The small disk exists only in the task's own namespace.
		localUser(t).run(255, "submit", "--workers", "1", "--", "unshare", "--map-root-user", "--mount", "sh", "-ec",
			`mount -t tmpfs -o size=1m none `+c.folder+`; cd "$PWD"; exec "$0" -c "$1"`, tool(t, "pytorch")+"/env/bin/python", c.script).
			says(`cause: .*` + c.cause)
	}
}
