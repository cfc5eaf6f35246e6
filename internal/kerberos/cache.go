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
		Principal: owner.String(), Source: "the ticket cache " + path, config: config, granting: granting, tickets: map[string]ticket{},
		library: client.NewWithPassword(owner.name, owner.realm, "", config.forLibrary()),
	}
	l.renew = func() (ticket, error) {
		owner, granting, err := readCache(path)
		if err == nil && owner.String() != l.Principal {
			err = fmt.Errorf("the Kerberos ticket of %s has expired, and %s now holds one of %s; run kinit %[1]s", l.Principal, path, owner)
		}
		return granting, err
	}
	return l, nil
}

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

func readCache(path string) (identity, ticket, error) {
	const remedy = "run kinit, or point KRB5_CLIENT_KTNAME at a keytab"
	data, err := bounded.ReadFile(path, maxFileBytes)
	if errors.Is(err, fs.ErrNotExist) || (err == nil && len(data) == 0) {
		return identity{}, ticket{}, fmt.Errorf("the cluster needs Kerberos, and you have no ticket in %s; %s", path, remedy)
	}
	var owner identity
	var newest ticket
	if err == nil {
		owner, newest, err = parseCache(data)
	}
	if err != nil {
		return identity{}, ticket{}, fmt.Errorf("cannot read the Kerberos ticket cache %s (%w); %s", path, err, remedy)
	}
	switch {
	case newest.end.IsZero():
		return identity{}, ticket{}, fmt.Errorf("%s holds no ticket-granting ticket of %s; %s", path, owner, remedy)
	case !newest.fresh():
		return identity{}, ticket{}, fmt.Errorf("the Kerberos ticket of %s expired at %s; %s", owner, newest.end.Format(time.DateTime+" MST"), remedy)
	}
	return owner, newest, nil
}

var errDamaged = errors.New("it is damaged, or another kind of file")

// parse guards the library's readers, which panic on a damaged file, and quote its keys in their errors.
func parse(unmarshal func([]byte) error, data []byte) (err error) {
	defer func() {
		if recover() != nil {
			err = errDamaged
		}
	}()
	if unmarshal(data) != nil {
		return errDamaged
	}
	return nil
}
