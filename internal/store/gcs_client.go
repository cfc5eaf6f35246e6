package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"

	"tony"
	"tony/conf"
	"tony/internal/hadoopauth"
	"tony/internal/ipc"
	"tony/internal/watch"
)

const (
	googleRoot = "https://storage.googleapis.com"
	// stallLimit bounds the time in which a request moves no byte.
	stallLimit = 30 * time.Second
	// maxAnswerBytes is several times a full page of the longest names.
	maxAnswerBytes = 16 << 20
	parallelCalls  = 16
)

// gcsClient makes calls to the JSON API of Cloud Storage. It is safe for concurrent use, and lasts until ctx ends.
type gcsClient struct {
	ctx      context.Context
	root     string
	http     *http.Client
	login    gcsLogin
	patience ipc.Patience
	stall    time.Duration
	answered atomic.Bool
	// reached holds the buckets that have answered. The mutex of Stores guards it.
	reached map[string]bool
}

func newGCSClient(ctx context.Context, settings conf.CloudStorage, job hadoopauth.Credentials, patience ipc.Patience) (_ *gcsClient, err error) {
	if settings.Unusable != "" {
		return nil, errors.New(settings.Unusable)
	}
	root, err := webAddress(cmp.Or(settings.RootURL, os.Getenv(emulatorVariable), googleRoot))
	if err != nil {
		return nil, fmt.Errorf("%w; correct fs.gs.storage.root.url or $%s", err, emulatorVariable)
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: loneLimit}).DialContext, TLSHandshakeTimeout: loneLimit,
		MaxIdleConnsPerHost: parallelCalls, IdleConnTimeout: time.Minute,
	}
	if settings.Proxy != "" {
		proxy, err := webAddress(settings.Proxy)
		if err != nil {
			return nil, fmt.Errorf("%w; correct fs.gs.proxy.address", err)
		}
		transport.Proxy = http.ProxyURL(proxy)
	}
	c := &gcsClient{ctx: ctx, root: strings.TrimSuffix(root.String(), "/"), patience: patience, stall: stallLimit, reached: map[string]bool{}}
	c.http = &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	forTokens := context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: transport, Timeout: stallLimit})
	if c.login, err = findLogin(forTokens, settings, job, onComputeEngine); err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, transport.CloseIdleConnections)
	return c, nil
}

func webAddress(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return nil, errors.New("an address for Cloud Storage is not an HTTP or HTTPS URL")
	}
	return address, nil
}

// gcsRequest must be safe to repeat.
type gcsRequest struct {
	method, url string
	header      http.Header
	body        []byte
	anonymous   bool
	// repeated is set once a try has failed, perhaps after it took effect.
	repeated bool
}

// statusError is an answer that is no success.
type statusError struct {
	code    int
	message string
}

func (e statusError) Error() string {
	return fmt.Sprintf("Cloud Storage answered %d: %s", e.code, e.message)
}

func (e statusError) Is(target error) bool {
	return (target == fs.ErrNotExist && e.code == http.StatusNotFound) || (target == fs.ErrExist && e.code == http.StatusPreconditionFailed)
}

func isBusy(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || (status >= 500 && status != http.StatusNotImplemented)
}

// brokenError is a failure of the network, and busyError one of the service. Either may pass.
type (
	brokenError struct{ error }
	busyError   struct{ error }
)

// persist repeats try, with growing pauses, while its failure may pass.
func (c *gcsClient) persist(try func() error) error {
	var failingSince time.Time
	for pause := 100 * time.Millisecond; ; pause = min(2*pause, 16*time.Second) {
		err := try()
		broken, isBroken := errors.AsType[brokenError](err)
		busy, isBusy := errors.AsType[busyError](err)
		limit := c.patience.Outage
		switch {
		case !isBroken && !isBusy:
			return err
		case isBusy:
			limit = c.patience.Unproven
		case !c.answered.Load():
			limit = c.patience.Lone
		}
		if failingSince.IsZero() {
			failingSince = time.Now()
		}
		if left := limit - time.Since(failingSince); left > 0 && watch.Sleep(c.ctx, min(left, pause/2+rand.N(pause))) == nil {
			continue
		}
		switch {
		case c.ctx.Err() != nil:
			return c.ctx.Err()
		case isBusy:
			return fmt.Errorf("%w; try again in a while", busy.error)
		}
		// It is not wrapped, since a connection's EOF is not a file's.
		return fmt.Errorf("cannot reach Cloud Storage at %s (%s); check the network, and $HTTPS_PROXY or fs.gs.proxy.address", c.root, broken.Error())
	}
}

// gcsAnswer is all but the body. unfinished says that an upload wants more.
type gcsAnswer struct {
	header     http.Header
	unfinished bool
}

