package portal

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"tony/conf"
	"tony/internal/endpoint"
	"tony/internal/hadoopauth"
	"tony/internal/kerberos"
)

const (
	cookieName   = "tony-portal"
	longestLogin = 10 * time.Hour
)

// authenticator names the caller. The name is empty for anyone who is let in without one.
type authenticator func(http.ResponseWriter, *http.Request) (string, error)

func peerOf(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return peer.Addr().Unmap().WithZone("")
}

type ownCallKey struct{}

// withOwnCall lets a connection's requests share one look at the kernel's table of sockets.
func withOwnCall(ctx context.Context, conn net.Conn) context.Context {
	plain := func(address net.Addr) netip.AddrPort {
		parsed, _ := netip.ParseAddrPort(address.String())
		return parsed
	}
	return context.WithValue(ctx, ownCallKey{}, sync.OnceValue(func() bool { return endpoint.IsOwnCall(plain(conn.RemoteAddr()), plain(conn.LocalAddr())) }))
}

// byOwnCall knows only the person who started the portal. Their browser may be running the script
// of a site whose name now leads to loopback, and their own reverse proxy calls for anyone.
func byOwnCall(user string) authenticator {
	return func(_ http.ResponseWriter, r *http.Request) (string, error) {
		host, _, err := net.SplitHostPort(r.Host)
		if err != nil {
			host = strings.Trim(r.Host, "[]")
		}
		address, _ := netip.ParseAddr(host)
		relayed := slices.ContainsFunc([]string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-Ip"}, func(name string) bool { return r.Header.Get(name) != "" })
		isOwn, _ := r.Context().Value(ownCallKey{}).(func() bool)
		if relayed || (!address.IsLoopback() && !strings.EqualFold(host, "localhost")) || isOwn == nil || !isOwn() {
			return "", nil
		}
		return user, nil
	}
}

func byProxy(proxies []netip.Prefix, header string) authenticator {
	return func(_ http.ResponseWriter, r *http.Request) (string, error) {
		if peer := peerOf(r); !slices.ContainsFunc(proxies, func(proxy netip.Prefix) bool { return proxy.Contains(peer) }) {
			return "", refuse(http.StatusForbidden, "This portal answers only its proxy, and %s is not in tony.portal.proxy.addresses. Open the portal's public address.", peer)
		}
		// A proxy that adds to the caller's own header gives two names.
		names := r.Header.Values(header)
		if len(names) != 1 || names[0] == "" || len(names[0]) > maxText || strings.Contains(names[0], ",") {
			return "", refuse(http.StatusForbidden, "The proxy did not name one user in %s. Log in to it, or check tony.portal.proxy.header.", header)
		}
		return names[0], nil
	}
}

// bySPNEGO follows a login with a signed cookie, which spares each later request a round trip.
func bySPNEGO(keytab string, security conf.Security) (authenticator, error) {
	acceptor, err := kerberos.NewAcceptor(keytab)
	if err != nil {
		return nil, fmt.Errorf("tony.portal.spnego.keytab: %w", err)
	}
	realms, _ := kerberos.LoadConfig() // accepting needs no KDC
	key := cookieKey(rand.Text())
	return func(w http.ResponseWriter, r *http.Request) (string, error) {
		for _, cookie := range r.CookiesNamed(cookieName) {
			if user, ok := key.open(cookie.Value, time.Now()); ok {
				return user, nil
			}
		}
		encoded, offered := strings.CutPrefix(r.Header.Get("Authorization"), "Negotiate ")
		if !offered {
			w.Header().Set("WWW-Authenticate", "Negotiate")
			return "", refuse(http.StatusUnauthorized, "This portal needs Kerberos. Run kinit, and let your browser use Kerberos for this host, or use curl --negotiate -u :")
		}
		token, _ := base64.StdEncoding.DecodeString(encoded) // Accept refuses what is left of a bad one
		principal, end, err := acceptor.Accept(token, peerOf(r))
		var user string
		if err == nil {
			user, err = hadoopauth.UserOf(security, realms, acceptor.Realm, principal)
		}
		if err != nil {
			return "", refuse(http.StatusForbidden, "Kerberos did not let you in: %v.", err)
		}
		if time.Until(end) > longestLogin {
			end = time.Now().Add(longestLogin)
		}
		http.SetCookie(w, &http.Cookie{Name: cookieName, Value: key.sign(user, end), Path: "/", HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode})
		return user, nil
	}, nil
}

// cookieKey lasts as long as the process. After a restart, browsers log in again unasked.
type cookieKey string

func (k cookieKey) sign(user string, end time.Time) string {
	claim := base64.RawURLEncoding.EncodeToString([]byte(user)) + "." + strconv.FormatInt(end.Unix(), 10)
	mac := hmac.New(sha256.New, []byte(k))
	mac.Write([]byte(claim))
	return claim + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (k cookieKey) open(cookie string, now time.Time) (user string, ok bool) {
	encoded, rest, _ := strings.Cut(cookie, ".")
	seconds, _, _ := strings.Cut(rest, ".")
	// What does not parse is signed differently.
	name, _ := base64.RawURLEncoding.DecodeString(encoded)
	end, _ := strconv.ParseInt(seconds, 10, 64)
	return string(name), hmac.Equal([]byte(cookie), []byte(k.sign(string(name), time.Unix(end, 0)))) && now.Unix() < end
}
