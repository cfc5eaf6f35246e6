package e2e

import (
	"archive/zip"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"tony/conf"
	"tony/e2e/lab"
	"tony/internal/nvidia/nvidiatest"
)

func TestScripts(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/script", "HERE=--local")
}

// In these scripts $HERE picks this machine or the cluster, and $STORE is an empty folder on its file system.
func TestPortableScripts(t *testing.T) {
	t.Parallel()
	t.Run("local", func(t *testing.T) { runScripts(t, "testdata/portable", "HERE=--local") })
	t.Run("yarn", func(t *testing.T) {
		runScripts(t, "testdata/portable", "HERE=--local=false", "HADOOP_CONF_DIR="+cluster(t).ConfDir, "HADOOP_USER_NAME="+superuser(t), "FS=hdfs://")
	})
}

// runScripts adds three commands: exits STATUS PROGRAM [ARG...]; zip ARCHIVE FOLDER, which keeps links;
// and gpus FOLDER COUNT, which installs a stand-in for nvidia-smi and sets $GPU0, $GPU1... to its UUIDs.
func runScripts(t *testing.T, dir string, variables ...string) {
	examples, err := filepath.Abs("../examples")
	check(t, err)
	testscript.Run(t, testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			env.Vars = slices.Concat(env.Vars, lab.RaceVariables(), []string{"FS=file://"}, variables)
			env.Setenv("PATH", filepath.Dir(binary)+":"+env.Getenv("PATH"))
			env.Setenv("TONY_HOME", filepath.Join(env.WorkDir, ".home"))
			env.Setenv("STORE", env.Getenv("FS")+filepath.Join(env.WorkDir, ".store"))
			env.Setenv("EXAMPLES", examples)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				// The interrupt has tony kill its job, so a script that hangs leaves nothing behind.
				status, err := 0, ts.Exec("timeout", append([]string{"-s", "INT", "-k", "30", strconv.Itoa(int(patience.Seconds()))}, args[1:]...)...)
				if exit, ok := errors.AsType[*exec.ExitError](err); ok {
					status, err = exit.ExitCode(), nil
				}
				if ts.Check(err); strconv.Itoa(status) != args[0] {
					ts.Fatalf("exit status %d", status)
				}
			},
			"gpus": func(ts *testscript.TestScript, _ bool, args []string) {
				count, err := strconv.Atoi(args[1])
				ts.Check(err)
				tool, err := nvidiatest.Install(ts.MkAbs(args[0]), count)
				ts.Check(err)
				for i := range count {
					ts.Setenv("GPU"+strconv.Itoa(i), tool.UUID(i))
				}
			},
			"zip": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(zipFolder(ts.MkAbs(args[0]), ts.MkAbs(args[1])))
			},
		},
	})
}

func zipFolder(target, dir string) error {
	file, err := os.Create(target)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(file)
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, _ := entry.Info()
		header, _ := zip.FileInfoHeader(info)
		header.Name = name
		link, err := os.Readlink(filepath.Join(dir, name))
		content := []byte(link)
		if err != nil {
			content, err = os.ReadFile(filepath.Join(dir, name))
		}
		w, _ := archive.CreateHeader(header)
		_, _ = w.Write(content) // Close reports a failure
		return err
	})
	return errors.Join(err, archive.Close(), file.Close())
}

func TestTheScriptsCoverEveryFlagAndKey(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob("testdata/*/*.txtar")
	var scripts string
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(t, err)
		scripts += string(text)
	}
	var wanted []string
	for _, flag := range regexp.MustCompile(`(?m)^ +--([\w-]+)`).FindAllStringSubmatch(localUser(t).run(0, "submit", "--help").stdout.String(), -1) {
		wanted = append(wanted, ` --?`+flag[1]+`[ =\n]`)
	}
	anyName := regexp.MustCompile(`ROLE|GROUP|RESOURCE`)
	for _, section := range conf.Sections() {
		for _, key := range section.Keys {
			wanted = append(wanted, anyName.ReplaceAllString(regexp.QuoteMeta(key.Name), `\w+`)+`[=<]`)
		}
	}
	for _, key := range conf.OldKeys() {
		wanted = append(wanted, `tony\.`+anyName.ReplaceAllString(regexp.QuoteMeta(key.Old), `\w+`)+`=`)
	}
	for _, pattern := range wanted {
		if !regexp.MustCompile(pattern).MatchString(scripts) {
			t.Errorf("no script has %s", strings.ReplaceAll(pattern, `\.`, "."))
		}
	}
}
