package e2e

import "testing"

func TestADryRunShowsTheMastersSize(t *testing.T) {
	t.Parallel()
	args := []string{"--dry-run", "--framework", "pytorch", "--workers", "30000", "--min-workers", "1", "--", "true"}
	u := yarnUser(t)
	u.run(0, "submit", args...).prints(`^master: +4g, 1 vcore$`)
	u.run(0, "submit", append([]string{"--json"}, args...)...).prints(`"master": \{\s+"memoryMB": 4096`)
}
