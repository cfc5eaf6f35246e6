package client

import (
	"errors"
	"testing"

	"tony/history"
)

func FuzzSelector(f *testing.F) {
	for _, seed := range []string{"[Worker:1]", "ps", "elastic:9"} {
		f.Add(seed)
	}
	roles := []history.Role{{Name: "worker", Instances: 2}, {Name: "ps", Instances: 1}, {Name: "elastic", Instances: 2, MinInstances: 1}}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := parseSelector(text, roles)
		exists := s == selector{Role: "ps"} || (s.Index >= -1 && (s.Role == "elastic" || (s.Role == "worker" && s.Index < 2)))
		if text != "" && exists == errors.Is(err, ErrNoSuchTask) {
			t.Errorf("it picks %+v, %v", s, err)
		}
	})
}
