package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tony/internal/store"
)

func (f files) get(words []string) error {
	if len(words) == 1 {
		words = append(words, ".")
	}
	if slices.Contains(words, "-") {
		return errors.New("tony fs get writes only files; tony fs cat prints one")
	}
	return f.copy(words, f.resolve, onThisMachine)
}

func (f files) put(words []string) error { return f.copy(words, onThisMachine, f.resolve) }

// copy follows cp -r: what is copied goes into the target if that is a folder, and otherwise becomes it.
func (f files) copy(words []string, from, to func(string) (store.Path, error)) (err error) {
	// An interrupt must not leave half a file behind.
	ctx, stop := untilInterrupt(f.Context)
	defer stop()
	defer func() {
		if errors.Is(err, context.Canceled) {
			err = errors.New("interrupted; no file was left half written")
		} else if errors.Is(err, fs.ErrExist) && !f.Bool("force") {
			err = fmt.Errorf("%w; pass --force to replace it", err)
		} else if store.IsFull(err) {
			err = fmt.Errorf("%w; %s", err, store.MakeRoom)
		}
	}()
	sources, last := words[:len(words)-1], words[len(words)-1]
	target, err := to(last)
	if err != nil {
		return err
	}
	info, err := target.Stat()
	into := (err == nil && info.IsDir()) || strings.HasSuffix(last, "/")
	if into {
		target.ClearAbandoned()
	} else {
		target.Join("..").ClearAbandoned()
	}
	if slices.Equal(sources, []string{"-"}) {
		if into {
			return fmt.Errorf("%s is a folder, and stdin has no name; name the file", last)
		}
		return target.Receive(ctx, interruptible(ctx, os.Stdin), 0o644, f.Bool("force"))
	}
	found, err := find(sources, from)
	if err != nil {
		return err
	}
	if len(found) > 1 && !into {
		return fmt.Errorf("%s is not a folder, and there are %d things to copy; end it with / to have it made", target.URI(), len(found))
	}
	destinations, taken := make([]store.Path, len(found)), map[string]bool{}
	for i, source := range found {
		if destinations[i] = target; into {
			destinations[i] = target.Join(filepath.Base(source.Name))
		}
		switch uri := destinations[i].URI(); {
		case source.Holds(uri):
			return fmt.Errorf("%s cannot be copied into itself; name another target", source.URI())
		case taken[uri]:
			return fmt.Errorf("two of the things to copy would both become %s; copy the folders that hold them", uri)
		default:
			taken[uri] = true
		}
	}
	for i, source := range found {
		skipped, copyErr := store.Copy(ctx, source.Path, destinations[i], f.Bool("force"))
		if err = cmp.Or(err, copyErr); len(skipped) > 0 {
			say("warning: %s", store.DescribeSkipped(skipped))
		}
	}
	return err
}

// interruptible ends a read that would otherwise wait for the pipe's writer.
func interruptible(ctx context.Context, source io.Reader) io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(writer, source)
		writer.CloseWithError(err)
	}()
	return reader
}
