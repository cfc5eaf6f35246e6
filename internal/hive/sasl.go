package hive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tony/conf"
	"tony/internal/hadoopauth"
	"tony/internal/kerberos"
	"tony/internal/watch"
)

// Each message of Thrift's SASL exchange is one of these statuses, and a frame.
const (
	saslStart byte = iota + 1
	saslOK
	saslBad
	saslError
	saslComplete

	maxSASLBytes = 1 << 20
)

var errNotSASL = errors.New("its answer is not SASL; check the address, and hive.metastore.sasl.enabled")

// loginRefused is the server's reason.
type loginRefused string

func (r loginRefused) Error() string { return string(r) }

// exchange sends one message, after the mechanism's name if it is the first, and returns the answer.
func (t *transport) exchange(mechanism string, status byte, content []byte, wanted byte) ([]byte, error) {
	var message []byte
	if mechanism != "" {
		message = appendFrame([]byte{saslStart}, []byte(mechanism))
	}
	if _, err := t.Conn.Write(appendFrame(append(message, status), content)); err != nil {
		return nil, err
	}
	if !t.heard {
		if err := t.checkFirstByte(); err != nil && !errors.Is(err, errWantsSASL) {
			return nil, err
		}
	}
	status, err := t.wire.ReadByte()
	if err != nil {
		return nil, err
	}
	if status != wanted && status != saslBad && status != saslError {
		return nil, errNotSASL
	}
	answer, err := t.readFrame(maxSASLBytes)
	switch {
	case errors.Is(err, errTooLong):
		return nil, errNotSASL
	case err == nil && status != wanted:
		return nil, loginRefused(oneLine(string(answer)))
	}
	t.framed = true
	return answer, err
}

// presentTicket logs in with Kerberos to the server at an address, whose principal may hold _HOST.
func (t *transport) presentTicket(ctx context.Context, login *kerberos.Login, principal, address string, levels []conf.Protection) error {
	first, err := watch.Abandonable(ctx, func() (opening, error) { return initiate(ctx, login, principal, address) }, nil)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w in time; check the network", kerberos.ErrNoKDC)
	} else if err != nil {
		return err
	}
	offer, err := t.exchange("GSSAPI", saslOK, first.token, saslOK)
	if refused, ok := errors.AsType[loginRefused](err); ok {
		return fmt.Errorf("it refuses the Kerberos ticket of %s for %s (%w); check that hive.metastore.kerberos.principal is the server's, and that both machines' clocks are right",
			login.Principal, first.service, refused)
	} else if err != nil {
		return err
	}
	response, layer, err := hadoopauth.AnswerOffer(first.session, offer, levels)
	if err != nil {
		return err
	}
	t.layer = layer
	_, err = t.exchange("", saslComplete, response, saslComplete)
	return err
}

type opening struct {
	service string
	token   []byte
	session *kerberos.Context
}

// initiate tries each name that the server may have.
func initiate(ctx context.Context, login *kerberos.Login, principal, address string) (_ opening, failure error) {
	for service := range hadoopauth.Principals(ctx, principal, address) {
		token, session, err := login.Initiate(service)
		if err == nil {
			return opening{service, token, session}, nil
		}
		if failure = cmp.Or(failure, err); errors.Is(err, kerberos.ErrNoKDC) {
			break
		}
	}
	return opening{}, failure
}

func (t *transport) presentToken(token hadoopauth.Token, levels []conf.Protection) error {
	challenge, err := t.exchange("DIGEST-MD5", saslOK, nil, saslOK)
	if err != nil {
		return err
	}
	// Hive gives Java no name for its protocol, and Java spells that out.
	digest, err := hadoopauth.AnswerChallenge(challenge, token, "null/default", levels)
	if err != nil {
		return err
	}
	final, err := t.exchange("", saslOK, digest.Response, saslComplete)
	if err != nil {
		return err
	}
	t.layer = digest.Layer
	return digest.Verify(final)
}

// findToken prefers, as Hive does, the token whose service is hive.metastore.token.signature.
// Schedulers also name a token after the metastore's address, or as they please.
func findToken(settings conf.Hive, address string, credentials hadoopauth.Credentials) *hadoopauth.Token {
	tokens := slices.DeleteFunc(credentials.All(), func(t hadoopauth.Token) bool { return t.Kind != hadoopauth.HiveToken })
	if len(tokens) == 0 {
		return nil
	}
	i := slices.IndexFunc(tokens, func(t hadoopauth.Token) bool { return t.Service == settings.TokenService })
	if i < 0 || settings.TokenService == "" {
		named := func(t hadoopauth.Token) bool { return strings.Contains(strings.ToLower(t.Service), address) }
		if j := slices.IndexFunc(tokens, named); j >= 0 {
			i = j
		}
	}
	return &tokens[max(0, i)]
}
