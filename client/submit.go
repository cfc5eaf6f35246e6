package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"tony/internal/api"
	"tony/internal/link"
	"tony/internal/stage"
	"tony/internal/store"
	"tony/yarnrpc"
)

const (
	parallelUploads = 4
	// maxCarriedPlan bounds a plan that travels in the master's credentials, which the ResourceManager stores.
	maxCarriedPlan = 128 << 10
)

// SubmitOptions says how a job is submitted.
type SubmitOptions struct {
	// Watch says that Job.Watch follows at once, so that not even the shortest job's output is missed.
	Watch bool
	// Progress, if set, is written each uploaded byte, from several goroutines.
	Progress io.Writer
}

// ErrUnconfirmed marks a failed submission that may have reached the cluster.
var ErrUnconfirmed = errors.New("may have been accepted all the same; check with tony status")

// Submit stages the files and starts the job. If it fails there is no job, unless the error is [ErrUnconfirmed].
func (s *Submission) Submit(ctx context.Context, options SubmitOptions) (*Job, error) {
	c := s.cluster
	dir, err := c.stores.Resolve(s.Dir)
	if err != nil {
		return nil, err
	}
	plan := api.Plan{
		ID: s.ID, User: c.identity.User, Job: s.Job, Hadoop: c.hadoop, Secret: link.NewSecret(),
		Dir: s.Dir, History: s.historyRoot.URI(), Output: s.Output, Attached: options.Watch, FileSystems: c.stores.Opened(),
		Lender: s.lender.termsFor(s.ID),
	}
	if c.hadoop == nil {
		plan.Origin, _ = os.Getwd() // without it, each task's own folder serves
	}
	if plan.Bundle, err = s.bundle(); err != nil {
		return nil, err
	}
	rights, err := c.delegate(!s.Job.WithholdGCSKey)
	if err != nil {
		return nil, err
	}
	s.Notes = rights.notes()
	if err := s.claimOutput(); err != nil {
		return nil, err
	}
	// Others may need to pass through to the history, but what is staged is private.
	home, _ := c.inStaging()
	if err := home.MkdirAll(0o755); err != nil {
		return nil, c.explainStaging(dir, err)
	}
	claim := s.claimInputs(ctx, dir)
	defer claim.Stop()
	var planFile api.File
	if err = s.upload(ctx, claim, options.Progress); err == nil {
		planFile, err = s.writePlan(&plan, dir, rights)
	}
	staged := time.Now()
	if err = cmp.Or(err, claim.Check()); err == nil {
		err = s.launch(ctx, plan, planFile, rights)
	}
	if err != nil {
		if !errors.Is(err, ErrUnconfirmed) { // a job that runs needs its folder, and a prune takes it otherwise
			_ = dir.RemoveAll() // the first error is the cause
		}
		return nil, c.explainStaging(dir, err)
	}
	job := &Job{cluster: c, id: s.ID, began: s.began}
	job.launch.Set(moments{prepared: s.prepared, staged: staged, accepted: time.Now()})
	job.plan.Store(&plan)
	c.upkeep.start(c, s.Job.CacheExpiry)
	return job, nil
}

func (s *Submission) launch(ctx context.Context, plan api.Plan, planFile api.File, rights delegation) error {
	err := s.cluster.launchWithinCap(ctx, plan, s.inputs.binary.files[0], planFile, rights)
	if err == nil {
		return nil
	}
	// The request may have arrived although its answer did not.
	killing, cancel := context.WithTimeout(context.WithoutCancel(ctx), quickCall)
	defer cancel()
	if killErr := s.cluster.manager.kill(killing, s.ID, "the submission did not complete"); errors.Is(killErr, yarnrpc.ErrUnavailable) {
		return fmt.Errorf("%w\n%s %w", err, s.ID, ErrUnconfirmed)
	}
	return err
}

// upload stages what the cache lacks.
func (s *Submission) upload(ctx context.Context, claim *stage.Claim, progress io.Writer) error {
	if progress == nil {
		progress = io.Discard
	}
	uploads, ctx := errgroup.WithContext(ctx)
	uploads.SetLimit(parallelUploads)
	uploads.Go(claim.Wait)
	for _, in := range s.inputs.all {
		if in.item == nil {
			uploads.Go(func() error { return s.copyUnfetchable(ctx, in, progress) })
			continue
		}
		uploads.Go(func() (err error) {
			if in.entry, err = s.cache.Publish(ctx, *in.item, in.entry, progress); err != nil {
				return fmt.Errorf("upload %s: %w", in.item.Source, err)
			}
			in.setFile(in.entry.Path, in.entry.Info)
			return nil
		})
	}
	if err := uploads.Wait(); err != nil {
		return err
	}
	s.inputs.hashes.Save()
	return nil
}

// writePlan completes the plan, and writes it to the job's folder.
func (s *Submission) writePlan(plan *api.Plan, dir store.Path, rights delegation) (api.File, error) {
	plan.Files = s.inputs.filesByRole()
	if err := s.stageManifests(plan, dir); err != nil {
		return api.File{}, err
	}
	data, err := json.Marshal(plan)
	if err != nil {
		return api.File{}, err
	}
	// A node starts a localiser for any file that it lacks, which on a secure cluster is a JVM. Another binary may be too old for this.
	if self, _ := os.Executable(); len(data) <= maxCarriedPlan && s.inputs.binary.resource.Source == self {
		rights.Secrets[api.PlanAlias] = data
	}
	return writeJobFile(api.PlanName, dir.Join(api.PlanFile), data)
}

// writeJobFile stages a private file that is of no use to any later job.
func writeJobFile(name string, path store.Path, data []byte) (api.File, error) {
	if err := path.WriteFile(data, 0o600); err != nil {
		return api.File{}, err
	}
	info, err := path.Stat()
	if err != nil {
		return api.File{}, err
	}
	file := describe(name, path, info, false)
	file.Cached = false
	return file, nil
}
