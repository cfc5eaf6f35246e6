package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"tony/conf"
	"tony/internal/hadoopauth"
)

func accountKey(name string) string {
	return fmt.Sprintf("{\r\n\"type\": \"service_account\", \"client_email\": %q, \"private_key\": \"SECRET\"\r\n}", name)
}

// No token is asked for here, so nothing is called.
func TestTheFirstCredentialsThatAreThereServe(t *testing.T) {
	dir := t.TempDir()
	file := func(name, content string) string {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(accountKey("wide"))
	mine, site := file("mine", accountKey("mine")), file("site", accountKey("site"))
	file("application_default_credentials.json", `{"type": "authorized_user", "refresh_token": "SECRET"}`)
	for _, c := range []struct {
		settings         conf.CloudStorage
		job, env, gcloud string
		want             string
		shared           bool
	}{
		{settings: conf.CloudStorage{Anonymous: true}, env: mine, want: "without credentials"},
		{job: accountKey("job"), env: mine, want: "job (from", shared: true},
		{settings: conf.CloudStorage{KeyFile: site}, env: mine, want: "mine (from", shared: true},
		{settings: conf.CloudStorage{KeyFile: site}, gcloud: dir, want: "site (from", shared: true},
		{env: file("bom", "\ufeff"+accountKey("bom")), want: "bom (from", shared: true},
		{env: file("wide", wide), want: "wide (from", shared: true},
		{gcloud: dir, want: "the login in"},
		{want: "there are no Google credentials here"},
		{settings: conf.CloudStorage{ComputeEngine: true}, gcloud: dir, want: "not on Google Cloud"},
		{settings: conf.CloudStorage{ForeignLogin: "a provider"}, gcloud: dir, want: "logs in with a provider"},
		{env: dir + "/absent", gcloud: dir, want: "cannot read the key file"},
		{env: file("cut", accountKey("cut")[:76]), want: "is not a whole JSON file"},
		{env: accountKey("pasted"), want: "holds a key, and not a path"},
	} {
		t.Setenv(KeyVariable, c.env)
		t.Setenv(emulatorVariable, "")
		t.Setenv("CLOUDSDK_CONFIG", c.gcloud+"/.")
		job := hadoopauth.Credentials{}.Clone()
		if c.job != "" {
			job.Secrets[keyAlias] = []byte(c.job)
		}
		login, err := findLogin(t.Context(), c.settings, job, func() bool { return false })
		stores := Stores{hadoop: &conf.Hadoop{}, gcs: &gcsClient{login: login, reached: map[string]bool{"b": true}}}
		said := fmt.Sprint(login.who, err, stores.ShareKey(job, true))
		if !strings.Contains(said, c.want) || strings.Contains(said, "SECRET") || errors.Is(err, fs.ErrNotExist) || (len(job.Secrets) > 0) != c.shared {
			t.Errorf("%+v: %s, with %d secrets for the job", c, said, len(job.Secrets))
		}
	}
}
