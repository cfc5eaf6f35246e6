package hadoopauth

import (
	"cmp"
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tony/conf"
)

// Digest is the client's side of one DIGEST-MD5 exchange (RFC 2831).
type Digest struct {
	// Response answers the server's challenge.
	Response []byte
	// Layer is nil if the messages that follow go as they are.
	Layer Layer
	proof string
}

var qualities = map[conf.Protection]string{conf.Authentication: "auth", conf.Integrity: "auth-int", conf.Privacy: "auth-conf"}

// AnswerChallenge proves possession of a token to the service named by digestURI.
func AnswerChallenge(challenge []byte, token Token, digestURI string, accepted []conf.Protection) (Digest, error) {
	encode := base64.StdEncoding.EncodeToString
	return answer(string(challenge), encode(token.Identifier), encode(token.Password), digestURI, rand.Text(), accepted)
}

func answer(challenge, name, password, uri, clientNonce string, accepted []conf.Protection) (d Digest, err error) {
	offer := parseDirectives(challenge)
	realm, nonce := offer["realm"], offer["nonce"]
	if nonce == "" {
		return Digest{}, errors.New("the server's DIGEST-MD5 challenge has no nonce")
	}
	offers := func(directive, word string) bool {
		return slices.Contains(strings.Split(strings.ReplaceAll(directive, " ", ""), ","), word)
	}
	level, err := agree(accepted, func(level conf.Protection) bool { return offers(cmp.Or(offer["qop"], "auth"), qualities[level]) })
	if err != nil {
		return Digest{}, err
	}
	secret := md5.Sum([]byte(name + ":" + realm + ":" + password))
	session := md5.Sum([]byte(string(secret[:]) + ":" + nonce + ":" + clientNonce))
	signed, cipher := uri, ""
	if level != conf.Authentication {
		signed += ":" + strings.Repeat("0", 32)
		d.Layer = newDigestLayer(session, level == conf.Privacy, toServer, toClient)
	}
	if level == conf.Privacy {
		if cipher = ",cipher=3des"; !offers(offer["cipher"], "3des") {
			return Digest{}, fmt.Errorf("for privacy with a token the server offers the ciphers %q, and tony needs 3des, as Hadoop's own clients prefer", offer["cipher"])
		}
	}
	sign := func(method string) string {
		return hexMD5(hex.EncodeToString(session[:]) + ":" + nonce + ":00000001:" + clientNonce + ":" + qualities[level] + ":" + hexMD5(method+":"+signed))
	}
	d.Response = fmt.Appendf(nil, "charset=utf-8,username=%q,realm=%q,nonce=%q,nc=00000001,cnonce=%q,digest-uri=%q,response=%s,qop=%s%s",
		name, realm, nonce, clientNonce, uri, sign("AUTHENTICATE"), qualities[level], cipher)
	d.proof = sign("")
	return d, nil
}

// Verify checks the server's last message, which shows that it knows the password too.
func (d Digest) Verify(final []byte) error {
	if subtle.ConstantTimeCompare([]byte(parseDirectives(string(final))["rspauth"]), []byte(d.proof)) != 1 {
		return errors.New("the server did not prove that it knows the token")
	}
	return nil
}

func hexMD5(s string) string {
	sum := md5.Sum([]byte(s))
	return hex.EncodeToString(sum[:])
}

// parseDirectives reads a list of name=value and name="quoted, value" pairs.
func parseDirectives(text string) map[string]string {
	directives := map[string]string{}
	var current []byte
	flush := func() {
		if name, value, ok := strings.Cut(string(current), "="); ok {
			directives[strings.ToLower(strings.TrimSpace(name))] = strings.TrimSpace(value)
		}
		current = current[:0]
	}
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\' && quoted && i+1 < len(text):
			i++
			current = append(current, text[i])
		case c == ',' && !quoted:
			flush()
		default:
			current = append(current, c)
		}
	}
	flush()
	return directives
}
