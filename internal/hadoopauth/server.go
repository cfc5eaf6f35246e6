package hadoopauth

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"tony/conf"
	"tony/internal/kerberos"
)

// LogInAsServer is for a daemon, whose keytab's principal may hold _HOST. Without a keytab, or on
// an unsecured cluster, the environment decides.
func LogInAsServer(ctx context.Context, security conf.Security, named conf.Keytab) (Identity, error) {
	if !security.Kerberos || named.Path == "" {
		return logIn(security, nil)
	}
	config, err := kerberos.LoadConfig()
	if err != nil {
		return Identity{}, err
	}
	host, _ := os.Hostname()
	keytab, err := kerberos.ReadKeytab(config, named.Path, onHost(named.Principal, host))
	if err != nil && strings.Contains(named.Principal, "/_HOST") {
		for _, name := range otherNames(ctx, host) {
			if other, otherErr := kerberos.ReadKeytab(config, named.Path, onHost(named.Principal, name)); otherErr == nil {
				keytab, err = other, nil
				break
			}
		}
	}
	if err != nil {
		return Identity{}, err
	}
	id, err := logIn(security, &keytab)
	if err != nil {
		return Identity{}, err
	}
	return id, id.Kerberos.Check()
}

// UserOf maps a caller's principal to a user. A server must not guess, or every trusted realm
// could name every user. ownRealm stands in for a default realm that krb5.conf does not give.
func UserOf(security conf.Security, config kerberos.Config, ownRealm, principal string) (string, error) {
	user, guessed, err := shortName(security.NameRules, cmp.Or(config.DefaultRealm, ownRealm), principal)
	if err == nil && (guessed || strings.Count(principal, "@") != 1) {
		return "", fmt.Errorf("no rule of hadoop.security.auth_to_local gives %s a user name; log in to the cluster's own realm", principal)
	}
	return user, err
}
