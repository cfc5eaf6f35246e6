package joblogs

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"tony/internal/api"
	"tony/internal/hadoopauth"
)

const (
	// firstMargin is how much a log may grow between two calls before a third is needed.
	firstMargin = 64 << 10
	maxDocument = 4 << 20
	headerLines = 16
)

// errNotTheirs means that a job is another user's than the caller was told.
var errNotTheirs = failure(fs.ErrPermission, "the job is another user's")

// node is the web service of a NodeManager that the ResourceManager has named.
type node struct {
	identity hadoopauth.Identity
	url      string
}

func (n node) open(ctx context.Context, q query) (*File, error) {
	// The node checks only the caller, which may be a portal that acts on what a history file claims.
	apps, err := fetchObjects(ctx, n.identity, n.url+"/ws/v1/node/apps/"+q.Job, nil, "user")
	if err != nil {
		return nil, n.explain(err)
	}
	if len(apps) != 1 || apps[0]["user"] != q.Owner {
		return nil, failure(errNotTheirs, "%s is not a job of %q", q.Job, q.Owner)
	}
	file, err := n.read(ctx, n.logsOf(q.ID)+"/"+url.PathEscape(q.name), q.offset)
	if !errors.Is(err, errAbsent) {
		return file, err
	}
	if others, _ := n.fileNames(ctx, q.ID); len(others) > 0 && !slices.Contains(others, q.name) {
		return nil, noSuchFile(q.Container, q.name)
	}
	return nil, err
}

func (n node) logsOf(container string) string {
	return n.url + "/ws/v1/node/containers/" + container + "/logs"
}

// fileNames fails for a container that never ran.
func (n node) fileNames(ctx context.Context, container string) (names []string, err error) {
	files, err := fetchObjects(ctx, n.identity, n.logsOf(container), nil, "fileName")
	for _, file := range files {
		names = append(names, file["fileName"])
	}
	return names, err
}

// read works with a service that can only count from the end of a log, which may be growing.
func (n node) read(ctx context.Context, address string, offset int64) (*File, error) {
	tail := int64(firstMargin)
	if offset == 0 || offset == math.MinInt64 {
		tail = math.MaxInt64
	} else if offset < 0 {
		tail = -offset
	}
	for margin := int64(firstMargin); margin > 0; margin *= 16 {
		body, err := n.identity.OpenWeb(ctx, hadoopauth.WebCall{Method: http.MethodGet, URL: address, Query: url.Values{"size": {strconv.FormatInt(-tail, 10)}}})
		if err != nil {
			return nil, n.explain(err)
		}
		content := bufio.NewReader(body)
		size, err := readHeader(content)
		start, wanted := max(0, size-tail), api.Within(size, offset).Offset
		if err == nil && start <= wanted {
			if _, err = io.CopyN(io.Discard, content, wanted-start); err == nil {
				return newFile(&beforeFooter{content, size - wanted}, body, wanted, size), nil
			}
		}
		if _ = body.Close(); err != nil {
			return nil, fmt.Errorf("read %s: %w", address, unexpected(err))
		}
		tail = size - wanted + min(margin, wanted)
		if wanted <= margin {
			tail = math.MaxInt64
		}
	}
	return nil, fmt.Errorf("%s grows faster than it can be read", address)
}

const footerMark = "End of LogType:"

// readHeader returns the size of the whole log, however little of it follows.
func readHeader(content *bufio.Reader) (int64, error) {
	size := int64(-1)
	for i := range headerLines {
		data, err := content.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return 0, err
		}
		line := strings.TrimSuffix(string(data), "\n")
		if i == 0 && strings.HasPrefix(line, footerMark) { // Hadoop 2 gives an empty log no header
			return 0, nil
		}
		if text, ok := strings.CutPrefix(line, "LogLength:"); ok {
			if size, err = strconv.ParseInt(text, 10, 64); err != nil {
				break
			}
		}
		if line == "LogContents:" && size >= 0 {
			return size, nil
		}
	}
	return 0, errors.New("the answer does not begin as a NodeManager's does; check yarn.http.policy")
}

// beforeFooter fails unless the footer follows the log, since part of that could pass for the end of a short one.
type beforeFooter struct {
	content *bufio.Reader
	left    int64
}

func (r *beforeFooter) Read(data []byte) (int, error) {
	n, err := r.content.Read(data)
	if r.left -= int64(n); r.left == 0 {
		if footer, _ := r.content.Peek(len(footerMark)); string(footer) != footerMark {
			return 0, errors.New("the node sent another number of bytes than it announced")
		}
	}
	return n, err
}

func (n node) explain(err error) error {
	answer, answered := errors.AsType[*hadoopauth.WebError](err)
	switch {
	case !answered:
		return err
	// A redirect leads to a log server, which would read the aggregated logs, as we can.
	case answer.Status == http.StatusNotFound || answer.Status == http.StatusTemporaryRedirect:
		return errAbsent
	case answer.Status == http.StatusUnauthorized:
		return failure(fs.ErrPermission, "%v", err)
	case answer.Status == http.StatusForbidden || strings.Contains(answer.Body, "is not authorized"):
		return failure(fs.ErrPermission, "the node at %s does not let %s view the job's logs; that takes its user, someone in its view ACL, or one of yarn.admin.acl", n.url, n.identity.User)
	}
	return err
}

// object holds the texts of a JSON object.
type object map[string]string

// fetchObjects returns the objects that have a key, at any depth, since releases wrap them differently.
func fetchObjects(ctx context.Context, identity hadoopauth.Identity, address string, query url.Values, key string) ([]object, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	body, err := identity.OpenWeb(ctx, hadoopauth.WebCall{Method: http.MethodGet, URL: address, Query: query})
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var document any
	if err := json.NewDecoder(io.LimitReader(body, maxDocument)).Decode(&document); err != nil {
		return nil, fmt.Errorf("read %s: %w", address, err)
	}
	return objectsWith(document, key), nil
}

func objectsWith(document any, key string) (found []object) {
	switch document := document.(type) {
	case []any:
		for _, item := range document {
			found = append(found, objectsWith(item, key)...)
		}
	case map[string]any:
		texts := object{}
		for name, value := range document {
			switch value := value.(type) {
			case string:
				texts[name] = value
			case float64: // Hadoop may give a name of digits as a number
				texts[name] = strconv.FormatFloat(value, 'f', -1, 64)
			default:
				found = append(found, objectsWith(value, key)...)
			}
		}
		if texts[key] != "" {
			found = append(found, texts)
		}
	}
	return found
}
