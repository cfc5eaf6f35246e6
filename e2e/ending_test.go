package e2e

import (
	"strings"
	"testing"

	"tony/history"
	"tony/internal/store"
	"tony/yarnrpc"
)

func TestAFailedJobLeadsToItsLogEvenAfterItsHistoryHasMoved(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		job := u.run(255, "submit", "--workers", "1", "--conf", "tony.am.retry-count=1", "--conf", "tony.portal.url=http://127.0.0.1:1/", "--", "false")
		id := job.id()
		hint := `\n  logs: +tony logs ` + strings.Join(append([]string{id, "worker:0"}, u.flags...), " ") + `\n\z`
		job.says(`^tony: portal: http://127.0.0.1:1/jobs/`+id+`$`, hint)

		ended := u.status(id)
		dir := store.Local(strings.TrimPrefix(ended.History, "file://"))
		if u.flags == nil {
			dir = hdfs(t, ended.History)
		}
		moved := dir.Join("../../finished", ended.Finished.UTC().Format(history.DayLayout), id)
		check(t, moved.Join("..").MkdirAll(0o755))
		check(t, dir.RenameTo(moved))

		u.run(0, "status", id).prints(`(?s)^restarts: +1\b.*^history: +` + moved.URI() + `\n.*^1 .* worker:0 .* the command exited with code 1\n.*` + hint)
		u.run(255, "wait", id).says(`^tony: history: `+moved.URI()+`$`, hint)
	})
}

func TestTheEndOfAJobSetsUseAgainstWhatWasAskedFor(t *testing.T) {
	everywhere(t, func(t *testing.T, u user) {
		job := u.run(0, "submit", "--workers", "2", "--memory", "1g", "--", "/bin/sleep", "2")
		id := job.id()
		const table = `(?s)^ROLE +TASKS +MEMORY +PEAK +VCORES +CORES USED\nworker +2 +1g +\d+m \(\d+%\) +1 `
		job.says(`^tony: page: http://`, table+`.*SUCCEEDED\n\z`)
		u.run(0, "wait", id).says(table + `.*SUCCEEDED\n\z`)
		u.run(0, "status", id).prints(table)
		if s := u.status(id); s.Usage == nil || s.Usage.Roles[0].Used.MemoryBytes.Max < 1<<20 || s.Page != "" {
			t.Errorf("the status is %+v", s)
		}
	})
}

func TestYARNKeepsTheLastPageThatAMasterNames(t *testing.T) {
	t.Parallel()
	rm, id, tokenFile := borrowMaster(t, cluster(t))
	master, err := yarnrpc.NewMaster(hadoopConf(t), tokenFile)
	check(t, err)
	defer master.Close()
	const page = "http://127.0.0.1:1/jobs/it"
	check(t, master.Register(t.Context(), "127.0.0.1", 1, "http://127.0.0.1:1/"))
	check(t, master.FinishWithPage(t.Context(), "SUCCEEDED", "", page))
	if r, err := rm.Report(t.Context(), id); err != nil || r.OriginalTrackingURL != page {
		t.Error(r, err)
	}
}
