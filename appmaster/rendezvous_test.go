package appmaster

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"tony/conf"
	"tony/internal/endpoint"
)

func TestEachRoundMeetsAtAnEmptyStore(t *testing.T) {
	r := rendezvous{listen: func() (net.Listener, int, error) { return endpoint.Listen("here", "127.0.0.1", nil) }}
	defer r.close()
	direct := &http.Client{Transport: &http.Transport{}}
	for _, step := range []struct {
		epoch                   int
		method, key, body, want string
	}{
		{0, "GET", "0", "", "404 "},
		{0, "PUT", "0", "first", "200 "},
		{0, "PUT", "rank_1", "slow", "200 "},
		{0, "DELETE", "0", "", "200 "},
		{0, "GET", "0", "", "200 first"},
		// The ranks meet again, and the quick one is ahead.
		{0, "PUT", "0", "second", "200 "},
		{0, "DELETE", "1", "", "200 "},
		{0, "GET", "rank_1", "", "404 "},
		{0, "GET", "0", "", "200 second"},
		{1, "GET", "0", "", "404 "},
		{1, "PUT", "0", "new", "200 "},
		{0, "GET", "0", "", "200 new"}, // a late order does not close the store that is in use
		{1, "PUT", "0", strings.Repeat("x", maxRendezvousValue+1), "413 "},
	} {
		port, err := r.open(round{epoch: step.epoch})
		if err != nil {
			t.Fatal(err)
		}
		request, _ := http.NewRequest(step.method, fmt.Sprintf("http://127.0.0.1:%d/global/%s", port, step.key), strings.NewReader(step.body))
		response, err := direct.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if got := fmt.Sprint(response.StatusCode, " ", string(body)); got != step.want {
			t.Errorf("%s in epoch %d: %s, want %s", step.method, step.epoch, got, step.want)
		}
	}
}

func TestANewRoundNeedsNoSecondPort(t *testing.T) {
	var only conf.PortRanges
	r := rendezvous{listen: func() (net.Listener, int, error) { return endpoint.Listen("here", "127.0.0.1", only) }}
	defer r.close()
	first, _ := r.open(round{})
	only = conf.PortRanges{{first, first}}
	if second, err := r.open(round{epoch: 1}); second != first {
		t.Error(second, err)
	}
}
