package kerberos

import (
	"encoding/base64"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/spnego"
	"github.com/jcmturner/gokrb5/v8/types"
)

// Initiate returns the token that opens a connection to a service, such as nn/host or nn/host@REALM.
// The first message that passes Unwrap proves that the service is at the other end.
func (l *Login) Initiate(service string) ([]byte, *Context, error) {
	t, err := l.serviceTicket(service)
	if err != nil {
		return nil, nil, err
	}
	// With a key of its own, a connection cannot be fed the messages of an earlier one. That key is
	// always for AES, so an old service key does not bring in the older token formats.
	id, size := t.key.KeyType, len(t.key.KeyValue)
	if id == etypeID.RC4_HMAC || id == etypeID.DES3_CBC_SHA1_KD {
		id, size = etypeID.AES256_CTS_HMAC_SHA1_96, 32
	}
	cipher, err := crypto.GetEtype(id)
	if err != nil {
		return nil, nil, err
	}
	proof, err := types.NewAuthenticator(l.library.Credentials.Realm(), l.library.Credentials.CName())
	if err != nil {
		return nil, nil, err
	}
	if err := proof.GenerateSeqNumberAndSubKey(id, size); err != nil {
		return nil, nil, err
	}
	// RFC 4121, section 4.1.1: the length of the channel bindings, none of those, and the flags.
	const flags = gssapi.ContextFlagSequence | gssapi.ContextFlagConf | gssapi.ContextFlagInteg
	proof.Cksum = types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: slices.Concat([]byte{16}, make([]byte, 19), []byte{flags, 0, 0, 0})}

	token, err := spnego.NewKRB5TokenAPREQ(l.library, t.Ticket, t.key, nil, nil)
	if err != nil {
		return nil, nil, err
	}
	if token.APReq, err = messages.NewAPReq(t.Ticket, t.key, proof); err != nil {
		return nil, nil, err
	}
	data, err := token.Marshal()
	return data, &Context{cipher: cipher, key: proof.SubKey.KeyValue, sent: uint64(proof.SeqNumber)}, err
}

// Negotiate returns the value of an Authorization header for a web server.
func (l *Login) Negotiate(host string) (string, error) {
	t, err := l.serviceTicket("HTTP/" + host)
	if err != nil {
		return "", err
	}
	first, err := spnego.NewNegTokenInitKRB5(l.library, t.Ticket, t.key)
	if err != nil {
		return "", err
	}
	data, err := (&spnego.SPNEGOToken{Init: true, NegTokenInit: first}).Marshal()
	return "Negotiate " + base64.StdEncoding.EncodeToString(data), err
}
