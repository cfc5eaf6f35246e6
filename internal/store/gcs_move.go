package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// below returns every object in a folder, by its name within it. The folder's own mark has the empty name.
func (g gcsStore) below(name string) (map[string]object, error) {
	prefix, objects := prefixOf(name), map[string]object{}
	return objects, g.list(url.Values{"prefix": {prefix}}, func(p objectPage) bool {
		for _, o := range p.Items {
			objects[strings.TrimPrefix(o.Name, prefix)] = o
		}
		return true
	})
}

// eachObject stops at a failure, or in an outage every object would use up the patience anew.
func eachObject(objects map[string]object, do func(name string, o object) error) error {
	calls, failed := errgroup.WithContext(context.Background())
	calls.SetLimit(parallelCalls)
	for name, o := range objects {
		if failed.Err() != nil {
			break
		}
		calls.Go(func() error { return do(name, o) })
	}
	return calls.Wait()
}

// remove spares whatever has taken the object's place, so it is safe to repeat.
func (g gcsStore) remove(o object) error {
	query := url.Values{"ifGenerationMatch": {strconv.FormatInt(o.Generation, 10)}}
	_, err := g.call(&gcsRequest{method: http.MethodDelete, url: g.apiURL(g.objectPath(o.Name), query)}, nil)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

func (g gcsStore) RemoveAll(name string) error {
	if name == "/" {
		return g.failure("remove", name, errors.New("tony does not empty a whole bucket"))
	}
	file, err := g.object(keyOf(name))
	objects := map[string]object{"": file}
	if errors.Is(err, fs.ErrNotExist) {
		objects, err = g.below(name)
	}
	if err == nil {
		err = eachObject(objects, func(_ string, o object) error { return g.remove(o) })
	}
	return g.failure("remove", name, err)
}

// Rename copies within the service, and deletes nothing until all is copied.
func (g gcsStore) Rename(from, to string) error {
	if from == to {
		return nil
	}
	file, err := g.object(keyOf(from))
	if errors.Is(err, fs.ErrNotExist) {
		err = g.renameFolder(from, to)
	} else if err == nil {
		if err = g.copy(file, keyOf(to), true); err == nil {
			err = g.remove(file)
		}
	}
	return g.failure("rename", from, err)
}

// renameFolder never touches a file that is in place. It completes a rename that was cut short.
func (g gcsStore) renameFolder(from, to string) error {
	if strings.HasPrefix(prefixOf(to), prefixOf(from)) {
		return syscall.EINVAL
	}
	sources, err := g.below(from)
	if err != nil {
		return err
	}
	if len(sources) == 0 {
		return fs.ErrNotExist
	}
	present, err := g.below(to)
	if err != nil {
		return err
	}
	taken := fmt.Errorf("%s: %w", g.path(to).URI(), fs.ErrExist)
	if !within(present, sources) && (len(sources) == 1 && sources[""].Name != "" || !within(sources, present)) {
		return taken
	}
	err = eachObject(present, func(name string, o object) error {
		source, there := sources[name]
		if !there || name == "" {
			return nil
		}
		same, err := g.alike(source, o)
		if err == nil && !same {
			return taken
		}
		return err
	})
	if err != nil {
		return err
	}
	err = eachObject(sources, func(name string, o object) error {
		if _, there := present[name]; there {
			return nil
		}
		return g.copy(o, prefixOf(to)+name, false)
	})
	if err != nil {
		return err
	}
	return eachObject(sources, func(_ string, o object) error { return g.remove(o) })
}

// within reports whether all has the name of each file of some.
func within(some, all map[string]object) bool {
	for name := range some {
		if _, there := all[name]; name != "" && !there {
			return false
		}
	}
	return true
}

func (o object) sameContent(other object) bool {
	return o.Size == other.Size && o.CRC32C == other.CRC32C
}

// alike asks for the checksums that a listing leaves out, as it does for objects under a Cloud KMS key.
func (g gcsStore) alike(a, b object) (same bool, err error) {
	for _, o := range []*object{&a, &b} {
		if o.CRC32C == "" && err == nil {
			*o, err = g.object(o.Name)
		}
	}
	return err == nil && a.sameContent(b), err
}

func (g gcsStore) copy(from object, to string, replace bool) error {
	query := url.Values{}
	if !replace {
		query.Set("ifGenerationMatch", "0")
	}
	for {
		var progress struct {
			Done         bool
			RewriteToken string
		}
		_, err := g.call(&gcsRequest{
			method: http.MethodPost, url: g.apiURL(g.objectPath(from.Name)+"/rewriteTo"+g.objectPath(to), query), header: jsonContent(), body: []byte("{}"),
		}, &progress)
		if errors.Is(err, fs.ErrExist) && g.holds(to, from) {
			return nil
		}
		if err != nil || progress.Done {
			return err
		}
		if progress.RewriteToken == "" {
			return errors.New("the copy does not advance")
		}
		query.Set("rewriteToken", progress.RewriteToken)
	}
}

// holds tells whether a write that was refused had taken effect already.
func (g gcsStore) holds(key string, content object) bool {
	same, _ := g.alike(object{Name: key}, content) // the refusal stands
	return same
}

func jsonContent() http.Header { return http.Header{"Content-Type": {"application/json"}} }
