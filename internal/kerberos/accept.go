package kerberos

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"

	"tony/internal/bounded"
)

const (
	maxSkew = 5 * time.Minute
	// maxRemembered is far more logins than a web server has within twice maxSkew.
	maxRemembered = 100_000
)

// Acceptor checks the tokens that browsers send to a web server. It is safe for concurrent use.
type Acceptor struct {
	// Realm is that of the server's own keys.
	Realm string
	keys  *keytab.Keytab

	mu sync.Mutex
	// seen goes by a proof's bytes. The library's cache goes by its time, which a browser's parallel requests can share.
	seen  map[[sha256.Size]byte]time.Time
	swept time.Time
}

// NewAcceptor accepts tickets for each HTTP/HOST that a keytab holds.
func NewAcceptor(path string) (*Acceptor, error) {
	data, err := bounded.ReadFile(path, maxFileBytes)
	if err != nil {
		return nil, fmt.Errorf("cannot read the keytab: %w; name one that you may read", err)
	}
	keys, err := Keytab{Path: path, Data: data}.keys()
	if err != nil {
		return nil, err
	}
	for i, entry := range slices.Backward(keys.Entries) {
		if !strings.HasPrefix(entry.Principal.String(), "HTTP/") {
			keys.Entries = slices.Delete(keys.Entries, i, i+1)
		}
	}
	if len(keys.Entries) == 0 {
		return nil, fmt.Errorf("the keytab %s has no key for HTTP/HOST, which is what browsers ask for; add one, or name another keytab", path)
	}
	return &Acceptor{Realm: keys.Entries[0].Principal.Realm, keys: keys, seen: map[[sha256.Size]byte]time.Time{}}, nil
}

// Accept returns the principal that a Negotiate token proves, and when its ticket ends. Each token serves once.
func (a *Acceptor) Accept(token []byte, from netip.Addr) (principal string, end time.Time, err error) {
	var request messages.APReq
	var valid bool
	damaged := parse(func(token []byte) error {
		var outer spnego.SPNEGOToken
		if outer.Unmarshal(token) == nil { // some clients send the inner token alone
			token = outer.NegTokenInit.MechTokenBytes
		}
		var inner spnego.KRB5Token
		if err := inner.Unmarshal(token); err != nil || !inner.IsAPReq() {
			return errors.ErrUnsupported
		}
		request = inner.APReq
		valid, err = request.Verify(a.keys, maxSkew, types.HostAddressFromNetIP(from.AsSlice()), nil)
		return nil
	}, token)
	if damaged != nil {
		return "", time.Time{}, errors.New("the browser sent no Kerberos ticket; run kinit, and let the browser use Kerberos for this host")
	}
	if !valid {
		return "", time.Time{}, fmt.Errorf("the ticket for %.200q is not good here (%s); run kinit again, and check the clocks and the server's keytab",
			request.Ticket.SName.PrincipalNameString(), refusal(err))
	}
	if !a.isNew(request.EncryptedAuthenticator.Cipher) {
		return "", time.Time{}, errors.New("this proof of identity has been used before; load the page again")
	}
	// Only the ticket is the KDC's word. The library does not check the realm that the client states beside it.
	ticket := request.Ticket.DecryptedEncPart
	return ticket.CName.PrincipalNameString() + "@" + ticket.CRealm, ticket.EndTime, nil
}

// refusal keeps to the protocol's own word for an error, since the library's text describes the keytab.
func refusal(err error) string {
	for word := range strings.FieldsSeq(fmt.Sprint(err)) {
		if strings.HasPrefix(word, "KRB_") {
			return word
		}
	}
	return "no key opens it"
}

func (a *Acceptor) isNew(proof []byte) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	now, sum := time.Now(), sha256.Sum256(proof)
	if now.Sub(a.swept) > time.Minute {
		maps.DeleteFunc(a.seen, func(_ [sha256.Size]byte, at time.Time) bool { return now.Sub(at) > 2*maxSkew })
		a.swept = now
	}
	if _, seen := a.seen[sum]; seen || len(a.seen) >= maxRemembered {
		return false
	}
	a.seen[sum] = now
	return true
}
