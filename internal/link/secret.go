// Package link secures the master's control port. The client mints one secret for each job, and
// the master's TLS key and every token derive from it, so there is nothing to set up.
package link

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"math/big"
	"net/http"
	"strings"

	"tony/internal/api"
)

// Owner is the caller's name for the job's owner. Any other caller is named by its container.
const Owner = "owner"

// Secret is known to the job's owner and its master, and to no task.
type Secret []byte

// NewSecret mints a secret.
func NewSecret() Secret {
	s := make(Secret, 32)
	_, _ = rand.Read(s) // never fails
	return s
}

func (s Secret) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, s)
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

func (s Secret) key() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(s.derive("tls key")) }

// Token is the part of an [api.Access] that differs between callers.
func (s Secret) Token(caller string) string {
	return caller + "." + hex.EncodeToString(s.derive("token for "+caller))
}

// TaskToken is a secret that the job's tasks share. It opens nothing of the master's.
func (s Secret) TaskToken() string { return hex.EncodeToString(s.derive("shared by tasks")) }

// PageKey is the secret part of the address of a local job's page.
func (s Secret) PageKey() string { return hex.EncodeToString(s.derive("page")[:16]) }

// Access lets one caller, and no other, speak to the master at address.
func (s Secret) Access(address, caller string) api.Access {
	return api.Access{Address: address, Pin: s.key().Public().(ed25519.PublicKey), Token: s.Token(caller)}
}

// Caller returns who sent a request, if its token is genuine.
func (s Secret) Caller(r *http.Request) (string, bool) {
	if caller, proven := r.Context().Value(provenCaller{}).(string); proven {
		return caller, true
	}
	return s.bearer(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
}

// provenCaller is the key, in a request's context, of the caller whose token opened the line.
type provenCaller struct{}

func (s Secret) bearer(token string) (caller string, genuine bool) {
	caller, _, _ = strings.Cut(token, ".")
	return caller, hmac.Equal([]byte(token), []byte(s.Token(caller)))
}

// ServerTLS returns the master's side of the link. Callers check only the certificate's key.
func (s Secret) ServerTLS() (*tls.Config, error) {
	key := s.key()
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
	}, nil
}
