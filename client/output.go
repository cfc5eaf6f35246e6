package client

import (
	"errors"
	"fmt"
	"io/fs"

	"tony/internal/store"
)

const outputKey = "tony.application.output"

// checkOutput finds where results will go. What only the nodes can reach is left to them.
func (s *Submission) checkOutput(location string) (warning string, err error) {
	if location == "" {
		return "", nil
	}
	if s.output, err = s.cluster.stores.Resolve(location); err != nil {
		return "", fmt.Errorf("%s: %w", outputKey, err)
	}
	if s.outputIsOnNodes() {
		return fmt.Sprintf("%s is %s, so results stay on each node, unless they share that folder", outputKey, location), nil
	}
	info, err := s.output.Stat()
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return "", fmt.Errorf("%s is %s: %w; name a folder that you can write", outputKey, location, err)
	case !info.IsDir():
		return "", fmt.Errorf("%s is %s, which is a file; name a folder", outputKey, location)
	}
	if err := s.output.CheckWritable(); err != nil {
		return "", s.unwritableOutput(err)
	}
	if entries, _ := s.output.ReadDir("."); len(entries) > 0 {
		return fmt.Sprintf("%s, %s, is not empty; this job's files replace any of the same name", outputKey, s.output.URI()), nil
	}
	return "", nil
}

func (s *Submission) outputIsOnNodes() bool {
	return s.cluster.hadoop != nil && s.output.IsLocal()
}

// claimOutput proves now, and not after the training, that results can be written.
func (s *Submission) claimOutput() error {
	if s.output.Store == nil || s.outputIsOnNodes() {
		return nil
	}
	if err := s.output.Probe(); err != nil {
		return s.unwritableOutput(store.Cause(err))
	}
	return nil
}

func (s *Submission) unwritableOutput(cause error) error {
	remedy := "name a folder that you can write"
	if store.IsFull(cause) {
		remedy = store.MakeRoom
	}
	return fmt.Errorf("%s is %s, and it cannot be written (%w); %s", outputKey, s.output.URI(), cause, remedy)
}
