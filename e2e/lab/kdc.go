package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"tony/internal/hadoopauth"
	"tony/internal/kerberos"
)

// Realm is the cluster's own.
const Realm = "LAB.TEST"

// KDC is an MIT key distribution centre. Its users are hdfs, alice, bob and oscar, each with a
// keytab and a ticket cache, and oscar may act for alice. It also serves CORP.TEST, which the
// cluster's realm trusts. Its one user, Alice@CORP.TEST, is alice to Hadoop, and corp to this type.
type KDC struct {
	// Config is the value for $KRB5_CONFIG. Like a distribution's, that file leaves the realm to an included one.
	Config  string
	Address string

	dir, tools string
}

var (
	users    = []string{"hdfs", "alice", "bob", "oscar"}
	services = []string{"nn/localhost", "dn/localhost", "rm/localhost", "nm/localhost", "HTTP/localhost", "HTTP/127.0.0.11", "HTTP/127.0.0.12"}
)

const (
	mainConfig = `includedir %[1]s/krb5.conf.d/

[libdefaults]
    dns_lookup_realm = false
    dns_lookup_kdc = false
    dns_canonicalize_hostname = false
    rdns = false
    udp_preference_limit = 1
    default_realm = LAB.TEST
`
	realmConfig = "[realms]\nLAB.TEST = {\n    kdc = %[2]s\n}\nCORP.TEST = {\n    kdc = %[2]s\n}\n"
	kdcConfig   = `[kdcdefaults]
    kdc_listen = %[2]s
    kdc_tcp_listen = %[2]s
[libdefaults]
    allow_rc4 = true
[realms]
LAB.TEST = {
    database_name = %[1]s/principal
    key_stash_file = %[1]s/stash
    default_principal_flags = +preauth
    supported_enctypes = aes256-cts-hmac-sha1-96:normal aes128-cts-hmac-sha1-96:normal
}
CORP.TEST = {
    database_name = %[1]s/corp-principal
    key_stash_file = %[1]s/corp-stash
    default_principal_flags = +preauth
}
[logging]
    kdc = STDERR
`
)

func (c *Cluster) startKDC(ctx context.Context) (err error) {
	k := &KDC{dir: filepath.Join(c.Dir, "kerberos"), Address: c.ports.on("127.0.0.1")}
	if k.tools, err = Tool("kerberos"); err != nil {
		return err
	}
	k.Config = filepath.Join(k.dir, "krb5.conf")
	err = os.MkdirAll(filepath.Join(k.dir, "krb5.conf.d"), 0o755)
	main := mainConfig
	if c.WeakKey {
		main += "    allow_weak_crypto = true\n"
	}
	flat := "# Java 8 knows no " + main + realmConfig
	for name, text := range map[string]string{"krb5.conf": main, "krb5.conf.d/lab": realmConfig, "java.conf": flat, "kdc.conf": kdcConfig} {
		err = errors.Join(err, os.WriteFile(filepath.Join(k.dir, name), fmt.Appendf(nil, text, k.dir, k.Address), 0o644))
	}
	for _, realm := range []string{Realm, "CORP.TEST"} {
		err = errors.Join(err, k.Run("sbin/kdb5_util", "-r", realm, "create", "-s", "-P", "lab"), k.Admin("-r", realm, "addprinc", "-pw", "trust", "krbtgt/LAB.TEST@CORP.TEST"))
	}
	const corp = "Alice@CORP.TEST"
	err = errors.Join(err, k.Admin("-r", "CORP.TEST", "addprinc", "-randkey", corp), k.Admin("-r", "CORP.TEST", "ktadd", "-k", k.Keytab("corp"), corp))
	for _, name := range append(services, users...) {
		keytab, _, _ := strings.Cut(name, "/")
		err = errors.Join(err, k.Admin("addprinc", "-randkey", name), k.Admin("ktadd", "-k", k.Keytab(keytab), name))
	}
	if c.WeakKey {
		err = errors.Join(err, os.Remove(k.Keytab("rm")), k.Admin("ktadd", "-k", k.Keytab("rm"), "-e", "rc4-hmac:normal", "rm/localhost"),
			k.Admin("set_string", "rm/localhost", "session_enctypes", "rc4-hmac"), k.Admin("set_string", "krbtgt/"+Realm, "session_enctypes", "aes,rc4-hmac"))
	}
	if err = errors.Join(err, c.supervise(KerberosServer, k.command("sbin/krb5kdc", "-n", "-r", Realm, "-r", "CORP.TEST"))); err != nil {
		return err
	}
	if err := c.await(ctx, listening(k.Address)); err != nil {
		return err
	}
	for _, name := range users {
		err = errors.Join(err, k.Run("bin/kinit", "-k", "-t", k.Keytab(name), "-c", k.Cache(name), name))
	}
	if err = errors.Join(err, k.Run("bin/kinit", "-k", "-t", k.Keytab("corp"), "-c", k.Cache("corp"), corp)); err == nil {
		c.KDC, c.Java.Options = k, append(c.Java.Options, k.javaOption())
		c.Admin, err = k.LogIn("hdfs")
	}
	return err
}

func (k *KDC) javaOption() string {
	return "-Djava.security.krb5.conf=" + filepath.Join(k.dir, "java.conf")
}

// Keytab returns the path of a user's keytab, or that of a service such as rm.
func (k *KDC) Keytab(name string) string { return filepath.Join(k.dir, name+".keytab") }

// Cache returns the path of a user's ticket cache.
func (k *KDC) Cache(name string) string { return filepath.Join(k.dir, name+".cache") }

func (k *KDC) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(k.tools, program), args...)
	cmd.Env = []string{"KRB5_CONFIG=" + k.Config, "KRB5_KDC_PROFILE=" + filepath.Join(k.dir, "kdc.conf"), "KRB5RCACHEDIR=" + k.dir}
	return cmd
}

// Run runs one of MIT's programs, such as bin/kinit.
func (k *KDC) Run(program string, args ...string) error {
	if out, err := k.command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", program, args, err, out)
	}
	return nil
}

// Admin runs a command of kadmin's.
func (k *KDC) Admin(args ...string) error {
	return k.Run("sbin/kadmin.local", append([]string{"-p", "admin"}, args...)...)
}

// LogIn returns a user's identity, from their keytab.
func (k *KDC) LogIn(name string) (hadoopauth.Identity, error) {
	config, err := kerberos.ReadConfig(k.Config)
	if err != nil {
		return hadoopauth.Identity{}, err
	}
	keytab, err := kerberos.ReadKeytab(config, k.Keytab(name), "")
	if err != nil {
		return hadoopauth.Identity{}, err
	}
	login, err := keytab.Login()
	return hadoopauth.Identity{User: name, Kerberos: login}, err
}
