package kerberos

import (
	"cmp"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// Login is a Kerberos identity. When its ticket runs out, it goes back to the keytab or the cache
// that it came from. It is safe for concurrent use.
type Login struct {
	// Principal includes the realm.
	Principal string
	// Source says where the login came from, for messages.
	Source string

	config Config
	// Only the library's single exchanges are used, as its sessions refuse a ticket near its end.
	library *client.Client
	// renew gets a new ticket-granting ticket.
	renew func() (ticket, error)

	mu       sync.Mutex
	granting ticket
	tickets  map[string]ticket
}

type ticket struct {
	messages.Ticket
	key types.EncryptionKey
	// stale is a little before the end, so that the ticket does not expire on its way.
	stale, end time.Time
}

func newTicket(t messages.Ticket, key types.EncryptionKey, end time.Time) ticket {
	return ticket{t, key, end.Add(-min(time.Minute, time.Until(end)/4)), end}
}

func (t ticket) fresh() bool { return time.Now().Before(t.stale) }

// Expires returns when the present ticket-granting ticket ends.
func (l *Login) Expires() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.granting.end
}

// serviceTicket takes a service's realm from krb5.conf, else from its name, else from the login.
func (l *Login) serviceTicket(service string) (ticket, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t := l.tickets[service]; t.fresh() {
		return t, nil
	}
	if !l.granting.fresh() {
		granting, err := l.renew()
		if err != nil {
			return ticket{}, err
		}
		l.granting = granting
	}
	name, realm, _ := strings.Cut(service, "@")
	home := l.library.Credentials.Realm()
	realm = cmp.Or(l.library.Config.ResolveRealm(name[strings.LastIndex(name, "/")+1:]), realm, home)
	granting := l.granting
	var err error
	if realm != home {
		if granting, err = l.exchange("krbtgt/"+realm, home, granting); err != nil {
			return ticket{}, err
		}
	}
	t, err := l.exchange(name, realm, granting)
	if err == nil {
		l.tickets[service] = t
	}
	return t, err
}

func (l *Login) exchange(service, realm string, granting ticket) (ticket, error) {
	name := types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, service)
	_, reply, err := l.library.TGSREQGenerateAndExchange(name, realm, granting.Ticket, granting.key, false)
	if err != nil {
		return ticket{}, l.explain(err, service+"@"+realm, realm)
	}
	return newTicket(reply.Ticket, reply.DecryptedEncPart.Key, reply.DecryptedEncPart.EndTime), nil
}
