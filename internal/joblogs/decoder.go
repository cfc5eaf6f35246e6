package joblogs

import (
	"errors"
	"fmt"
	"io"
)

var errDamaged = errors.New("it is damaged")

// decoder reads Java's big-endian values. It keeps the first error, and returns zero values after that.
type decoder struct {
	from    io.Reader
	err     error
	scratch [8]byte
}

func (d *decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf("%w: %s", errDamaged, fmt.Sprintf(format, args...))
	}
}

func (d *decoder) fill(data []byte) bool {
	if d.err == nil {
		_, err := io.ReadFull(d.from, data)
		d.err = unexpected(err)
	}
	return d.err == nil
}

// after reads that many more bytes of a number whose high part is known.
func (d *decoder) after(high int64, width int) int64 {
	if !d.fill(d.scratch[:width]) {
		return 0
	}
	for _, b := range d.scratch[:width] {
		high = high<<8 | int64(b)
	}
	return high
}

func (d *decoder) unsigned(width int) int64 { return d.after(0, width) }

func (d *decoder) signed(width int) int64 { return d.after(int64(int8(d.unsigned(1))), width-1) }

// varint reads TFile's kind, which is neither protobuf's nor Writable's. The first byte gives the
// width and, for up to four bytes, also the highest bits.
func (d *decoder) varint() int64 {
	switch first := d.signed(1); {
	case first >= -32:
		return first
	case first >= -72:
		return d.after(first+52, 1)
	case first >= -104:
		return d.after(first+88, 2)
	case first >= -120:
		return d.after(first+112, 3)
	case first >= -125 && first <= -121:
		return d.signed(int(first + 129))
	}
	d.fail("a number has no known width")
	return 0
}

// count checks a number that is about to size a loop or a buffer.
func (d *decoder) count(n, limit int64, what string) int64 {
	if n < 0 || n > limit {
		d.fail("it claims %d %s, and the limit is %d", n, what, limit)
		return 0
	}
	return n
}

func (d *decoder) text(length int64) string {
	data := make([]byte, d.count(length, 1<<16, "bytes for a name"))
	if !d.fill(data) {
		return ""
	}
	return string(data)
}

// utf reads what DataOutput.writeUTF wrote. That differs from UTF-8 only for NUL and past U+FFFF.
func (d *decoder) utf() string { return d.text(d.unsigned(2)) }

func (d *decoder) discard(n int64) {
	if d.err == nil {
		_, err := io.CopyN(io.Discard, d.from, n)
		d.err = unexpected(err)
	}
}
