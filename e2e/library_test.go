package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"tony/e2e/lab"
)

func checkoutRoot(t *testing.T) string {
	root, err := lab.Root()
	check(t, err)
	return root
}

// developer has this machine's whole environment, and so Go, git and make.
func developer(t *testing.T, dir string) user {
	return user{t: t, env: append(os.Environ(), "MAKEFLAGS="), dir: dir}
}

// shell runs a script that must succeed, with the arguments as $1 and so on.
func (u user) shell(script string, args ...string) *command {
	u.t.Helper()
	return u.spawn("/bin/sh", append([]string{"-ec", script, "sh"}, args...)...).exits(0)
}

func TestAnOutsideModuleRunsTheGoExample(t *testing.T) {
	root, module := checkoutRoot(t), t.TempDir()
	// These are docs/scripting.md's steps. -trimpath reuses what make build has compiled.
	developer(t, module).shell(`cp "$1/examples/go-sweep/main.go" .
		go mod init example.com/sweep
		go mod edit -require tony@v0.0.0 -replace tony="$1"
		go get tony/client
		CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o sweep`, root)
	everywhere(t, func(t *testing.T, u user) {
		sweep := func(u user) *command {
			return u.spawn(module+"/sweep", append(u.flags, "-src", root+"/examples/linear-regression", "-rates", "0.001,0.1")...)
		}
		sweep(u.with("PATH=" + t.TempDir())).exits(1).says("there is no tony on PATH")
		sweep(u.with("PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"))).exits(0).prints(`\Arate 0.001: loss 1\d\.\d+\nrate 0.1: loss 0\.0\d+\n\z`)
	})
}
