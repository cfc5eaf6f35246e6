package appmaster

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestEachRoundMeetsAtAnEmptyStore(t *testing.T) {
	r := rendezvous{address: "127.0.0.1:0"}
	defer r.close()
	direct := &http.Client{Transport: &http.Transport{}}
	for _, step := range []struct {
		epoch              int
		method, body, want string
	}{
		{0, "GET", "", "404 "},
		{0, "PUT", "address", "200 "},
		{0, "DELETE", "", "200 "},
		{0, "GET", "", "200 address"},
		{1, "GET", "", "404 "},
		{1, "PUT", "new", "200 "},
		{0, "GET", "", "200 new"}, // a late order does not close the store that is in use
		{1, "PUT", strings.Repeat("x", maxRendezvousValue+1), "413 "},
	} {
		port, err := r.open(round{epoch: step.epoch})
		if err != nil {
			t.Fatal(err)
		}
		request, _ := http.NewRequest(step.method, fmt.Sprintf("http://127.0.0.1:%d/global/rank_0", port), strings.NewReader(step.body))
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
