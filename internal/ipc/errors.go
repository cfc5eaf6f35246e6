package ipc

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
)

var (
	// ErrUnavailable marks a failure that a later try may not meet: no server answered, or none was ready to serve.
	ErrUnavailable = errors.New("unavailable")

	errSilent    = errors.New("no answer")
	errWebPort   = errors.New("is a web port")
	errNotHadoop = errors.New("the reply is not Hadoop RPC")
)

// RemoteError is a Java exception raised by the server.
type RemoteError struct {
	// Class is the exception's name without its package, and FullClass with it.
	Class, FullClass string
	// Message is the exception's text without the stack trace.
	Message string
	// Fatal says that the server refused the connection, and not just the call.
	Fatal bool
}

// NewRemoteError keeps the readable part of a Java exception.
func NewRemoteError(class, message string) *RemoteError {
	message, _, _ = strings.Cut(message, "\n\tat ")
	return &RemoteError{
		Class:     class[strings.LastIndexAny(class, ".$")+1:],
		FullClass: class,
		Message:   strings.Join(strings.Fields(strings.TrimPrefix(message, class+": ")), " "),
	}
}

func (e *RemoteError) Error() string {
	if slices.Contains(standbyClasses, e.Class) {
		return "it is a standby"
	}
	return fmt.Sprintf("%s (%s)", e.Message, e.Class)
}

var (
	standbyClasses = []string{"StandbyException", "ObserverRetryOnActiveException"}
	busyClasses    = []string{"RetriableException", "SafeModeException", "NotReplicatedYetException", "NMNotYetReadyException"}
)

func hasClass(err error, classes []string) bool {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return slices.ContainsFunc(joined.Unwrap(), func(err error) bool { return hasClass(err, classes) })
	}
	remote, ok := errors.AsType[*RemoteError](err)
	return ok && slices.Contains(classes, remote.Class)
}

// IsStandby reports whether some server said that it is not the active one.
func IsStandby(err error) bool { return hasClass(err, standbyClasses) }

// IsBusy reports whether some server asked to be called again later.
func IsBusy(err error) bool { return hasClass(err, busyClasses) }

// refusal is our own decision not to go on with a server, or a login's failure.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// isRefusal reports whether one side would not have the connection, as opposed to the call.
func isRefusal(err error) bool {
	if remote, answered := errors.AsType[*RemoteError](err); answered {
		return remote.Fatal && !IsStandby(err) && !IsBusy(err)
	}
	_, refused := errors.AsType[refusal](err)
	return refused
}

// mayPass tells a fault of the moment, or of one replica, from a definite answer.
func mayPass(err error) bool {
	if _, answered := errors.AsType[*RemoteError](err); answered {
		return IsStandby(err) || IsBusy(err)
	}
	return err != nil && !isRefusal(err)
}

func withoutAddress(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}

func (c *Client) server() string { return fmt.Sprintf("the %s at %s", c.Name, c.Addresses[c.active]) }

// explain adds the remedy to a server's refusal of who we are.
func (c *Client) explain(err error) error {
	if errors.Is(err, errWebPort) {
		return fmt.Errorf("the address of %s %w; give its RPC port", c.server(), err)
	}
	remote, ok := errors.AsType[*RemoteError](err)
	if !ok || !remote.Fatal {
		return err
	}
	has := func(words string) bool { return strings.Contains(remote.Message, words) }
	switch id := c.identity; {
	case has("SIMPLE authentication is not enabled"):
		return fmt.Errorf("%s needs Kerberos, and hadoop.security.authentication is not kerberos here; use the cluster's own core-site.xml", c.server())
	case id.RealUser != "" && (has("impersonate") || has("super-user")):
		return fmt.Errorf("%s does not let %s act for %s: %w; unset HADOOP_PROXY_USER, or ask an administrator about hadoop.proxyuser.%[2]s.users and .hosts",
			c.server(), id.RealUser, id.User, err)
	case has("is not authorized for protocol"):
		return fmt.Errorf("%s does not serve %s: %w; ask an administrator about hadoop-policy.xml", c.server(), cmp.Or(id.User, "the job"), err)
	case c.token != nil:
		if _, delegated := c.token.Delegation(); delegated {
			return fmt.Errorf("%s refuses the %s, from %s: %w; get new tokens, or submit with --keytab, which keeps them fresh", c.server(), c.token, id.TokenFile, err)
		}
	case id.Kerberos != nil && (remote.Class == "SaslException" || has("GSS")):
		return fmt.Errorf("%s refuses the Kerberos ticket of %s: %w; check that both machines' clocks are right, and that the server's keytab is current and has an AES key; its log says which",
			c.server(), id.Kerberos.Principal, err)
	}
	return fmt.Errorf("%s refuses the connection: %w", c.server(), err)
}
