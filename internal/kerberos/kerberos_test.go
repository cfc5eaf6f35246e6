package kerberos

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"pgregory.net/rapid"
)

func writeFiles(t *testing.T, pairs ...string) string {
	dir := t.TempDir()
	for pair := range slices.Chunk(pairs, 2) {
		path := filepath.Join(dir, pair[0])
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(pair[1], "$DIR", dir)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// It has the habits of Red Hat's, Debian's and FreeIPA's files.
const distributed = `# comment
includedir $DIR/conf.d/
includedir /no/such/folder/
include $DIR/more.conf
module some.so:residual

[logging]
    default = FILE:/var/log/krb5libs.log

[libdefaults]
    dns_canonicalize_hostname = fallback
    qualify_shortname = ""
    default_realm = LOSER.TEST
    dns_lookup_kdc = False
    ticket_lifetime = 24h
    default_ccache_name = KEYRING:persistent:%{uid}
    clockskew = 10m
    v4_name_convert = {
        host = {
            rcmd = host
        }
    }

[realms]
    A.TEST = {
        kdc = one.a.test ; the first
        kdc = [::1]:750
        auth_to_local = RULE:[2:$1](^.*{x}$)s/=//
        auth_to_local_names = {
            kdc = nobody
        }
    }*
    B.TEST =
    {
        kdc = b.test
    }

[domain_realm]
    .A.test = A.TEST
`

func TestAConfigurationIsReadAsDistributionsShipIt(t *testing.T) {
	for name, text := range map[string]string{
		"plain": distributed, "CRLF": strings.ReplaceAll(distributed, "\n", "\r\n"), "BOM": "\xef\xbb\xbf" + distributed[len("# comment\n"):], "Latin-1": "# caf\xe9\n" + distributed,
	} {
		dir := writeFiles(t, "krb5.conf", text, "more.conf", "[realms]\nA.TEST = {\nkdc = zero.a.test\n}\n",
			"conf.d/crypto-policies", "[libdefaults]\npermitted_enctypes = aes256-cts-hmac-sha1-96 camellia256-cts-cmac\n",
			"conf.d/realm.conf", "[libdefaults]\ndefault_realm = A.TEST\n", "conf.d/a.conf.rpmsave", "[libdefaults]\ndefault_realm = OLD.TEST\n")
		source := dir + "/absent:" + dir + "/krb5.conf"
		got, err := ReadConfig(source)
		want := Config{
			Source: source, DefaultRealm: "A.TEST", NoDNS: true, ClockSkew: 10 * time.Minute, Enctypes: []int32{18, 17, 20, 19}, Cache: "KEYRING:persistent:%{uid}",
			KDCs:    map[string][]string{"A.TEST": {"zero.a.test:88", "one.a.test:88", "[::1]:750"}, "B.TEST": {"b.test:88"}},
			Domains: map[string]string{".a.test": "A.TEST"},
		}
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v %s", name, err, diff)
		}
	}
}

func TestABrokenConfigurationIsRefused(t *testing.T) {
	dir := writeFiles(t, "loop", "include $DIR/loop\n", "bad", "[libdefaults]\n\nnonsense\n")
	for name, want := range map[string]string{"loop": "includes itself", "bad": "bad, line 3", "absent": "does not exist"} {
		if _, err := ReadConfig(dir + "/" + name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestOldCiphersFollowTheConfiguration(t *testing.T) {
	for list, want := range map[string]string{"": "[16 23]", "DEFAULT -rc4": "[16]", "aes, +arcfour-hmac": "[23]", "aes": "[]"} {
		if got := fmt.Sprint(permitted(list)[4:]); got != want {
			t.Errorf("%q allows %s", list, got)
		}
	}
}

func TestTheUsualFileServesWhereOnlyTheConfigurationNamesAKeyring(t *testing.T) {
	t.Setenv("KRB5CCNAME", "")
	name, config := fmt.Sprint("krb5cc_", os.Getuid()), Config{Cache: "KEYRING:persistent:%{uid}"}
	if _, err := cachePath(config, t.TempDir()); err == nil || !strings.Contains(err.Error(), fmt.Sprint("KEYRING:persistent:", os.Getuid())) {
		t.Error(err)
	}
	dir := writeFiles(t, name, "")
	if path, err := cachePath(config, dir); path != dir+"/"+name {
		t.Error(path, err)
	}
}

func TestADamagedKeytabIsAnErrorThatQuotesNoKey(t *testing.T) {
	keys := keytab.New()
	if err := keys.AddEntry("alice", "A.TEST", "password", time.Now(), 1, 18); err != nil {
		t.Fatal(err)
	}
	whole, _ := keys.Marshal()
	for cut := range len(whole) {
		if _, err := (Keytab{Path: "k", Data: whole[:cut]}).keys(); err == nil || err.Error() != "k is not a keytab, or holds no key; check it with klist -k" {
			t.Fatalf("cut at %d: %v", cut, err)
		}
	}
}

func pair(id int32, seals bool) (ours *Context, fromServer func([]byte) []byte) {
	cipher, _ := crypto.GetEtype(id)
	key := []byte(rand.Text() + rand.Text())[:map[int32]int{17: 16, 18: 32, 19: 16, 20: 32}[id]]
	theirs := &Context{Seals: seals, cipher: cipher, key: key, sent: 7}
	return &Context{Seals: seals, cipher: cipher, key: key}, func(message []byte) []byte {
		token, _ := theirs.wrap(message, fromAcceptor, keyusage.GSSAPI_ACCEPTOR_SEAL)
		return token
	}
}

func TestOnlyTheServersNextMessageUnwraps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ours, fromServer := pair(rapid.Int32Range(17, 20).Draw(t, "cipher"), rapid.Bool().Draw(t, "seals"))
		message := rapid.SliceOfN(rapid.Byte(), 1, 100).Draw(t, "message")
		first, second, third := fromServer(message), fromServer(message), fromServer(message)
		if got, err := ours.Unwrap(first); !bytes.Equal(got, message) {
			t.Fatal(got, err)
		}
		own, _ := ours.Wrap(message)
		flipped := slices.Clone(second)
		flipped[rapid.IntRange(8, len(second)-1).Draw(t, "at")] ^= rapid.ByteRange(1, 255).Draw(t, "flip")
		for name, token := range map[string][]byte{"replayed": first, "early": third, "reflected": own, "changed": flipped, "cut": second[:rapid.IntRange(0, len(second)-1).Draw(t, "cut")]} {
			if _, err := ours.Unwrap(token); err == nil {
				t.Fatalf("a %s message passed", name)
			}
		}
		// Some servers rotate the body.
		by := rapid.IntRange(0, 12).Draw(t, "rotation")
		rotated := slices.Concat(second[:7], []byte{byte(by)}, second[8:headerSize], second[len(second)-by:], second[headerSize:len(second)-by])
		if got, err := ours.Unwrap(rotated); !bytes.Equal(got, message) {
			t.Fatal(got, err)
		}
	})
}

func TestPrivacyTakesNoMessageThatIsOnlySigned(t *testing.T) {
	ours, fromServer := pair(18, false)
	ours.Seals = true
	if _, err := ours.Unwrap(fromServer([]byte("x"))); err == nil {
		t.Error("it passed")
	}
}

func FuzzUnwrap(f *testing.F) {
	for _, seals := range []bool{false, true} {
		_, fromServer := pair(18, seals)
		f.Add(fromServer([]byte("under another key")), uint8(1), seals)
	}
	f.Fuzz(func(t *testing.T, token []byte, cipher uint8, seals bool) {
		ours, _ := pair(17+int32(cipher%4), seals)
		if _, err := ours.Unwrap(token); err == nil {
			t.Fatal("a forgery passed")
		}
	})
}

func FuzzProfile(f *testing.F) {
	f.Add(distributed[strings.Index(distributed, "[logging]"):])
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "include") {
			return // it would read this machine's files
		}
		p := &profile{values: map[string][]string{}}
		if p.addText(text, "file") == nil && len(p.config("file").forLibrary().LibDefaults.DefaultTGSEnctypeIDs) < 4 {
			t.Fatal("AES is not allowed")
		}
	})
}
