package store

import (
	"errors"
	"strings"
	"syscall"
)

// MakeRoom is the remedy for an error that [IsFull].
const MakeRoom = "delete files there, or ask an administrator for more room"

// IsFull reports whether a write failed because a disk or a quota, HDFS's included, is out of bytes or of names.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// quotaError is a NameNode's refusal, in its own words.
type quotaError string

func (e quotaError) Error() string {
	if strings.Contains(string(e), "NameSpace quota") {
		return string(e)
	}
	return string(e) + " (each file that is being written counts as a whole block)"
}

func (quotaError) Unwrap() error { return syscall.EDQUOT }
