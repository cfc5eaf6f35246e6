package appmaster

import (
	"encoding/json"
	"reflect"
	"testing"

	"tony/appmaster/core"
	"tony/conf"
	"tony/internal/api"
	"tony/internal/link"
)

func TestATicketJoinsItsRolesFieldsAndItsOwn(t *testing.T) {
	roles := []conf.Role{{Name: "worker", Size: conf.Size{GPUs: 2}}, {Name: "ps"}}
	m := &master{secret: link.NewSecret(), plan: api.Plan{Job: conf.Job{Roles: roles}, Bundle: []byte("files")}}
	tickets := newTickets(m)
	for i, role := range roles {
		launch := core.Launch{Task: api.TaskID{Role: role.Name, Index: i}, Epoch: 7 + i}
		want := m.roleTicket(role)
		want.Token, want.Task, want.Epoch, want.TokensVersion = "token", launch.Task, launch.Epoch, 3
		data, err := tickets.write(launch, "token", 3)
		if err != nil {
			t.Fatal(err)
		}
		var got api.Ticket
		whole, _ := json.Marshal(want)
		if err := json.Unmarshal(data, &got); err != nil || !reflect.DeepEqual(got, want) || len(data) != len(whole) {
			t.Errorf("got %s (%v), want %s", data, err, whole)
		}
	}
}
