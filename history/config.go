package history

import (
	"errors"
	"fmt"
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
	data, err := io.ReadAll(io.LimitReader(rationedReader{file, &ration{dir: dir}}, conf.MaxXMLBytes+1))
	if err != nil {
		return nil, err
	}
	return conf.ParseRecorded(data, configFile)
}

// describeByConfig serves the files that do not say what the job asked for. Without a
// configuration, that stays unknown.
func describeByConfig(dir fs.FS) (description, error) {
	properties, err := ReadConfig(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return description{}, nil
	}
	if err != nil {
		return description{}, fmt.Errorf("read %s: %w", configFile, err)
	}
	return describe(conf.Outline(properties)), nil
}
