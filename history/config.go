package history

import (
	"errors"
	"io"
	"io/fs"

	"tony/conf"
)

// oldConfigFile is what TonY called the file before 0.3.5.
const oldConfigFile = "config.xml"

// ReadConfig returns a job's merged configuration by name, with secrets masked even if the file has them.
func ReadConfig(dir fs.FS) ([]conf.Property, error) {
	file, err := dir.Open(configFile)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = dir.Open(oldConfigFile)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, conf.MaxXMLBytes+1))
	if err != nil {
		return nil, err
	}
	return conf.ParseRecorded(data, configFile)
}

// describeFromConfig serves the files that do not say what the job asked for. Without a readable
// configuration, that stays unknown.
func (f *folder) describeFromConfig(dir fs.FS, byTonY bool) {
	properties, err := ReadConfig(dir)
	if err != nil {
		return
	}
	job := conf.Outline(properties)
	d := describe(job)
	f.job.Name, f.job.Queue, f.job.Framework = d.name, d.queue, d.framework
	if !byTonY {
		return
	}
	f.job.Roles, f.job.Master.GPUs = d.roles, job.Master.GPUs
	for i, run := range f.job.Runs {
		f.job.Runs[i].GPUs = f.job.Role(run.Role).GPUs
	}
}
