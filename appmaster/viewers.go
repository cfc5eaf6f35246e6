package appmaster

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"tony/conf"
	"tony/internal/hadoopauth"
)

const lookUpLimit = 10 * time.Second

// viewers decides who may use the web port. Only YARN's proxy is believed about who is asking.
type viewers struct {
	proxies []string
	allowed conf.ACL
}

// newViewers does not take yarn.admin.acl's default, which is everyone, for a decision.
func newViewers(hadoop *conf.Hadoop, owner string, acl conf.ACL) viewers {
	admins := hadoop.Security.Admins
	if admins.Everyone {
		admins = conf.ACL{}
	}
	acl.Users, acl.Groups = slices.Concat([]string{owner}, acl.Users, admins.Users), slices.Concat(acl.Groups, admins.Groups)
	return viewers{hadoop.WebProxies, acl}
}

// check returns why a request is refused, or nil.
func (v viewers) check(r *http.Request, private bool) error {
	ctx, cancel := context.WithTimeout(r.Context(), lookUpLimit)
	defer cancel()
	if peer, _ := netip.ParseAddrPort(r.RemoteAddr); !v.isProxy(ctx, peer.Addr().Unmap()) {
		return fmt.Errorf("this port answers only YARN's proxy, at %s, and not %s; open the application's tracking URL", strings.Join(v.proxies, ", "), peer.Addr())
	}
	if !private {
		return nil
	}
	var viewer string
	if cookie, err := r.Cookie("proxy-user"); err == nil {
		viewer, _ = url.QueryUnescape(cookie.Value)
	}
	switch {
	case v.allowed.Everyone:
		return nil
	case viewer == "":
		return fmt.Errorf("YARN's proxy did not say who you are; %s", howToBeAllowed)
	case slices.Contains(v.allowed.Users, viewer) || v.inGroup(ctx, viewer):
		return nil
	}
	return fmt.Errorf("%s may not see this job's logs and configuration; %s", viewer, howToBeAllowed)
}

const howToBeAllowed = "log in to YARN's pages as the job's owner (without Kerberos, add ?user.name=NAME to the address), or as someone in its tony.application.view-acls"

// isProxy looks the hosts up each time, since a ResourceManager can move.
func (v viewers) isProxy(ctx context.Context, peer netip.Addr) bool {
	return slices.ContainsFunc(v.proxies, func(host string) bool {
		addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		return slices.ContainsFunc(addresses, func(a netip.Addr) bool { return a.Unmap() == peer })
	})
}

func (v viewers) inGroup(ctx context.Context, user string) bool {
	return len(v.allowed.Groups) > 0 && slices.ContainsFunc(hadoopauth.GroupsOf(ctx, user), func(group string) bool { return slices.Contains(v.allowed.Groups, group) })
}
