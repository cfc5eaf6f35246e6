package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"tony/conf"
	"tony/internal/bounded"
	"tony/internal/hadoopauth"
)

// KeyVariable names a file of Google credentials.
const KeyVariable = "GOOGLE_APPLICATION_CREDENTIALS"

const (
	emulatorVariable = "STORAGE_EMULATOR_HOST"
	metadataVariable = "GCE_METADATA_HOST"
	// keyAlias names a service account's key among the secrets of a job's credentials.
	keyAlias     = "tony.gcs.key"
	storageScope = "https://www.googleapis.com/auth/devstorage.read_write"
	maxKeyBytes  = 1 << 20
)

// gcsLogin is who calls Cloud Storage.
type gcsLogin struct {
	// tokens is nil for a caller without credentials.
	tokens oauth2.TokenSource
	// who names the credentials, for messages.
	who string
	// key is set for a service account's file, which alone may go with a job.
	key []byte
	// personal is set for any other file.
	personal bool
}

// findLogin calls no server. ctx carries the HTTP client that will fetch tokens.
func findLogin(ctx context.Context, settings conf.CloudStorage, job hadoopauth.Credentials, onCompute func() bool) (gcsLogin, error) {
	anonymous := gcsLogin{who: "a caller without credentials"}
	switch {
	case settings.Anonymous:
		return anonymous, nil
	case job.Secrets[keyAlias] != nil:
		return loginWithKey(ctx, job.Secrets[keyAlias], "the job's credentials")
	case os.Getenv(KeyVariable) != "":
		return loginWithFile(ctx, os.Getenv(KeyVariable), "$"+KeyVariable)
	case settings.ForeignLogin != "":
		return gcsLogin{}, fmt.Errorf("core-site.xml logs in with %s, which tony cannot; set %s to a service account's JSON key", settings.ForeignLogin, KeyVariable)
	case settings.KeyFile != "":
		return loginWithFile(ctx, settings.KeyFile, "core-site.xml")
	case settings.RootURL == "" && os.Getenv(emulatorVariable) != "":
		return anonymous, nil
	}
	if !settings.ComputeEngine {
		login, err := loginWithFile(ctx, gcloudFile(), "gcloud")
		// A container's HOME may be anyone's.
		if !errors.Is(err, errNoKeyFile) {
			return login, err
		}
	}
	switch {
	case onCompute():
		return gcsLogin{tokens: google.ComputeTokenSource(""), who: "this machine's service account"}, nil
	case settings.ComputeEngine:
		return gcsLogin{}, fmt.Errorf("fs.gs.auth.type is COMPUTE_ENGINE, and this machine is not on Google Cloud; set %s to a service account's JSON key", KeyVariable)
	}
	return gcsLogin{}, fmt.Errorf("there are no Google credentials here; set %s to a service account's JSON key, or run gcloud auth application-default login", KeyVariable)
}

func gcloudFile() string {
	dir := os.Getenv("CLOUDSDK_CONFIG")
	if dir == "" {
		dir = filepath.Join("/", os.Getenv("HOME"), ".config", "gcloud")
	}
	return filepath.Join(dir, "application_default_credentials.json")
}

// onComputeEngine asks the firmware. Google's libraries probe the network, which elsewhere can take many seconds.
func onComputeEngine() bool {
	product, _ := os.ReadFile("/sys/class/dmi/id/product_name")
	return os.Getenv(metadataVariable) != "" || strings.HasPrefix(string(product), "Google")
}

// errNoKeyFile must not match [fs.ErrNotExist], which would say that an object is missing.
var errNoKeyFile = errors.New("cannot read the key file")

func loginWithFile(ctx context.Context, path, namedBy string) (gcsLogin, error) {
	if strings.ContainsAny(path, "{\n") { // it must not be repeated in a message
		return gcsLogin{}, fmt.Errorf("%s holds a key, and not a path; save the key in a file, and name that", namedBy)
	}
	data, err := bounded.ReadFile(path, maxKeyBytes)
	if err != nil {
		return gcsLogin{}, fmt.Errorf("%w %s, from %s: %s; point %s at a JSON key that you can read", errNoKeyFile, path, namedBy, Cause(err).Error(), KeyVariable)
	}
	return loginWithKey(ctx, data, path)
}

func loginWithKey(ctx context.Context, data []byte, source string) (gcsLogin, error) {
	var key struct {
		Type  google.CredentialsType `json:"type"`
		Email string                 `json:"client_email"`
	}
	kinds := []google.CredentialsType{google.ServiceAccount, google.AuthorizedUser, google.ExternalAccount, google.ExternalAccountAuthorizedUser, google.ImpersonatedServiceAccount}
	// A parser's own words might quote the key.
	data, err := conf.DecodeText(data)
	if err != nil || json.Unmarshal(data, &key) != nil || !slices.Contains(kinds, key.Type) {
		return gcsLogin{}, fmt.Errorf("%s is not a whole JSON file of Google credentials; make one with gcloud iam service-accounts keys create", source)
	}
	scope := "https://www.googleapis.com/auth/cloud-platform" // an exchange of tokens needs this one
	if key.Type == google.ServiceAccount {
		scope = storageScope
	}
	credentials, err := google.CredentialsFromJSONWithType(ctx, data, key.Type, scope)
	if err != nil {
		return gcsLogin{}, fmt.Errorf("cannot use the credentials in %s: %w", source, err)
	}
	if key.Type != google.ServiceAccount {
		return gcsLogin{tokens: credentials.TokenSource, who: "the login in " + source, personal: true}, nil
	}
	return gcsLogin{tokens: credentials.TokenSource, who: fmt.Sprintf("%s (from %s)", key.Email, source), key: data}, nil
}

// ShareKey adds the service account's key to a job's credentials, if a bucket has been reached with
// one. The note says whose rights the job will have, unless that is plain.
func (s *Stores) ShareKey(job hadoopauth.Credentials, allowed bool) (note string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch delete(job.Secrets, keyAlias); {
	case s.gcs == nil || len(s.gcs.reached) == 0 || s.hadoop == nil || !allowed:
	case s.gcs.login.key != nil:
		job.Secrets[keyAlias] = s.gcs.login.key
		return "the job has the key of " + s.gcs.login.who + ", for gs://"
	case s.gcs.login.personal:
		return s.gcs.login.who + " stays on this machine, so the job reaches gs:// with the nodes' own credentials"
	}
	return ""
}

// KeyTexts returns the secret parts of the key in a job's credentials, as they might be printed.
func KeyTexts(job hadoopauth.Credentials) (texts []string) {
	var key struct {
		Private string `json:"private_key"`
	}
	_ = json.Unmarshal(job.Secrets[keyAlias], &key) // most jobs have none
	return slices.DeleteFunc(strings.Split(key.Private, "\n"), func(line string) bool { return line == "" || strings.HasPrefix(line, "-----") })
}

// deniedError matches [fs.ErrPermission], and says more than it does.
type deniedError struct{ text string }

func (e deniedError) Error() string      { return e.text }
func (deniedError) Is(target error) bool { return target == fs.ErrPermission }
