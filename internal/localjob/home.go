package localjob

import (
	"fmt"
	"os"
	"path/filepath"
)

// Home returns the folder that holds local jobs and their history.
func Home() (string, error) {
	if home := os.Getenv("TONY_HOME"); home != "" {
		return filepath.Abs(home)
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w; set TONY_HOME to a folder for local jobs", err)
	}
	return filepath.Join(home, ".tony"), nil
}
