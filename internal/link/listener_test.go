package link

import (
	"fmt"
	"net"
	"net/http"
	"testing"
)

func TestSilentCallersKeepNobodyOut(t *testing.T) {
	plain, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	secret := NewSecret()
	secured, err := secret.Secure(plain)
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = fmt.Fprint(w, r.ProtoMajor) })}
	go func() { _ = server.Serve(secured) }()
	defer server.Close()
	for range maxHandshakes + 1 {
		silent, err := net.Dial("tcp", plain.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer silent.Close()
	}
	client := NewClient(secret.Access(plain.Addr().String(), Owner))
	defer client.Close()
	var protocol int
	if err := client.Call(t.Context(), "GET /", nil, &protocol); err != nil || protocol != 2 {
		t.Errorf("HTTP/%d: %v", protocol, err)
	}
}
