package hadoopauth

import (
	"context"
	"os/exec"
	"strings"
)

// GroupsOf asks id, as Hadoop does: a static binary cannot see the groups that LDAP serves. An unknown user has none.
func GroupsOf(ctx context.Context, user string) []string {
	if strings.Trim(user, "0123456789") == "" { // id would take digits for another user's number
		return nil
	}
	out, _ := exec.CommandContext(ctx, "id", "-Gn", "--", user).Output()
	return strings.Fields(string(out))
}
