package hadoopauth

import (
	"errors"
	"math/bits"
)

// Hadoop's Writable integers are not protobuf varints. Values to 127 take one byte; a larger one
// is a marker byte, longMarker less the byte count, followed by the value in big-endian order.
const longMarker = 0x90

var errCutOff = errors.New("the data is cut off or damaged")

func appendLength(out []byte, n int) []byte {
	if n <= 127 {
		return append(out, byte(n))
	}
	size := (bits.Len(uint(n)) + 7) / 8
	out = append(out, byte(longMarker-size))
	for i := size - 1; i >= 0; i-- {
		out = append(out, byte(n>>(8*i)))
	}
	return out
}

func appendFields(out []byte, fields ...[]byte) []byte {
	for _, field := range fields {
		out = append(appendLength(out, len(field)), field...)
	}
	return out
}

func (t Token) appendTo(out []byte) []byte {
	return appendFields(out, t.Identifier, t.Password, []byte(t.Kind), []byte(t.Service))
}

// writableReader keeps its first error, and returns zero values from then on.
type writableReader struct {
	rest []byte
	err  error
}

func (r *writableReader) take(n int) []byte {
	if r.err != nil || n < 0 || n > len(r.rest) {
		r.err = errCutOff
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

// number reads an integer that is not negative.
func (r *writableReader) number() (n int64) {
	first := r.take(1)
	if r.err != nil {
		return 0
	}
	if first[0] <= 127 {
		return int64(first[0])
	}
	size := longMarker - int(first[0])
	if size < 1 || size > 8 {
		size = -1
	}
	for _, b := range r.take(size) {
		n = n<<8 | int64(b)
	}
	if n < 0 {
		r.err = errCutOff
	}
	return n
}

func (r *writableReader) bytes() []byte { return r.take(int(r.number())) }

func (r *writableReader) token() Token {
	return Token{r.bytes(), r.bytes(), string(r.bytes()), string(r.bytes())}
}
