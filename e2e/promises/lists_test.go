package promises

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tony/conf"
	"tony/internal/nvidia/nvidiatest"
)

// listed returns a list's lines.
func listed(t *testing.T, name string) []string {
	return strings.FieldsFunc(read(t, filepath.Join("testdata", name)), func(r rune) bool { return r == '\n' })
}

// keep fails unless the list is just what is offered now. -update adds to a list, and nothing takes from it.
func keep(t *testing.T, name string, offered []string) {
	t.Helper()
	promised := listed(t, name)
	slices.Sort(offered)
	offered = slices.Compact(offered)
	if *update {
		promised = slices.Compact(slices.Sorted(slices.Values(slices.Concat(promised, offered))))
		check(t, os.WriteFile(filepath.Join("testdata", name), []byte(strings.Join(promised, "\n")+"\n"), 0o644))
	}
	for _, complaint := range compare(promised, offered) {
		t.Errorf("%s: %s", name, complaint)
	}
}

func compare(promised, offered []string) (complaints []string) {
	for _, line := range promised {
		if !slices.Contains(offered, line) {
			complaints = append(complaints, "gone, although users depend on it: "+line)
		}
	}
	for _, line := range offered {
		if !slices.Contains(promised, line) {
			complaints = append(complaints, "new; make docs promises it for good: "+line)
		}
	}
	return complaints
}

func TestARenamingIsALossAndAnAddition(t *testing.T) {
	got := compare([]string{"kept", "old"}, []string{"kept", "young"})
	if len(got) != 2 || !strings.HasPrefix(got[0], "gone") || !strings.HasSuffix(got[0], "old") || !strings.HasSuffix(got[1], "young") {
		t.Fatal(got)
	}
}

var (
	// A section of the help is a heading and its indented lines, each a term and then two blanks.
	helpSection = regexp.MustCompile(`(?m)^([A-Z ]+):\n((?:   .*\n)+)`)
	helpTerm    = regexp.MustCompile(`(?m)^   (\S.*?)  `)
)

func TestCommandsAndFlagsStay(t *testing.T) {
	u := newUser(t, t.TempDir())
	var offered []string
	var visit func(words ...string)
	visit = func(words ...string) {
		command := strings.Join(append([]string{"tony"}, words...), " ")
		offered = append(offered, command)
		for _, section := range helpSection.FindAllStringSubmatch(u.tony(append(words, "--help")...), -1) {
			for _, term := range helpTerm.FindAllStringSubmatch(section[2], -1) {
				for name := range strings.SplitSeq(term[1], ", ") {
					switch flag, _, takesValue := strings.Cut(name, " "); {
					case strings.HasSuffix(section[1], "COMMANDS") || strings.HasSuffix(section[1], "JOBS"):
						visit(append(slices.Clone(words), name)...)
					case strings.HasPrefix(flag, "-") && takesValue:
						offered = append(offered, command+" "+flag+" VALUE")
					case strings.HasPrefix(flag, "-"):
						offered = append(offered, command+" "+flag)
					}
				}
			}
		}
	}
	visit()
	keep(t, "commands.txt", offered)
}

func TestKeysAndTheirDefaultsStay(t *testing.T) {
	var offered []string
	for _, section := range conf.Sections() {
		for _, key := range section.Keys {
			offered = append(offered, key.Name+"="+key.Default)
		}
	}
	for _, key := range conf.OldKeys() {
		offered = append(offered, fmt.Sprintf("tony.%s is an old name of %q", key.Old, key.New))
	}
	keep(t, "keys.txt", offered)
}

var variable = regexp.MustCompile(`(?m)^\[(\w+:\d+)\] (\w+)=`)

// Horovod, Ray and XGBoost cannot start without their libraries. Their variables are in the tests of internal/framework.
func TestTheVariablesOfTasksStay(t *testing.T) {
	u := newUser(t, t.TempDir())
	write(t, filepath.Join(u.dir, "data", "part-0"), "1\n")
	_, err := nvidiatest.Install(filepath.Join(u.dir, "bin"), 2)
	check(t, err)
	var offered []string
	for name, flags := range map[string]string{
		"tensorflow":    "--workers 1",
		"pytorch":       "--workers 1 --framework pytorch",
		"torchrun":      "--workers 1 --framework torchrun",
		"lightning":     "--workers 1 --framework lightning",
		"accelerate":    "--workers 1 --framework accelerate",
		"jax":           "--workers 1 --framework jax --gpus 1",
		"mxnet":         "--workers 1 --framework mxnet --conf tony.scheduler.instances=1 --conf tony.server.instances=1",
		"standalone":    "--workers 1 --framework standalone --gpus 1 --output results --conf tony.worker.input=data",
		"no-roles":      "",
		"with-a-board":  "--workers 1 --sidecar_tensorboard_log_dir logs",
		"with-a-share":  "--workers 1 --framework standalone --gpus 1 --conf tony.worker.gpu-memory-share=0.5",
		"preprocessed":  "--workers 1 --framework standalone --conf tony.application.enable-preprocess=true",
		"after-a-crash": "--workers 1 --framework standalone --conf tony.am.retry-count=1",
	} {
		script := "env; echo Model parameters: none"
		if name == "after-a-crash" {
			script = `[ "$ATTEMPT_NUMBER" = 1 ] && env`
		}
		for _, match := range variable.FindAllStringSubmatch(u.tony(append(strings.Fields("submit --local "+flags), "--", "sh", "-c", script)...), -1) {
			if !slices.Contains([]string{"_", "SHLVL", "OLDPWD", "PWD"}, match[2]) { // these are the shell's own
				offered = append(offered, name+" "+match[1]+" "+match[2])
			}
		}
	}
	keep(t, "variables.txt", offered)
}

// Routes cannot be listed from outside, so this list is written by hand, and each is tried.
func TestRoutesStay(t *testing.T) {
	u := newUser(t, t.TempDir())
	id := u.detach(local, "--workers", "1", "--", "sh", "-c", "echo ready; sleep 600")
	var status struct {
		Page  string
		Tasks []struct{ Container, Status string }
	}
	await(t, "the task", func() bool {
		check(t, json.Unmarshal([]byte(u.tony("status", "--local", "--json", id)), &status))
		return len(status.Tasks) > 0 && status.Tasks[0].Status == "RUNNING" && strings.Contains(u.tony("logs", "--local", id), "ready")
	})
	address := strings.NewReplacer("portal ", u.portal(), "master ", strings.TrimSuffix(status.Page, "/"), "APP", id, "CONTAINER", status.Tasks[0].Container, "FILE", "execution.out")
	for _, route := range listed(t, "routes.txt") {
		if _, err := fetch(address.Replace(route)); err != nil {
			t.Errorf("%s: %v", route, err)
		}
	}
}
