package process

import (
	"errors"
	"time"
)

// Fuse does nothing, since no timer of macOS can send SIGKILL.
type Fuse struct{}

// NewFuse fails.
func NewFuse() (*Fuse, error) { return nil, errors.ErrUnsupported }

// Set does nothing.
func (*Fuse) Set(time.Duration) {}
