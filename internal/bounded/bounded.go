// Package bounded reads a file that a user has named, which may be a data set or a device by mistake.
package bounded

import (
	"fmt"
	"io"
	"io/fs"
	"os"
)

// ReadFile is [os.ReadFile], but refuses a file of more than limit bytes, which is a whole number of MiB.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("it is larger than %d MiB", limit>>20)}
	}
	return data, err
}
