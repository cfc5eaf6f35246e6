package client

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/dataset"
	"tony/internal/hive"
	"tony/internal/store"
)

// Dataset sums up how a role's tony.ROLE.input is shared out.
type Dataset struct {
	Role   string `json:"role"`
	Source string `json:"source"`
	// Format is empty for files whose names do not tell.
	Format     string `json:"format"`
	Partitions int    `json:"partitions"`
	Files      int    `json:"files"`
	Bytes      int64  `json:"bytes"`
	// SmallestShare and LargestShare are in bytes. An elastic role's are those at its target.
	SmallestShare int64 `json:"smallestShare"`
	LargestShare  int64 `json:"largestShare"`

	manifests []byte
}

// findDatasets lists each input's files now, so that no restart sees others. Opening the
// input's file systems is what gets the job their tokens.
func (c *Cluster) findDatasets(ctx context.Context, request conf.Request, roles []conf.Role) (all []Dataset, warnings []string, err error) {
	found := map[conf.Input]dataset.Dataset{}
	for _, role := range roles {
		if role.Input.Text == "" {
			continue
		}
		key := conf.InputKey(role.Name)
		data, known := found[role.Input]
		if !known {
			if data, err = c.findDataset(ctx, request, role.Input); err != nil {
				return nil, nil, fmt.Errorf("%s: %w", key, err)
			}
			found[role.Input] = data
		}
		shares := dataset.Split(data.Files, role.Instances, role.Processes)
		d := Dataset{Role: role.Name, Source: role.Input.Text, Format: data.Format, Partitions: data.Partitions, Files: len(data.Files), Bytes: dataset.Bytes(data.Files)}
		d.SmallestShare = d.Bytes
		for _, share := range shares {
			size := dataset.Bytes(share)
			d.SmallestShare, d.LargestShare = min(d.SmallestShare, size), max(d.LargestShare, size)
		}
		if role.IsElastic() {
			d.manifests, err = data.Undivided(role.Name, role.Processes)
		} else {
			d.manifests, err = data.Manifests(role.Name, shares)
		}
		if err != nil {
			return nil, nil, err
		}
		all = append(all, d)
		for _, remark := range slices.Concat(data.Warnings, c.doubtShares(data, role, shares)) {
			warnings = append(warnings, key+": "+remark)
		}
	}
	return all, warnings, nil
}

func (c *Cluster) findDataset(ctx context.Context, request conf.Request, input conf.Input) (dataset.Dataset, error) {
	if input.Table == "" {
		return dataset.OfPaths(ctx, c.stores, input.Paths())
	}
	name, err := hive.ParseName(input.Table)
	if err != nil {
		return dataset.Dataset{}, err
	}
	settings, err := conf.LoadHive(c.hadoop, request)
	if err != nil {
		return dataset.Dataset{}, err
	}
	metastore, err := hive.Connect(ctx, settings, c.identity)
	if err != nil {
		return dataset.Dataset{}, err
	}
	defer metastore.Close()
	table, err := metastore.Table(ctx, name)
	if err == nil {
		err = table.Readable()
	}
	if err != nil {
		return dataset.Dataset{}, err
	}
	partitions, err := metastore.Partitions(ctx, table, input.Filter)
	if err != nil {
		return dataset.Dataset{}, err
	}
	return dataset.OfTable(ctx, c.stores, table, partitions)
}

func (c *Cluster) doubtShares(data dataset.Dataset, role conf.Role, shares [][]dataset.File) (doubts []string) {
	// Even shares may still leave a process idle: one task's may be a single large file.
	loads := make([]int64, len(shares)*role.Processes)
	for task, share := range shares {
		for _, file := range share {
			loads[task*role.Processes+file.LocalRank] += file.Size
		}
	}
	switch readers := len(loads); {
	case len(data.Files) < readers:
		doubts = append(doubts, fmt.Sprintf("%s for %d readers, so some get none; ask for fewer, or write more files", conf.Plural(len(data.Files), "file"), readers))
	case slices.Max(loads) > 2*slices.Min(loads):
		doubts = append(doubts, "one reader gets over twice the bytes of another, since files are never cut; write more and smaller files")
	}
	onThisMachine := func(f dataset.File) bool { return strings.HasPrefix(f.URI, store.Local("/").URI()) }
	if c.hadoop != nil && slices.ContainsFunc(data.Files, onThisMachine) {
		doubts = append(doubts, "it has files on this machine, which tasks can read only if the nodes share that folder")
	}
	return doubts
}

// stageManifests writes each role's to the job's folder, and adds them to what its containers download.
func (s *Submission) stageManifests(plan *api.Plan, dir store.Path) error {
	for _, d := range s.Datasets {
		file, err := writeJobFile(api.ManifestsName, dir.Join("input-"+d.Role+".zip"), d.manifests)
		if err != nil {
			return err
		}
		plan.Files[d.Role] = append(plan.Files[d.Role], file)
	}
	return nil
}
