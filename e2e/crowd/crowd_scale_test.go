//go:build scale && linux

package crowd

import "testing"

func TestScaleTenThousandTasksRestartAndOutliveTheirMaster(t *testing.T) {
	restartAndOutliveMaster(t, 10_000)
}
