package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tony/conf"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
)

// These tests put faults in an order. The protocol itself meets an emulator and Google's connector in e2e.

// scripted answers each call with the next step, and expects a call for each.
func scripted(t *testing.T, steps ...http.HandlerFunc) Path {
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		steps[min(int(calls.Add(1)), len(steps))-1](w, r)
	}))
	t.Cleanup(func() {
		if server.Close(); int(calls.Load()) != len(steps) {
			t.Errorf("%d calls for %d steps", calls.Load(), len(steps))
		}
	})
	client, err := newGCSClient(t.Context(), conf.CloudStorage{RootURL: server.URL, Anonymous: true}, hadoopauth.Credentials{}, ipc.Scripted)
	if err != nil {
		t.Fatal(err)
	}
	return Path{gcsStore{client, "b"}, "gs://b", "/f"}
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func answer(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func againstPolicy(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusPreconditionFailed)
	fmt.Fprint(w, `{"error": {"message": "needs a key", "errors": [{"reason": "orgPolicyConstraintFailed"}]}}`)
}

func stored(content string, generation int64) http.HandlerFunc {
	var sum checksum
	sum.add([]byte(content))
	data, _ := json.Marshal(object{Name: "f", Size: int64(len(content)), Generation: generation, CRC32C: sum.String()})
	return answer(string(data))
}

// serves sends at most limit bytes of the range that is asked for.
func serves(content string, generation string, limit int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("generation") != generation {
			http.NotFound(w, r)
			return
		}
		whole := httptest.NewRecorder()
		http.ServeContent(whole, r, "", time.Time{}, strings.NewReader(content))
		w.Header().Set("Content-Length", fmt.Sprint(whole.Body.Len()))
		w.WriteHeader(whole.Code)
		_, _ = w.Write(whole.Body.Next(limit))
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("error %v, want %q", err, text)
	}
}

func TestAReadOutlastsFaultsAndNeverGivesWrongBytes(t *testing.T) {
	const text = "abcdef"
	for name, c := range map[string]struct {
		steps   []http.HandlerFunc
		failure string
	}{
		"busy":            {steps: []http.HandlerFunc{status(429), status(503), stored(text, 1), status(500), serves(text, "1", 9)}},
		"cut off":         {steps: []http.HandlerFunc{stored(text, 1), serves(text, "1", 2), hangUp, serves(text, "1", 9)}},
		"ranges ignored":  {steps: []http.HandlerFunc{stored(text, 1), serves(text, "1", 2), answer(text)}},
		"replaced before": {steps: []http.HandlerFunc{stored("abc", 1), serves(text, "2", 9), stored(text, 2), serves(text, "2", 9)}},
		"replaced during": {[]http.HandlerFunc{stored(text, 1), serves(text, "1", 2), serves("ABCDEF", "2", 9)}, "replaced or deleted"},
		"damaged":         {[]http.HandlerFunc{stored(text, 1), serves("abcdeX", "1", 9)}, "checksum"},
		"transcoded":      {[]http.HandlerFunc{answer(`{"name": "f", "contentEncoding": "gzip"}`)}, "Content-Encoding"},
		"redirected":      {[]http.HandlerFunc{status(308)}, "redirects"},
		"not the service": {[]http.HandlerFunc{answer("<html>")}, "does not answer as Cloud Storage does"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			data, err := fs.ReadFile(scripted(t, c.steps...), ".")
			if wantError(t, err, c.failure); err == nil && string(data) != text {
				t.Errorf("read %q", data)
			}
		})
	}
}

func TestAWriteIsJudgedByWhatWasStored(t *testing.T) {
	for name, c := range map[string]struct {
		steps   []http.HandlerFunc
		failure string
	}{
		"its answer was lost": {steps: []http.HandlerFunc{hangUp, status(412), stored("mine", 1)}},
		"another was quicker": {[]http.HandlerFunc{hangUp, status(412), stored("ours", 1)}, "already exists"},
		"denied":              {[]http.HandlerFunc{status(403)}, "is denied"},
		"against a policy":    {[]http.HandlerFunc{againstPolicy}, "policy forbids this (Cloud Storage answered 412: needs a key)"},
		"damaged":             {[]http.HandlerFunc{stored("mime", 1), status(204)}, "checksum"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantError(t, scripted(t, c.steps...).WriteFile([]byte("mine"), 0o600), c.failure)
		})
	}
}

