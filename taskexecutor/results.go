package taskexecutor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
	"tony/internal/store"
)

// reportExit tells the master of a command's end, and uploads its results. A failure is told first,
// so that the others need not wait for the upload; anything else depends on the upload's success.
func (e *executor) reportExit(epoch int, exit api.Exit) {
	tell := func(r *api.Report) { r.Epoch, r.Phase, r.Exit = epoch, api.Exited, new(exit) }
	dir, task := e.workdir.results, e.ticket.Task
	var note string
	switch entries, err := os.ReadDir(dir); {
	case (len(entries) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist))) || exit.Error != "":
	case e.ticket.Output == "" && e.ticket.Storage.Hadoop == nil:
		note = fmt.Sprintf("%s left its results in %s; tony.application.output would collect them", task, dir)
	case e.ticket.Output == "":
		note = fmt.Sprintf("warning: YARN deletes what %s wrote to $TONY_OUTPUT_DIR, because tony.application.output is not set", task)
	default:
		failed := (exit.Code != 0 || exit.TimedOut) && !exit.Stopped
		e.report.Update(func(r *api.Report) {
			if r.Saving = true; failed {
				tell(r)
			}
		})
		skipped, err := e.upload(dir)
		if len(skipped) > 0 {
			note = fmt.Sprintf("warning: of the results of %s, %s", task, store.DescribeSkipped(skipped))
		}
		if slog.Info("uploaded the results", "error", err); err != nil && failed {
			note = fmt.Sprintf("warning: the results of %s could not be uploaded: %v", task, err)
		} else if err != nil {
			exit.SaveError = err.Error()
		}
	}
	e.report.Update(func(r *api.Report) {
		tell(r)
		r.Saving, r.Note = false, note
	})
}

func (e *executor) upload(dir string) (skipped []string, err error) {
	tokens, _ := hadoopauth.ReadCredentials(tokensName) // only a Kerberized cluster will miss them, and it says so
	stores := store.New(e.ticket.Storage.Hadoop, hadoopauth.WithTokens(e.ticket.Storage.User, tokens), ipc.Unattended)
	defer stores.Close()
	root, err := stores.Resolve(e.ticket.Output)
	if err != nil {
		return nil, err
	}
	// Hadoop allows no colon in a name.
	target := root.Join(fmt.Sprintf("%s-%d", e.ticket.Task.Role, e.ticket.Task.Index))
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		target = target.Join(filepath.Base(dir)) // the task has put a file in the folder's place
	}
	return store.Copy(context.Background(), store.Local(dir), target, true)
}
