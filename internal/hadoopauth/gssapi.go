package hadoopauth

import (
	"errors"

	"tony/conf"
	"tony/internal/kerberos"
)

// levelBits are those of SASL's GSSAPI mechanism (RFC 4752, section 3.3).
var levelBits = map[conf.Protection]byte{conf.Authentication: 1, conf.Integrity: 2, conf.Privacy: 4}

// AnswerOffer picks a level from the offer with which a server takes a Kerberos ticket. The layer
// is nil if the messages that follow go as they are.
func AnswerOffer(session *kerberos.Context, offer []byte, accepted []conf.Protection) (response []byte, layer Layer, err error) {
	offered, err := session.Unwrap(offer)
	if err != nil {
		return nil, nil, err
	}
	if len(offered) != 4 {
		return nil, nil, errors.New("its offer of protection is malformed")
	}
	level, err := agree(accepted, func(level conf.Protection) bool { return offered[0]&levelBits[level] != 0 })
	if err != nil {
		return nil, nil, err
	}
	// The last three bytes are the largest message that we take.
	response, err = session.Wrap([]byte{levelBits[level], 0xff, 0xff, 0xff})
	if session.Seals = level == conf.Privacy; level != conf.Authentication {
		layer = session
	}
	return response, layer, err
}
