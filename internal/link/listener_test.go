package link

import (
	"net"
	"testing"
)

func TestSilentCallersKeepNobodyOut(t *testing.T) {
	x := newExchange(t)
	for range 20 * maxHandshakes {
		silent, err := net.Dial("tcp", x.address)
		if err != nil {
			t.Fatal(err)
		}
		defer silent.Close()
	}
	owner := NewClient(x.secret.Access(x.address, Owner))
	defer owner.Close()
	if err := owner.Call(t.Context(), "POST /echo", 1, nil); err != nil {
		t.Error(err)
	}
}
