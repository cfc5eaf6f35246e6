package promises

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"tony/history"
	"tony/history/portal"
	"tony/internal/api"
	"tony/internal/checkpoint"
)

// samplePlace is where samples are recorded, and so what their files call their own folder.
const samplePlace = "/tmp/tony-sample"

// everySample unpacks what each release stored, as record_test.go lays it out.
func everySample(t *testing.T, test func(u *user, name string)) {
	archives, err := filepath.Glob("testdata/samples/*.tar.gz")
	if len(archives) == 0 {
		t.Fatal("there are no samples", err)
	}
	for _, archive := range archives {
		name := strings.TrimSuffix(archive, ".tar.gz")
		t.Run(filepath.Base(name), func(t *testing.T) {
			dir := t.TempDir()
			run(t, "tar", "-xzf", archive, "--no-same-owner", "-C", dir)
			// A local job's record has the address of its history.
			records, _ := filepath.Glob(filepath.Join(dir, "home/jobs/*/state.json"))
			for _, record := range records {
				write(t, record, strings.ReplaceAll(read(t, record), samplePlace, dir))
			}
			test(newUser(t, dir), name)
		})
	}
}

// ask takes a command's words, or a route of the portal. An answer that is not JSON becomes a string.
func (u *user) ask(site, question string) (answer any) {
	var text string
	if strings.HasPrefix(question, "/") {
		text = get(u.t, site+question)
	} else {
		text = u.tony(strings.Fields(question)...)
	}
	if text = strings.ReplaceAll(text, u.dir, samplePlace); json.Unmarshal([]byte(text), &answer) != nil {
		return text
	}
	return answer
}

// lost names each value of then that now lacks or has changed. An object may have gained fields.
func lost(path string, then, now any) (losses []string) {
	switch then := then.(type) {
	case map[string]any:
		if now, ok := now.(map[string]any); ok {
			for key := range then {
				if _, stays := now[key]; key != "advice" || !stays { // advice is worded anew each time
					losses = append(losses, lost(path+"."+key, then[key], now[key])...)
				}
			}
			return losses
		}
	case []any:
		if now, ok := now.([]any); ok && len(now) == len(then) {
			for i := range then {
				losses = append(losses, lost(fmt.Sprintf("%s[%d]", path, i), then[i], now[i])...)
			}
			return losses
		}
	}
	if !reflect.DeepEqual(then, now) {
		return []string{fmt.Sprintf("%s was %v, and is %v", path, then, now)}
	}
	return nil
}

func TestAFieldMayBeAddedAndNothingElse(t *testing.T) {
	const then = `{"a": [{"b": 1}], "c": "x"}`
	for now, want := range map[string]int{
		`{"a": [{"b": 1, "new": 2}], "c": "x"}`: 0, `{"a": [{"b": 2}], "c": "x"}`: 1, `{"a": [], "c": "x"}`: 1, `{"a": [{"b": "1"}]}`: 2, `[]`: 1,
	} {
		if got := lost("", parsed(t, then), parsed(t, now)); len(got) != want {
			t.Errorf("%s: %q", now, got)
		}
	}
}

func parsed(t *testing.T, text string) (value any) {
	t.Helper()
	check(t, json.Unmarshal([]byte(text), &value))
	return value
}

// survives fails if a value that was read from a stored document would not write all of it back.
func survives(t *testing.T, name string, stored, value any) {
	t.Helper()
	again, err := json.Marshal(value)
	check(t, err)
	for _, loss := range lost(name, stored, parsed(t, string(again))) {
		t.Error(loss)
	}
}

// This covers history, local jobs, their logs and the cache, and the JSON that shows them.
func TestCommandsAndThePortalAnswerAsTheReleaseDid(t *testing.T) {
	everySample(t, func(u *user, name string) {
		site := u.portal()
		for question, then := range parsed(u.t, read(u.t, name+".json")).(map[string]any) {
			for _, loss := range lost(question+": ", then, u.ask(site, question)) {
				u.t.Error(loss)
			}
		}
	})
}

func TestStoredHistoriesAreWhole(t *testing.T) {
	everySample(t, func(u *user, _ string) {
		folders, _ := filepath.Glob(filepath.Join(u.dir, "home/history/intermediate/*"))
		if len(folders) != 3 {
			u.t.Fatal(folders)
		}
		for _, folder := range folders {
			if job, err := history.Read(os.DirFS(folder)); err != nil || job.Damage != nil || len(job.Runs) == 0 {
				u.t.Errorf("%s: %+v, %v", folder, job, err)
			}
		}
	})
}

func TestStoredCheckpointsAndPlansAreWhole(t *testing.T) {
	everySample(t, func(u *user, _ string) {
		dir := filepath.Join(u.dir, "running/yarn")
		state, damaged, err := (&checkpoint.Reader{Dir: os.DirFS(dir)}).Read()
		if err != nil || damaged != nil || state.Master != 2 || state.Ledger.Training.Failures != 1 {
			u.t.Fatalf("%+v, %v, %v", state, damaged, err)
		}
		saved := parsed(u.t, read(u.t, fmt.Sprintf("%s/master-v1-2-%d.json", dir, state.Sequence)))
		survives(u.t, "the checkpoint", saved.(map[string]any)["state"], state)

		var plan api.Plan
		stored := read(u.t, filepath.Join(u.dir, "running/local", api.PlanFile))
		check(u.t, json.Unmarshal([]byte(stored), &plan))
		survives(u.t, api.PlanFile, parsed(u.t, stored), plan)
	})
}

func TestTheStoredCacheServesANewJob(t *testing.T) {
	everySample(t, func(u *user, _ string) {
		staged := func() (names []string) {
			for _, pattern := range []string{"*/*.tar.gz", "*/*.zip", "*/*.txt"} {
				files, _ := filepath.Glob(filepath.Join(u.dir, "home/cache", pattern))
				names = append(names, files...)
			}
			return names
		}
		before := staged()
		out := u.tony(append(append([]string{"submit", "--local", "--workers", "1"}, sampleFiles...), "--", "sh", "-c", "cat labels.txt; python")...)
		if after := staged(); out != "[worker:0] cat dog\n[worker:0] python\n" || len(before) != 3 || !reflect.DeepEqual(before, after) {
			u.t.Errorf("the job printed %q, and the cache went from %q to %q", out, before, after)
		}
	})
}

func TestAnExportAddsToTheStoredTables(t *testing.T) {
	everySample(t, func(u *user, _ string) {
		u.tony("submit", "--local", "--workers", "1", "--", "true")
		var done portal.Exported
		check(u.t, json.Unmarshal([]byte(u.tony(sampleExport...)), &done))
		if done.Written != 1 || done.Jobs != 4 || done.Skipped != nil {
			u.t.Errorf("three stored jobs and a new one gave %+v", done)
		}
	})
}

var (
	sampleFiles  = []string{"--src_dir", "src", "--python_venv", "env.tar.gz", "--resources", "labels.txt"}
	sampleExport = []string{"history", "export", "--local", "--files-only", "--json"}
)
