package framework

import (
	"slices"
	"strconv"

	"tony/conf"
	"tony/internal/api"
)

// pyTorchEnv serves torch.distributed's env:// method, and TonY's INIT_METHOD and WORLD. Ranks run
// through the tracked roles in the job's order; other tasks get the address, and no rank.
func pyTorchEnv(job conf.Job, gang Gang, task api.TaskID) []string {
	ranked := slices.DeleteFunc(slices.Clone(job.Roles), func(r conf.Role) bool { return r.Kind != conf.Tracked })
	first, world := gang[ranked[0].Name][0], strconv.Itoa(job.TrackedCount())
	env := []string{
		"MASTER_ADDR=" + first.Host,
		"MASTER_PORT=" + strconv.Itoa(first.Ports.Task),
		"INIT_METHOD=tcp://" + first.address(),
		"WORLD_SIZE=" + world,
		"WORLD=" + world,
	}
	rank := task.Index
	for _, role := range ranked {
		if role.Name == task.Role {
			// LOCAL_RANK picks the device, and each container numbers its own from 0.
			return append(env, "RANK="+strconv.Itoa(rank), "LOCAL_RANK=0", "LOCAL_WORLD_SIZE=1")
		}
		rank += role.Instances
	}
	return env
}
