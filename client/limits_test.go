package client

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tony/conf"
	"tony/internal/api"
)

func TestLaunchesThatAreTooLargeAreRefused(t *testing.T) {
	const fullBundle = maxTicketBytes / 4 * 3
	for _, c := range []struct {
		roles, files, bundle, lendMB int
		want                         string
	}{
		{1, conf.MaxFiles, 0, 0, ""},
		{1, conf.MaxFiles + 1, 0, 0, "each container of role0 would download 10001 files, and the limit is 10000"},
		{1, 1000, fullBundle - 100, 0, ""},
		{1, 0, fullBundle, 0, "each container of role0 would carry 64 MiB of settings, and the limit is 64 MiB"},
		{1, 1000, fullBundle - 100, 1, "would carry 64 MiB"},
		{134, conf.MaxFiles, 0, 0, ""},
		{135, conf.MaxFiles, 0, 0, "would take 258 MiB, and the limit is 256 MiB"},
	} {
		plan, ins := api.Plan{Bundle: make([]byte, c.bundle)}, &inputs{byRole: map[string][]*input{}}
		folder := &input{isFolder: true, files: slices.Repeat([]api.File{{URI: strings.Repeat("x", 200-fileBytes)}}, c.files)}
		for i := range c.roles {
			role := conf.Role{Name: fmt.Sprint("role", i), LendMB: c.lendMB}
			plan.Job.Roles, ins.byRole[role.Name] = append(plan.Job.Roles, role), []*input{folder}
		}
		if err := checkSizes(plan, ins); (err == nil) != (c.want == "") || (err != nil && !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
