package conf

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The ways in which a portal learns who is asking.
const (
	AuthenticationNone   = "none"
	AuthenticationSPNEGO = "spnego"
	AuthenticationProxy  = "proxy"
)

const (
	locationKey  = "tony.history.location"
	httpsPortKey = "tony.https.port"
	httpPortKey  = "tony.http.port"
)

// purgingKeys are read by no job, so whoever sets one is setting up a portal. TonY's needs the first two.
var purgingKeys = []string{
	"tony.history.intermediate", "tony.history.finished", "tony.history.retention-sec", "tony.history.purger-interval-ms", "tony.history.mover-interval-ms",
}

// PortalRequest is what the portal command's flags ask for.
type PortalRequest struct {
	Listen, History string
	ReadOnly, Local bool
	Settings        []Property
}

// Portal is the validated configuration of a history portal.
type Portal struct {
	// Location is empty for the user's own history. Intermediate and Finished are empty if they are below it.
	Location, Intermediate, Finished string
	// Browses says that jobs may be anywhere below Location.
	Browses bool
	// Seals, Moves and Purges say what the portal may change.
	Seals, Moves, Purges                       bool
	ScanInterval, MoverInterval, PurgeInterval time.Duration
	Retention                                  time.Duration
	Zone                                       *time.Location

	// Plain and TLS are the addresses to listen on. One may be empty.
	Plain, TLS                 string
	Keystore, KeystorePassword string
	// AnyPort says that no one counts on Plain's port, which another user's portal may have taken.
	AnyPort bool
	// Prefix is the path of tony.portal.url, which a reverse proxy may leave in its requests.
	Prefix string

	Keytab         Keytab
	Authentication string
	SPNEGOKeytab   string
	Proxies        []netip.Prefix
	ProxyHeader    string
	Admins         ACL

	Warnings []string
}

// LoadPortal reads tony-site.xml under the request's settings.
func LoadPortal(r PortalRequest) (Portal, error) {
	c, err := Layer(nil, Request{SkipJobFile: true, Settings: r.Settings})
	if err != nil {
		return Portal{}, err
	}
	c.setPortalDefaults(r.Local || r.History != "")
	var p Portal
	v := &values{config: c}
	p.readHistory(v, r)
	p.readAddresses(v, r.Listen)
	p.readAccess(v)
	// The site's file also holds the keys of jobs, of which only a misspelt one is worth a word here.
	misspelt := slices.DeleteFunc(unreadKeys(v), func(warning string) bool { return !strings.HasSuffix(warning, "?") })
	p.Warnings = slices.Concat(v.warnings, misspelt)
	return p, v.err
}

// personalKeys are those of a site's portal that suit anyone's.
var personalKeys = []string{"tony.history.finished-dir-timezone", "tony.portal.scan-interval"}

// setPortalDefaults also drops the placeholders of TonY's defaults, which sites have copied. A
// personal portal is not the site's, and drops what the site chose for that.
func (c *Config) setPortalDefaults(personal bool) {
	for _, section := range sections() {
		for _, key := range section.Keys {
			value := strings.TrimSpace(c.properties[key.Name].Value)
			unset := value == "" || strings.HasPrefix(value, "/path/to/") || strings.HasPrefix(value, "/location/to/")
			if section.Portal && (unset || (personal && !c.isFromFlag(key.Name) && !slices.Contains(personalKeys, key.Name))) {
				c.Set(Property{Name: key.Name, Value: key.Default, Source: defaultsSource})
			}
		}
	}
}

func (c *Config) isFromFlag(key string) bool { return strings.HasPrefix(c.properties[key].Source, "-") }

// IsOnThisMachine reports whether a location names a local file when there is no cluster.
func IsOnThisMachine(location string) bool {
	scheme, _, _ := SplitURI(location)
	return scheme == "" || scheme == "file"
}

func (p *Portal) readHistory(v *values, r PortalRequest) {
	p.Location, p.Browses = cmp.Or(r.History, v.text(locationKey)), r.History != ""
	// As for a local job, a bucket that the site names is the cluster's.
	ownBucket := IsInBucket(p.Location) && v.config.isFromFlag(locationKey)
	if r.Local && !p.Browses && !IsOnThisMachine(p.Location) && !ownBucket {
		p.Location = ""
	}
	p.Intermediate, p.Finished = v.text("tony.history.intermediate"), v.text("tony.history.finished")
	p.Purges = !r.ReadOnly && slices.ContainsFunc(purgingKeys, v.config.isSet)
	p.Moves = p.Purges || (!r.ReadOnly && !p.Browses && p.Location != "" && (!r.Local || v.config.isFromFlag(locationKey)))
	p.Seals = p.Moves || (!r.ReadOnly && !p.Browses)

	interval := func(key string) time.Duration {
		d := v.longTime(key, time.Millisecond)
		if d <= 0 {
			v.reject(key, "write a time above zero; --read-only turns moving and deleting off")
		}
		return d
	}
	p.ScanInterval, p.MoverInterval, p.PurgeInterval = interval("tony.portal.scan-interval"), interval("tony.history.mover-interval-ms"), interval("tony.history.purger-interval-ms")
	p.Retention = v.longTime("tony.history.retention-sec", time.Second)
	const zoneKey = "tony.history.finished-dir-timezone"
	var err error
	if p.Zone, err = parseZone(v.text(zoneKey)); err != nil {
		v.reject(zoneKey, "write a zone that this machine's tzdata has, such as Europe/Paris, or an offset such as GMT+8")
	}
}

