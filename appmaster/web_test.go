package appmaster

import (
	"net/http"
	"net/http/httptest"
	"os/user"
	"testing"

	"tony/conf"
	"tony/internal/api"
)

func TestWhoMayUseTheWebPort(t *testing.T) {
	account, _ := user.Current()
	group, err := user.LookupGroupId(account.Gid)
	if err != nil {
		t.Fatal(err)
	}
	const proxy, stranger = "127.0.0.2:9", "127.0.0.3:9"
	for _, c := range []struct {
		viewers, admins conf.ACL
		from, name      string
		want            int
	}{
		{from: proxy, name: "the-owner", want: 200},
		{from: stranger, name: "the-owner", want: 403},
		{from: proxy, name: "", want: 403},
		{from: proxy, name: "dr.who", want: 403},
		{admins: conf.ACL{Everyone: true}, from: proxy, name: "bob", want: 403},
		{admins: conf.ACL{Users: []string{"bob$"}}, from: proxy, name: "bob%24", want: 200},
		{viewers: conf.ACL{Everyone: true}, from: proxy, name: "", want: 200},
		{viewers: conf.ACL{Everyone: true}, from: stranger, name: "bob", want: 403},
		{viewers: conf.ACL{Groups: []string{group.Name}}, from: proxy, name: account.Username, want: 200},
		{viewers: conf.ACL{Groups: []string{group.Name}}, from: proxy, name: "--help", want: 403},
	} {
		hadoop := &conf.Hadoop{WebProxies: []string{"127.0.0.2"}, Security: conf.Security{Admins: c.admins}}
		m := &master{plan: api.Plan{User: "the-owner", Hadoop: hadoop, Job: conf.Job{Viewers: c.viewers}}}
		for _, page := range []string{"/log", "/config"} {
			request, response := httptest.NewRequest(http.MethodGet, page, nil), httptest.NewRecorder()
			request.RemoteAddr = c.from
			request.AddCookie(&http.Cookie{Name: "proxy-user", Value: c.name})
			if m.webRoutes().ServeHTTP(response, request); response.Code != c.want {
				t.Errorf("%+v at %s: %d", c, page, response.Code)
			}
		}
	}
}
