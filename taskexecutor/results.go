package taskexecutor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"tony/internal/api"
	"tony/internal/ipc"
	"tony/internal/store"
	"tony/internal/watch"
)

// roomLimit lets someone who watches make room, and costs an unattended job little. HDFS does not tell when there is some.
const roomLimit, longestRoomPause = 5 * time.Minute, 30 * time.Second

// reportExit tells the master of a command's end, and uploads its results. A failure is told first,
// so that the others need not wait for the upload; anything else depends on the upload's success.
func (e *executor) reportExit(leased context.Context, order api.Order, exit api.Exit) {
	dir, task := e.workdir.results, order.Task
	failed := (exit.Code != 0 || exit.TimedOut) && !exit.Stopped
	var note string
	switch entries, err := os.ReadDir(dir); {
	case (len(entries) == 0 && (err == nil || errors.Is(err, fs.ErrNotExist))) || exit.Error != "":
	case leased.Err() != nil && e.ticket.Output != "":
		const why = "it was out of touch with the application master, and a successor may be writing to the same place"
		if slog.Warn("left the results, as the lease has ended"); failed || exit.Stopped {
			note = fmt.Sprintf("warning: the results of %s were not uploaded: %s", task, why)
		} else {
			exit.SaveError = why
		}
	case e.ticket.Output == "" && e.ticket.Storage.Hadoop == nil:
		note = fmt.Sprintf("%s left its results in %s; tony.application.output would collect them", task, dir)
	case e.ticket.Output == "":
		note = fmt.Sprintf("warning: YARN deletes what %s wrote to $TONY_OUTPUT_DIR, because tony.application.output is not set", task)
	default:
		e.report.Update(func(r *api.Report) {
			if r.Saving = true; failed {
				exited(order, exit)(r)
			}
		})
		var delivery store.Delivery
		skipped, err := e.upload(leased, &delivery, task)
		if err != nil && e.ticket.Storage.Hadoop == nil {
			err = fmt.Errorf("%w; they are still in %s", err, dir)
		} else if store.IsFull(err) && !failed && !exit.Stopped {
			skipped, err = e.awaitRoom(leased, &delivery, task, err)
		}
		if len(skipped) > 0 {
			note = fmt.Sprintf("warning: of the results of %s, %s", task, store.DescribeSkipped(skipped))
		}
		if slog.Info("uploaded the results", "error", err); err != nil && (failed || (exit.Stopped && leased.Err() != nil)) {
			note = fmt.Sprintf("warning: the results of %s could not be uploaded: %v", task, err)
		} else if err != nil {
			exit.SaveError = err.Error()
		}
	}
	e.report.Update(func(r *api.Report) {
		exited(order, exit)(r)
		r.Saving, r.Note = false, cmp.Or(note, r.Note)
	})
}

// awaitRoom repeats an upload that a quota has refused, since YARN deletes the only copy of the results.
func (e *executor) awaitRoom(leased context.Context, delivery *store.Delivery, task api.TaskID, refusal error) (skipped []string, err error) {
	e.announce(fmt.Sprintf("warning: %s has finished, and waits up to %.0f minutes for room for its results: %v; %s", task, roomLimit.Minutes(), refusal, store.MakeRoom))
	waiting, cancel := context.WithTimeout(leased, roomLimit)
	defer cancel()
	err = refusal
	for pause := time.Second; store.IsFull(err) && waiting.Err() == nil; pause = min(2*pause, longestRoomPause) {
		if _ = watch.Sleep(waiting, pause); leased.Err() == nil { // the limit leaves one last try
			skipped, err = e.upload(leased, delivery, task)
		}
	}
	return skipped, err
}

func (e *executor) upload(leased context.Context, delivery *store.Delivery, task api.TaskID) (skipped []string, err error) {
	if e.stay.Guest {
		_ = os.WriteFile(savingName, []byte(task.String()), 0o600) // it only serves a warning
		defer os.Remove(savingName)
	}
	stores := e.openStores(ipc.Unattended)
	defer stores.Close()
	defer context.AfterFunc(leased, func() { _ = stores.Close() })()
	root, err := stores.Resolve(e.ticket.Output)
	if err != nil {
		return nil, err
	}
	// Hadoop allows no colon in a name.
	dir, target := e.workdir.results, root.Join(fmt.Sprintf("%s-%d", task.Role, task.Index))
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		target = target.Join(filepath.Base(dir)) // the task has put a file in the folder's place
	}
	return delivery.Try(leased, store.Local(dir), target)
}
