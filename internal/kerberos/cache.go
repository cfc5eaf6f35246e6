package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/messages"

	"tony/internal/bounded"
)

// FromCache logs in with the ticket that kinit left. It does not call the KDC.
func FromCache(config Config) (*Login, error) {
	path, err := cachePath(config, "/tmp")
	if err != nil {
		return nil, err
	}
	owner, granting, err := readCache(path)
	if err != nil {
		return nil, err
	}
	l := &Login{
		Principal: principalOf(owner), Source: "the ticket cache " + path, config: config, granting: granting, tickets: map[string]ticket{},
		library: client.NewWithPassword(owner.UserName(), owner.Realm(), "", config.forLibrary()),
	}
	l.renew = func() (ticket, error) {
		owner, granting, err := readCache(path)
		if err == nil && principalOf(owner) != l.Principal {
			err = fmt.Errorf("the Kerberos ticket of %s has expired, and %s now holds one of %s; run kinit %[1]s", l.Principal, path, principalOf(owner))
		}
		return granting, err
	}
	return l, nil
}

func principalOf(c *credentials.Credentials) string { return c.UserName() + "@" + c.Realm() }

func cachePath(config Config, temp string) (string, error) {
	uid := strconv.Itoa(os.Getuid())
	usual := filepath.Join(temp, "krb5cc_"+uid)
	configured := strings.NewReplacer("%{uid}", uid, "%{euid}", uid, "%{USERID}", uid, "%{TEMP}", temp, "%{username}", os.Getenv("USER")).Replace(config.Cache)
	name := cmp.Or(os.Getenv("KRB5CCNAME"), configured, usual)
	switch kind, path, typed := strings.Cut(name, ":"); {
	case !typed || filepath.IsAbs(name):
		return name, nil
	case kind == "FILE":
		return path, nil
	case kind == "DIR" && strings.HasPrefix(path, ":"):
		return path[1:], nil
	case kind == "DIR":
		primary, _ := bounded.ReadFile(filepath.Join(path, "primary"), maxFileBytes)
		return filepath.Join(path, cmp.Or(strings.TrimSpace(string(primary)), "tkt")), nil
	}
	// Hadoop's own commands read the usual file whatever krb5.conf says, so their users may have one.
	if _, err := os.Stat(usual); err == nil && os.Getenv("KRB5CCNAME") == "" {
		return usual, nil
	}
	return "", fmt.Errorf("your Kerberos ticket cache is %s, and tony reads only caches in files; run: export KRB5CCNAME=FILE:%s && kinit", name, usual)
}

func readCache(path string) (*credentials.Credentials, ticket, error) {
	const remedy = "run kinit, or point KRB5_CLIENT_KTNAME at a keytab"
	data, err := bounded.ReadFile(path, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && len(data) == 0) {
		return nil, ticket{}, fmt.Errorf("the cluster needs Kerberos, and you have no ticket in %s; %s", path, remedy)
	}
	var cache credentials.CCache
	if err == nil {
		err = parse(cache.Unmarshal, data)
	}
	if err != nil {
		return nil, ticket{}, fmt.Errorf("cannot read the Kerberos ticket cache %s (%w); %s", path, err, remedy)
	}
	owner := cache.GetClientCredentials()
	var newest ticket
	for _, entry := range cache.GetEntries() {
		var t messages.Ticket
		if entry.Server.PrincipalName.PrincipalNameString() == "krbtgt/"+owner.Realm() && entry.EndTime.After(newest.end) && t.Unmarshal(entry.Ticket) == nil {
			newest = newTicket(t, entry.Key, entry.EndTime)
		}
	}
	switch {
	case newest.end.IsZero():
		return nil, ticket{}, fmt.Errorf("%s holds no ticket-granting ticket of %s; %s", path, principalOf(owner), remedy)
	case !newest.fresh():
		return nil, ticket{}, fmt.Errorf("the Kerberos ticket of %s expired at %s; %s", principalOf(owner), newest.end.Format(time.DateTime+" MST"), remedy)
	}
	return owner, newest, nil
}

// parse guards the library's readers, which panic on a damaged file, and quote its keys in their errors.
func parse(unmarshal func([]byte) error, data []byte) (err error) {
	damaged := errors.New("it is damaged, or another kind of file")
	defer func() {
		if recover() != nil {
			err = damaged
		}
	}()
	if unmarshal(data) != nil {
		return damaged
	}
	return nil
}
