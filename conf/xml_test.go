package conf

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// document writes KEY=VALUE pairs as XML. A key that ends in ! is final.
func document(pairs ...string) string {
	var properties []Property
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		key, final := strings.CutSuffix(key, "!")
		properties = append(properties, Property{Name: key, Value: value, Final: final})
	}
	return string(MarshalXML(properties))
}

func read(t *testing.T, documents ...string) *Config {
	t.Helper()
	c := &Config{}
	for _, content := range documents {
		if err := c.AddFile(write(t, t.TempDir(), "site.xml", content)); err != nil {
			t.Fatal(err)
		}
	}
	return c
}

func wantValue(t *testing.T, c *Config, key, want string) {
	t.Helper()
	if got, err := c.Get(key); got != want || err != nil {
		t.Errorf("%s = %q, %v; want %q", key, got, err, want)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}

func TestAFileSavedAnotherWayReadsTheSame(t *testing.T) {
	const body = "<configuration>\n<property><name>k</name><value>café</value></property>\n</configuration>\n"
	declared := func(name string) string { return fmt.Sprintf("<?xml version=\"1.0\" encoding=%q?>\n", name) + body }
	encode := func(e encoding.Encoding, text string) string {
		encoded, err := e.NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	for name, content := range map[string]string{
		"plain":                 body,
		"BOM":                   "\ufeff" + declared("UTF-8"),
		"CRLF":                  strings.ReplaceAll(declared("utf-8"), "\n", "\r\n"),
		"blank lines first":     "\n  \n" + declared("UTF-8"),
		"XML 1.1":               `<?xml version="1.1"?>` + body,
		"style sheet":           `<?xml version="1.0"?><?xml-stylesheet type="text/xsl" href="c.xsl"?>` + body,
		"Latin-1":               encode(charmap.ISO8859_1, declared("ISO-8859-1")),
		"Latin-1, undeclared":   encode(charmap.ISO8859_1, declared("UTF-8")),
		"UTF-16":                encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), declared("UTF-16")),
		"UTF-16, big, no BOM":   encode(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), declared("UTF-16")),
		"UTF-8 declared UTF-16": declared("UTF-16"),
		"capitals":              "<Configuration><Property><Name>k</Name><VALUE>café</VALUE></Property></Configuration>",
		"blanks round the name": strings.Replace(body, "<name>k<", "<name>\n  k\n<", 1),
		"attributes":            `<configuration><property name="k" value="café"/></configuration>`,
		"CDATA and comment":     strings.Replace(body, "café", "<![CDATA[caf]]><!-- x -->&#233;", 1),
		"entity":                `<!DOCTYPE configuration [<!ENTITY word "café">]>` + strings.Replace(body, "café", "&word;", 1),
		"nested":                "<configuration>" + body + "</configuration>",
	} {
		t.Run(name, func(t *testing.T) { wantValue(t, read(t, content), "k", "café") })
	}
	wantValue(t, read(t, encode(japanese.ShiftJIS, strings.Replace(declared("Shift_JIS"), "café", "学習", 1))), "k", "学習")
}

func TestLaterFilesWinExceptOverFinalAndWhenEmpty(t *testing.T) {
	c := read(t, document("a=1", "b!=1", "c=1", "d!="), document("a=2", "b=2", "c=", "d=2"))
	for key, want := range map[string]string{"a": "2", "b": "1", "c": "1", "d": ""} {
		wantValue(t, c, key, want)
	}
	c.Set(Property{Name: "b", Value: "flag"})
	wantValue(t, c, "b", "flag")
}

