package stage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"tony/internal/store"
)

// maxRemoteInspection bounds the download that is spent on checking a tar file which is already remote.
const maxRemoteInspection = 32 << 20

// Remote examines an archive on the cluster's file system. It returns no item if the nodes can
// unpack it from where it is. Otherwise the item is a copy that they can, which is made only once.
// The manifest is nil for a large tar file, and for one that only the nodes can read. Without
// forNodes, the archive is for [Unpack], which takes no zip.
func Remote(ctx context.Context, path store.Path, info fs.FileInfo, forNodes bool) (*Item, *Manifest, error) {
	open := remote(path)
	endsIn := func(suffix string) bool { return strings.HasSuffix(strings.ToLower(path.Name), suffix) }
	item, err := archiveItem(path.URI(), open, false)
	if errors.Is(err, store.ErrErasureCoded) && slices.ContainsFunc([]string{".zip", ".jar", ".tar", ".tar.gz", ".tgz"}, endsIn) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	isZip := item.compress
	if !isZip && info.Size() > maxRemoteInspection {
		item.inspect = nil
	}
	var manifest *Manifest
	if in, err := item.inspected(ctx); err != nil {
		return nil, nil, err
	} else if in != nil {
		manifest = &in.manifest
	}
	inPlace := endsIn(".tar.gz") || endsIn(".tgz")
	if isZip {
		inPlace = forNodes && (endsIn(".zip") || endsIn(".jar")) && nodeCanUnzip(open)
	} else if strings.HasSuffix(item.name, ".tar") {
		inPlace = endsIn(".tar")
	}
	if inPlace {
		return nil, manifest, nil
	}
	item.identify = identifyRemote(path, info)
	return &item, manifest, nil
}

func remote(path store.Path) opener { return func() (fs.File, error) { return path.Open(".") } }

// identifyRemote follows the nodes, which take a file with the same path and time for the same file.
func identifyRemote(path store.Path, info fs.FileInfo) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := fmt.Fprintln(w, path.URI(), info.Size(), info.ModTime().UnixMilli())
		return err
	}
}
