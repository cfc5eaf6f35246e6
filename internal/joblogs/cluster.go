package joblogs

import (
	"context"

	"tony/conf"
	"tony/internal/hadoopauth"
	"tony/internal/store"
)

type cluster struct{}

func newCluster(*conf.Hadoop, hadoopauth.Identity, *store.Stores) *cluster { return &cluster{} }

func (*cluster) open(_ context.Context, c Container, _ string, _ int64) (*File, error) {
	return nil, failure(ErrGone, "tony cannot read a cluster's stored logs yet; use yarn logs -applicationId %s", c.Job)
}

func (k *cluster) containers(ctx context.Context, job, _ string) ([]Container, error) {
	_, err := k.open(ctx, Container{Job: job}, "", 0)
	return nil, err
}

func (*cluster) close() {}
