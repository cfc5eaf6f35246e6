package portal

import (
	"context"
	"slices"
	"sync"
	"time"

	"tony/conf"
	"tony/internal/hadoopauth"
)

const (
	groupsLast      = 5 * time.Minute // as in Hadoop
	maxCachedGroups = 10_000
)

// isAdmin includes the portal's own user, who can read all that the portal can.
func (p *portal) isAdmin(ctx context.Context, viewer string) bool {
	return viewer != "" && (viewer == p.user || p.admits(ctx, p.config.Admins, viewer))
}

func (p *portal) admits(ctx context.Context, acl conf.ACL, viewer string) bool {
	if viewer == "" {
		return false
	}
	if acl.Everyone || slices.Contains(acl.Users, viewer) {
		return true
	}
	return len(acl.Groups) > 0 && slices.ContainsFunc(p.groups.of(ctx, viewer), func(group string) bool { return slices.Contains(acl.Groups, group) })
}

type groupCache struct {
	mu     sync.Mutex
	since  time.Time
	byUser map[string][]string
}

func (c *groupCache) of(ctx context.Context, user string) []string {
	c.mu.Lock()
	if time.Since(c.since) > groupsLast || len(c.byUser) >= maxCachedGroups {
		c.since, c.byUser = time.Now(), map[string][]string{}
	}
	groups, known := c.byUser[user]
	c.mu.Unlock()
	if known {
		return groups
	}
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	if groups = hadoopauth.GroupsOf(ctx, user); ctx.Err() == nil {
		c.mu.Lock()
		c.byUser[user] = groups
		c.mu.Unlock()
	}
	return groups
}
