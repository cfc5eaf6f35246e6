package hadoopauth

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

// The figures are those of the example in section 4 of RFC 2831.
func TestDigestMatchesTheRFC(t *testing.T) {
	const challenge = `realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",qop="auth-int, auth",algorithm=md5-sess,charset=utf-8`
	digest, err := answer(challenge, "chris", "secret", "imap/elwood.innosoft.com", "OA6MHXh6VqTrRk")
	if err != nil {
		t.Fatal(err)
	}
	if got := parseDirectives(string(digest.Response))["response"]; got != "d388dad90d4bbd760a152321f2143af7" {
		t.Errorf("response = %s", got)
	}
	if err := digest.Verify([]byte("rspauth=ea40f60335c427b5527b84dbabcdfffd")); err != nil {
		t.Error(err)
	}
	for _, impostor := range []string{"", "rspauth=ea40f60335c427b5527b84dbabcdfffe"} {
		if digest.Verify([]byte(impostor)) == nil {
			t.Errorf("accepted %q", impostor)
		}
	}
}

func TestProtectionIsNeverDowngraded(t *testing.T) {
	_, err := AnswerChallenge([]byte(`nonce="n",qop="auth-conf"`), Token{}, "/default")
	if err == nil || !strings.Contains(err.Error(), "hadoop.rpc.protection") {
		t.Errorf("got %v", err)
	}
}

func TestLengthsAreHadoopsNotProtobufs(t *testing.T) {
	for n, want := range map[int][]byte{0: {0}, 127: {0x7f}, 128: {0x8f, 0x80}, 256: {0x8e, 1, 0}, 70000: {0x8d, 1, 0x11, 0x70}} {
		if got := appendLength(nil, n); !bytes.Equal(got, want) {
			t.Errorf("%d is % x", n, got)
		}
	}
}

func TestCredentialsRoundTripAndNoPrefixParses(t *testing.T) {
	blob := rapid.SliceOfN(rapid.Byte(), 0, 300)
	token := rapid.Custom(func(t *rapid.T) Token {
		return Token{blob.Draw(t, "id"), blob.Draw(t, "password"), rapid.String().Draw(t, "kind"), rapid.String().Draw(t, "service")}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := Credentials{rapid.MapOf(rapid.String(), token).Draw(t, "tokens"), rapid.MapOf(rapid.String(), blob).Draw(t, "secrets")}
		data := want.Marshal()
		got, err := parseCredentials(data)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
		if _, err := parseCredentials(data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("a cut-off file was accepted")
		}
	})
}

func TestATokenPrintsWithoutItsPassword(t *testing.T) {
	if got := fmt.Sprint(Token{Password: []byte("hush"), Kind: "NMToken", Service: "n:1"}); got != `NMToken token for "n:1"` {
		t.Error(got)
	}
}
