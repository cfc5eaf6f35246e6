package framework

import (
	"strings"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/lazyregexp"
)

func init() {
	contracts[conf.PyTorch] = contract{fill: fillPyTorch, leader: firstRanked, launches: callsTorchrun, usesNCCL: true}
}

var torchrunWord = lazyregexp.New(`(^|[/;&|('"])(torchrun|torch\.distributed\.(run|launch))$`)

// callsTorchrun passes over the word where it is only an option's value, as in --name torchrun.
func callsTorchrun(role conf.Role) bool {
	previous := ""
	for word := range strings.FieldsSeq(role.Command.String()) {
		isValue := len(previous) > len("-m") && strings.HasPrefix(previous, "-") && !strings.ContainsAny(previous, "=;")
		if torchrunWord.MatchString(word) && (!isValue || strings.HasPrefix(word, "'")) && !strings.HasPrefix(word, "-") {
			return true
		}
		previous = word
	}
	return false
}

// fillPyTorch serves torch.distributed's env:// method, and TonY's INIT_METHOD and WORLD. Tasks
// outside the collective get its address, and no rank. One that works alone gets neither, or a
// library that reads WORLD_SIZE would join as a second rank 0.
func fillPyTorch(s seat, p *api.Process) {
	w, exists := s.world()
	if !exists || worksAlone(s.job, s.role) {
		return
	}
	// A script may call torchrun where the command does not show it, so its variables are always there.
	launcher := callsTorchrun(s.role)
	if launcher || s.role.Processes == 1 {
		fillTorchrun(s, p)
	}
	if launcher {
		w.rank, w.size = w.node, w.nodes // TonY's jobs pass these on as --node_rank and --nnodes
	}
	p.Env = append(p.Env, pairs("INIT_METHOD", "tcp://"+w.leader.address(), "WORLD", w.size)...)
	p.Defaults = append(p.Defaults, pairs("MASTER_ADDR", w.leader.Host, "MASTER_PORT", w.leader.Ports.Task, "WORLD_SIZE", w.size)...)
	if w.ranked {
		p.Env = append(p.Env, pairs("RANK", w.rank)...)
		// LOCAL_RANK picks the device, and each container numbers its own from 0.
		p.Defaults = append(p.Defaults, pairs("LOCAL_RANK", s.local, "LOCAL_WORLD_SIZE", s.role.Processes, "GROUP_RANK", w.node, "NODE_RANK", w.node)...)
	}
}
