package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"tony/conf"
	"tony/internal/framework"
	"tony/internal/stage"
	"tony/internal/store"
)

// notebooksDir is within the user's home.
const notebooksDir = "notebooks"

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
	// admit changes the job, so the other checks read a copy.
	asked := s.Job
	asked.Roles = slices.Clone(asked.Roles)
	var outputWarning, stagingWarning string
	var homeless, unreached, dataWarnings []string
	checks, ctx := errgroup.WithContext(ctx)
	checks.Go(func() (err error) {
		if s.ID, err = c.manager.admit(ctx, &s.Job); err != nil {
			return err
		}
		return c.checkUserCap(ctx, s.ID, s.Job)
	})
	checks.Go(func() (err error) {
		if s.historyRoot, err = c.historyRoot(asked.HistoryLocation, asked.HistoryBySite); err != nil {
			return err
		}
		if stagingWarning, err = s.checkStaging(asked.StagingLocation); err != nil {
			return err
		}
		if outputWarning, err = s.checkOutput(asked.Output); err != nil {
			return err
		}
		if err := s.findInputs(ctx); err != nil {
			return err
		}
		homeless = c.missingHome()
		unreached, err = c.reachFileSystems(asked.OtherNameNodes)
		return err
	})
	checks.Go(func() (err error) {
		s.Datasets, dataWarnings, err = c.findDatasets(ctx, request, asked.Roles)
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
	if err := s.reviewInputs(); err != nil {
		return s, err
	}
	// Submit packs these again, since a caller may change the job meanwhile.
	settings, err := s.bundle()
	if err == nil {
		err = s.checkLimits(settings)
	}
	s.prepared = time.Now()
	return s, err
}

// reviewInputs makes the checks that need every input to have been found.
func (s *Submission) reviewInputs() error {
	for _, in := range s.inputs.all {
		if s.warn(in.warning); in.warning != "" {
			continue
		}
		s.warn(in.doubts...)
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
