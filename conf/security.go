package conf

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

// Protection is a level of hadoop.rpc.protection.
type Protection string

// The levels, from the weakest.
const (
	Authentication Protection = "authentication"
	Integrity      Protection = "integrity"
	Privacy        Protection = "privacy"
)

// Security is how a cluster wants callers to prove who they are.
type Security struct {
	Kerberos bool
	// Protection lists the levels that calls may use, the preferred one first.
	Protection []Protection
	// FallsBack lets a Kerberos client call a server that has security off.
	FallsBack bool
	// TokensNameHosts says that a token's service is host:port, and not ip:port.
	TokensNameHosts bool
	// NameRules is hadoop.security.auth_to_local, which only the client needs.
	NameRules string `json:"-"`

	ResourceManager, NameNode ServerPrincipal
	// DataTransfer is the weakest level that a DataNode may use, or empty for plain connections.
	DataTransfer Protection
	// KeyProvider is the KMS of a NameNode that does not name its own.
	KeyProvider string
	// Admins is yarn.admin.acl.
	Admins ACL
}

// ServerPrincipal says who a server must be. Pattern, a glob, comes before Name, in which _HOST
// stands for the server's host.
type ServerPrincipal struct {
	Key, Name, Pattern string
}

func readSecurity(v *values) Security {
	principal := func(key, pattern string) ServerPrincipal {
		if v.config.has(key + ".pattern") {
			pattern = v.text(key + ".pattern")
		}
		return ServerPrincipal{key, v.text(key), pattern}
	}
	s := Security{
		Kerberos:        v.choice("hadoop.security.authentication", "simple", "kerberos") == "kerberos",
		Protection:      readLevels(v, "hadoop.rpc.protection"),
		FallsBack:       v.enabled("ipc.client.fallback-to-simple-auth-allowed"),
		TokensNameHosts: strings.EqualFold(v.text("hadoop.security.token.service.use_ip"), "false"),
		NameRules:       v.text("hadoop.security.auth_to_local"),
		ResourceManager: principal("yarn.resourcemanager.principal", ""),
		NameNode:        principal("dfs.namenode.kerberos.principal", "*"), // hdfs-default.xml's
		KeyProvider:     cmp.Or(v.text("hadoop.security.key.provider.path"), v.text("dfs.encryption.key.provider.uri")),
		Admins:          parseHadoopACL(v.raw("yarn.admin.acl")),
	}
	if len(s.Protection) == 0 {
		s.Protection = []Protection{Authentication}
	}
	if levels := readLevels(v, "dfs.data.transfer.protection"); len(levels) > 0 && s.Kerberos {
		s.DataTransfer = slices.Min(levels) // their names sort by strength
	}
	return s
}

func readLevels(v *values, key string) (levels []Protection) {
	for _, word := range v.list(key) {
		level := Protection(strings.ToLower(word))
		if !slices.Contains([]Protection{Authentication, Integrity, Privacy}, level) {
			v.reject(key, "list any of authentication, integrity and privacy, as the cluster's servers do")
		}
		levels = append(levels, level)
	}
	return levels
}

// Keytab is a job's own login. Path is empty if it has none, and Principal if the keytab is to tell.
type Keytab struct{ Path, Principal string }

const (
	keytabKey    = "tony.application.keytab"
	principalKey = "tony.application.principal"
)

// LoadKeytab finds the keytab that a request names, ahead of the job, which may take a login to fetch.
func LoadKeytab(r Request) (Keytab, error) {
	config, ok := r.layerLocally()
	if !ok {
		return Keytab{}, nil
	}
	v := &values{config: config}
	keytab := readKeytab(v)
	if _, err := os.Stat(keytab.Path); keytab.Path != "" && err != nil {
		v.reject(keytabKey, "this machine has no such file; name a keytab that it has")
	}
	return keytab, v.err
}

func readKeytab(v *values) Keytab {
	keytab := Keytab{localPath(v.text(keytabKey)), v.text(principalKey)}
	if keytab.Path == "" && keytab.Principal != "" {
		v.reject(principalKey, "it picks a principal from a keytab, so pass --keytab too; without one, kinit decides who you are")
	}
	return keytab
}