// call decodes the answer into result, unless that is nil or there is none yet.
func (c *gcsClient) call(r *gcsRequest, result any) (answer gcsAnswer, err error) {
	err = c.persist(func() error {
		var data []byte
		response, err := c.send(r)
		if err == nil {
			defer response.Body.Close()
			answer = gcsAnswer{response.Header, response.StatusCode == http.StatusPermanentRedirect}
			data, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
		}
		if err != nil {
			r.repeated = r.repeated || errors.As(err, new(brokenError)) || errors.As(err, new(busyError))
			return err
		}
		if result != nil && !answer.unfinished && json.Unmarshal(data, result) != nil {
			return fmt.Errorf("%s does not answer as Cloud Storage does; check fs.gs.storage.root.url, and any proxy", c.root)
		}
		return nil
	})
	return answer, err
}

// send makes one try.
func (c *gcsClient) send(r *gcsRequest) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(c.ctx)
	request, err := http.NewRequestWithContext(ctx, r.method, r.url, nil)
	if err == nil && !r.anonymous {
		err = c.authorize(request)
	}
	if err != nil {
		cancel(nil)
		return nil, err
	}
	maps.Copy(request.Header, r.header)
	request.Header.Set("User-Agent", "tony/"+tony.Release())
	watchdog := time.AfterFunc(c.stall, func() { cancel(fmt.Errorf("nothing moved for %s", c.stall)) })
	defer watchdog.Stop()
	if len(r.body) > 0 {
		request.ContentLength = int64(len(r.body))
		request.Body = io.NopCloser(&sentBody{bytes.NewReader(r.body), func() { watchdog.Reset(c.stall) }})
	}
	response, err := c.http.Do(request)
	if err != nil {
		cancel(nil)
		return nil, brokenError{errors.Unwrap(err)} // without the URL, which for an upload is a secret
	}
	c.answered.Store(true)
	response.Body = &answerBody{response.Body, watchdog, c.stall, cancel}
	// Only to a chunk of an upload is 308 no redirection.
	if response.StatusCode/100 == 2 || (response.StatusCode == http.StatusPermanentRedirect && r.method == http.MethodPut) {
		return response, nil
	}
	defer response.Body.Close()
	return nil, c.refusal(response)
}

func (c *gcsClient) authorize(request *http.Request) error {
	if c.login.tokens == nil {
		return nil
	}
	token, err := c.login.tokens.Token()
	if err == nil {
		token.SetAuthHeader(request)
		return nil
	}
	failure := fmt.Errorf("cannot log in as %s: %s", c.login.who, oneLine(err.Error()))
	refused, answered := errors.AsType[*oauth2.RetrieveError](err)
	_, broken := errors.AsType[net.Error](err)
	switch {
	case answered && isBusy(refused.Response.StatusCode):
		return busyError{failure}
	case !answered && (broken || c.answered.Load() || strings.Contains(err.Error(), "cannot fetch token")): // the library keeps only the text
		return brokenError{failure}
	}
	return fmt.Errorf("%w; check that the credentials are whole and not revoked, and this machine's clock", failure)
}

func (c *gcsClient) refusal(response *http.Response) error {
	data, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // the status is enough
	var answer struct {
		Error struct {
			Message string
			Errors  []struct{ Reason string }
		}
	}
	if json.Unmarshal(data, &answer) != nil && strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain") {
		answer.Error.Message = string(data)
	}
	err := statusError{response.StatusCode, cmp.Or(oneLine(answer.Error.Message), http.StatusText(response.StatusCode))}
	switch {
	case isBusy(err.code):
		return busyError{errors.New(err.Error())}
	case err.code/100 == 3:
		return fmt.Errorf("%s redirects (%w); check fs.gs.storage.root.url, and any proxy", c.root, err)
	case len(answer.Error.Errors) > 0 && answer.Error.Errors[0].Reason == "orgPolicyConstraintFailed": // a 412, though no name is taken
		return deniedError{fmt.Sprintf("your organization's policy forbids this (%v); ask the bucket's owner", err)}
	case err.code == http.StatusUnauthorized:
		return fmt.Errorf("%s is not let in (%w); set %s to a service account's JSON key, and check fs.gs.auth.type", c.login.who, err, KeyVariable)
	case err.code == http.StatusForbidden:
		return deniedError{fmt.Sprintf("%s is denied (%v); ask for the role Storage Object User on the bucket", c.login.who, err)}
	}
	return err
}

func oneLine(text string) string {
	return fmt.Sprintf("%.400s", strings.Join(strings.Fields(text), " "))
}

// sentBody tells of each step of an upload.
type sentBody struct {
	content io.Reader
	moved   func()
}

func (b *sentBody) Read(p []byte) (int, error) {
	b.moved()
	return b.content.Read(p)
}

// answerBody bounds each read, and not the time between two.
type answerBody struct {
	content  io.ReadCloser
	watchdog *time.Timer
	stall    time.Duration
	cancel   context.CancelCauseFunc
}

func (b *answerBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.stall)
	defer b.watchdog.Stop()
	n, err := b.content.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // only the bare value is the end
		err = brokenError{err}
	}
	return n, err
}

func (b *answerBody) Close() error {
	defer b.cancel(nil)
	return b.content.Close()
}
