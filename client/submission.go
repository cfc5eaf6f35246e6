package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/framework"
	"tony/internal/link"
	"tony/internal/stage"
	"tony/internal/store"
	"tony/yarnrpc"
)

const (
	parallelUploads = 4
	// maxCarriedPlan bounds a plan that travels in the master's credentials, which the ResourceManager stores.
	maxCarriedPlan = 128 << 10
	// notebooksDir is within the user's home.
	notebooksDir = "notebooks"
)

// Submission is a job that has passed every check, and has changed nothing yet.
type Submission struct {
	// ID is the id that the job will have.
	ID  string
	Job conf.Job
	// Files lists what the containers will get.
	Files []File
	// Datasets has one for each role that has an input.
	Datasets []Dataset
	// Dir is the URI of the job's own folder. A local job's keeps its tasks' logs and working directories.
	Dir string
	// Output is the URI under which the tasks' results go, or empty.
	Output string
	// Notes, after Submit, tell of the job's tokens.
	Notes []string

	cluster     *Cluster
	inputs      *inputs
	lender      *lender
	roles       []string
	output      store.Path
	cache       stage.Cache
	historyRoot store.Path
	began       time.Time
	prepared    time.Time
}

// File is one of a job's inputs.
type File struct {
	Source string `json:"source"`
	// Upload is how many bytes, before compression, must be staged: 0 if the content is already there.
	Upload int64 `json:"upload"`
}

// Prepare validates a request against this machine's files and the live cluster.
func (c *Cluster) Prepare(ctx context.Context, request conf.Request) (*Submission, error) {
	s := &Submission{cluster: c, began: time.Now()}
	var err error
	if request.HasRemoteFile() {
		if request.ConfText, err = c.fetchJobFile(request.ConfFile); err != nil {
			return nil, err
		}
	}
	if s.Job, err = conf.Load(c.hadoop, request); err != nil {
		return nil, err
	}
	if request.Notebook != nil && s.Job.Output == "" {
		// A container's files go with it, and nobody expects that of a notebook.
		kept, err := c.inHome(notebooksDir, s.began.Format("2006-01-02-150405.000"))
		if err != nil {
			return nil, err
		}
		s.Job.Output = kept.URI()
	}
	if err := framework.Check(s.Job); err != nil {
		return nil, err
	}
	s.warn(framework.Warnings(s.Job)...)
	if s.Job.Borrow != "" {
		if s.lender, err = c.findLender(ctx, &s.Job); err != nil {
			return nil, err
		}
	}
	if s.inputs, err = c.gatherInputs(s.Job); err != nil {
		return nil, err
	}
	for _, role := range s.Job.Roles {
		s.roles = append(s.roles, role.Name)
	}
	// admit changes the job, so the other checks take what they need first.
	historyLocation, output, otherNameNodes := s.Job.HistoryLocation, s.Job.Output, s.Job.OtherNameNodes
	stagingLocation, historyBySite := s.Job.StagingLocation, isSiteSetting(s.Job, "tony.history.location")
	var outputWarning, stagingWarning string
	var homeless, unreached, dataWarnings []string
	roles := slices.Clone(s.Job.Roles)
	checks, ctx := errgroup.WithContext(ctx)
	checks.Go(func() (err error) {
		if s.ID, err = c.manager.admit(ctx, &s.Job); err != nil {
			return err
		}
		return c.checkUserCap(ctx, s.ID, s.Job)
	})
	checks.Go(func() (err error) {
		if s.historyRoot, err = c.historyRoot(historyLocation, historyBySite); err != nil {
			return err
		}
		if stagingWarning, err = s.checkStaging(stagingLocation); err != nil {
			return err
		}
		if outputWarning, err = s.checkOutput(output); err != nil {
			return err
		}
		if err := s.findInputs(ctx); err != nil {
			return err
		}
		homeless = c.missingHome()
		unreached, err = c.reachFileSystems(otherNameNodes)
		return err
	})
	checks.Go(func() (err error) {
		s.Datasets, dataWarnings, err = c.findDatasets(ctx, request, roles)
		return err
	})
	if err := checks.Wait(); err != nil {
		return nil, err
	}
	dir, err := c.inStaging(jobsDir, s.ID)
	if err != nil {
		return nil, err
	}
	s.Dir, s.Output = dir.URI(), s.output.URI()
	s.warn(slices.Concat(homeless, []string{stagingWarning, outputWarning}, unreached, dataWarnings)...)
	err = s.reviewInputs()
	s.prepared = time.Now()
	return s, err
}

