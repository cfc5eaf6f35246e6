package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"tony/client"
	"tony/internal/api"
)

func timingsOf(t *testing.T, c *command) (outline string, s client.Status) {
	t.Helper()
	check(t, json.Unmarshal([]byte(c.stdout.String()), &s))
	for _, phase := range s.Timings {
		outline += phase.Phase + ":" + phase.By + map[bool]string{true: "? ", false: " "}[phase.Unfinished]
	}
	return strings.TrimSpace(outline), s
}

func TestTimingsTellOurPhasesFromYARNs(t *testing.T) {
	t.Parallel()
	u := yarnUser(t)
	const untilGrant = "login:tony check:tony stage:tony accept:YARN grant-master:YARN start-master:YARN ask:tony grant:YARN"
	got, s := timingsOf(t, u.run(0, "submit", "--workers", "2", "--timings", "--json", "--", "true"))
	if got != untilGrant+" start:YARN gather:tony run:tony" {
		t.Errorf("the phases are %s", got)
	}
	for _, phase := range s.Timings {
		if phase.Seconds < 0 || (phase.Seconds == 0 && phase.Phase == "start") {
			t.Errorf("%s took %g s", phase.Phase, phase.Seconds)
		}
	}

	// No third node will come.
	stuck := u.run(255, "submit", "--workers", "3", "--timings", "--json", "--conf", "tony.worker.placement-spec=notin,node,worker", "--conf", "tony.container.allocation.timeout=1500", "--", "true")
	if got, _ := timingsOf(t, stuck); got != untilGrant+"?" {
		t.Errorf("the phases of a job without containers are %s", got)
	}
}

func TestThePlanReachesTheMasterAloneWhateverItsSize(t *testing.T) {
	t.Parallel()
	u := yarnUser(t)
	plans := cluster(t).Dir + `/data/node*/local/usercache/*/appcache/$(basename "$(dirname "$PWD")")/*/` + api.PlanName
	look := `! grep -aqF ` + api.PlanAlias + ` "$HADOOP_TOKEN_FILE_LOCATION" && echo "fetched $(ls ` + plans + ` 2>/dev/null | wc -l)"`
	for want, size := range map[string]int{"fetched 0": 1, "fetched 1": 80 << 10} {
		bulk := strings.Repeat("x", size)
		u.run(0, "submit", "--workers", "1", "--conf", "note="+bulk, "--conf", "more="+bulk, "--executes", look).prints(want)
	}
}
