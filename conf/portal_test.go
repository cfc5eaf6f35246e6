package conf

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// portalWith reads pairs such as http.port=80 as the site's file, or as flags if they begin with a dash.
func portalWith(t *testing.T, r PortalRequest, pairs string) (Portal, error) {
	var site []Property
	for pair := range strings.FieldsSeq(pairs) {
		key, value, _ := strings.Cut(pair, "=")
		if key, flag := strings.CutPrefix(key, "-"); flag {
			r.Settings = append(r.Settings, Property{Name: "tony." + key, Value: value, Source: "--conf"})
		} else {
			site = append(site, Property{Name: "tony." + key, Value: value})
		}
	}
	dir := t.TempDir()
	t.Setenv("TONY_CONF_DIR", dir)
	if err := os.WriteFile(filepath.Join(dir, siteFile), MarshalXML(site), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadPortal(r)
}

func TestAPortalDeletesOnlyWhereOneWasSetUp(t *testing.T) {
	const tonY = "history.location=/h history.intermediate=/h/i history.finished=/h/f"
	for _, c := range []struct {
		request     PortalRequest
		pairs, want string
	}{
		{PortalRequest{}, "", "true false false "},
		{PortalRequest{}, "history.location=/h", "true true false "},
		{PortalRequest{}, "history.location=/h history.finished=/path/to/tony-history/finished", "true true false "},
		{PortalRequest{}, tonY, "true true true /h/f"},
		{PortalRequest{ReadOnly: true}, tonY, "false false false /h/f"},
		{PortalRequest{Local: true}, tonY + " history.retention-sec=60", "true false false "},
		{PortalRequest{Local: true}, "-history.location=/h", "true true false "},
		{PortalRequest{History: "/x"}, tonY, "false false false "},
		{PortalRequest{History: "/x"}, tonY + " -history.retention-sec=60", "true true true "},
	} {
		p, err := portalWith(t, c.request, c.pairs)
		if got := fmt.Sprint(p.Seals, p.Moves, p.Purges, " ", p.Finished); got != c.want || err != nil {
			t.Errorf("%+v with %s: %q, %v", c.request, c.pairs, got, err)
		}
	}
}

func TestAPersonalPortalIsNotTheSites(t *testing.T) {
	const site = "history.location=hdfs:///h https.keystore.path=/k https.port=443 portal.bind-host=:: keytab.location=/t portal.authentication=spnego"
	for _, r := range []PortalRequest{{Local: true}, {History: "/x"}} {
		p, err := portalWith(t, r, site+" -portal.admins=*")
		if err != nil || p.Location != r.History || p.Plain != "127.0.0.1:19886" || p.TLS+p.Keystore+p.Keytab.Path != "" || p.Authentication != AuthenticationNone || !p.Admins.Everyone {
			t.Errorf("%+v: %+v, %v", r, p, err)
		}
	}
}

func TestAPortalsSettings(t *testing.T) {
	for pairs, want := range map[string]string{
		"":                                 "plain 127.0.0.1:19886, TLS ,",
		"http.port=80":                     "plain 127.0.0.1:80, TLS ,",
		"https.keystore.path=/k":           "plain , TLS 127.0.0.1:19886,",
		"https.port=443":                   "TLS needs tony.https.keystore.path",
		"https.port=disabled":              "both disabled",
		"http.port=eighty":                 "write a port number",
		"portal.authentication=proxy":      "anyone could claim any name",
		"portal.authentication=spnego":     "set tony.portal.spnego.keytab",
		"portal.proxy.addresses=gateway":   "list addresses or ranges",
		"history.retention-sec=-1":         "not negative",
		"history.retention-sec=9999999999": "kept 876000h",
		"history.mover-interval-ms=0":      "above zero",
		"history.retention-secs=5":         "did you mean tony.history.retention-sec?",

		"https.keystore.path=/location/to/tony.jks":               "plain 127.0.0.1:19886, TLS ,",
		"history.finished-dir-timezone=GMT-3:30":                  "zone -0330",
		"history.finished-dir-timezone=Mars/Olympus":              "such as Europe/Paris",
		"https.keystore.path=/k http.port=80 portal.bind-host=::": "plain [::]:80, TLS [::]:19886,",
	} {
		p, err := portalWith(t, PortalRequest{}, pairs)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("plain %s, TLS %s, kept %s, zone %s %s", p.Plain, p.TLS, p.Retention, time.Now().In(p.Zone).Format("-0700"), p.Warnings)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: %s", pairs, got)
		}
	}
}

func TestThePortalsDefaultsStayOutOfJobs(t *testing.T) {
	t.Setenv("TONY_CONF_DIR", t.TempDir())
	if c, err := Layer(nil, Request{SkipJobFile: true}); err != nil || c.has(httpsPortKey) {
		t.Error(httpsPortKey, "is set, or", err)
	}
}