func TestSubstitution(t *testing.T) {
	t.Setenv("SET", "yes")
	t.Setenv("EMPTY", "")
	t.Setenv("HOME", "/home/ada")
	c := read(t, document("host=rm", "id=2", "host.2=second", "self=x${self}", "ping=${pong}", "pong=${ping}"))
	for text, want := range map[string]string{
		"${host}:8032":              "rm:8032",
		"${host.${id}}":             "second",
		"${env.SET} ${user.home}":   "yes /home/ada",
		"${env.UNSET:-d}":           "d",
		"${env.EMPTY:-d}":           "d",
		"[${env.EMPTY-d}]":          "[]",
		"${env.UNSET-a-b}":          "a-b",
		"${host} ${HOME} ${host}":   "rm ${HOME} ${host}",
		"${env.UNSET} $host ${a b}": "${env.UNSET} $host ${a b}",
		"${self}":                   "${self}",
	} {
		c.Set(Property{Name: "k", Value: text})
		wantValue(t, c, "k", want)
	}
	_, err := c.Get("ping")
	wantError(t, err, "ping", "20 steps")
}

func TestXInclude(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "parts/a b.xml", `<configuration><xi:include href="deeper.xml"/><property name="a" value="included"/></configuration>`)
	write(t, dir, "parts/deeper.xml", `<property><name>deep</name><value>1</value></property>`)
	var c Config
	err := c.AddFile(write(t, dir, "site.xml", `<configuration xmlns:xi="http://www.w3.org/2001/XInclude">
		<property name="a" value="before"/>
		<xi:include href="parts/a b.xml"><xi:fallback><property name="unused" value="1"/></xi:fallback></xi:include>
		<xi:include href="absent.xml"><xi:fallback><property name="fallback" value="1"/></xi:fallback></xi:include>
	</configuration>`))
	if err != nil {
		t.Fatal(err)
	}
	for key, want := range map[string]string{"a": "included", "deep": "1", "unused": "", "fallback": "1"} {
		wantValue(t, &c, key, want)
	}
}

func TestBadFilesAreRefusedAndChangeNothing(t *testing.T) {
	const good = `<property name="k" value="v"/>`
	for content, want := range map[string]string{
		"<?xml version=\"1.0\"?>\n<configuration>" + good + "\n<property></configuration>": "site.xml, line 3",
		"<configuration>" + good + "<value>a && b</value></configuration>":                 "&amp;",
		"<configuration>" + good: "unexpected EOF",
		"":                       "not a Hadoop configuration file",
		"k=v":                    "not a Hadoop configuration file",
		"<project/>":             "not a Hadoop configuration file",
		`<?xml version="1.0" encoding="klingon"?><configuration/>`:                   "KLINGON",
		"<configuration>" + good + `<xi:include href="absent.xml"/></configuration>`: `"absent.xml"`,
		`<configuration><xi:include href="site.xml"/></configuration>`:               "includes itself",
		"<configuration>" + strings.Repeat("<a>", 100):                               "nested",
		"<configuration>" + strings.Repeat(" ", MaxXMLBytes):                         "16 MiB",
	} {
		var c Config
		wantError(t, c.AddFile(write(t, t.TempDir(), "site.xml", content)), "site.xml", want)
		wantValue(t, &c, "k", "")
	}
}

func TestAnyTextSurvivesWritingAndReading(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := Property{
			Name:  rapid.StringMatching(`[\pL.<>&'"]+`).Draw(t, "name"),
			Value: rapid.StringMatching(`[\pL\pN\pP\pS \t\r\n]*`).Draw(t, "value"),
			Final: rapid.Bool().Draw(t, "final"),
		}
		var p xmlParser
		if err := p.parse(MarshalXML([]Property{want}), "", 0); err != nil || len(p.properties) != 1 || p.properties[0] != want {
			t.Fatalf("got %q, %v", p.properties[0].Value, err)
		}
	})
}

func TestACutOffFileIsNeverAccepted(t *testing.T) {
	whole := strings.TrimSpace(document("a=1", "b=2"))
	for n := range len(whole) {
		var p xmlParser
		if p.parse([]byte(whole[:n]), "", 0) == nil {
			t.Fatalf("accepted %q", whole[:n])
		}
	}
}
