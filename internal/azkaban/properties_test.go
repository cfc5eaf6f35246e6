package azkaban

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"pgregory.net/rapid"

	"tony/conf"
)

// stored escapes text as java.util.Properties does, and then some.
func stored(text string) string {
	var out strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		switch {
		case unit < ' ' || unit > '~':
			fmt.Fprintf(&out, `\u%04X`, unit)
		case strings.ContainsRune(`\ =:#!<`, rune(unit)):
			fmt.Fprintf(&out, `\%c`, unit)
		default:
			out.WriteByte(byte(unit))
		}
	}
	return out.String()
}

func TestWhatIsStoredIsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.MapOf(rapid.String(), rapid.String()).Draw(t, "properties")
		separator := rapid.SampledFrom([]string{"=", ":", " = ", "\t:\f", "=\\\n  "}).Draw(t, "separator")
		end := rapid.SampledFrom([]string{"\n", "\r\n", "\r", "\n\n# a\\\n"}).Draw(t, "end")
		text := ""
		for _, name := range Properties(want).names() {
			text += stored(name) + separator + stored(want[name]) + end
		}
		if got, err := parseProperties([]byte(text)); err != nil || !maps.Equal(got, want) {
			t.Fatalf("%q gives %q, %v", text, got, err)
		}
	})
}

func TestAFileSavedAnotherWayMeansTheSame(t *testing.T) {
	for name, text := range map[string]string{
		"as Azkaban writes it":        `a=caf\u00E9 au lait`,
		"UTF-8 that Azkaban has read": `\u00EF\u00BB\u00BFa=caf\u00C3\u00A9 au lait`,
		"UTF-8, with a mark and CRLF": "\ufeffa = café \\\r\n   au lait\r\n",
		"Latin-1":                     "a:caf\xe9 au lait",
		"no-break spaces":             "\u00a0a\u00a0= café au lait",
		"UTF-16":                      "\xff\xfea\x00 \x00c\x00a\x00f\x00\xe9\x00 \x00a\x00u\x00 \x00l\x00a\x00i\x00t\x00",
	} {
		if got, err := parseProperties([]byte(text)); err != nil || !maps.Equal(got.AsTyped(), Properties{"a": "café au lait"}) {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestAMalformedFileIsRefusedWithoutItsValues(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job")
	for text, want := range map[string]string{
		"a=1\\\n2\npassword=hunter2\\u12": `line 3: "password" has \u without`,
		`a\uzzzz=hunter2`:                 `line 1: a name has \u without`,
		"PK\x03\x04\x00hunter2":           "line 1 is not text",
		strings.Repeat("a", 16<<20+1):     "larger than 16 MiB",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := ReadProperties(path); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestOutputIsJSONInASCII(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), "output"), Properties{"a": `/é/😀/"`}
	if err := WriteOutput(path, want); err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(path)
	var got Properties
	if err := json.Unmarshal(data, &got); err != nil || !maps.Equal(got, want) || utf8.RuneCount(data) != len(data) {
		t.Errorf("%s: %v", data, err)
	}
}

func FuzzProperties(f *testing.F) {
	f.Add([]byte("executes='a b'\ntask_params=--x \\\n  \"y\"\nworker_env.A:\\uD83D\\uDE00\nmain.args -conf a\\=b\nazkaban.job.id=\\u00e9,$"))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := parseProperties(data)
		if err != nil {
			return
		}
		text := ""
		for name, value := range p {
			text += stored(name) + "=" + stored(value) + "\n"
		}
		if again, err := parseProperties([]byte(text)); err != nil || !maps.Equal(again, p) {
			t.Errorf("%q is read back as %q, %v", p, again, err)
		}
		p = p.AsTyped()
		delete(p, "classpath") // these would have the test read this machine's files
		delete(p, "global.classpaths")
		_, _ = p.Arguments()
		_, _, _ = p.Request(conf.Request{})
	})
}
