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
	silence = 5 * time.Second
)

// Client calls a master over one HTTP/2 connection. It ignores proxy variables.
type Client struct {
	access    api.Access
	transport *http.Transport
}

// NewClient returns a client that trusts only the pinned key.
func NewClient(access api.Access) *Client {
	verify := func(state tls.ConnectionState) error {
		if len(state.PeerCertificates) == 0 || !ed25519.PublicKey(access.Pin).Equal(state.PeerCertificates[0].PublicKey) {
			return errors.New("the server is not this job's application master")
		}
		return nil
	}
	return &Client{access, &http.Transport{
		DialContext: (&net.Dialer{Timeout: connectTimeout}).DialContext,
		// The pin replaces the usual check of names and authorities.
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS13, InsecureSkipVerify: true, VerifyConnection: verify},
		TLSHandshakeTimeout: 2 * connectTimeout,
		ForceAttemptHTTP2:   true,
		MaxConnsPerHost:     1,
		DisableCompression:  true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: silence, PingTimeout: silence},
	}}
}

// Call sends body, unless nil, to one of the routes in package api, and decodes the answer into
// reply, unless nil. The route may end in a query.
func (c *Client) Call(ctx context.Context, route string, body, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, api.Hold+2*silence)
	defer cancel()
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return err
		}
	}
	method, path, _ := strings.Cut(route, " ")
	server := url.URL{Scheme: "https", Host: c.access.Address}
	request, err := http.NewRequestWithContext(ctx, method, server.String()+path, &content)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.access.Token)
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
		return fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(text))
	}
	if reply == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

// Close drops the connection.
func (c *Client) Close() { c.transport.CloseIdleConnections() }
