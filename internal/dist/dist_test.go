package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestEveryLinkedModuleHasItsLicence(t *testing.T) {
	t.Chdir("../..")
	found := notices{}
	if err := found.add(release{}.goCommand("linux/amd64", "list", "-deps", "-f", noticesFormat, "./cmd/tony")); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"==== golang.org/x/sys@", "==== github.com/jcmturner/gokrb5/v8@", "/PATENTS\n", "Apache License", "The Go Authors"} {
		if !strings.Contains(string(found.text()), want) {
			t.Errorf("the notices lack %q", want)
		}
	}
}

func TestAModuleWithoutALicenceIsRefused(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "license_check.go"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	if err := (notices{}).addPackage("example.com/bare@v1", dir, dir); err == nil || !strings.Contains(err.Error(), "example.com/bare@v1 has no licence file") {
		t.Errorf("got %v", err)
	}
}

func TestBadNamesAreRefusedBeforeAnyBuild(t *testing.T) {
	if _, err := choosePlatforms("linux/amd64,windows/amd64"); err == nil || !strings.Contains(err.Error(), "names windows/amd64; choose among") {
		t.Errorf("got %v", err)
	}
	if err := (&release{version: "release/1 2"}).identify(); err == nil || !strings.Contains(err.Error(), "pass VERSION=") {
		t.Errorf("got %v", err)
	}
}

func TestAFailedInstallLeavesTheFormerReleaseWhole(t *testing.T) {
	prefix := t.TempDir()
	installed := func() string {
		data, _ := os.ReadFile(filepath.Join(prefix, "bin/tony"))
		entries, _ := os.ReadDir(filepath.Join(prefix, "bin"))
		return fmt.Sprint(string(data), entries)
	}
	if err := writeAll([]file{{"bin/tony", 0o755, []byte("old")}, {"share", 0o644, nil}}, prefix); err != nil {
		t.Fatal(err)
	}
	next := []file{{"bin/tony", 0o755, []byte("new")}, {"share/tony/NOTICES", 0o644, nil}}
	if err := writeAll(next, prefix); err == nil || installed() != "old[- tony]" {
		t.Errorf("with a file in the place of share: %v, %s", err, installed())
	}
	if err := writeAll(next[:1], prefix); err != nil || installed() != "new[- tony]" {
		t.Errorf("%v, %s", err, installed())
	}
}
