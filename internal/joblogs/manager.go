package joblogs

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"tony/conf"
	"tony/internal/hadoopauth"
	"tony/yarnrpc"
)

const (
	callLimit = 30 * time.Second
	// nodesLife is short, since a node that joins may be given a container at once.
	nodesLife = 5 * time.Second
)

// manager asks the ResourceManager, which alone says what nodes may be called.
type manager struct {
	hadoop   *conf.Hadoop
	identity hadoopauth.Identity
	rpc      *yarnrpc.Client
	// nodes has two entries: the running nodes under true, and the ailing ones.
	nodes *cache[bool, []yarnrpc.Node]
}

func newManager(hadoop *conf.Hadoop, identity hadoopauth.Identity) *manager {
	return &manager{hadoop, identity, yarnrpc.NewClient(hadoop, identity), newCache[bool, []yarnrpc.Node](2, nodesLife)}
}

// nodesOn returns the NodeManagers of a host, of which there is seldom more than one.
func (m *manager) nodesOn(ctx context.Context, host string) (found []node, err error) {
	scheme := "http://"
	if m.hadoop.HTTPS {
		scheme = "https://"
	}
	for _, running := range []bool{true, false} {
		if host == "" || len(found) > 0 {
			break
		}
		listed, err := m.listNodes(ctx, running)
		if err != nil {
			return nil, fmt.Errorf("ask the ResourceManager for its nodes: %w", err)
		}
		for _, n := range listed {
			if sameHost(n.Address, host) {
				found = append(found, node{m.identity, scheme + n.WebAddress})
			}
		}
	}
	return found, nil
}

func (m *manager) listNodes(ctx context.Context, running bool) (nodes []yarnrpc.Node, err error) {
	if nodes, found := m.nodes.get(running); found {
		return nodes, nil
	}
	if running {
		ctx, cancel := context.WithTimeout(ctx, callLimit)
		defer cancel()
		nodes, err = m.rpc.Nodes(ctx)
	} else { // a full disk both fails a job and makes its node unhealthy
		for _, n := range m.askWeb(ctx, "nodes", url.Values{"states": {"UNHEALTHY,DECOMMISSIONING"}}, "nodeHTTPAddress") {
			nodes = append(nodes, yarnrpc.Node{Address: n["id"], WebAddress: n["nodeHTTPAddress"]})
		}
	}
	if err == nil && ctx.Err() == nil {
		m.nodes.put(running, nodes, 1)
	}
	return nodes, err
}

// askWeb only adds to what the protocol tells, so it gives nothing if no ResourceManager answers.
func (m *manager) askWeb(ctx context.Context, page string, query url.Values, key string) []object {
	for _, base := range m.hadoop.WebURLs {
		if found, err := fetchObjects(ctx, m.identity, base+"/ws/v1/cluster/"+page, query, key); err == nil {
			return found
		}
	}
	return nil
}

func (m *manager) report(ctx context.Context, job string) (yarnrpc.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	id, _ := yarnrpc.ParseApplicationID(job) // checked already
	return m.rpc.Report(ctx, id)
}

// containers returns the master of each of a job's attempts, and what the last one holds now.
func (m *manager) containers(ctx context.Context, job, owner string) (found []Container, err error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	id, _ := yarnrpc.ParseApplicationID(job) // checked already
	attempts, err := m.rpc.Attempts(ctx, id)
	for _, attempt := range attempts {
		if attempt.Container.Application == id {
			found = append(found, Container{job, owner, attempt.Container.String(), attempt.Host})
		}
	}
	if len(found) > 0 {
		held, _ := m.rpc.Containers(ctx, attempts[len(attempts)-1]) // the masters alone are worth having
		for container, host := range held {
			if container != attempts[len(attempts)-1].Container {
				found = append(found, Container{job, owner, container.String(), host})
			}
		}
	}
	if !slices.ContainsFunc(found, func(c Container) bool { return c.Host == "" }) {
		return found, err
	}
	// Only the web service has the node of a master that failed, or has yet to register.
	for _, attempt := range m.askWeb(ctx, "apps/"+job+"/appattempts", nil, "nodeId") {
		if i := slices.IndexFunc(found, func(c Container) bool { return c.ID == attempt["containerId"] }); i >= 0 {
			found[i].Host = withoutPort(attempt["nodeId"])
		}
	}
	return found, err
}
