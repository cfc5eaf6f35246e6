package hadoopauth

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"tony/conf"
)

// The figures are those of the example in section 4 of RFC 2831.
func TestDigestMatchesTheRFC(t *testing.T) {
	const challenge = `realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",qop="auth-int, auth",algorithm=md5-sess,charset=utf-8`
	digest, err := answer(challenge, "chris", "secret", "imap/elwood.innosoft.com", "OA6MHXh6VqTrRk", nil)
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
	for _, challenge := range []string{`nonce="n"`, `nonce="n",qop="auth,auth-int"`, `nonce="n",qop="auth-conf",cipher="des,rc4-40"`} {
		if _, err := AnswerChallenge([]byte(challenge), Token{}, "/default", []conf.Protection{conf.Privacy}); err == nil || !strings.Contains(err.Error(), "privacy") {
			t.Errorf("%s: got %v", challenge, err)
		}
	}
}

func TestADigestLayerPassesOnlyTheServersNextMessage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		encrypts, session := rapid.Bool().Draw(t, "encrypts"), md5.Sum(nil)
		ours, theirs := newDigestLayer(session, encrypts, toServer, toClient), newDigestLayer(session, encrypts, toClient, toServer)
		var token []byte
		for _, message := range rapid.SliceOfN(rapid.SliceOf(rapid.Byte()), 1, 4).Draw(t, "messages") {
			token, _ = theirs.Wrap(message)
			if got, err := ours.Unwrap(token); err != nil || !bytes.Equal(got, message) {
				t.Fatal(got, err)
			}
		}
		if rapid.Bool().Draw(t, "change, not replay") {
			token, _ = theirs.Wrap(token)
			token[rapid.IntRange(0, len(token)-1).Draw(t, "at")] ^= rapid.ByteRange(1, 255).Draw(t, "flip")
		}
		if _, err := ours.Unwrap(token); err == nil {
			t.Fatal("it passed")
		}
	})
}

func FuzzDigest(f *testing.F) {
	f.Add([]byte(`realm="default",nonce="n\"",qop="auth-conf",cipher="3des,rc4"`), slices.Repeat([]byte{1}, 22))
	f.Add([]byte(`nonce=n,qop="auth-int"`), []byte("rspauth=00"))
	f.Fuzz(func(t *testing.T, challenge, reply []byte) {
		digest, err := AnswerChallenge(challenge, Token{}, "/default", []conf.Protection{conf.Privacy, conf.Integrity})
		if err != nil {
			return
		}
		if _, err := digest.Layer.Unwrap(reply); err == nil || digest.Verify(reply) == nil {
			t.Fatal("a forgery passed")
		}
	})
}

func FuzzTokenFile(f *testing.F) {
	f.Add(Credentials{map[string]Token{"a": delegationToken(HDFSToken, "s", "alice", time.Now())}, map[string][]byte{"b": {1}}}.Marshal())
	f.Add([]byte("HDTS\x01\x08\x12\x06\x0a\x01a\x1a\x01b"))
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := ParseCredentials(data)
		if err != nil {
			return
		}
		second, err := ParseCredentials(first.Marshal())
		if diff := cmp.Diff(first, second, cmpopts.EquateEmpty()); err != nil || diff != "" || !first.End().Equal(second.End()) {
			t.Fatal(err, diff)
		}
	})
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
		got, err := ParseCredentials(data)
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
		if _, err := ParseCredentials(data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("a cut-off file was accepted")
		}
	})
}

func TestATokenPrintsWithoutItsPassword(t *testing.T) {
	if got := fmt.Sprint(Token{Password: []byte("hush"), Kind: "NMToken", Service: "n:1"}); got != `NMToken token for "n:1"` {
		t.Error(got)
	}
}