// reviewInputs makes the checks that need every input to have been found.
func (s *Submission) reviewInputs() error {
	for _, in := range s.inputs.all {
		if s.warn(in.warning); in.warning != "" {
			continue
		}
		file := File{Source: in.resource.Source}
		if in.entry.Info == nil {
			file.Upload = in.entry.Length
		}
		s.Files = append(s.Files, file)
	}
	hidden, err := s.inputs.checkNames(s.roles)
	if err != nil {
		return err
	}
	doubts, err := s.checkInterpreters()
	s.warn(append(hidden, doubts...)...)
	return err
}

func (s *Submission) warn(warnings ...string) {
	for _, warning := range warnings {
		if warning != "" && !slices.Contains(s.Job.Warnings, warning) {
			s.Job.Warnings = append(s.Job.Warnings, warning)
		}
	}
}

// missingHome only warns, because nothing short of trying tells whether HDFS lets a user make it.
func (c *Cluster) missingHome() []string {
	if c.hadoop == nil || c.stagingLocation() != "" {
		return nil
	}
	if home, err := c.inHome(".."); err == nil && !home.InBucket() {
		if _, err := home.Stat(); errors.Is(err, fs.ErrNotExist) {
			return []string{fmt.Sprintf("your HDFS home, %s, does not exist; unless you may create it, ask an administrator to", home.Name)}
		}
	}
	return nil
}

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
	planFile, err := s.stage(ctx, &plan, dir, rights, options.Progress)
	staged := time.Now()
	if err = c.explainStaging(dir, err); err == nil {
		if err = c.launchWithinCap(ctx, plan, s.inputs.binary.files[0], planFile, rights); err != nil {
			// The request may have arrived although its answer did not.
			killing, cancel := context.WithTimeout(context.WithoutCancel(ctx), quickCall)
			defer cancel()
			if killErr := c.manager.kill(killing, s.ID, "the submission did not complete"); errors.Is(killErr, yarnrpc.ErrUnavailable) {
				err = fmt.Errorf("%w\n%s %w", err, s.ID, ErrUnconfirmed)
			}
		}
	}
	if err != nil {
		_ = dir.RemoveAll() // the first error is the cause
		return nil, err
	}
	job := &Job{cluster: c, id: s.ID, began: s.began}
	job.launch.Set(moments{prepared: s.prepared, staged: staged, accepted: time.Now()})
	job.plan.Store(&plan)
	return job, nil
}

// stage uploads what the cache lacks, completes the plan, and writes it to the job's folder.
func (s *Submission) stage(ctx context.Context, plan *api.Plan, dir store.Path, rights delegation, progress io.Writer) (api.File, error) {
	if progress == nil {
		progress = io.Discard
	}
	// Others may need to pass through to the history, but what is staged is private.
	home, _ := s.cluster.inStaging()
	if err := home.MkdirAll(0o755); err != nil {
		return api.File{}, err
	}
	uploads, ctx := errgroup.WithContext(ctx)
	uploads.SetLimit(parallelUploads)
	uploads.Go(func() error { return makeJobDir(dir) })
	for _, in := range s.inputs.all {
		if in.item == nil {
			uploads.Go(func() error { return s.copyUnfetchable(ctx, in, progress) })
			continue
		}
		uploads.Go(func() (err error) {
			if in.entry.Info == nil {
				if in.entry, err = s.cache.Publish(ctx, *in.item, in.entry, progress); err != nil {
					return fmt.Errorf("upload %s: %w", in.item.Source, err)
				}
			}
			in.setFile(in.entry.Path, in.entry.Info)
			return nil
		})
	}
	if err := uploads.Wait(); err != nil {
		return api.File{}, err
	}
	s.inputs.hashes.Save()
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
