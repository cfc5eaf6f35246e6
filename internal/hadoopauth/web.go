package hadoopauth

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	webLimit    = 30 * time.Second
	maxWebReply = 1 << 20
)

// ErrNoAnswer means that a web server could not be reached, so that another may be worth a try.
var ErrNoAnswer = errors.New("no answer")

// webClient ignores proxy variables, and follows no redirect, which would take the proof elsewhere.
var webClient = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	Timeout:       webLimit,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// WebCall is a request to one of Hadoop's JSON services.
type WebCall struct {
	Method, URL string
	Query       url.Values
	Body        []byte
	// Token, if set, is the proof of identity.
	Token *Token
}

// CallWeb makes a call, with Kerberos if the server asks for that, and decodes the answer into
// reply. No error quotes the query, which may hold a token.
func (id Identity) CallWeb(ctx context.Context, call WebCall, reply any) error {
	response, err := id.send(ctx, call, false)
	if err == nil && call.Token != nil && id.Kerberos != nil && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden) {
		_, call.Token = response.Body.Close(), nil // it may have expired
		return id.CallWeb(ctx, call, reply)
	}
	if err == nil && response.StatusCode == http.StatusUnauthorized && call.Token == nil {
		if _ = response.Body.Close(); id.Kerberos == nil {
			return fmt.Errorf("%s wants Kerberos or a token: %w", call.URL, id.NoKerberos)
		}
		response, err = id.send(ctx, call, true)
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body := json.NewDecoder(io.LimitReader(response.Body, maxWebReply))
	if response.StatusCode == http.StatusOK {
		return body.Decode(reply)
	}
	var failure struct{ RemoteException struct{ Message string } }
	_ = body.Decode(&failure) // the status alone must do
	err = errors.New(strings.TrimSuffix(fmt.Sprintf("%s answers %s: %s", call.URL, response.Status, failure.RemoteException.Message), ": "))
	if response.StatusCode >= http.StatusBadGateway {
		return fmt.Errorf("%w: %w", ErrNoAnswer, err)
	}
	return err
}

func (id Identity) send(ctx context.Context, call WebCall, negotiate bool) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, call.Method, call.URL, bytes.NewReader(call.Body))
	if err != nil {
		return nil, err
	}
	query := url.Values{}
	maps.Copy(query, call.Query)
	switch {
	case call.Token != nil:
		request.Header.Set("X-Hadoop-Delegation-Token", call.Token.URLString())
	case id.RealUser != "":
		query["user.name"], query["doAs"] = []string{id.RealUser}, []string{id.User}
	default:
		query.Set("user.name", id.User)
	}
	request.URL.RawQuery = query.Encode()
	request.Header.Set("Content-Type", "application/json")
	if negotiate {
		proof, err := id.Kerberos.Negotiate(strings.ToLower(request.URL.Hostname()))
		if err != nil {
			return nil, err
		}
		request.Header.Set("Authorization", proof)
	}
	response, err := webClient.Do(request)
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return nil, fmt.Errorf("%s: %w; add the cluster's authority to this machine's store, or name its file in SSL_CERT_FILE", call.URL, untrusted)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("%w from %s: %w", ErrNoAnswer, call.URL, failure.Err)
	}
	return response, err
}
