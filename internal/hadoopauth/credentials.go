package hadoopauth

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"tony/internal/bounded"
	"tony/internal/pb"
)

const (
	fileMagic      = "HDTS"
	writableFormat = 0
	protobufFormat = 1
	maxTokenFile   = 64 << 20
)

// Credentials is the content of a Hadoop token file, keyed by alias.
type Credentials struct {
	Tokens  map[string]Token
	Secrets map[string][]byte
}

// ReadCredentials reads a token file.
func ReadCredentials(path string) (Credentials, error) {
	data, err := bounded.ReadFile(path, maxTokenFile)
	if err != nil {
		return Credentials{}, fmt.Errorf("read credentials: %w", err)
	}
	credentials, err := ParseCredentials(data)
	if err != nil {
		return Credentials{}, fmt.Errorf("read credentials %s: %w", path, err)
	}
	return credentials, nil
}

// ParseCredentials reads either format of token file.
func ParseCredentials(data []byte) (Credentials, error) {
	body, ok := bytes.CutPrefix(data, []byte(fileMagic))
	if !ok || len(body) == 0 {
		return Credentials{}, errors.New("not a Hadoop token file")
	}
	c := Credentials{}.Clone()
	switch body[0] {
	case writableFormat:
		return c, c.addWritable(body[1:])
	case protobufFormat:
		return c, c.addProtobuf(body[1:])
	}
	return Credentials{}, fmt.Errorf("token file format %d is not supported", body[0])
}

func (c Credentials) addWritable(data []byte) error {
	in := writableReader{rest: data}
	for n := in.number(); n > 0 && in.err == nil; n-- {
		alias := string(in.bytes())
		c.Tokens[alias] = in.token()
	}
	for n := in.number(); n > 0 && in.err == nil; n-- {
		alias := string(in.bytes())
		c.Secrets[alias] = in.bytes()
	}
	return in.err
}

func (c Credentials) addProtobuf(data []byte) error {
	var file pb.Credentials
	if message, n := protowire.ConsumeBytes(data); n < 0 || proto.Unmarshal(message, &file) != nil {
		return errCutOff
	}
	for _, entry := range file.GetTokens() {
		c.Tokens[entry.GetAlias()] = TokenFrom(entry.GetToken())
	}
	for _, entry := range file.GetSecrets() {
		c.Secrets[entry.GetAlias()] = entry.GetSecret()
	}
	return nil
}

// Marshal encodes the credentials in the Writable format, which every Hadoop version reads.
func (c Credentials) Marshal() []byte {
	out := append([]byte(fileMagic), writableFormat)
	out = appendLength(out, len(c.Tokens))
	for _, alias := range slices.Sorted(maps.Keys(c.Tokens)) {
		out = c.Tokens[alias].appendTo(appendFields(out, []byte(alias)))
	}
	out = appendLength(out, len(c.Secrets))
	for _, alias := range slices.Sorted(maps.Keys(c.Secrets)) {
		out = appendFields(out, []byte(alias), c.Secrets[alias])
	}
	return out
}

// Clone returns a copy to which entries can be added.
func (c Credentials) Clone() Credentials {
	clone := Credentials{map[string]Token{}, map[string][]byte{}}
	maps.Copy(clone.Tokens, c.Tokens)
	maps.Copy(clone.Secrets, c.Secrets)
	return clone
}

// Shareable returns a copy without the token that lets a master speak for its application.
func (c Credentials) Shareable() Credentials {
	clone := c.Clone()
	maps.DeleteFunc(clone.Tokens, func(_ string, t Token) bool { return t.Kind == MasterToken })
	return clone
}

// Put adds tokens, each in place of any of the same kind for the same service.
func (c Credentials) Put(tokens ...Token) {
	for _, token := range tokens {
		maps.DeleteFunc(c.Tokens, func(_ string, t Token) bool { return t.Kind == token.Kind && t.Service == token.Service })
		c.Tokens[token.Service] = token
	}
}

// All lists the tokens in the order of their aliases.
func (c Credentials) All() (tokens []Token) {
	for _, alias := range slices.Sorted(maps.Keys(c.Tokens)) {
		tokens = append(tokens, c.Tokens[alias])
	}
	return tokens
}

// Find returns a token of a kind for any of the services, or for any at all if none is given.
func (c Credentials) Find(kind string, services ...string) *Token {
	wanted := func(service string) bool { return len(services) == 0 || slices.Contains(services, service) }
	for _, t := range c.All() {
		// One token names all the ResourceManagers of a cluster.
		if t.Kind == kind && slices.ContainsFunc(strings.Split(t.Service, ","), wanted) {
			return &t
		}
	}
	return nil
}

func (c Credentials) owner() (string, bool) {
	for _, t := range c.All() {
		if d, ok := t.Delegation(); ok {
			return d.Owner, true
		}
	}
	return "", false
}

// End returns when the first token for files can no longer be renewed, or zero if there is none.
func (c Credentials) End() (first time.Time) {
	for _, t := range c.Tokens {
		if d, ok := t.Delegation(); ok && t.Kind != ResourceManagerToken && t.Kind != HiveToken && (first.IsZero() || d.End.Before(first)) {
			first = d.End
		}
	}
	return first
}
