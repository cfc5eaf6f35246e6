package store

import (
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
	for _, authority := range slices.Sorted(maps.Keys(s.open)) {
		if h := s.open[authority]; !h.rpc.Unsecured() {
			if issuers = append(issuers, h); kmsURI.MatchString(h.kms.uri) {
				issuers = append(issuers, h.kms)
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

// Refresh replaces the tokens for the file systems used so far, as far as it can, and returns when
// the first new one expires. No one will renew them.
func (s *Stores) Refresh(tokens hadoopauth.Credentials) (first time.Time, failures error) {
	for _, from := range s.issuers() {
		issued, err := from.issue(s.identity.User)
		var expiry time.Time
		if err == nil {
			expiry, err = from.renew(issued[0]) // nothing else tells
		}
		if failures = errors.Join(failures, err); err == nil {
			if tokens.Put(issued...); first.IsZero() || expiry.Before(first) {
				first = expiry
			}
		}
	}
	return first, failures
}
