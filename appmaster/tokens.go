package appmaster

import (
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
	// keytab is nil unless the job has one. It stays with the master.
	keytab  *kerberos.Keytab
	current watch.Value[tokenSet]
}

type tokenSet struct {
	hadoopauth.Credentials
	version int
}

func newTokenKeeper(plan api.Plan, own hadoopauth.Credentials) (*tokenKeeper, error) {
	k, shared := &tokenKeeper{plan: plan}, own.Shareable()
	delete(shared.Secrets, api.KeytabAlias)
	k.current.Set(tokenSet{Credentials: shared})
	if data := own.Secrets[api.KeytabAlias]; data != nil && json.Unmarshal(data, &k.keytab) != nil {
		return nil, errors.New("the job's keytab is damaged")
	}
	return k, nil
}

func (k *tokenKeeper) get() tokenSet {
	set, _ := k.current.Get()
	return set
}

// identity is the master's own. It is the keytab's if that works, since tokens may not last.
func (k *tokenKeeper) identity(warn func(string)) hadoopauth.Identity {
	if k.keytab != nil {
		id, err := k.logIn()
		if err == nil {
			return id
		}
		warn(fmt.Sprintf("warning: the application master cannot log in with the keytab, so the job's tokens may expire: %v", err))
	}
	return hadoopauth.WithTokens(k.plan.User, k.get().Credentials)
}

func (k *tokenKeeper) logIn() (hadoopauth.Identity, error) {
	login, err := k.keytab.Login()
	if err == nil {
		err = login.Check()
	}
	return hadoopauth.Identity{User: k.plan.User, Kerberos: login}, err
}

// run lasts until ctx ends.
func (k *tokenKeeper) run(ctx context.Context, warn func(string)) {
	end := k.get().End()
	if end.IsZero() {
		return
	}
	if k.keytab == nil {
		if watch.Sleep(ctx, time.Until(end)-min(time.Hour, time.Until(end)/10)) == nil {
			warn(fmt.Sprintf("warning: the job's tokens expire at %s, and it cannot use HDFS after that; submit a job this long with --keytab", end.Format(api.TimeFormat)))
		}
		return
	}
	for pause, failing := min(firstRefresh, time.Until(end)/2), false; watch.Sleep(ctx, max(pause, time.Second)) == nil; {
		expiry, err := k.refresh()
		if err == nil {
			slog.Info("replaced the tokens", "expiry", expiry)
			end, pause, failing = expiry, time.Until(expiry)/2, false
			continue
		}
		if !failing {
			warn(fmt.Sprintf("warning: cannot replace the job's tokens, which expire at %s; still trying: %v", end.Format(api.TimeFormat), err))
		}
		pause, failing = min(10*time.Minute, time.Until(end).Abs()/4), true
	}
}

// refresh hands on what it can get, even if one file system is down.
func (k *tokenKeeper) refresh() (time.Time, error) {
	id, failures := k.logIn()
	if failures != nil {
		return time.Time{}, failures
	}
	stores := store.New(k.plan.Hadoop, id, ipc.Attended)
	defer stores.Close()
	for _, uri := range k.plan.FileSystems {
		_, err := stores.Resolve(uri)
		failures = errors.Join(failures, err)
	}
	old := k.get()
	next := tokenSet{old.Clone(), old.version + 1}
	expiry, err := stores.Refresh(next.Credentials)
	if !expiry.IsZero() {
		k.current.Set(next)
	}
	return expiry, errors.Join(failures, err)
}
