package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/urfave/cli/v2"

	"tony/conf"
	"tony/internal/api"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
	"tony/internal/store"
)

func fsCommand() *cli.Command {
	force := func() cli.Flag { return toggle("force", "replace files that exist", "f") }
	return &cli.Command{
		Name: "fs", Usage: "work with files on HDFS or gs://, from a client or from inside a task",
		Description: "A PATH is a URI, or a path on the default file system, where a relative one starts in your home.\n" +
			"It may hold the wildcards *, ? and [...]. Inside a task, tony is on the PATH and acts as the job's user.\n" +
			"For example: tony fs get runs/17/worker-0/model.pt",
		Flags:  []cli.Flag{localFlag()},
		Action: unknownCommand,
		Subcommands: []*cli.Command{
			fsSubcommand("ls", "list files and folders", "[PATH...]", "-R runs/17", 0, files.list, toggle("recursive", "list what is in the folders too", "R", "r"), jsonFlag()),
			fsSubcommand("cat", "print files", "PATH...", "'runs/17/*/metrics.json'", 1, files.print,
				toggle("if-exists", "pass over what does not exist, so that a script can tell that from an outage")),
			fsSubcommand("get", "copy files or folders to this machine", "PATH... [LOCAL]", "runs/17/worker-0/model.pt .", 1, files.get, force()),
			fsSubcommand("put", "copy files or folders from this machine, or - for stdin", "LOCAL... PATH", "-f ckpt.pt runs/17/", 2, files.put, force()),
			fsSubcommand("rm", "delete files, for good: there is no trash", "PATH...", "-r runs/17", 1, files.remove,
				toggle("recursive", "delete folders, with all that is in them", "r", "R"), toggle("force", "pass over what does not exist", "f")),
		},
	}
}

func fsSubcommand(name, usage, args, example string, least int, act func(files, []string) error, flags ...cli.Flag) *cli.Command {
	return &cli.Command{
		Name: name, Usage: usage, ArgsUsage: args, Flags: append(flags, localFlag()), UseShortOptionHandling: true,
		Description: fmt.Sprintf("For example: tony fs %s %s", name, example),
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
			f.stores, f.origin, f.noCluster = findStorage(c)
			if f.noCluster != nil {
				f.stores = store.OnThisMachine()
			}
			defer f.stores.Close()
			return act(f, words)
		},
	}
}

// files runs one fs command.
type files struct {
	*cli.Context
	stores *store.Stores
	// origin is where relative paths start, if not in the home.
	origin string
	// noCluster says why only file: and gs: URIs can be used, if that is so.
	noCluster error
}

// findStorage gives a task its job's file systems, and anyone else the cluster's.
func findStorage(c *cli.Context) (_ *store.Stores, origin string, err error) {
	if isOn(c, "local") {
		return store.OnThisMachine(), "", nil
	}
	path := os.Getenv(api.StorageVariable)
	if path == "" {
		hadoop, err := conf.LoadHadoopFor(conf.Request{})
		if err != nil {
			return nil, "", err
		}
		identity, _, err := hadoopauth.LogInFor(hadoop, conf.Request{})
		return store.New(hadoop, identity, ipc.Attended), "", err
	}
	var storage api.Storage
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &storage)
	}
	if err != nil {
		return nil, "", err
	}
	identity, err := hadoopauth.WithTokenFile(storage.User)
	return store.New(storage.Hadoop, identity, ipc.Scripted), storage.Origin, err
}

func (f files) resolve(location string) (store.Path, error) {
	scheme, _, _ := conf.SplitURI(location)
	if f.noCluster != nil && scheme != "file" && !conf.IsInBucket(location) {
		return store.Path{}, f.noCluster
	}
	if scheme == "" && !path.IsAbs(location) {
		location = path.Join(f.origin, location)
	}
	return f.stores.Resolve(location)
}

func onThisMachine(location string) (store.Path, error) {
	return store.OnThisMachine().Resolve(location)
}

// entry is a file or folder that exists.
type entry struct {
	store.Path
	info fs.FileInfo
}

// find looks up every location before anything is done to any.
func find(locations []string, resolve func(string) (store.Path, error)) (found []entry, err error) {
	for _, location := range locations {
		p, err := resolve(location)
		if err != nil {
			return nil, err
		}
		matches, _ := p.Glob() // as a shell does, it passes over folders that are closed
		for _, p := range matches {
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
	if f.Bool("if-exists") {
		locations = slices.DeleteFunc(locations, f.isAbsent)
	}
	found, err := find(locations, f.resolve)
	for i := 0; i < len(found) && err == nil; i++ {
		err = printFile(found[i])
	}
	return err
}

// isAbsent holds only if the file system has answered that nothing is there.
func (f files) isAbsent(location string) bool {
	p, err := f.resolve(location)
	if err != nil {
		return false
	}
	matches, err := p.Glob()
	if err == nil {
		_, err = matches[0].Stat()
	}
	return errors.Is(err, fs.ErrNotExist)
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
	if store.IsFull(err) { // the fault is stdout's
		return fmt.Errorf("cannot print %s: %w", e.URI(), store.Cause(err))
	}
	if err != nil {
		return explainFile(e.Path, err)
	}
	return nil
}
