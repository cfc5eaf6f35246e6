package appmaster

import (
	"context"
	"errors"
	"fmt"

	"tony/appmaster/core"
	"tony/internal/api"
	"tony/internal/framework"
	"tony/internal/link"
)

// scale answers once the new target is saved, so that it outlasts this master.
func (m *master) scale(running, ctx context.Context, wish api.Scale) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(running, cancel)()
	m.scaling.Lock() // the caps are on sums
	defer m.scaling.Unlock()
	job := m.plan.Job
	saved, _ := m.saver.last.Get()
	for role, target := range saved.Targets {
		job = job.Resized(role, target)
	}
	if err := job.CheckScale(wish.Role, wish.Instances); err != nil {
		return err
	}
	resized := job.Resized(wish.Role, wish.Instances)
	if err := framework.Check(resized); err != nil {
		return err
	}
	if err := checkOpenFiles(resized.TaskCount()); err != nil {
		return fmt.Errorf("the application master cannot serve so many: %w", err)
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
