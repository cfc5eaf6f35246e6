package appmaster

import (
	"context"
	"errors"
	"net"
	"strconv"

	"tony/internal/endpoint"
)

func (m *master) listen() (net.Listener, int, error) {
	self := m.cluster.Self()
	return endpoint.Listen(self.Host, self.Interface, m.plan.Job.Network.Ports)
}

// listenForViewers leaves the job's range alone for a local job's page, which no firewall stands before.
func (m *master) listenForViewers() (net.Listener, int, error) {
	if self := m.cluster.Self(); m.plan.Hadoop == nil {
		return endpoint.Listen(self.Host, self.Interface, nil)
	}
	return m.listen()
}

// openPorts announces no port unless it has opened all. It returns shutDown even with an error.
func (m *master) openPorts(running context.Context) (shutDown func(), err error) {
	at := Endpoint{Host: m.cluster.Self().Host}
	m.endpoint, shutDown = at, func() {}
	if patterns := m.plan.Job.Network.Interfaces; len(patterns) > 0 {
		chosen, err := endpoint.Find(at.Host, patterns)
		if err != nil {
			return shutDown, err
		}
		at.Host = chosen.Address.String()
	}
	web, webPort, err := m.listenForViewers()
	if err != nil {
		return shutDown, err
	}
	control, port, err := m.listen()
	if err != nil {
		return shutDown, errors.Join(err, web.Close())
	}
	at.Port, at.WebPort, at.Page = port, webPort, "http://"+net.JoinHostPort(at.Host, strconv.Itoa(webPort))+m.pagePath()
	m.endpoint = at
	closeControl, err := m.serve(running, control)
	if err != nil {
		return shutDown, errors.Join(err, web.Close())
	}
	closeWeb := m.serveWeb(web)
	return func() {
		closeWeb()
		closeControl()
	}, nil
}

func (m *master) address() string {
	return net.JoinHostPort(m.endpoint.Host, strconv.Itoa(m.endpoint.Port))
}
