package kerberos

import (
	"encoding/binary"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

type identity struct{ name, realm string }

func (p identity) String() string { return p.name + "@" + p.realm }

// cacheFile reads MIT's format. The library's reader allocates for as many addresses as a damaged
// file claims, and running out of memory is no panic that could be recovered from.
type cacheFile struct {
	rest    []byte
	version byte
	order   binary.ByteOrder
	damaged bool
}

// parseCache returns the owner's longest-lasting ticket-granting ticket, which is zero if there is none.
func parseCache(data []byte) (owner identity, newest ticket, err error) {
	if len(data) < 2 || data[0] != 5 || data[1] < 1 || data[1] > 4 {
		return owner, newest, errDamaged
	}
	f := cacheFile{rest: data[2:], version: data[1], order: binary.BigEndian}
	switch f.version {
	case 1, 2:
		f.order = binary.NativeEndian
	case 4:
		f.take(uint32(f.short())) // the header
	}
	for owner = f.principal(); len(f.rest) > 0; {
		server, key, end, encoded := f.entry()
		var t messages.Ticket
		if server.name == "krbtgt/"+owner.realm && end.After(newest.end) && parse(t.Unmarshal, encoded) == nil {
			newest = newTicket(t, key, end)
		}
	}
	if f.damaged {
		return identity{}, ticket{}, errDamaged
	}
	return owner, newest, nil
}

func (f *cacheFile) entry() (server identity, key types.EncryptionKey, end time.Time, encoded []byte) {
	f.principal() // the client
	server = f.principal()
	if f.version == 3 {
		f.short() // the key's type is there twice
	}
	key = types.EncryptionKey{KeyType: int32(int16(f.short())), KeyValue: f.sized()}
	f.take(4 + 4) // the login and the start
	end = time.Unix(int64(f.long()), 0)
	f.take(4 + 1 + 4) // the limit of renewal, and flags
	for range 2 {     // addresses, then authorization data
		for n := f.long(); n > 0 && !f.damaged; n-- {
			f.short()
			f.sized()
		}
	}
	encoded = f.sized()
	f.sized() // a second ticket
	return server, key, end, encoded
}

func (f *cacheFile) principal() identity {
	count := f.long()
	if f.version == 1 {
		count-- // it counts the realm
	} else {
		count = f.long() // that was the name's type
	}
	realm := string(f.sized())
	var parts []string
	for ; count > 0 && !f.damaged; count-- {
		parts = append(parts, string(f.sized()))
	}
	return identity{strings.Join(parts, "/"), realm}
}

// take gives enough zeros for any number once the file has run out.
func (f *cacheFile) take(n uint32) (data []byte) {
	if int64(n) > int64(len(f.rest)) {
		f.rest, f.damaged = nil, true
		return make([]byte, 4)
	}
	data, f.rest = f.rest[:n:n], f.rest[n:]
	return data
}

func (f *cacheFile) short() uint16 { return f.order.Uint16(f.take(2)) }
func (f *cacheFile) long() uint32  { return f.order.Uint32(f.take(4)) }
func (f *cacheFile) sized() []byte { return f.take(f.long()) }
