package store

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"tony/internal/hadoopauth"
)

// issuer is a server that gives delegation tokens.
type issuer interface {
	held(hadoopauth.Credentials) *hadoopauth.Token
	// issue returns one token, under each name that clients may look for.
	issue(renewer string) ([]hadoopauth.Token, error)
	renew(hadoopauth.Token) (time.Time, error)
}

func (h *hdfsStore) held(tokens hadoopauth.Credentials) *hadoopauth.Token {
	return tokens.Find(hadoopauth.HDFSToken, h.services...)
}

func (h *hdfsStore) issue(renewer string) ([]hadoopauth.Token, error) {
	token, err := h.names.GetDelegationToken(renewer)
	if err != nil {
		return nil, fmt.Errorf("the NameNode gave no token for %s: %w", h.services[0], explain(err))
	}
	// The NameNode leaves the service empty, and that is what Hadoop's clients pick a token by.
	return []hadoopauth.Token{{Identifier: token.Identifier, Password: token.Password, Kind: token.Kind, Service: h.services[0]}}, nil
}

func (h *hdfsStore) renew(t hadoopauth.Token) (time.Time, error) {
	expiry, err := h.names.RenewDelegationToken(&hdfs.Token{Identifier: t.Identifier, Password: t.Password, Kind: t.Kind, Service: t.Service})
	return expiry, explain(err)
}

// Opened lists the URIs of the file systems that have been used so far.
func (s *Stores) Opened() (uris []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, authority := range slices.Sorted(maps.Keys(s.open)) {
		uris = append(uris, "hdfs://"+authority)
	}
	return uris
}

// issuers lists the secured file systems that have been used so far, and their key servers.
func (s *Stores) issuers() (issuers []issuer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	listed := map[string]bool{}
	for _, authority := range slices.Sorted(maps.Keys(s.open)) {
		if h := s.open[authority]; !h.rpc.Unsecured() {
			if issuers = append(issuers, h); kmsURI.MatchString(h.kms.uri) && !listed[h.kms.uri] {
				issuers, listed[h.kms.uri] = append(issuers, h.kms), true
			}
		}
	}
	return issuers
}

// Delegate adds the tokens that are missing for the file systems used so far. Without a KMS's, a
// job can do all but use an encryption zone, so that is only a warning.
func (s *Stores) Delegate(tokens hadoopauth.Credentials, renewer string) (warnings []string, err error) {
	for _, from := range s.issuers() {
		if from.held(tokens) != nil {
			continue
		}
		issued, err := from.issue(renewer)
		if _, optional := from.(kms); err != nil && optional {
			warnings = append(warnings, fmt.Sprintf("the job cannot use encryption zones, as %v", err))
		} else if err != nil {
			return nil, err
		} else {
			tokens.Put(issued...)
		}
	}
	return warnings, nil
}

// Refresh keeps a job's tokens alive. It replaces one that another must renew, or that is halfway
// through its life. own lists those that it has issued, which it renews to their end, since a running
// program may hold one. It does what it can despite failures, and returns when it is next due.
func (s *Stores) Refresh(tokens hadoopauth.Credentials, own []hadoopauth.Token) (_ []hadoopauth.Token, due time.Time, failures error) {
	dueBy := func(t time.Time) {
		if due.IsZero() || t.Before(due) {
			due = t
		}
	}
	halfway := func(from, to time.Time) time.Time { return from.Add(to.Sub(from) / 2) }
	life := func(t hadoopauth.Token) hadoopauth.Delegation {
		d, _ := t.Delegation()
		return d
	}
	own = slices.DeleteFunc(own, func(t hadoopauth.Token) bool { return time.Until(life(t).End) < time.Second })
	for _, from := range s.issuers() {
		held := from.held(tokens)
		if held == nil {
			continue
		}
		if d := life(*held); d.Renewer != s.identity.User || !time.Now().Before(halfway(d.Issued, d.End)) {
			issued, err := from.issue(s.identity.User)
			if failures = errors.Join(failures, err); err != nil {
				continue
			}
			tokens.Put(issued...)
			own, held = append(own, issued[0]), &issued[0]
		}
		dueBy(halfway(life(*held).Issued, life(*held).End))
		for _, token := range own {
			if from.held(hadoopauth.Credentials{Tokens: map[string]hadoopauth.Token{"": token}}) == nil {
				continue
			}
			// One that has been replaced may have lapsed during an outage, and cannot be helped.
			if expiry, err := from.renew(token); err == nil && expiry.Before(life(token).End) {
				dueBy(halfway(time.Now(), expiry))
			} else if err != nil && bytes.Equal(token.Identifier, held.Identifier) {
				failures = errors.Join(failures, err)
			}
		}
	}
	return own, due, failures
}
