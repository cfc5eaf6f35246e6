package appmaster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
	"tony/internal/kerberos"
	"tony/internal/store"
	"tony/internal/watch"
)

// firstRefresh comes long before any token's end, so that a keytab that does not work shows early.
const firstRefresh = time.Hour

// tokenKeeper holds the Hadoop tokens that tasks get. With a keytab, it replaces them before they expire.
type tokenKeeper struct {
	plan api.Plan
	// login is nil unless the job has a keytab, which stays with the master.
	login   *kerberos.Login
	current watch.Value[tokenSet]
	// issued lists the tokens that are the master's to renew.
	issued []hadoopauth.Token
	// firstVersion is above any that an earlier master has given the executors.
	firstVersion int
}

type tokenSet struct {
	hadoopauth.Credentials
	version int
}

func newTokenKeeper(plan api.Plan, own hadoopauth.Credentials, attempt int) (_ *tokenKeeper, err error) {
	k, shared := &tokenKeeper{plan: plan, firstVersion: (attempt - 1) << 32}, own.Shareable()
	delete(shared.Secrets, api.KeytabAlias)
	delete(shared.Secrets, api.PlanAlias)
	delete(shared.Tokens, api.NodesTokenAlias)
	k.current.Set(tokenSet{Credentials: shared})
	if data := own.Secrets[api.KeytabAlias]; data != nil {
		var keytab kerberos.Keytab
		if json.Unmarshal(data, &keytab) != nil {
			return nil, errors.New("the job's keytab is damaged")
		}
		k.login, err = keytab.Login()
	}
	return k, err
}

func (k *tokenKeeper) get() tokenSet {
	set, _ := k.current.Get()
	return set
}

// identity is the master's own. Its keytab, if it has one, serves once its first tokens have expired.
func (k *tokenKeeper) identity() hadoopauth.Identity {
	id := hadoopauth.WithTokens(k.plan.User, k.get().Credentials)
	id.Kerberos = k.login
	return id
}

// run lasts until ctx ends.
func (k *tokenKeeper) run(ctx context.Context, warn func(string)) {
	end := k.get().End()
	if end.IsZero() {
		return
	}
	if k.login == nil {
		if watch.Sleep(ctx, time.Until(end)-min(time.Hour, time.Until(end)/10)) == nil {
			warn(fmt.Sprintf("warning: the job's tokens expire at %s, and it cannot use HDFS after that; submit a job this long with --keytab", end.Format(api.TimeFormat)))
		}
		return
	}
	first := min(firstRefresh, time.Until(end)/2)
	pause := first
	if k.firstVersion > 0 {
		first, pause = max(first, time.Minute), 0 // YARN gives every master the tokens of the submission, however old
	}
	for failing := false; watch.Sleep(ctx, max(pause, time.Second)) == nil; {
		due, err := k.refresh()
		if pause = time.Until(due); err != nil && (due.IsZero() || pause > first/6) {
			pause = first / 6
		}
		if err != nil && !failing {
			warn(fmt.Sprintf("warning: cannot keep all the job's tokens fresh, and the first expires by %s; still trying: %v", k.get().End().Format(api.TimeFormat), err))
		}
		if failing = err != nil; due.IsZero() && !failing {
			return // none of them is ours to replace
		}
	}
}

// refresh hands on what it can get, even if one file system is down.
func (k *tokenKeeper) refresh() (due time.Time, failures error) {
	stores := store.New(k.plan.Hadoop, hadoopauth.Identity{User: k.plan.User, Kerberos: k.login}, ipc.Attended)
	defer stores.Close()
	for _, uri := range k.plan.FileSystems {
		_, err := stores.Resolve(uri)
		failures = errors.Join(failures, err)
	}
	old := k.get()
	next := tokenSet{old.Clone(), max(old.version, k.firstVersion) + 1}
	var err error
	if k.issued, due, err = stores.Refresh(next.Credentials, k.issued); !bytes.Equal(next.Marshal(), old.Marshal()) {
		slog.Info("replaced the tokens", "end", next.End())
		k.current.Set(next)
	}
	return due, errors.Join(failures, err)
}

// Identity is who a master with the given credentials is to Hadoop, for a Cluster that reads files of its own.
func Identity(plan api.Plan, credentials hadoopauth.Credentials) (hadoopauth.Identity, error) {
	tokens, err := newTokenKeeper(plan, credentials, 1)
	if err != nil {
		return hadoopauth.Identity{}, err
	}
	return tokens.identity(), nil
}
