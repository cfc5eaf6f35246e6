// Package hadoopauth implements Hadoop's identities: the user name, token files, and the
// DIGEST-MD5 exchange that proves possession of a token.
package hadoopauth

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/user"
	"slices"
)

// TokenFileVariable names the credentials file that YARN writes for each container.
const TokenFileVariable = "HADOOP_TOKEN_FILE_LOCATION"

const (
	fileMagic      = "HDTS"
	writableFormat = 0
)

// Token is a Hadoop security token.
type Token struct {
	Identifier []byte
	Password   []byte
	Kind       string
	Service    string
}

// String leaves the password out, so that a token is safe to log.
func (t Token) String() string { return fmt.Sprintf("%s token for %q", t.Kind, t.Service) }

// Credentials is the content of a Hadoop token file, keyed by alias.
type Credentials struct {
	Tokens  map[string]Token
	Secrets map[string][]byte
}

// UserName returns the name that an unsecured cluster knows the caller by.
func UserName() (string, error) {
	if name := os.Getenv("HADOOP_USER_NAME"); name != "" {
		return name, nil
	}
	account, err := user.Current()
	if err != nil {
		return "", fmt.Errorf("cannot tell your user name (%w); set HADOOP_USER_NAME", err)
	}
	return account.Username, nil
}

// ReadCredentials reads a token file.
func ReadCredentials(path string) (Credentials, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Credentials{}, fmt.Errorf("read credentials: %w", err)
	}
	credentials, err := parseCredentials(data)
	if err != nil {
		return Credentials{}, fmt.Errorf("read credentials %s: %w", path, err)
	}
	return credentials, nil
}

func parseCredentials(data []byte) (Credentials, error) {
	body, ok := bytes.CutPrefix(data, []byte(fileMagic))
	if !ok || len(body) == 0 {
		return Credentials{}, errors.New("not a Hadoop token file")
	}
	if body[0] != writableFormat {
		return Credentials{}, fmt.Errorf("token file format %d is not supported", body[0])
	}
	in := writableReader{rest: body[1:]}
	c := Credentials{Tokens: map[string]Token{}, Secrets: map[string][]byte{}}
	for n := in.length(); n > 0 && in.err == nil; n-- {
		alias := string(in.bytes())
		c.Tokens[alias] = Token{in.bytes(), in.bytes(), string(in.bytes()), string(in.bytes())}
	}
	for n := in.length(); n > 0 && in.err == nil; n-- {
		alias := string(in.bytes())
		c.Secrets[alias] = in.bytes()
	}
	return c, in.err
}

// Marshal encodes the credentials in the Writable format, which every Hadoop version reads.
func (c Credentials) Marshal() []byte {
	out := append([]byte(fileMagic), writableFormat)
	out = appendLength(out, len(c.Tokens))
	for _, alias := range slices.Sorted(maps.Keys(c.Tokens)) {
		t := c.Tokens[alias]
		out = appendFields(out, []byte(alias), t.Identifier, t.Password, []byte(t.Kind), []byte(t.Service))
	}
	out = appendLength(out, len(c.Secrets))
	for _, alias := range slices.Sorted(maps.Keys(c.Secrets)) {
		out = appendFields(out, []byte(alias), c.Secrets[alias])
	}
	return out
}

// TokenOfKind finds a token by kind, for those whose service is left empty.
func (c Credentials) TokenOfKind(kind string) (Token, bool) {
	for _, alias := range slices.Sorted(maps.Keys(c.Tokens)) {
		if c.Tokens[alias].Kind == kind {
			return c.Tokens[alias], true
		}
	}
	return Token{}, false
}
