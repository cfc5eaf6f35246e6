package lab

import (
	"strings"
	"testing"
)

func TestANamespaceThatTheRunDidNotMakeIsRefused(t *testing.T) {
	for _, named := range []string{"", "net:[1]"} {
		t.Setenv(ownNetworkVariable, named)
		if err := checkOwnNetwork(); err == nil || !strings.Contains(err.Error(), "use make test-faults") {
			t.Errorf("with %q named: %v", named, err)
		}
	}
}
