// Package hadoopauth implements Hadoop's identities: who the caller is, token files, and the
// DIGEST-MD5 exchange that proves possession of a token.
package hadoopauth

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strings"

	"tony/conf"
	"tony/internal/kerberos"
)

// TokenFileVariable names a token file, as YARN does for each container.
const TokenFileVariable = "HADOOP_TOKEN_FILE_LOCATION"

const proxyVariable = "HADOOP_PROXY_USER"

// Identity is who calls a cluster. For an unsecured one, User is enough.
type Identity struct {
	// User is the short name that owns the caller's files and jobs.
	User string
	// NameGuessed says that no rule gave the name of whoever logged in.
	NameGuessed bool
	// RealUser is who logged in, if that is someone who acts for User.
	RealUser string
	// Credentials are tried first, on each server for which they hold a token.
	Credentials Credentials
	// TokenFile is where they came from, for messages.
	TokenFile string
	// Kerberos is nil without a ticket or a keytab, and NoKerberos then says why.
	Kerberos   *kerberos.Login
	NoKerberos error
}

// UserName returns the name that an unsecured cluster knows the caller by.
func UserName() (string, error) {
	if name := os.Getenv("HADOOP_USER_NAME"); name != "" {
		return name, nil
	}
	account, err := user.Current()
	if err != nil {
		return "", fmt.Errorf("cannot tell your user name (%w); set HADOOP_USER_NAME", err)
	}
	return account.Username, nil
}

// LogInFor finds the caller's identity in the request's keytab, which it also returns, or else in
// the environment. It calls no server.
func LogInFor(hadoop *conf.Hadoop, request conf.Request) (Identity, *kerberos.Keytab, error) {
	var named conf.Keytab
	var err error
	if hadoop.Security.Kerberos {
		named, err = conf.LoadKeytab(request)
	}
	if named.Path == "" { // a bad setting is for conf.Load to report
		id, err := logIn(hadoop.Security, nil)
		return id, nil, err
	}
	var keytab kerberos.Keytab
	if err == nil {
		keytab.Config, err = kerberos.LoadConfig()
	}
	if err == nil {
		keytab, err = kerberos.ReadKeytab(keytab.Config, named.Path, named.Principal)
	}
	if err != nil {
		return Identity{}, nil, err
	}
	id, err := logIn(hadoop.Security, &keytab)
	return id, &keytab, err
}

func logIn(security conf.Security, keytab *kerberos.Keytab) (Identity, error) {
	id, err := WithTokenFile("")
	if err != nil {
		return Identity{}, err
	}
	if !security.Kerberos {
		id.NoKerberos = errors.New("hadoop.security.authentication is not kerberos here; use the cluster's own core-site.xml")
		id.User, err = UserName()
		return id.asProxy(), err
	}
	var config kerberos.Config
	if keytab != nil {
		config, id.NoKerberos = keytab.Config, nil
		if id.Kerberos, err = keytab.Login(); err != nil {
			return Identity{}, err
		}
	} else if config, id.NoKerberos = kerberos.LoadConfig(); id.NoKerberos == nil {
		id.Kerberos, id.NoKerberos = fromEnvironment(config)
	}
	if id.Kerberos != nil {
		if id.User, id.NameGuessed, err = shortName(security.NameRules, config.DefaultRealm, id.Kerberos.Principal); err != nil {
			return Identity{}, err
		}
		id = id.asProxy()
	}
	owner, hasTokens := id.Credentials.owner()
	if !hasTokens {
		return id, id.NoKerberos
	}
	if owner, _, err = shortName(security.NameRules, config.DefaultRealm, owner); err != nil || owner == id.User {
		return id, err
	}
	if keytab != nil {
		return Identity{}, fmt.Errorf("the keytab is %s's, and the tokens in %s are %s's; unset %s, or leave out --keytab", id.User, id.TokenFile, owner, TokenFileVariable)
	}
	// A scheduler's own ticket must not stand in for the user whose tokens it hands over.
	if id.Kerberos != nil {
		id.NoKerberos = fmt.Errorf("the Kerberos ticket here is %s's, not %s's; set %s=%[2]s if it may act for them", id.User, owner, proxyVariable)
	}
	id.User, id.RealUser, id.Kerberos = owner, "", nil
	return id, nil
}

// WithTokenFile returns a user who has only the tokens that the environment names, as in a container.
func WithTokenFile(user string) (id Identity, err error) {
	id = Identity{User: user, TokenFile: os.Getenv(TokenFileVariable), NoKerberos: errNoLogin}
	if id.TokenFile != "" {
		if id.Credentials, err = ReadCredentials(id.TokenFile); err != nil {
			return Identity{}, fmt.Errorf("$%s: %w; point it at a file that hadoop dtutil or your scheduler wrote, or unset it", TokenFileVariable, err)
		}
	}
	return id, nil
}

// WithTokens returns a job's user, who has only the job's tokens.
func WithTokens(user string, tokens Credentials) Identity {
	return Identity{User: user, Credentials: tokens, TokenFile: "the job's credentials", NoKerberos: errNoLogin}
}

var errNoLogin = errors.New("a job has no Kerberos login; name the file system in tony.other.namenodes when you submit")

// fromEnvironment follows MIT's tools, for which the client keytab serves when there is no ticket.
func fromEnvironment(config kerberos.Config) (*kerberos.Login, error) {
	login, err := kerberos.FromCache(config)
	path := strings.TrimPrefix(cmp.Or(os.Getenv("KRB5_CLIENT_KTNAME"), os.Getenv("KRB5KEYTAB")), "FILE:")
	if path == "" {
		return login, err
	}
	keytab, keytabErr := kerberos.ReadKeytab(config, path, os.Getenv("KRB5PRINCIPAL"))
	switch {
	case login != nil && keytab.Principal != login.Principal:
		return login, err
	case keytabErr != nil:
		return nil, keytabErr
	}
	return keytab.Login() // unlike the ticket, it cannot run out
}

func (id Identity) asProxy() Identity {
	if name := os.Getenv(proxyVariable); name != "" && name != id.User {
		id.User, id.RealUser = name, id.User
	}
	return id
}

// String says who the caller is, and by what proof.
func (id Identity) String() string {
	text := id.User
	if id.RealUser != "" {
		text += ", for whom " + id.RealUser + " acts"
	}
	if id.Kerberos != nil {
		text += fmt.Sprintf(", as %s from %s", id.Kerberos.Principal, id.Kerberos.Source)
	}
	if n := len(id.Credentials.Tokens); n > 0 {
		text += fmt.Sprintf(", with %s from %s", conf.Plural(n, "token"), id.TokenFile)
	}
	return text
}
