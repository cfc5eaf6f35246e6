package kerberos

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"

	"tony/internal/bounded"
)

// Keytab is all that it takes to log in, on any machine.
type Keytab struct {
	Config    Config
	Principal string
	// Path is where Data was read, for messages.
	Path string
	Data []byte
}

// ReadKeytab reads a keytab. principal may lack its realm, or be empty if the keytab holds just one.
func ReadKeytab(config Config, path, principal string) (Keytab, error) {
	k := Keytab{Config: config, Path: path}
	var err error
	if k.Data, err = bounded.ReadFile(path, maxFileBytes); err != nil {
		return Keytab{}, fmt.Errorf("cannot read the keytab: %w; name one that you may read", err)
	}
	keys, err := k.keys()
	if err != nil {
		return Keytab{}, err
	}
	var names []string
	for _, entry := range keys.Entries {
		names = append(names, entry.Principal.String())
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	matches := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return principal != "" && name != principal && !strings.HasPrefix(name, principal+"@")
	})
	switch len(matches) {
	case 0:
		return Keytab{}, fmt.Errorf("the keytab %s has no key for %s, only for %s; change --principal or KRB5PRINCIPAL, or use another keytab", path, principal, strings.Join(names, ", "))
	case 1:
		k.Principal = matches[0]
		return k, nil
	}
	return Keytab{}, fmt.Errorf("the keytab %s holds %s; choose one with --principal, or with KRB5PRINCIPAL", path, strings.Join(matches, ", "))
}

func (k Keytab) keys() (*keytab.Keytab, error) {
	keys := keytab.New()
	if err := parse(keys.Unmarshal, k.Data); err != nil || len(keys.Entries) == 0 {
		return nil, fmt.Errorf("%s is not a keytab, or holds no key; check it with klist -k", k.Path)
	}
	return keys, nil
}

// Login returns a login that has not called the KDC yet.
func (k Keytab) Login() (*Login, error) {
	keys, err := k.keys()
	if err != nil {
		return nil, err
	}
	// The KDC must pick a cipher for which there is a key here.
	held := map[int32]bool{}
	for _, entry := range keys.Entries {
		held[entry.Key.KeyType] = held[entry.Key.KeyType] || entry.Principal.String() == k.Principal
	}
	config := k.Config.forLibrary()
	config.LibDefaults.DefaultTktEnctypeIDs = slices.DeleteFunc(slices.Clone(k.Config.Enctypes), func(id int32) bool { return !held[id] })
	if len(config.LibDefaults.DefaultTktEnctypeIDs) == 0 {
		return nil, fmt.Errorf("the keytab %s has no key of a cipher that tony supports and %s permits; ask for one with an AES key", k.Path, k.Config.Source)
	}
	at := strings.LastIndex(k.Principal, "@")
	name, realm := k.Principal[:at], k.Principal[at+1:]
	l := &Login{Principal: k.Principal, Source: "the keytab " + k.Path, config: k.Config, tickets: map[string]ticket{}}
	// Active Directory does not take part in the FAST negotiation.
	l.library = client.NewWithKeytab(name, realm, keys, config, client.DisablePAFXFAST(true))
	l.renew = func() (ticket, error) {
		request, err := messages.NewASReqForTGT(realm, config, l.library.Credentials.CName())
		if err != nil {
			return ticket{}, err
		}
		reply, err := l.library.ASExchange(realm, request, 0)
		if err != nil {
			return ticket{}, l.explain(err, "krbtgt/"+realm+"@"+realm, realm)
		}
		return newTicket(reply.Ticket, reply.DecryptedEncPart.Key, reply.DecryptedEncPart.EndTime), nil
	}
	return l, nil
}

// Check proves that the KDC accepts the login.
func (l *Login) Check() error {
	_, err := l.serviceTicket("krbtgt/" + l.library.Credentials.Realm())
	return err
}
