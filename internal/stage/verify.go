package stage

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
)

const tarBlock = 512

// verifyTar reads a tar file to its end. A node's tar can take a cut-off one without complaint.
func verifyTar(ctx context.Context, name string) error {
	stream, file, err := openDecompressed(name)
	if err == nil {
		defer file.Close()
		err = readEntries(ctx, stream)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%s is cut off or damaged (%w); copy or pack it again", name, err)
	}
	return err
}

func readEntries(ctx context.Context, stream io.Reader) error {
	var read int
	archive := tar.NewReader(io.TeeReader(stream, writerFunc(func(p []byte) (int, error) {
		read += len(p)
		return len(p), ctx.Err()
	})))
	for {
		before := read
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF) && read-before < tarBlock:
			return io.ErrUnexpectedEOF // it stops between two entries, without the closing block
		case errors.Is(err, io.EOF):
			_, err = io.Copy(io.Discard, stream) // which has gzip compare its checksum
			return err
		case err != nil:
			return err
		case !filepath.IsLocal(path.Clean(header.Name)):
			return fmt.Errorf("entry %s: %w", header.Name, errOutside)
		}
		if _, err := io.Copy(io.Discard, archive); err != nil {
			return err
		}
	}
}
