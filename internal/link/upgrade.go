package link

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"tony/internal/api"
)

const protocol = "tony-session"

// Open calls a route on a connection of its own, and keeps that as a session. ctx bounds only the call.
func Open(ctx context.Context, access api.Access, route string, body any) (*Session, error) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	request, err := newRequest(ctx, access, route, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", protocol)
	transport := newTransport(access) // without HTTP/2, which cannot give up its connection
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if conn, upgraded := response.Body.(io.ReadWriteCloser); upgraded && response.StatusCode == http.StatusSwitchingProtocols {
		return NewSession(conn), nil
	}
	defer response.Body.Close()
	return nil, failure(response)
}

// Accept is the master's side of Open.
func Accept(w http.ResponseWriter) (net.Conn, error) {
	// Nothing is left in the buffer, since the caller sends nothing before our answer.
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Time{})
	if _, err := io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+protocol+"\r\n\r\n"); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// Refuse answers Open with a [Refusal], or with an [Ended] if the reason is one.
func Refuse(w http.ResponseWriter, reason error) {
	status := http.StatusConflict
	if errors.Is(reason, ErrEnded) {
		status = http.StatusGone
	}
	http.Error(w, reason.Error(), status)
}
