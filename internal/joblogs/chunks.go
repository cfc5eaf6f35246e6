package joblogs

import (
	"errors"
	"io"
	"math"
)

// minLeap is the smallest chunk whose header is too wide to turn up in a log by chance.
const minLeap = 1 << 20

// chunks reads a TFile record's value. Each chunk has its length first, negated on all but the last.
type chunks struct {
	block *block
	// size is the current chunk's, and header is where in the block that begins.
	size, header int64
	left         int64
	last         bool
	// regular says that the current chunk is as long as the one before it.
	regular bool
}

// more moves to the next chunk if this one is used up, and reports whether the value goes on.
func (c *chunks) more() (bool, error) {
	if c.left == 0 && !c.last {
		d := decoder{from: c.block}
		c.header = c.block.at
		length := d.varint()
		size := d.count(max(length, -length), math.MaxInt32, "bytes for a chunk")
		if d.err != nil {
			return false, d.err
		}
		c.last, c.regular = length >= 0, length == -c.size
		c.size, c.left = size, size
	}
	return c.left > 0, nil
}

func (c *chunks) Read(data []byte) (int, error) {
	if more, err := c.more(); err != nil {
		return 0, err
	} else if !more {
		return 0, io.EOF
	}
	n, err := c.block.Read(data[:min(int64(len(data)), c.left)])
	c.left -= int64(n)
	return n, unexpected(err)
}

// errValueEnded is for a skip that goes past the last chunk.
var errValueEnded = failure(errDamaged, "%v: a log is shorter than it claims", errDamaged)

func (c *chunks) skip(n int64) error {
	for mayLeap := !c.block.compressed; n > 0; {
		if more, err := c.more(); err != nil {
			return err
		} else if !more {
			return errValueEnded
		}
		if count := n/c.size - 1; mayLeap && count > 0 && c.regular && c.left == c.size && c.size >= minLeap {
			if mayLeap = false; c.leap(count) {
				n -= count * c.size
			}
		}
		step := min(n, c.left)
		if err := c.block.skip(step); err != nil {
			return err
		}
		n, c.left = n-step, c.left-step
	}
	return nil
}

// leap passes over whole chunks without a visit to each header, which on HDFS costs a connection.
// Hadoop cuts a long log into equal chunks unless a read falls short, so the header is checked.
func (c *chunks) leap(count int64) bool {
	from := c.block.at
	stride := from - c.header + c.size
	if count >= (c.block.size-c.header)/stride {
		return false
	}
	target := c.header + count*stride
	c.block.seek(target)
	if d := (decoder{from: c.block}); d.varint() != -c.size {
		c.block.seek(from)
		return false
	}
	c.header = target
	return true
}

// finish moves to the end of the value.
func (c *chunks) finish() error {
	if err := c.skip(math.MaxInt64); !errors.Is(err, errValueEnded) {
		return err
	}
	return nil
}