func TestAnUploadGoesOnFromWhatTheServiceKept(t *testing.T) {
	content, kept := make([]byte, chunkBytes+1000), []byte{}
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	keeps := func(limit int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			var from int
			_, _ = fmt.Sscanf(r.Header.Get("Content-Range"), "bytes %d-", &from)
			data, _ := io.ReadAll(r.Body)
			if kept = append(kept[:from], data[:min(limit, len(data))]...); len(kept) == len(content) {
				stored(string(kept), 1)(w, r)
				return
			}
			w.Header().Set("Range", fmt.Sprint("bytes=0-", len(kept)-1))
			w.WriteHeader(http.StatusPermanentRedirect)
		}
	}
	begins := func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Location", "/session") }
	file := scripted(t, begins, keeps(1<<20), keeps(1<<20), keeps(chunkBytes))
	if err := file.WriteFile(content, 0o600); err != nil || !bytes.Equal(kept, content) {
		t.Errorf("%d of %d bytes: %v", len(kept), len(content), err)
	}
}

func TestACallGivesUpWhenItsPatienceEnds(t *testing.T) {
	silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for failure, step := range map[string]http.HandlerFunc{"nothing moved": silent, "try again in a while": status(503), "cannot reach Cloud Storage": hangUp} {
		file := scripted(t, step)
		g := file.Store.(gcsStore)
		if g.patience = (ipc.Patience{}); failure == "nothing moved" {
			g.stall = 200 * time.Millisecond
		}
		_, err := file.Stat()
		if wantError(t, err, failure); errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%v passes for an end, or for a missing file", err)
		}
	}
}

func TestAListingGoesOnPastEmptyPages(t *testing.T) {
	entries, err := scripted(t,
		answer(`{"items": [{"name": "f/"}, {"name": "f/b", "size": "7"}], "prefixes": ["f//", "f/../"], "nextPageToken": "1"}`),
		answer(`{"nextPageToken": "2"}`),
		answer(`{"items": [{"name": "f/a/"}], "prefixes": ["f/a/", "f/b/"]}`),
	).ReadDir(".")
	if got := fmt.Sprint(entries); err != nil || got != "[d a/ - b d b/]" {
		t.Error(got, err)
	}
}

func TestALogGathersSyncsThatComeTooSoon(t *testing.T) {
	log := scripted(t, stored("x", 1), stored(strings.Repeat("x", 100), 2)).Log(0o600, Local(t.TempDir()))
	for range 100 {
		_, _ = log.Write([]byte("x"))
		wantError(t, log.Sync(), "")
		log.(*bucketLog).notBefore = time.Now().Add(time.Hour) // however slow this machine is
	}
	wantError(t, log.Close(), "")
}

func TestEveryReservedCharacterOfANameIsEscaped(t *testing.T) {
	file := scripted(t, func(w http.ResponseWriter, r *http.Request) {
		if want := "/storage/v1/b/b/o/f%2Fday%3D1%3A2%2Ftorch%2Bcu%20%26%40%24?"; !strings.HasPrefix(r.RequestURI, want) {
			t.Errorf("asked for %s, want %s", r.RequestURI, want)
		}
		stored("", 1)(w, r)
	})
	_, err := file.Join("day=1:2/torch+cu &@$").Stat()
	wantError(t, err, "")
}

func TestARenameComparesFilesThatAreListedWithoutChecksums(t *testing.T) {
	lists := func(name string) http.HandlerFunc {
		return answer(`{"items": [{"name": "` + name + `", "size": "4"}]}`)
	}
	for failure, rest := range map[string][]http.HandlerFunc{"": {stored("mine", 1), status(204)}, "already exists": {stored("ours", 1)}} {
		from := scripted(t, append([]http.HandlerFunc{status(404), lists("f/a"), lists("g/a"), stored("mine", 1)}, rest...)...)
		wantError(t, from.RenameTo(from.Join("../g")), failure)
	}
}

func TestWorkOnAFolderStopsAtAFailure(t *testing.T) {
	objects := map[string]object{}
	for i := range 1000 {
		objects[fmt.Sprint(i)] = object{}
	}
	var calls atomic.Int64
	err := eachObject(objects, func(string, object) error {
		calls.Add(1)
		return fs.ErrPermission
	})
	if !errors.Is(err, fs.ErrPermission) || calls.Load() > 2*parallelCalls {
		t.Errorf("%d calls: %v", calls.Load(), err)
	}
}
