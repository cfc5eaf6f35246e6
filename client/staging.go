package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"tony/conf"
	"tony/internal/stage"
	"tony/internal/store"
)

const stagingKey = "tony.staging.location"

// stagingLocation is the site's, since status, logs and kill must find a job's plan without its settings.
func (c *Cluster) stagingLocation() string {
	if c.hadoop == nil {
		return ""
	}
	config, err := conf.Layer(c.hadoop, conf.Request{SkipJobFile: true})
	if err != nil {
		return "" // a broken file is for conf.Load to report
	}
	location, _ := config.Get(stagingKey)
	return strings.TrimSpace(location)
}

// inStaging returns a path within the folder that holds the user's cache and job folders.
func (c *Cluster) inStaging(elements ...string) (store.Path, error) {
	location := c.stagingLocation()
	if location == "" {
		return c.inHome(elements...)
	}
	root, err := c.stores.Resolve(location)
	if err != nil {
		return root, fmt.Errorf("%s: %w", stagingKey, err)
	}
	return root.Join(c.identity.User).Join(elements...), nil
}

// checkStaging finds now what a bucket would refuse later, when the job might run without its history.
func (s *Submission) checkStaging(location string) (warning string, err error) {
	c := s.cluster
	if c.hadoop != nil && location != c.stagingLocation() {
		return "", fmt.Errorf("%s is set for this job alone, where tony status, logs and kill would not look; set it in tony-site.xml", stagingKey)
	}
	jobs, err := c.inStaging(jobsDir)
	if err != nil {
		return "", err
	}
	if !c.nodesCanFetch(jobs.URI()) {
		return "", fmt.Errorf("YARN cannot fetch from %s, as its name is not a host name; set %s to a bucket without underscores, or to HDFS", jobs.Prefix, stagingKey)
	}
	for _, dir := range []store.Path{jobs, s.historyRoot.Join("intermediate")} {
		if !dir.InBucket() {
			continue
		}
		if err := dir.CheckWritable(); err != nil {
			return "", fmt.Errorf("cannot write to %s: %w", dir.URI(), err)
		}
	}
	switch {
	case jobs.InBucket() && c.secured():
		warning = fmt.Sprintf("whoever can read %s can act within this job, whatever Kerberos says; %s can name a folder on HDFS", jobs.URI(), stagingKey)
	case c.hadoop != nil && s.historyRoot.IsLocal() && !jobs.IsLocal():
		warning = fmt.Sprintf("the history goes to %s on the master's node, where neither tony status nor a new master finds it unless the machines share that folder; "+
			"tony.history.location can name a folder on HDFS", s.historyRoot.URI())
	}
	return warning, nil
}

// makeJobDir makes the folder that will hold the plan, and so the job's secret.
func makeJobDir(dir store.Path) error {
	if err := dir.MkdirAll(0o700); err != nil {
		return err
	}
	if err := dir.CheckPrivate(); err != nil {
		return fmt.Errorf("%w, and a job's plan holds secrets; set %s to a private bucket, or to HDFS", err, stagingKey)
	}
	return nil
}

// explainStaging adds the remedy to a lack of room, or to a refusal by HDFS. A bucket's has its own.
func (c *Cluster) explainStaging(dir store.Path, err error) error {
	switch {
	case store.IsFull(err) && c.hadoop == nil:
		return fmt.Errorf("cannot stage the job: %w; delete old jobs in %s, run tony cache prune --local --all, or set TONY_HOME to a folder on another disk", err, dir.Join("..").Name)
	case store.IsFull(err):
		return fmt.Errorf("cannot stage the job: %w; run tony cache prune --all, %s", err, store.MakeRoom)
	case !errors.Is(err, fs.ErrPermission) || c.hadoop == nil || dir.InBucket():
		return err
	case c.stagingLocation() != "":
		return fmt.Errorf("cannot stage the job: %w; ask an administrator for a folder %s in %s, or change %s", err, c.identity.User, c.stagingLocation(), stagingKey)
	}
	return fmt.Errorf("cannot stage the job: %w; ask an administrator for an HDFS home folder owned by %s", err, c.identity.User)
}

// nodesCanFetch is false for a bucket that is not named like a host. Java finds no host in such a
// URI, and a NodeManager then fails the container without a word.
func (c *Cluster) nodesCanFetch(uri string) bool {
	if !conf.IsInBucket(uri) {
		return true
	}
	_, bucket, _ := conf.SplitURI(uri)
	labels := strings.Split(bucket, ".")
	unfit := func(label string) bool {
		return label == "" || strings.Contains(label, "_") || strings.Trim(label, "-") != label
	}
	return c.hadoop != nil && !slices.ContainsFunc(labels, unfit) && (len(labels) == 1 || labels[len(labels)-1][0] > '9')
}

// copyUnfetchable stages the remote files that containers cannot get from where they are.
func (s *Submission) copyUnfetchable(ctx context.Context, in *input, progress io.Writer) error {
	for i, file := range in.files {
		if s.cluster.nodesCanFetch(file.URI) {
			continue
		}
		path, err := s.cluster.stores.Resolve(file.URI)
		if err != nil {
			return err
		}
		info, err := path.Stat()
		if err != nil {
			return in.unreadable(err)
		}
		item := stage.RemoteFile(path, info)
		entry, err := s.cache.Find(ctx, item)
		if err == nil {
			entry, err = s.cache.Publish(ctx, item, entry, progress)
		}
		if err != nil {
			return fmt.Errorf("fetch %s: %w", file.URI, err)
		}
		in.files[i] = describe(file.Name, entry.Path, entry.Info, file.Archive)
	}
	return nil
}
