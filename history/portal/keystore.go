package portal

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"tony/conf"
)

const maxKeystoreBytes = 1 << 20

// certificates follows a keystore as it is renewed.
type certificates struct {
	path, password string

	mu       sync.Mutex
	modified time.Time
	current  *tls.Certificate
}

// get keeps to the last good certificate while the file is broken, as it is half-way through a copy.
func (c *certificates) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	info, err := os.Stat(c.path)
	switch {
	case err != nil || info.ModTime().Equal(c.modified):
	case !info.Mode().IsRegular() || info.Size() > maxKeystoreBytes:
		err = errors.New("it is not a keystore")
	default:
		var loaded tls.Certificate
		if loaded, err = loadKeystore(c.path, c.password); err == nil {
			c.current, c.modified = &loaded, info.ModTime()
		}
	}
	if c.current == nil {
		return nil, fmt.Errorf("cannot use the keystore %s: %w; check tony.https.keystore.path and tony.https.keystore.password", c.path, err)
	}
	return c.current, nil
}

// loadKeystore goes by content, since keytool writes PKCS12 whatever the file is called.
func loadKeystore(path, password string) (tls.Certificate, error) {
	data, err := os.ReadFile(path)
	switch text, _ := conf.DecodeText(data); { // a binary store need not decode
	case err != nil:
		return tls.Certificate{}, err
	case bytes.Contains(text, []byte("-----BEGIN ")):
		certificate, err := tls.X509KeyPair(text, text)
		if err != nil {
			err = fmt.Errorf("a PEM file must hold the certificates and their key, not encrypted (%w)", err)
		}
		return certificate, err
	case bytes.HasPrefix(data, []byte{0xfe, 0xed, 0xfe, 0xed}):
		return loadJKS(data, password)
	}
	key, leaf, chain, err := pkcs12.DecodeChain(data, password)
	if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return tls.Certificate{}, errors.New("the password is wrong")
	}
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("it is not PEM, JKS, or PKCS12 with one key (%w); convert it: keytool -importkeystore -srckeystore %s -srcalias ALIAS -destkeystore portal.p12 -deststoretype PKCS12", err, path)
	}
	certificate := tls.Certificate{PrivateKey: key}
	for _, c := range append([]*x509.Certificate{leaf}, chain...) {
		certificate.Certificate = append(certificate.Certificate, c.Raw)
	}
	return certificate, nil
}

func loadJKS(data []byte, password string) (certificate tls.Certificate, err error) {
	keys := keystore.New(keystore.WithOrderedAliases())
	if err := keys.Load(bytes.NewReader(data), []byte(password)); err != nil {
		return certificate, fmt.Errorf("the password is wrong, or the file is damaged (%w)", err)
	}
	for _, alias := range keys.Aliases() {
		if !keys.IsPrivateKeyEntry(alias) {
			continue
		}
		entry, err := keys.GetPrivateKeyEntry(alias, []byte(password))
		if err != nil {
			return certificate, fmt.Errorf("the key %s must have the store's own password (%w)", alias, err)
		}
		for _, c := range entry.CertificateChain {
			certificate.Certificate = append(certificate.Certificate, c.Content)
		}
		certificate.PrivateKey, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey)
		return certificate, err
	}
	return certificate, errors.New("it holds no private key")
}
