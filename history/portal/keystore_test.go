package portal

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"os"
	"strings"
	"testing"
	"time"
)

func pemStore(t *testing.T, serial int64, whole bool) []byte {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial)}
	certificate, err := x509.CreateCertificate(nil, template, template, public, private)
	must(t, err)
	data := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	if key, _ := x509.MarshalPKCS8PrivateKey(private); whole {
		data = append(data, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	}
	return data
}

func TestAPEMFileMayComeFromAWindowsEditor(t *testing.T) {
	path := t.TempDir() + "/portal.pem"
	must(t, os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(string(pemStore(t, 7, true)), "\n", "\r\n")), 0o600))
	if got, err := loadKeystore(path, ""); err != nil || got.Leaf.SerialNumber.Int64() != 7 {
		t.Error(err)
	}
}

func TestARenewedCertificateIsTakenUpAndABrokenOneIsNot(t *testing.T) {
	keys := &certificates{path: t.TempDir() + "/portal.pem"}
	replace := func(serial int64, whole bool) {
		must(t, os.WriteFile(keys.path, pemStore(t, serial, whole), 0o600))
		must(t, os.Chtimes(keys.path, time.Time{}, time.Unix(serial, 0)))
	}
	replace(1, false)
	if _, err := keys.get(nil); err == nil || !strings.Contains(err.Error(), "must hold the certificates and their key") {
		t.Error(err)
	}
	for _, step := range []struct{ serial, want int64 }{{2, 2}, {3, 2}, {4, 4}} {
		replace(step.serial, step.serial == step.want)
		if got, err := keys.get(nil); err != nil || got.Leaf.SerialNumber.Int64() != step.want {
			t.Errorf("%+v: %v", step, err)
		}
	}
}
