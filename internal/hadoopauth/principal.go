package hadoopauth

import (
	"context"
	"fmt"
	"iter"
	"net"
	"os"
	"path"
	"slices"
	"strings"

	"tony/conf"
)

// Renewer returns the ResourceManager's principal, which is who may renew a job's tokens. An issuer
// keeps only the short name, so under HA any one's host will do.
func Renewer(hadoop *conf.Hadoop) (string, error) {
	expected := hadoop.Security.ResourceManager
	if expected.Name == "" {
		return "", fmt.Errorf("no file in %s sets %s, who must renew the job's tokens; copy it from the cluster's yarn-site.xml", hadoop.Dir, expected.Key)
	}
	return onHost(expected.Name, hostOf(hadoop.ResourceManagers[0])), nil
}

func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	if host == "0.0.0.0" {
		host, _ = os.Hostname()
	}
	return host
}

func onHost(principal, host string) string {
	return strings.Replace(principal, "/_HOST", "/"+strings.ToLower(strings.TrimSuffix(host, ".")), 1)
}

// CheckServer compares the name that a server claims, such as nn/host, with the configuration. It
// returns the name with the realm, if the configuration gives one.
func CheckServer(ctx context.Context, expected conf.ServerPrincipal, address, claimed string) (string, error) {
	name, realm, hasRealm := strings.Cut(expected.Name, "@")
	full := claimed
	if hasRealm {
		full += "@" + realm
	}
	if expected.Pattern != "" {
		if !matchesGlob(expected.Pattern, claimed) {
			return "", fmt.Errorf("it says that it is %s, which does not match %s.pattern, %s; copy that key from the cluster's files", claimed, expected.Key, expected.Pattern)
		}
		return full, nil
	}
	if name == "" {
		return "", fmt.Errorf("it says that it is %s, and %s is not set to check that against; copy that key from the cluster's files", claimed, expected.Key)
	}
	host := hostOf(address)
	isClaimed := func(host string) bool { return onHost(name, host) == claimed }
	if !isClaimed(host) && (!strings.Contains(name, "/_HOST") || !slices.ContainsFunc(otherNames(ctx, host), isClaimed)) {
		return "", fmt.Errorf("it says that it is %s, and %s expects %s; copy that key from the cluster's files, and name the server by its full host name",
			claimed, expected.Key, onHost(name, host))
	}
	return full, nil
}

// Principals yields the names that a server may have which does not state its own: with _HOST as
// its address gives it, and then as reverse look-ups do.
func Principals(ctx context.Context, principal, address string) iter.Seq[string] {
	return func(yield func(string) bool) {
		host := hostOf(address)
		if !yield(onHost(principal, host)) || !strings.Contains(principal, "/_HOST") {
			return
		}
		for _, name := range otherNames(ctx, host) {
			if !yield(onHost(principal, name)) {
				return
			}
		}
	}
}

// matchesGlob leaves the realm out, which a server does not state. A star runs over slashes, as in Hadoop.
func matchesGlob(pattern, name string) bool {
	// Each pair of braces multiplies the patterns, so a few dozen would never end.
	const maxPatterns = 10_000
	hideSlashes := strings.NewReplacer("/", "\x00", "\x00", "/")
	for todo, tried := []string{pattern}, 0; len(todo) > 0 && tried < maxPatterns; tried++ {
		pattern, todo = todo[len(todo)-1], todo[:len(todo)-1]
		if before, rest, ok := strings.Cut(pattern, "{"); ok {
			choices, after, _ := strings.Cut(rest, "}")
			for choice := range strings.SplitSeq(choices, ",") {
				todo = append(todo, before+choice+after)
			}
			continue
		}
		pattern, _, _ = strings.Cut(pattern, "@")
		if matches, _ := path.Match(hideSlashes.Replace(pattern), hideSlashes.Replace(name)); matches {
			return true
		}
	}
	return false
}

// otherNames finds a host's names by reverse look-up, which is how Java arrives at _HOST.
func otherNames(ctx context.Context, host string) (names []string) {
	addresses, _ := net.DefaultResolver.LookupHost(ctx, host)
	for _, address := range addresses {
		found, _ := net.DefaultResolver.LookupAddr(ctx, address)
		names = append(names, found...)
	}
	return names
}
