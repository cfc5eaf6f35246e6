package hadoopauth

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Digest is the client's side of one DIGEST-MD5 exchange (RFC 2831).
type Digest struct {
	// Response answers the server's challenge.
	Response []byte
	proof    string
}

// AnswerChallenge proves possession of a token to the service named by digestURI.
func AnswerChallenge(challenge []byte, token Token, digestURI string) (Digest, error) {
	encode := base64.StdEncoding.EncodeToString
	return answer(string(challenge), encode(token.Identifier), encode(token.Password), digestURI, rand.Text())
}

func answer(challenge, name, password, uri, clientNonce string) (Digest, error) {
	offer := parseDirectives(challenge)
	realm, nonce := offer["realm"], offer["nonce"]
	if nonce == "" {
		return Digest{}, errors.New("the server's DIGEST-MD5 challenge has no nonce")
	}
	if qop := offer["qop"]; qop != "" && !slices.Contains(strings.Split(strings.ReplaceAll(qop, " ", ""), ","), "auth") {
		return Digest{}, fmt.Errorf("the server demands SASL protection %q; tony supports only hadoop.rpc.protection=authentication", qop)
	}
	secret := md5.Sum([]byte(name + ":" + realm + ":" + password))
	session := hexMD5(string(secret[:]) + ":" + nonce + ":" + clientNonce)
	sign := func(method string) string {
		return hexMD5(session + ":" + nonce + ":00000001:" + clientNonce + ":auth:" + hexMD5(method+":"+uri))
	}
	response := fmt.Appendf(nil, "charset=utf-8,username=%q,realm=%q,nonce=%q,nc=00000001,cnonce=%q,digest-uri=%q,response=%s,qop=auth",
		name, realm, nonce, clientNonce, uri, sign("AUTHENTICATE"))
	return Digest{Response: response, proof: sign("")}, nil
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