// parseZone reads a Java zone id.
func parseZone(id string) (*time.Location, error) {
	match := regexp.MustCompile(`^(?:Z|(?:UTC|GMT|UT)?(?:([+-])(0?\d|1[0-8])(?::?([0-5]\d))?)?)$`).FindStringSubmatch(id)
	if match == nil {
		return time.LoadLocation(id)
	}
	hours, _ := strconv.Atoi(match[1] + match[2]) // a missing part is zero
	minutes, _ := strconv.Atoi(match[1] + match[3])
	return time.FixedZone(id, 3600*hours+60*minutes), nil
}

func (p *Portal) readAddresses(v *values, listen string) {
	address := func(key string) string {
		port := v.text(key)
		if strings.EqualFold(port, "disabled") {
			return ""
		}
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			v.reject(key, "write a port number, or disabled")
		}
		return net.JoinHostPort(v.text("tony.portal.bind-host"), port)
	}
	p.Plain, p.TLS = address(httpPortKey), address(httpsPortKey)
	p.Keystore, p.KeystorePassword = localPath(v.text("tony.https.keystore.path")), v.raw("tony.https.keystore.password")
	if base, err := url.Parse(v.text("tony.portal.url")); err == nil && base.Host != "" {
		p.Prefix = strings.TrimRight(base.Path, "/")
	}
	secure := p.TLS != "" && p.Keystore != ""
	switch {
	case listen != "":
		if _, err := parseInteger(listen); err == nil {
			listen = "127.0.0.1:" + listen
		}
		if _, _, err := net.SplitHostPort(listen); err != nil {
			v.fail(fmt.Errorf("--listen is %q: write HOST:PORT, such as 127.0.0.1:8080 or 0.0.0.0:8080", listen))
		}
		if p.Plain, p.TLS = listen, ""; secure {
			p.Plain, p.TLS = "", listen
		}
	case secure || (p.TLS == "" && p.Plain != ""):
	case p.TLS == "":
		v.fail(errors.New(httpPortKey + " and " + httpsPortKey + " are both disabled; give one a port, or pass --listen"))
	case p.Plain != "":
		if p.TLS = ""; v.config.isSet(httpsPortKey) {
			v.warn(httpsPortKey, "has no effect without tony.https.keystore.path")
		}
	case v.config.isSet(httpsPortKey):
		v.reject(httpsPortKey, "TLS needs tony.https.keystore.path; for plain HTTP, set "+httpPortKey+" or pass --listen")
	default:
		p.Plain, p.TLS, p.AnyPort = p.TLS, "", !p.Moves
	}
}

func (p *Portal) readAccess(v *values) {
	const modeKey, proxiesKey = "tony.portal.authentication", "tony.portal.proxy.addresses"
	p.Keytab = Keytab{localPath(v.text("tony.keytab.location")), v.text("tony.keytab.user")}
	p.Authentication = v.choice(modeKey, AuthenticationNone, AuthenticationSPNEGO, AuthenticationProxy)
	p.SPNEGOKeytab = cmp.Or(localPath(v.text("tony.portal.spnego.keytab")), p.Keytab.Path)
	p.ProxyHeader, p.Admins = v.text("tony.portal.proxy.header"), readACL(v, "tony.portal.admins")
	for _, text := range v.list(proxiesKey) {
		proxies, err := netip.ParsePrefix(text)
		if one, oneErr := netip.ParseAddr(text); oneErr == nil {
			proxies, err = one.Unmap().Prefix(one.Unmap().BitLen())
		}
		if err != nil {
			v.reject(proxiesKey, "list addresses or ranges, such as 10.0.0.7,10.1.0.0/24")
		}
		p.Proxies = append(p.Proxies, proxies)
	}
	switch {
	case p.Authentication == AuthenticationSPNEGO && p.SPNEGOKeytab == "":
		v.reject(modeKey, "set tony.portal.spnego.keytab too, to a keytab of HTTP/HOST")
	case p.Authentication == AuthenticationProxy && len(p.Proxies) == 0:
		v.reject(modeKey, "set "+proxiesKey+" too, or anyone could claim any name")
	}
}
