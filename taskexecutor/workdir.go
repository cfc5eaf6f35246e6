package taskexecutor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"tony/internal/api"
	"tony/internal/stage"
)

// Names within the working directory.
const (
	resultsName = ".tony/output"
	storageName = ".tony/storage.json"
)

// workdir is the container's folder, made ready for the task.
type workdir struct {
	path   string
	ticket api.Ticket
	// base is the environment before any of the job's variables.
	base environment
	// ownsConf says that tony-final.xml is ours, and not one of the job's files.
	ownsConf bool
}

func absent(name string) bool {
	_, err := os.Lstat(name)
	return errors.Is(err, fs.ErrNotExist)
}

// prepare fills the folder. Where names clash, resources win, then the environment, the sources,
// and last the configuration files.
func (w *workdir) prepare() (err error) {
	if w.path, err = os.Getwd(); err != nil {
		return err
	}
	w.base = baseEnvironment(os.Environ(), w.path, w.ticket)
	hasEnv := !absent(api.PythonEnvName)
	if hasEnv {
		if err := linkPythonEnv(w.path); err != nil {
			return err
		}
	}
	if !absent(api.SourcesName) {
		if err := stage.Unpack(api.SourcesName, "."); err != nil {
			return fmt.Errorf("unpack --src_dir: %w", err)
		}
	}
	if hasEnv {
		if err := relocatePythonEnv(w.path, w.environment(api.Process{})["PATH"]); err != nil {
			return fmt.Errorf("set up the Python environment: %w", err)
		}
	}
	if len(w.ticket.Bundle) > 0 {
		w.ownsConf = absent(api.FinalConfName)
		if err := stage.UnpackStream(bytes.NewReader(w.ticket.Bundle), "."); err != nil {
			return fmt.Errorf("write the configuration files: %w", err)
		}
	}
	storage, err := json.Marshal(w.ticket.Storage)
	return errors.Join(err, os.MkdirAll(resultsName, 0o755), os.WriteFile(storageName, storage, 0o600))
}

// tidy removes the one file that may hold secrets, since a local job's folders outlast it.
func (w *workdir) tidy() {
	if w.ownsConf {
		_ = os.Remove(api.FinalConfName) // the task may have been quicker
	}
}
