package link

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"tony/internal/api"
)

const (
	connectTimeout = 5 * time.Second
	// A connection that has been silent this long is pinged, and redialled if it stays so.
	silence   = 5 * time.Second
	callLimit = api.Hold + 2*silence
)

// Client calls a master over one HTTP/2 connection. It ignores proxy variables.
type Client struct {
	access    api.Access
	transport *http.Transport
}

// NewClient returns a client that trusts only the pinned key.
func NewClient(access api.Access) *Client {
	transport := newTransport(access)
	transport.ForceAttemptHTTP2, transport.MaxConnsPerHost = true, 1
	transport.HTTP2 = &http.HTTP2Config{SendPingTimeout: silence, PingTimeout: silence}
	return &Client{access, transport}
}

// pinned replaces the usual check of names and authorities.
func pinned(access api.Access) *tls.Config {
	verify := func(state tls.ConnectionState) error {
		if len(state.PeerCertificates) == 0 || !ed25519.PublicKey(access.Pin).Equal(state.PeerCertificates[0].PublicKey) {
			return errors.New("the server is not this job's application master")
		}
		return nil
	}
	return &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true, VerifyConnection: verify}
}

func newTransport(access api.Access) *http.Transport {
	return &http.Transport{
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:     pinned(access),
		TLSHandshakeTimeout: handshakeTimeout,
		DisableCompression:  true,
	}
}

func newRequest(ctx context.Context, access api.Access, route string, body any) (*http.Request, error) {
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return nil, err
		}
	}
	method, path, _ := strings.Cut(route, " ")
	server := url.URL{Scheme: "https", Host: access.Address}
	request, err := http.NewRequestWithContext(ctx, method, server.String()+path, &content)
	if err == nil {
		request.Header.Set("Authorization", "Bearer "+access.Token)
	}
	return request, err
}

// ErrNoRoute means that the master is of a release that lacks the route.
var ErrNoRoute = errors.New("the job was submitted by an older tony, which cannot do this")

func failure(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
	return refusalOf(response.StatusCode, text)
}

func refusalOf(status int, text []byte) error {
	switch text = bytes.TrimSpace(text); status {
	case http.StatusConflict:
		return Refusal(text)
	case http.StatusGone:
		return Ended(text)
	case http.StatusNotFound:
		return ErrNoRoute
	}
	return fmt.Errorf("%d %s: %s", status, http.StatusText(status), text)
}

// Call sends body, unless nil, to one of the routes in package api, and decodes the answer into
// reply, unless nil. The route may end in a query.
func (c *Client) Call(ctx context.Context, route string, body, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	request, err := newRequest(ctx, c.access, route, body)
	if err != nil {
		return err
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return failure(response)
	}
	if reply == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

// Close drops the connection.
func (c *Client) Close() { c.transport.CloseIdleConnections() }
