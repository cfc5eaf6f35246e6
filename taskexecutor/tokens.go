package taskexecutor

import (
	"log/slog"
	"os"

	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
	"tony/internal/store"
)

// tokensName is the task's own token file. Unlike the container's, it has no ticket and is kept current.
const tokensName = ".tony/tokens"

// writeTokens replaces the file in one step, since the task may read it at any time.
func writeTokens(data []byte) error {
	if err := os.WriteFile(tokensName+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(tokensName+".new", tokensName)
}

// takeTokens leaves the report as it is if it fails, so that the master sends them again.
func (e *executor) takeTokens(receipt api.Receipt) {
	if receipt.Tokens == nil {
		return
	}
	if err := writeTokens(receipt.Tokens); err != nil {
		slog.Warn("cannot save the job's new tokens", "error", err)
		return
	}
	e.report.Update(func(r *api.Report) { r.TokensVersion = receipt.TokensVersion })
}

// openStores reaches files as the task does now.
func (e *executor) openStores(patience ipc.Patience) *store.Stores {
	tokens, _ := hadoopauth.ReadCredentials(tokensName) // only a Kerberized cluster will miss them, and it says so
	return store.New(e.ticket.Storage.Hadoop, hadoopauth.WithTokens(e.ticket.Storage.User, tokens), patience)
}
