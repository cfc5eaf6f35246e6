package store

import (
	"context"
	"crypto/rand"
	"io/fs"
	"time"

	"tony/internal/lazyregexp"
	"tony/internal/pb"
	"tony/internal/watch"
)

const (
	// abandonedAfter is long, since a pipe that feeds a writer may be silent for hours.
	abandonedAfter = 24 * time.Hour
	// namesPerCall is as many as a NameNode lists in one answer.
	namesPerCall = 1000
	// probeLimit is short, since a NameNode tells of a quota before any DataNode is dialled.
	probeLimit = 2 * time.Second
)

var temporaryName = lazyregexp.New(`^\.tony-[A-Z2-7]{26}$`)

// temporary returns a new name beside this one. Hadoop's readers pass over names that begin with a dot.
func (p Path) temporary() Path { return p.Join("..", ".tony-"+rand.Text()) }

// Probe makes this folder if need be, and finds out whether it takes a file.
func (p Path) Probe() error {
	p.ClearAbandoned()
	probe := p.Join("probe").temporary()
	if err := probe.MkdirAll(0o755); err != nil {
		return err
	}
	// Only content meets a lack of bytes. Any other failure of it may be this machine's alone, such as a closed route to the DataNodes.
	ctx, cancel := context.WithTimeout(context.Background(), probeLimit)
	defer cancel()
	write := func() (Path, error) { return probe, probe.Join("byte").WriteFile([]byte{0}, 0o600) }
	if _, err := watch.Abandonable(ctx, write, func(late Path) { _ = late.RemoveAll() }); IsFull(err) {
		_ = probe.RemoveAll() // the first error is the cause
		return err
	}
	return probe.RemoveAll()
}

// ClearAbandoned removes what killed writers have left in this folder. It is best effort, as the next writer tries again.
func (p Path) ClearAbandoned() {
	for _, entry := range p.firstEntries() {
		if !temporaryName.MatchString(entry.Name()) {
			continue
		}
		file := p.Join(entry.Name())
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter && (info.IsDir() || !file.mayBeOpen()) {
			_ = file.RemoveAll()
		}
	}
}

// mayBeOpen asks HDFS, which does not advance a file's time while it is being written. It closes a killed writer's file when the lease ends.
func (p Path) mayBeOpen() bool {
	h, ok := p.Store.(*hdfsStore)
	var closed pb.IsFileClosedResponse
	return ok && (h.rpc.Call(h.ctx, "isFileClosed", &pb.IsFileClosedRequest{Src: new(p.Name)}, &closed) != nil || !closed.GetResult())
}

// firstEntries spares a NameNode the whole of a large folder: a dot comes before every letter and digit.
// A bucket has nothing to find, as an upload that is cut short makes no object.
func (p Path) firstEntries() (entries []fs.DirEntry) {
	if p.IsLocal() {
		entries, _ = p.ReadDir(".")
	} else if h, ok := p.Store.(*hdfsStore); ok {
		if folder, err := h.names.Open(p.Name); err == nil {
			defer folder.Close()
			infos, _ := folder.Readdir(namesPerCall)
			for _, info := range infos {
				entries = append(entries, fs.FileInfoToDirEntry(info))
			}
		}
	}
	return entries
}
