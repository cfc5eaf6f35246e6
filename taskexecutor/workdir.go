package taskexecutor

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"tony/internal/api"
	"tony/internal/endpoint"
	"tony/internal/stage"
)

const resultsVariable = "TONY_OUTPUT_DIR"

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
	base   environment
	logDir string
	// results is the folder that is uploaded.
	results string
	// address is where the task is reached, if tony.network-interface picks one.
	address string
	// hostsDevices is the CUDA_VISIBLE_DEVICES of a lodger's host, if it has one.
	hostsDevices *string
}

func absent(name string) bool {
	_, err := os.Lstat(name)
	return errors.Is(err, fs.ErrNotExist)
}

// prepare fills the folder. Where names clash, resources win, then the environment, the sources,
// and last the site files. tony-final.xml is always ours.
func (w *workdir) prepare() (err error) {
	if w.path, err = os.Getwd(); err != nil {
		return err
	}
	w.base = w.baseEnvironment(os.Environ())
	if err := w.pickInterface(); err != nil {
		return err
	}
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
		w.tidy()
		if err := stage.UnpackStream(bytes.NewReader(w.ticket.Bundle), "."); err != nil {
			return fmt.Errorf("write the configuration files: %w", err)
		}
	}
	storage, err := json.Marshal(w.ticket.Storage)
	return errors.Join(err, os.WriteFile(storageName, storage, 0o600))
}

// pickInterface also tells the collective libraries, which would otherwise choose for themselves.
func (w *workdir) pickInterface() error {
	if len(w.ticket.Network.Interfaces) == 0 {
		return nil
	}
	chosen, err := endpoint.Find(nodeHost(), w.ticket.Network.Interfaces)
	if err == nil {
		w.address = chosen.Address.String()
		w.base.set("GLOO_SOCKET_IFNAME="+chosen.Name, "HOROVOD_GLOO_IFACE="+chosen.Name, "NCCL_SOCKET_IFNAME=="+chosen.Name) // to NCCL, = means exactly
	}
	return err
}

// lost reports whether the folder has been moved or removed, as by a NodeManager that restarts without its state.
func (w *workdir) lost() bool {
	here, _ := os.Stat(".")
	there, err := os.Stat(w.path)
	return err != nil || !os.SameFile(here, there)
}

// tidy removes a file that may hold secrets, since a local job's folders outlast it.
func (w *workdir) tidy() { _ = os.Remove(api.FinalConfName) }

// makeResults makes the folder that $TONY_OUTPUT_DIR names, which a job may have changed.
func (w *workdir) makeResults(env environment) error {
	if w.results = cmp.Or(env[resultsVariable], resultsName); !filepath.IsAbs(w.results) {
		w.results = filepath.Join(w.path, w.results)
	}
	if !absent(w.results) {
		return nil
	}
	return os.MkdirAll(w.results, 0o755)
}
