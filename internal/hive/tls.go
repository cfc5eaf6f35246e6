package hive

import (
	"bytes"
	"crypto/x509"
	"errors"
	"fmt"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"tony/conf"
	"tony/internal/bounded"
)

const (
	tlsAlert           = 21
	maxTrustStoreBytes = 4 << 20
)

// trusted returns nil for this machine's own certificates.
func trusted(settings conf.Hive) (*x509.CertPool, error) {
	if !settings.TLS || settings.TrustStore == "" {
		return nil, nil
	}
	pool, err := readTrustStore(settings.TrustStore, settings.TrustPassword)
	if err != nil {
		return nil, fmt.Errorf("cannot use the trust store %s: %w; check hive.metastore.truststore.path and hive.metastore.truststore.password, or name a PEM file, which needs no password",
			settings.TrustStore, err)
	}
	return pool, nil
}

// readTrustStore goes by content, since keytool writes PKCS12 whatever the file is called.
func readTrustStore(path, password string) (*x509.CertPool, error) {
	data, err := bounded.ReadFile(path, maxTrustStoreBytes)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	var certificates []*x509.Certificate
	if bytes.HasPrefix(data, []byte{0xfe, 0xed, 0xfe, 0xed}) {
		certificates, err = readJKS(data, password)
	} else if text, _ := conf.DecodeText(data); pool.AppendCertsFromPEM(text) {
		return pool, nil
	} else {
		certificates, err = pkcs12.DecodeTrustStore(data, password)
	}
	if err == nil && len(certificates) == 0 {
		err = errors.New("it holds no trusted certificate")
	}
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool, err
}

func readJKS(data []byte, password string) (certificates []*x509.Certificate, err error) {
	store := keystore.New()
	if err := store.Load(bytes.NewReader(data), []byte(password)); err != nil {
		return nil, fmt.Errorf("the password is wrong, or the file is damaged (%w)", err)
	}
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			if certificate, err := x509.ParseCertificate(entry.Certificate.Content); err == nil {
				certificates = append(certificates, certificate)
			}
		}
	}
	return certificates, nil
}
