package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"tony/appmaster"
	"tony/conf"
	"tony/internal/api"
	"tony/internal/process"
	"tony/internal/stage"
)

// runExecutor does a NodeManager's work for one container. Its folders outlast the job, since they
// hold whatever the task wrote.
func (c *Cluster) runExecutor(ctx context.Context, id string, launch appmaster.Launch) error {
	work, logs := filepath.Join(c.dir, "containers", id), filepath.Join(c.dir, "logs", id)
	credentials := filepath.Join(work, ".tony", "credentials")
	if err := errors.Join(os.MkdirAll(filepath.Dir(credentials), 0o700), os.MkdirAll(logs, 0o700)); err != nil {
		return err
	}
	for _, file := range launch.Files {
		if err := c.localise(file, work); err != nil {
			return fmt.Errorf("%s: %w", filepath.Base(file.URI), err)
		}
	}
	defer os.Remove(credentials) // if the executor did not live to
	if err := os.WriteFile(credentials, launch.Credentials, 0o600); err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(logs, "stderr"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, filepath.Join(work, api.BinaryName), "executor", "--log-dir", logs, "--credentials", credentials)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = work, log, log, process.Dependent()
	cmd.Env = append(cmd.Environ(), "CONTAINER_ID="+id, "NM_HOST="+host)
	return cmd.Run()
}

func (c *Cluster) localise(file api.File, work string) error {
	_, _, source := conf.SplitURI(file.URI)
	if file.Archive {
		var err error
		if source, err = c.unpackOnce(source); err != nil {
			return err
		}
	}
	return os.Symlink(source, filepath.Join(work, file.Name))
}

// unpackOnce keeps a cached archive's contents beside it.
func (c *Cluster) unpackOnce(archive string) (string, error) {
	c.unpacking.Lock()
	defer c.unpacking.Unlock()
	dir := archive + ".d"
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	temporary, err := os.MkdirTemp(filepath.Dir(archive), "tmp-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(temporary)
	if err := stage.Unpack(archive, temporary); err != nil {
		return "", err
	}
	_ = os.Rename(temporary, dir) // another job may have been quicker
	_, err = os.Stat(dir)
	return dir, err
}
