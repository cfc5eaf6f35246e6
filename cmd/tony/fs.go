package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/store"
)

func fsCommand() *cli.Command {
	force := func() cli.Flag { return toggle("force", "replace files that exist", "f") }
	return &cli.Command{
		Name: "fs", Usage: "work with files on HDFS, from a client or from inside a task",
		Description: "A PATH is a URI, or a path on the default file system, where a relative one starts in your home.\n" +
			"It may hold the wildcards *, ? and [...]. Inside a task, tony is on the PATH and acts as the job's user.",
		Flags:  []cli.Flag{localFlag()},
		Action: unknownCommand,
		Subcommands: []*cli.Command{
			fsSubcommand("ls", "list files and folders", "[PATH...]", 0, files.list, toggle("recursive", "list what is in the folders too", "R", "r"), jsonFlag()),
			fsSubcommand("cat", "print files", "PATH...", 1, files.print),
			fsSubcommand("get", "copy files or folders to this machine", "PATH... [LOCAL]", 1, files.get, force()),
			fsSubcommand("put", "copy files or folders from this machine, or - for stdin", "LOCAL... PATH", 2, files.put, force()),
			fsSubcommand("rm", "delete files, for good: there is no trash", "PATH...", 1, files.remove,
				toggle("recursive", "delete folders, with all that is in them", "r", "R"), toggle("force", "pass over what does not exist", "f")),
		},
	}
}

func fsSubcommand(name, usage, args string, least int, act func(files, []string) error, flags ...cli.Flag) *cli.Command {
	return &cli.Command{
		Name: name, Usage: usage, ArgsUsage: args, Flags: append(flags, localFlag()), UseShortOptionHandling: true,
		Action: func(c *cli.Context) error {
			words, err := operands(c)
			switch {
			case err != nil:
				return err
			case c.Bool("help"):
				return cli.ShowSubcommandHelp(c)
			case len(words) < least:
				return fmt.Errorf("too few words; write tony fs %s %s", name, args)
			case slices.Contains(words, ""):
				return errors.New("a path is empty, as from a shell variable that is not set")
			}
			f := files{Context: c}
			f.stores, f.noCluster = openStores(c)
			defer f.stores.Close()
			return act(f, words)
		},
	}
}

// files runs one fs command.
type files struct {
	*cli.Context
	stores *store.Stores
	// noCluster says why only file: URIs can be used, if that is so.
	noCluster error
}

func openStores(c *cli.Context) (*store.Stores, error) {
	var storage api.Storage
	var err error
	switch path := os.Getenv(api.StorageVariable); {
	case c.Bool("local") || c.Lineage()[1].Bool("local"):
	case path != "":
		var data []byte
		if data, err = os.ReadFile(path); err == nil {
			err = json.Unmarshal(data, &storage)
		}
	default:
		if storage.User, err = hadoopauth.UserName(); err == nil {
			storage.Hadoop, err = conf.LoadHadoopFor(conf.Request{})
		}
	}
	return store.New(storage.Hadoop, storage.User), err
}

func (f files) resolve(location string) (store.Path, error) {
	if scheme, _, _ := conf.SplitURI(location); f.noCluster != nil && scheme != "file" {
		return store.Path{}, f.noCluster
	}
	return f.stores.Resolve(location)
}

func onThisMachine(location string) (store.Path, error) { return store.New(nil, "").Resolve(location) }

// entry is a file or folder that exists.
type entry struct {
	store.Path
	info fs.FileInfo
}

// find looks up every location before anything is done to any. A file that has the very name beats a wildcard.
func find(locations []string, resolve func(string) (store.Path, error)) (found []entry, err error) {
	for _, location := range locations {
		p, err := resolve(location)
		if err != nil {
			return nil, err
		}
		matches := []string{p.Name}
		if _, err := p.Stat(); errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(p.Name, "*?[") {
			root := p
			root.Name = "/"
			if globbed, _ := fs.Glob(root, p.Name[1:]); len(globbed) > 0 {
				matches = globbed
			}
		}
		for _, name := range matches {
			p.Name = path.Join("/", name)
			info, err := p.Stat()
			if err != nil {
				return nil, explainFile(p, err)
			}
			found = append(found, entry{p, info})
		}
	}
	return found, nil
}

