package portal

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"tony/conf"
)

const drainLimit = 5 * time.Second

func (p *portal) serve(ctx context.Context, listening func(url string)) error {
	listeners, err := p.listen()
	for _, listener := range listeners {
		defer listener.Close()
	}
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: p.routes(), ConnContext: withOwnCall, ErrorLog: log.New(serverLog{p}, "", 0),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: 30 * time.Second, WriteTimeout: 2 * time.Minute, IdleTimeout: time.Minute,
		MaxHeaderBytes: 80 << 10, // a ticket from Active Directory can take 64 KiB
	}
	p.describe()
	if p.config.Moves {
		p.trouble("make "+p.intermediate.URI(), p.makeFolders())
	}
	all, ctx := errgroup.WithContext(ctx)
	for _, listener := range listeners {
		all.Go(func() error { return server.Serve(listener) })
		listening(listener.url)
	}
	all.Go(func() error {
		p.keep(ctx)
		return nil
	})
	<-ctx.Done()
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainLimit)
	defer cancel()
	if server.Shutdown(draining) != nil {
		_ = server.Close() // only a download lasts that long
	}
	_ = p.stores.Close() // it ends any wait for a NameNode
	if err := all.Wait(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

type listener struct {
	net.Listener
	url string
}

// listen returns those that it has opened even if another fails.
func (p *portal) listen() (listeners []listener, _ error) {
	keys := &certificates{path: p.config.Keystore, password: p.config.KeystorePassword}
	if p.config.TLS != "" {
		if _, err := keys.get(nil); err != nil {
			return nil, err
		}
	}
	for _, door := range []struct{ scheme, address string }{{"https", p.config.TLS}, {"http", p.config.Plain}} {
		if door.address == "" {
			continue
		}
		l, err := net.Listen("tcp", door.address)
		if host, _, _ := net.SplitHostPort(door.address); p.config.AnyPort && errors.Is(err, syscall.EADDRINUSE) {
			l, err = net.Listen("tcp", net.JoinHostPort(host, "0"))
		}
		if err != nil {
			return listeners, fmt.Errorf("%w; choose another address with --listen", err)
		}
		address := l.Addr().(*net.TCPAddr)
		host := address.IP.String()
		if address.IP.IsUnspecified() {
			host, _ = os.Hostname()
		}
		switch {
		case door.scheme == "https":
			l = tls.NewListener(l, &tls.Config{GetCertificate: keys.get})
		case !address.IP.IsLoopback() && p.config.Authentication == conf.AuthenticationSPNEGO:
			p.log("warning: without TLS, anyone on the network can read logs and login cookies as they pass; set tony.https.keystore.path")
		}
		listeners = append(listeners, listener{l, door.scheme + "://" + net.JoinHostPort(host, strconv.Itoa(address.Port)) + "/"})
	}
	return listeners, nil
}

// serverLog leaves out failed handshakes, of which each scanner and load balancer makes many.
type serverLog struct{ portal *portal }

func (s serverLog) Write(line []byte) (int, error) {
	if text := strings.TrimSpace(string(line)); !strings.Contains(text, "TLS handshake error") {
		s.portal.trouble("answer a request", errors.New(text))
	}
	return len(line), nil
}
