package kerberos

import (
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// ticketCache holds one ticket of alice's, as kinit writes it. It claims that many addresses, and has none.
func ticketCache(t testing.TB, end, addresses uint32) []byte {
	granting, err := (&messages.Ticket{TktVNO: 5, Realm: "A.TEST", SName: types.NewPrincipalName(2, "krbtgt/A.TEST")}).Marshal()
	if err != nil {
		t.Fatal(err)
	}
	const alice, server = "\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x06A.TEST\x00\x00\x00\x05alice", "\x00\x00\x00\x02\x00\x00\x00\x02\x00\x00\x00\x06A.TEST\x00\x00\x00\x06krbtgt\x00\x00\x00\x06A.TEST"
	const header, key = "\x05\x04\x00\x0c\x00\x01\x00\x08\x00\x00\x00\x00\x00\x00\x00\x00", "\x00\x11\x00\x00\x00\x10sixteen byte key"
	data, _ := binary.Append([]byte(header+alice+alice+server+key), binary.BigEndian, []uint32{0, 0, end, 0})
	data, _ = binary.Append(append(data, 0), binary.BigEndian, []uint32{0, addresses, 0, uint32(len(granting))})
	return append(append(data, granting...), 0, 0, 0, 0)
}

func TestATicketCacheIsWholeOrRefused(t *testing.T) {
	const end = math.MaxInt32 + 1000 // in 2038
	whole := ticketCache(t, end, 0)
	owner, granting, err := parseCache(whole)
	if err != nil || owner.String() != "alice@A.TEST" || granting.end.Unix() != end || granting.key.KeyType != 17 || string(granting.key.KeyValue) != "sixteen byte key" {
		t.Fatal(owner, granting, err)
	}
	for n := range whole {
		if _, granting, _ := parseCache(whole[:n]); granting.fresh() {
			t.Errorf("%d bytes hold a ticket", n)
		}
	}
	if _, _, err := parseCache(ticketCache(t, end, math.MaxInt32)); err == nil {
		t.Error("it has no addresses, and claims two billion")
	}
}

func FuzzCacheAndKeytab(f *testing.F) {
	keys := keytab.New()
	if err := keys.AddEntry("alice", "A.TEST", "password", time.Unix(0, 0), 1, 18); err != nil {
		f.Fatal(err)
	}
	whole, _ := keys.Marshal()
	f.Add(whole)
	f.Add(ticketCache(f, math.MaxInt32, 0))
	f.Add(ticketCache(f, math.MaxInt32, math.MaxInt32))
	path := filepath.Join(f.TempDir(), "file")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, granting, err := readCache(path); (err == nil) != granting.fresh() || (err != nil && !strings.Contains(err.Error(), "run kinit")) {
			t.Errorf("the ticket ends at %s, with %v", granting.end, err)
		}
		if k, err := ReadKeytab(Config{Enctypes: permitted("")}, path, ""); err == nil {
			if login, err := k.Login(); err == nil && login.Principal != k.Principal {
				t.Errorf("%s logs in as %s", k.Principal, login.Principal)
			}
		}
	})
}
