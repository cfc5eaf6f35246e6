package kerberos

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/jcmturner/gokrb5/v8/crypto/etype"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
)

// A wrap token's header (RFC 4121, section 4.2.6.2) has two bytes of kind, one of flags, a filler,
// two each of extra count and rotation, and eight of sequence number.
const (
	headerSize   = 16
	fromAcceptor = 1
	sealed       = 2
)

var errForged = errors.New("a message from the server fails its Kerberos check")

// Context protects one connection. It is not safe for concurrent use.
type Context struct {
	// Seals encrypts what is sent, and insists on the same of what is received. Otherwise both are only signed.
	Seals bool

	cipher etype.EType
	key    []byte
	sent   uint64
	// awaited is the next number from the server, or 0 until it has chosen its first.
	awaited uint64
}

func header(flags byte, extra int, sequence uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{5, 4, flags, 0xff, byte(extra >> 8), byte(extra), 0, 0}, sequence)
}

// Wrap protects a message for the server.
func (c *Context) Wrap(message []byte) ([]byte, error) {
	return c.wrap(message, 0, keyusage.GSSAPI_INITIATOR_SEAL)
}

func (c *Context) wrap(message []byte, flags byte, usage uint32) ([]byte, error) {
	sequence := c.sent
	c.sent++
	if c.Seals {
		head := header(flags|sealed, 0, sequence)
		_, encrypted, err := c.cipher.EncryptMessage(c.key, slices.Concat(message, head), usage)
		return append(head, encrypted...), err
	}
	sum, err := c.cipher.GetChecksumHash(c.key, slices.Concat(message, header(flags, 0, sequence)), usage)
	return slices.Concat(header(flags, len(sum), sequence), message, sum), err
}

// Unwrap checks the server's next message, and returns its content.
func (c *Context) Unwrap(token []byte) ([]byte, error) {
	sumSize := c.cipher.GetHMACBitLength() / 8
	if len(token) < headerSize+sumSize || !bytes.HasPrefix(token, []byte{5, 4}) || token[3] != 0xff {
		return nil, errForged
	}
	flags, extra, sequence := token[2], int(binary.BigEndian.Uint16(token[4:])), binary.BigEndian.Uint64(token[8:])
	body := token[headerSize:]
	rotation := int(binary.BigEndian.Uint16(token[6:])) % len(body)
	body = slices.Concat(body[rotation:], body[:rotation])

	var message []byte
	switch {
	case flags&fromAcceptor == 0 || (c.awaited != 0 && sequence != c.awaited):
		return nil, errForged
	case flags&sealed != 0:
		if len(body) < c.cipher.GetConfounderByteSize()+extra+headerSize+sumSize {
			return nil, errForged
		}
		plain, err := c.cipher.DecryptMessage(c.key, body, keyusage.GSSAPI_ACCEPTOR_SEAL)
		if err != nil || !bytes.HasSuffix(plain, header(flags, extra, sequence)) {
			return nil, errForged
		}
		message = plain[:len(plain)-headerSize-extra]
	default:
		message = body[:len(body)-sumSize]
		if c.Seals || !c.cipher.VerifyChecksum(c.key, slices.Concat(message, header(flags, 0, sequence)), body[len(message):], keyusage.GSSAPI_ACCEPTOR_SEAL) {
			return nil, errForged
		}
	}
	c.awaited = sequence + 1
	return message, nil
}
