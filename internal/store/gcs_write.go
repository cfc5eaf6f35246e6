package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"
)

// chunkBytes is all that an upload holds in memory. It must be a multiple of 256 KiB.
const chunkBytes = 8 << 20

// uploadURL also checks the name, which JSON would otherwise change.
func (g gcsStore) uploadURL(kind, key string, replace bool) (string, error) {
	if !utf8.ValidString(key) || strings.ContainsAny(key, "\r\n") || key == "" || len(key) > 1024 {
		return "", errors.New("an object's name must be one line of UTF-8, of at most 1024 bytes; rename it")
	}
	query := url.Values{"uploadType": {kind}, "name": {key}}
	if !replace {
		query.Set("ifGenerationMatch", "0")
	}
	return g.root + "/upload/storage/v1/b/" + g.bucket + "/o?" + query.Encode(), nil
}

// put writes a whole object in one call. The service refuses content that does not match its checksum.
func (g gcsStore) put(key string, content []byte, replace bool) error {
	address, err := g.uploadURL("multipart", key, replace)
	if err != nil {
		return err
	}
	var sum checksum
	sum.add(content)
	about, _ := json.Marshal(map[string]string{"name": key, "crc32c": sum.String()}) // strings always encode
	boundary := rand.Text()
	body := fmt.Appendf(nil, "--%s\r\nContent-Type: application/json\r\n\r\n%s\r\n--%[1]s\r\nContent-Type: application/octet-stream\r\n\r\n", boundary, about)
	request := &gcsRequest{
		method: http.MethodPost, url: address, header: http.Header{"Content-Type": {"multipart/related; boundary=" + boundary}},
		body: append(append(body, content...), "\r\n--"+boundary+"--\r\n"...),
	}
	var stored object
	_, err = g.call(request, &stored)
	return g.confirm(request, err, stored, object{Name: key, Size: int64(len(content)), CRC32C: sum.String()})
}

// confirm judges the last call of an upload.
func (g gcsStore) confirm(last *gcsRequest, err error, stored, sent object) error {
	switch {
	case err != nil && last.repeated && g.holds(sent.Name, sent):
		return nil // only the answer to an earlier try was lost
	case err == nil && !stored.sameContent(sent):
		return errors.Join(errors.New("what was stored does not match its checksum; try again"), g.remove(stored))
	}
	return err
}

// Create makes no call, so it is Close that finds the name taken.
func (g gcsStore) Create(name string, _ fs.FileMode) (File, error) {
	return &gcsWriter{store: g, name: name}, nil
}

// gcsWriter sends an object, which appears whole when it is closed.
type gcsWriter struct {
	store   gcsStore
	name    string
	replace bool
	// session is empty until there is more than a chunk. The service has the sent bytes before pending.
	session string
	sent    int64
	pending []byte
	sum     checksum
	err     error
}

func (w *gcsWriter) Write(data []byte) (n int, _ error) {
	for n < len(data) && w.err == nil {
		if len(w.pending) == chunkBytes {
			w.err = w.store.failure("write", w.name, w.sendPending(false))
			continue
		}
		part := data[n:min(len(data), n+chunkBytes-len(w.pending))]
		w.sum.add(part)
		w.pending, n = append(w.pending, part...), n+len(part)
	}
	return n, w.err
}

func (w *gcsWriter) Sync() error { return w.store.failure("sync", w.name, errors.ErrUnsupported) }

func (w *gcsWriter) begin() error {
	key := keyOf(w.name)
	address, err := w.store.uploadURL("resumable", key, w.replace)
	if err != nil {
		return err
	}
	about, _ := json.Marshal(map[string]string{"name": key}) // strings always encode
	answer, err := w.store.call(&gcsRequest{method: http.MethodPost, url: address, header: jsonContent(), body: about}, nil)
	if err != nil {
		return err
	}
	// The session's address is asked of the same server, whatever name that knows itself by.
	session, err := url.Parse(answer.header.Get("Location"))
	if err != nil || session.Path == "" {
		return errors.New("the service gave the upload no address")
	}
	root, _ := url.Parse(w.store.root) // it has been parsed before
	session.Scheme, session.Host = root.Scheme, root.Host
	w.session = session.String()
	return nil
}

// sendPending repeats a chunk that fails, as the service passes over bytes that it has.
func (w *gcsWriter) sendPending(last bool) error {
	if w.session == "" {
		if err := w.begin(); err != nil {
			return err
		}
	}
	for {
		end := w.sent + int64(len(w.pending))
		request := &gcsRequest{method: http.MethodPut, url: w.session, body: w.pending, header: http.Header{}}
		total := "*"
		if last {
			total = fmt.Sprint(end)
			request.header.Set("X-Goog-Hash", "crc32c="+w.sum.String())
		}
		request.header.Set("Content-Range", fmt.Sprintf("bytes %d-%d/%s", w.sent, end-1, total))
		var stored object
		answer, err := w.store.call(request, &stored)
		if last && (err != nil || !answer.unfinished) {
			return w.store.confirm(request, err, stored, object{Name: keyOf(w.name), Size: end, CRC32C: w.sum.String()})
		}
		if err != nil {
			return err
		}
		// It may have kept less than it was sent.
		var kept int64
		if _, err := fmt.Sscanf(answer.header.Get("Range"), "bytes=0-%d", &kept); err != nil || kept < w.sent || kept >= end || (last && kept == end-1) {
			return errors.New("the upload does not advance; try again")
		}
		// The transport may still be reading the old buffer.
		w.pending, w.sent = append(make([]byte, 0, chunkBytes), w.pending[kept+1-w.sent:]...), kept+1
		if !last {
			return nil
		}
	}
}

func (w *gcsWriter) Close() error {
	defer func() { w.err, w.pending = cmp.Or(w.err, fs.ErrClosed), nil }()
	switch {
	case w.err != nil:
		w.abandon()
		return w.err
	case w.session == "":
		return w.store.failure("create", w.name, w.store.put(keyOf(w.name), w.pending, w.replace))
	}
	return w.store.failure("create", w.name, w.sendPending(true))
}

// abandon leaves no object. If its one try fails, the service drops the upload after a week.
func (w *gcsWriter) abandon() {
	if w.session == "" {
		return
	}
	if response, err := w.store.send(&gcsRequest{method: http.MethodDelete, url: w.session}); err == nil {
		_ = response.Body.Close() // it is empty
	}
	w.session = ""
}

func (g gcsStore) receive(ctx context.Context, name string, content io.Reader, replace bool) error {
	w := &gcsWriter{store: g, name: name, replace: replace}
	_, err := io.Copy(w, contextReader{ctx, content})
	w.err = cmp.Or(err, ctx.Err())
	return w.Close()
}

func (g gcsStore) overwrite(name string, content []byte) error {
	return g.failure("write", name, g.put(keyOf(name), content, true))
}

// checkWritable begins an upload and abandons it.
func (g gcsStore) checkWritable(folder Path) error {
	w := &gcsWriter{store: g, name: folder.Join("probe").temporary().Name}
	defer w.abandon()
	return w.begin()
}