func explainFile(p store.Path, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w; check the path with tony fs ls", p.URI(), fs.ErrNotExist)
	}
	return fmt.Errorf("%s: %w", p.URI(), store.Cause(err))
}

func (f files) print(locations []string) error {
	found, err := find(locations, f.resolve)
	for i := 0; i < len(found) && err == nil; i++ {
		err = printFile(found[i])
	}
	return err
}

func printFile(e entry) error {
	if e.info.IsDir() {
		return fmt.Errorf("%s is a folder; name the files in it, or use tony fs get", e.URI())
	}
	file, err := e.Open(".")
	if err == nil {
		defer file.Close()
		_, err = io.Copy(os.Stdout, file)
	}
	if err != nil {
		return explainFile(e.Path, err)
	}
	return nil
}

func (f files) get(words []string) error {
	if len(words) == 1 {
		words = append(words, ".")
	}
	return f.copy(words, f.resolve, onThisMachine)
}

func (f files) put(words []string) error { return f.copy(words, onThisMachine, f.resolve) }

// copy follows cp -r: what is copied goes into the target if that is a folder, and otherwise becomes it.
func (f files) copy(words []string, from, to func(string) (store.Path, error)) (err error) {
	// An interrupt must not leave half a file behind.
	ctx, stop := signal.NotifyContext(f.Context.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	defer func() {
		if errors.Is(err, fs.ErrExist) && !f.Bool("force") {
			err = fmt.Errorf("%w; pass --force to replace it", err)
		}
	}()
	sources, last := words[:len(words)-1], words[len(words)-1]
	target, err := to(last)
	if err != nil {
		return err
	}
	if slices.Equal(sources, []string{"-"}) {
		return target.Receive(ctx, os.Stdin, 0o644, f.Bool("force"))
	}
	found, err := find(sources, from)
	if err != nil {
		return err
	}
	info, err := target.Stat()
	into := (err == nil && info.IsDir()) || strings.HasSuffix(last, "/")
	if len(found) > 1 && !into {
		return fmt.Errorf("%s is not a folder, and there are %d things to copy; end it with / to have it made", target.URI(), len(found))
	}
	for _, source := range found {
		destination := target
		if into {
			destination = target.Join(filepath.Base(source.Name))
		}
		if strings.HasPrefix(destination.URI()+"/", strings.TrimSuffix(source.URI(), "/")+"/") {
			return fmt.Errorf("%s cannot be copied into itself; name another target", source.URI())
		}
		if err := store.Copy(ctx, source.Path, destination, f.Bool("force")); err != nil {
			return err
		}
	}
	return nil
}

func (f files) remove(locations []string) error {
	var doomed []entry
	for _, location := range locations {
		found, err := find([]string{location}, f.resolve)
		if err != nil && (!errors.Is(err, fs.ErrNotExist) || !f.Bool("force")) {
			return err
		}
		doomed = append(doomed, found...)
	}
	home, _ := f.resolve(".")
	for _, e := range doomed {
		if e.Name == "/" || strings.HasPrefix(home.URI()+"/", e.URI()+"/") {
			return fmt.Errorf("%s is, or holds, your home or working folder, which tony does not delete; name what is inside it", e.URI())
		}
		if e.info.IsDir() && !f.Bool("recursive") {
			return fmt.Errorf("%s is a folder; pass -r to delete it with all that is in it", e.URI())
		}
	}
	for _, e := range doomed {
		if err := e.RemoveAll(); err != nil {
			return explainFile(e.Path, err)
		}
	}
	return nil
}
