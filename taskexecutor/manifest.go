package taskexecutor

import (
	"cmp"
	"fmt"
	"os"

	"tony/internal/api"
	"tony/internal/dataset"
)

const (
	manifestVariable = "TONY_INPUT_MANIFEST"
	manifestName     = ".tony/input.json"
)

// writeManifest comes before each command, since a restart can give the container another task, and its role another size.
func writeManifest(order api.Order) error {
	if absent(api.ManifestsName) {
		return nil
	}
	_ = os.Remove(manifestName)
	file, err := os.OpenFile(manifestName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err == nil {
		err = cmp.Or(dataset.WriteManifest(file, api.ManifestsName, order.Task.Index, order.ElasticSize), file.Close())
	}
	if err != nil {
		return fmt.Errorf("write the input's manifest: %w", err)
	}
	return nil
}
