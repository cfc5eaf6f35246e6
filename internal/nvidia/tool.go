package nvidia

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrNoTool says that nvidia-smi is not to be found.
var ErrNoTool = errors.New("nvidia-smi is not found")

// Find looks for nvidia-smi where tony.gpu-exec-path says, then on a PATH, then in the usual places.
func Find(configured, searchPath string) (string, error) {
	if info, err := os.Stat(configured); err == nil && !info.IsDir() {
		return filepath.Abs(configured)
	}
	searchPath = strings.Trim(configured+":"+searchPath, ":") + ":/usr/bin:/bin:/usr/local/nvidia/bin"
	for _, dir := range filepath.SplitList(searchPath) {
		candidate := filepath.Join(dir, "nvidia-smi")
		if info, err := os.Stat(candidate); err == nil && !info.IsDir() && unix.Access(candidate, unix.X_OK) == nil {
			return filepath.Abs(candidate)
		}
	}
	return "", fmt.Errorf("%w in %s", ErrNoTool, searchPath)
}

// HasDriver reports whether NVIDIA's driver is loaded, and within this container's reach.
func HasDriver() bool {
	_, err := os.Stat("/dev/nvidiactl")
	return err == nil
}

// List returns the devices that this process sees. An executor, which reaps all its children in one
// place, must run the tool itself.
func List(ctx context.Context, configured string) ([]Device, error) {
	program, err := Find(configured, os.Getenv("PATH"))
	if err != nil {
		return nil, err
	}
	devices, err := new(Reader).Read(func(args []string) ([]byte, error) { return run(ctx, program, args) })
	if value, limited := os.LookupEnv(VisibleVariable); limited {
		devices = Visible(devices, value)
	}
	return devices, err
}

func run(ctx context.Context, program string, args []string) (output []byte, _ error) {
	// A tool that is stuck in the driver ignores even SIGKILL, so its end is not waited for.
	answer := make(chan []byte, 1)
	go func() {
		output, _ := exec.CommandContext(ctx, program, args...).Output() // it says why it failed
		answer <- output
	}()
	select {
	case output = <-answer:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%s gave no answer: %w", program, ctx.Err())
	}
	return output, nil
}
