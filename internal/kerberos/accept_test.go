package kerberos

import (
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
	"pgregory.net/rapid"
)

// webServer also gives a way to play the KDC, which issues alice@FAR tickets, and her browser, which states a realm.
func webServer(t testing.TB) (*Acceptor, func(service, stated string, end time.Time) []byte) {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	keys, path := keytab.New(), t.TempDir()+"/keytab"
	for _, name := range []string{"HTTP/h", "tony/h"} {
		must(keys.AddEntry(name, "HOME", name, time.Now(), 1, etypeID.AES128_CTS_HMAC_SHA1_96))
	}
	data, err := keys.Marshal()
	must(err)
	must(os.WriteFile(path, data, 0o600))
	acceptor, err := NewAcceptor(path)
	must(err)
	return acceptor, func(service, stated string, end time.Time) []byte {
		name := func(text string) types.PrincipalName { return types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, text) }
		start := time.Now().Add(-2 * time.Hour).UTC()
		ticket, key, err := messages.NewTicket(name("alice"), "FAR", name(service), "HOME", types.NewKrbFlags(), keys, etypeID.AES128_CTS_HMAC_SHA1_96, 1, start, start, end.UTC(), end.UTC())
		must(err)
		first, err := spnego.NewNegTokenInitKRB5(client.NewWithPassword("alice", stated, "", config.New()), ticket, key)
		must(err)
		token, err := (&spnego.SPNEGOToken{Init: true, NegTokenInit: first}).Marshal()
		must(err)
		return token
	}
}

var loopback = netip.MustParseAddr("127.0.0.1")

func TestATokenProvesOnceWhatItsTicketSays(t *testing.T) {
	acceptor, token := webServer(t)
	later := time.Now().Add(time.Hour)
	good := token("HTTP/h", "FAR", later)
	for i, c := range []struct {
		token []byte
		want  string
	}{
		{good, "alice@FAR"},
		{good, "used before"},
		{token("HTTP/h", "HOME", later), "alice@FAR"},
		{token("tony/h", "FAR", later), "not good here"},
		{token("HTTP/h", "FAR", time.Now().Add(-time.Hour)), "KRB_AP_ERR_TKT_EXPIRED"},
		{[]byte("NTLMSSP\x00"), "no Kerberos ticket"},
		{nil, "no Kerberos ticket"},
	} {
		got, _, err := acceptor.Accept(c.token, loopback)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%d: %s", i, got)
		}
	}
}

func provesNoOneElse(t interface{ Fatal(...any) }, acceptor *Acceptor, token []byte) {
	if principal, _, err := acceptor.Accept(token, loopback); err == nil && principal != "alice@FAR" {
		t.Fatal(principal)
	}
}

func TestAChangedTokenProvesNoOneElse(t *testing.T) {
	acceptor, token := webServer(t)
	rapid.Check(t, func(t *rapid.T) {
		changed := token("HTTP/h", "FAR", time.Now().Add(time.Hour))
		changed[rapid.IntRange(0, 1000).Draw(t, "at")%len(changed)] = rapid.Byte().Draw(t, "byte")
		provesNoOneElse(t, acceptor, changed)
	})
}

func FuzzAccept(f *testing.F) {
	acceptor, token := webServer(f)
	f.Add(token("HTTP/h", "FAR", time.Now().Add(time.Hour)))
	f.Fuzz(func(t *testing.T, data []byte) { provesNoOneElse(t, acceptor, data) })
}
