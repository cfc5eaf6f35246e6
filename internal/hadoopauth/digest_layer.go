package hadoopauth

import (
	"bytes"
	"crypto/cipher"
	"crypto/des"
	"crypto/hmac"
	"crypto/md5"
	"encoding/binary"
	"errors"
	"slices"
)

// A message (RFC 2831, sections 2.3 and 2.4) is its content, padding if it is encrypted, a
// signature, and then in the clear a type and a sequence number.
const (
	signatureSize = 10
	trailerSize   = 6

	toServer, toClient = "client-to-server", "server-to-client"
)

var errForged = errors.New("a message from the server fails its DIGEST-MD5 check")

type digestLayer struct{ out, in direction }

type direction struct {
	signingKey []byte
	// blocks is nil under integrity. Its chain runs on from each message to the next.
	blocks   cipher.BlockMode
	sequence uint32
}

func newDigestLayer(session [md5.Size]byte, encrypts bool, out, in string) *digestLayer {
	derive := func(purpose string) []byte {
		sum := md5.Sum(slices.Concat(session[:], []byte(purpose)))
		return sum[:]
	}
	open := func(name string, mode func(cipher.Block, []byte) cipher.BlockMode) direction {
		d := direction{signingKey: derive("Digest session key to " + name + " signing key magic constant")}
		if encrypts {
			key := derive("Digest H(A1) to " + name + " sealing key magic constant")
			block, _ := des.NewTripleDESCipher(slices.Concat(desKey(key), desKey(key[7:]), desKey(key))) // the size is right
			d.blocks = mode(block, key[8:])
		}
		return d
	}
	return &digestLayer{open(out, cipher.NewCBCEncrypter), open(in, cipher.NewCBCDecrypter)}
}

// desKey spreads seven bytes over eight, leaving room for the parity bits that DES ignores.
func desKey(seven []byte) []byte {
	bits, key := binary.BigEndian.Uint64(slices.Concat([]byte{0}, seven[:7])), make([]byte, 8)
	for i := range key {
		key[i] = byte(bits>>(49-7*i)) << 1
	}
	return key
}

// sign returns the signature and the trailer of the next message.
func (d *direction) sign(message []byte) (signature, trailer []byte) {
	trailer = binary.BigEndian.AppendUint32([]byte{0, 1}, d.sequence)
	d.sequence++
	mac := hmac.New(md5.New, d.signingKey)
	mac.Write(trailer[2:])
	mac.Write(message)
	return mac.Sum(nil)[:signatureSize], trailer
}

func (l *digestLayer) Wrap(message []byte) ([]byte, error) {
	signature, trailer := l.out.sign(message)
	if l.out.blocks == nil {
		return slices.Concat(message, signature, trailer), nil
	}
	padding := des.BlockSize - (len(message)+signatureSize)%des.BlockSize
	body := slices.Concat(message, bytes.Repeat([]byte{byte(padding)}, padding), signature)
	l.out.blocks.CryptBlocks(body, body)
	return append(body, trailer...), nil
}

func (l *digestLayer) Unwrap(token []byte) ([]byte, error) {
	size := len(token) - trailerSize
	if size < signatureSize || (l.in.blocks != nil && size%des.BlockSize != 0) {
		return nil, errForged
	}
	body, end := slices.Clone(token[:size]), size-signatureSize
	if l.in.blocks != nil {
		l.in.blocks.CryptBlocks(body, body)
		end = max(0, end-int(body[end-1])) // bad padding shows as a bad signature, and so tells nothing more
	}
	signature, trailer := l.in.sign(body[:end])
	if !hmac.Equal(signature, body[size-signatureSize:]) || !bytes.Equal(trailer, token[size:]) {
		return nil, errForged
	}
	return body[:end], nil
}
