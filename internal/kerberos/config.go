// Package kerberos logs in, and proves that login to Hadoop's servers. The Kerberos protocol and its
// ciphers are gokrb5's. What that lacks is here: krb5.conf's includes, and GSSAPI's sealed messages.
package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"

	"tony/conf"
)

// Config is what tony uses of krb5.conf.
type Config struct {
	// Source names the files, for messages.
	Source       string
	DefaultRealm string
	// KDCs gives each realm's servers. Those of any other realm are found in DNS, unless NoDNS is set.
	KDCs  map[string][]string
	NoDNS bool
	// Domains gives the realm of a host, or of a domain that begins with a dot.
	Domains   map[string]string
	OnlyTCP   bool
	ClockSkew time.Duration
	Enctypes  []int32
	Cache     string
}

// LoadConfig reads the files that $KRB5_CONFIG lists, or /etc/krb5.conf.
func LoadConfig() (Config, error) {
	return ReadConfig(cmp.Or(os.Getenv("KRB5_CONFIG"), usualConfig))
}

const usualConfig = "/etc/krb5.conf"

// ReadConfig reads a list of files. Only the usual one may be absent, which leaves everything to DNS.
func ReadConfig(source string) (Config, error) {
	p, found := &profile{values: map[string][]string{}}, false
	for _, path := range filepath.SplitList(source) {
		err := p.addFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Config{}, fmt.Errorf("%w; mend the Kerberos configuration, or point KRB5_CONFIG at the cluster's krb5.conf", err)
		}
		found = found || err == nil
	}
	if !found && source != usualConfig {
		return Config{}, fmt.Errorf("$KRB5_CONFIG is %s, which does not exist; point it at the cluster's krb5.conf", source)
	}
	return p.config(source), nil
}

func (p *profile) config(source string) Config {
	setting := func(name string) string { return p.first("libdefaults", name) }
	c := Config{
		Source:       source,
		DefaultRealm: setting("default_realm"),
		KDCs:         map[string][]string{},
		NoDNS:        slices.Contains([]string{"false", "no", "n", "off", "nil", "0"}, strings.ToLower(cmp.Or(setting("dns_lookup_kdc"), setting("dns_fallback")))),
		Domains:      map[string]string{},
		OnlyTCP:      slices.Contains([]string{"0", "1"}, setting("udp_preference_limit")),
		ClockSkew:    5 * time.Minute,
		Enctypes:     permitted(setting("permitted_enctypes")),
		Cache:        setting("default_ccache_name"),
	}
	if seconds, err := strconv.Atoi(setting("clockskew")); err == nil {
		c.ClockSkew = time.Duration(seconds) * time.Second
	} else if skew, err := time.ParseDuration(setting("clockskew")); err == nil {
		c.ClockSkew = skew
	}
	for key, values := range p.values {
		switch path := strings.Split(key, "\n"); {
		case len(path) == 2 && path[0] == "domain_realm":
			c.Domains[path[1]] = values[0]
		case len(path) == 3 && path[0] == "realms" && path[2] == "kdc":
			for _, kdc := range strings.Fields(strings.Join(values, " ")) {
				c.KDCs[path[1]] = append(c.KDCs[path[1]], conf.WithPort(strings.TrimPrefix(kdc, "tcp/"), "88"))
			}
		}
	}
	return c
}

// permitted always allows AES, and the older ciphers unless the list leaves them out.
func permitted(list string) []int32 {
	ids := []int32{etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96, etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128}
	words := strings.Fields(strings.ReplaceAll(strings.ToLower(cmp.Or(list, "default")), ",", " "))
	allows := func(families ...string) (allowed bool) {
		for _, word := range words {
			if word == "default" || slices.ContainsFunc(families, func(f string) bool { return strings.HasPrefix(strings.TrimLeft(word, "+-"), f) }) {
				allowed = word[0] != '-'
			}
		}
		return allowed
	}
	if allows("des3") {
		ids = append(ids, etypeID.DES3_CBC_SHA1_KD)
	}
	if allows("rc4", "arcfour") {
		ids = append(ids, etypeID.RC4_HMAC)
	}
	return ids
}

func (c Config) forLibrary() *config.Config {
	library := config.New()
	d := &library.LibDefaults
	d.DefaultRealm, d.DNSLookupKDC, d.Clockskew = c.DefaultRealm, !c.NoDNS, c.ClockSkew
	d.DefaultTktEnctypeIDs, d.DefaultTGSEnctypeIDs = c.Enctypes, c.Enctypes
	// TCP goes first, since the library cuts off a large reply over UDP. To it, 1 means TCP alone.
	if d.UDPPreferenceLimit = 2; c.OnlyTCP {
		d.UDPPreferenceLimit = 1
	}
	for realm, kdcs := range c.KDCs {
		library.Realms = append(library.Realms, config.Realm{Realm: realm, KDC: slices.Clone(kdcs)})
	}
	maps.Copy(library.DomainRealm, c.Domains)
	return library
}
