package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/stage"
	"tony/internal/store"
)

// setting reads one key as a job submitted from here, with no flags, would have it.
func setting(hadoop *conf.Hadoop, key string) (string, error) {
	config, err := conf.Layer(hadoop, conf.Request{})
	if err != nil {
		return "", err
	}
	value, err := config.Get(key)
	return strings.TrimSpace(value), err
}

// fetchJobFile reads a job file that is on the cluster.
func (c *Cluster) fetchJobFile(uri string) ([]byte, error) {
	path, err := c.stores.Resolve(uri)
	if err != nil {
		return nil, err
	}
	file, err := path.Open(".")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the job file %s does not exist; check --conf_file", uri)
	}
	var data []byte
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, conf.MaxXMLBytes+1))
	}
	if err != nil {
		return nil, fmt.Errorf("%w; give --conf_file an XML file that you can read", err)
	}
	return data, nil
}

// bundle packs the configuration files that tasks find in their working directory.
func (s *Submission) bundle() (_ []byte, err error) {
	files := map[string][]byte{api.FinalConfName: s.Job.FinalXML()}
	if hadoop := s.cluster.hadoop; hadoop != nil {
		for name, path := range hadoop.SiteFiles {
			if files[name], err = os.ReadFile(path); err != nil {
				return nil, err
			}
		}
	}
	return stage.Bundle(files)
}

// WriteDebugFiles writes the merged configuration, with secrets masked, and the packed sources into
// dir, under TonY's names. It returns their paths. Call it after Submit if dir may be among the sources.
func (s *Submission) WriteDebugFiles(dir string) (paths []string, err error) {
	paths = []string{filepath.Join(dir, s.ID+"-"+api.FinalConfName)}
	if sources := s.inputs.sources; sources != nil {
		// It is made elsewhere, or it might be packed into itself.
		file, err := os.CreateTemp("", "tony_src_")
		if err != nil {
			return nil, err
		}
		defer os.Remove(file.Name())
		if err := cmp.Or(sources.item.WriteZip(file), file.Close()); err != nil {
			return nil, err
		}
		target, err := filepath.Abs(filepath.Join(dir, "tony_src_"+s.ID+".zip"))
		if err == nil {
			_, err = store.Copy(context.Background(), store.Local(file.Name()), store.Local(target), true)
		}
		if err != nil {
			return nil, err
		}
		paths = append(paths, filepath.Join(dir, filepath.Base(target)))
	}
	return paths, os.WriteFile(paths[0], conf.MarshalXML(s.Job.Properties), 0o644)
}
