package client

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"tony/internal/api"
)

// claim is one file of an input, which wants a name in a role's working directory.
type claim struct {
	in    *input
	index int
	name  string
}

func (in *input) claims() (claims []claim) {
	if !in.isFolder && (in.item != nil || len(in.files) > 0) {
		return []claim{{in, 0, in.resource.Name}}
	}
	for i, file := range in.files {
		claims = append(claims, claim{in, i, file.Name})
	}
	return claims
}

// settleNames decides between a role's inputs that have one name. What the user named beats what
// a folder brought along, and of two remote files the later wins, as in TonY.
func (ins *inputs) settleNames(role string) (winners []claim, warnings []string, err error) {
	position := map[string]int{}
	for _, in := range ins.byRole[role] {
		for _, next := range in.claims() {
			at, taken := position[next.name]
			if !taken {
				position[next.name], winners = len(winners), append(winners, next)
				continue
			}
			loser := winners[at]
			switch {
			case next.in.isFolder && !loser.in.isFolder:
				loser = next
			case loser.in.isFolder || (loser.in.resource.IsRemote() && next.in.resource.IsRemote() && !loser.in.environment):
				winners[at] = next
			default:
				return nil, nil, fmt.Errorf("%s %s and %s %s would both be named %s; rename one with ::NAME",
					loser.in.label, loser.in.resource.Source, in.label, in.resource.Source, next.name)
			}
			warnings = append(warnings, fmt.Sprintf("tasks get %s from %s, and not from %s", next.name, winners[at].in.resource.Source, loser.in.resource.Source))
		}
	}
	return winners, warnings, nil
}

// checkNames warns of each file that tasks will not see.
func (ins *inputs) checkNames(roles []string) (warnings []string, err error) {
	for _, role := range roles {
		winners, lost, err := ins.settleNames(role)
		if err != nil {
			return nil, err
		}
		warnings = slices.Concat(warnings, lost, ins.hiddenSources(winners))
	}
	return warnings, nil
}

func (ins *inputs) hiddenSources(winners []claim) (warnings []string) {
	if ins.sources == nil {
		return nil
	}
	for _, c := range winners {
		path := filepath.Join(ins.sources.resource.Source, c.name)
		hidden, err := os.Stat(path)
		if winner, _ := os.Stat(c.in.resource.Source); err == nil && !os.SameFile(hidden, winner) {
			warnings = append(warnings, fmt.Sprintf("tasks will not see %s, because %s %s takes its name", path, c.in.label, c.in.resource.Source))
		}
	}
	return warnings
}

// filesByRole is valid once the names are checked and every input is staged.
func (ins *inputs) filesByRole() map[string][]api.File {
	files := map[string][]api.File{}
	for role := range ins.byRole {
		winners, _, _ := ins.settleNames(role)
		for _, c := range winners {
			files[role] = append(files[role], c.in.files[c.index])
		}
	}
	return files
}
