package appmaster

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"tony/appmaster/core"
	"tony/internal/api"
	"tony/internal/framework"
	"tony/internal/link"
)

// scale answers once the new target is saved, so that it outlasts this master.
func (m *master) scale(running context.Context, w http.ResponseWriter, r *http.Request) {
	var wish api.Scale
	if _, admitted := m.asOwner(r); !admitted {
		forbid(w)
		return
	}
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&wish); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), api.Hold)
	defer cancel()
	defer context.AfterFunc(running, cancel)()
	if err := m.retarget(ctx, wish); err != nil {
		link.Refuse(w, err)
		return
	}
	_ = json.NewEncoder(w).Encode(struct{}{}) // a caller that has gone may ask again
}

func (m *master) retarget(ctx context.Context, wish api.Scale) error {
	m.scaling.Lock() // the caps are on sums
	defer m.scaling.Unlock()
	job := m.plan.Job
	job.Roles = slices.Clone(job.Roles)
	saved, _ := m.saver.last.Get()
	for i, role := range job.Roles {
		if target, known := saved.Targets[role.Name]; known {
			job.Roles[i].Instances = target
		}
	}
	if err := job.CheckScale(wish.Role, wish.Instances); err != nil {
		return err
	}
	for i, role := range job.Roles {
		if role.Name == wish.Role {
			job.Roles[i].Instances = wish.Instances
		}
	}
	if err := framework.Check(job); err != nil {
		return err
	}
	m.post(ctx, core.Scale(wish))
	saved, done := m.saver.last.Wait(ctx, func(c api.Checkpoint) bool {
		return c.Targets[wish.Role] == wish.Instances || (c.Ending != nil && c.Ending.Final)
	})
	switch {
	case saved.Ending != nil && saved.Ending.Final:
		return link.Ended("the job is ending")
	case !done:
		return errors.New("the new target holds, but the application master could not save it yet, and would forget it if it died; check the NameNode")
	}
	return nil
}
