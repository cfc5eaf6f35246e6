package history

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/linkedin/goavro/v2"
)

// Anyone can write a history file, and a portal reads them all. These limits hold for each file.
const (
	maxFileBytes   = 128 << 20
	maxBlockBytes  = 32 << 20
	maxRecordBytes = 1 << 20
	maxRecords     = 500_000
	maxHeaderKeys  = 32
	maxReadTime    = time.Minute
)

var (
	errNotAvro  = errors.New("it is not an Avro file")
	errTooLarge = errors.New("it is damaged, or larger than any job's history")
)

// extent is how much of a file there was.
type extent struct {
	records int
	// cut says that it ends within its header or a block.
	cut bool
}

// readRecords decodes a file with the schema that it embeds. A running or crashed job's file can
// end anywhere, so whatever follows the last whole block is ignored.
func readRecords(held *ration, name string, visit func(record)) (e extent, err error) {
	file, err := held.dir.Open(name)
	if err != nil {
		return e, err
	}
	defer file.Close()
	return decodeRecords(held, name, file, visit)
}

func decodeRecords(held *ration, name string, file io.Reader, visit func(record)) (e extent, err error) {
	defer func() {
		if recover() != nil { // the library trusts a schema to be well formed, and no one's file may end everyone's portal
			err = fmt.Errorf("read %s: it is damaged", name)
		}
	}()
	in := &watchedReader{Reader: rationedReader{file, held}}
	c := container{in: bufio.NewReader(in), ration: held, bytesLeft: maxFileBytes, recordsLeft: maxRecords, deadline: time.Now().Add(maxReadTime)}
	for err = c.readHeader(); err == nil; {
		if _, err = c.in.Peek(1); in.ended && errors.Is(err, io.EOF) {
			return e, held.refused
		}
		if err == nil {
			err = c.readBlock(func(r record) {
				e.records++
				visit(r)
			})
		}
	}
	if e.cut = in.ended && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)); e.cut {
		return e, held.refused
	}
	return e, fmt.Errorf("read %s: %w", name, cmp.Or(held.refused, err))
}

// watchedReader tells the end of a file from a connection that broke.
type watchedReader struct {
	io.Reader
	ended bool
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.ended = err == io.EOF
	return n, err
}

// container reads Avro's framing. goavro's own reader allocates whatever a file claims to need,
// inflates without limit, and compiles the schema anew for each file.
type container struct {
	in       *bufio.Reader
	ration   *ration
	codec    *goavro.Codec
	deflated bool
	marker   [16]byte

	bytesLeft, recordsLeft int64
	deadline               time.Time
}

func (c *container) readHeader() error {
	const magic = "Obj\x01"
	start := make([]byte, len(magic))
	n, err := io.ReadFull(c.in, start)
	if string(start[:n]) != magic[:n] {
		return errNotAvro
	}
	if err != nil {
		return err
	}
	metadata, err := c.readMetadata()
	if err != nil {
		return err
	}
	switch codec := metadata["avro.codec"]; codec {
	case "", "null", "deflate":
		c.deflated = codec == "deflate"
	default:
		return fmt.Errorf("it is compressed with %.20q, and history is not", codec)
	}
	if c.codec, err = compile(metadata["avro.schema"]); err != nil {
		return err
	}
	_, err = io.ReadFull(c.in, c.marker[:])
	return err
}

func (c *container) readMetadata() (map[string]string, error) {
	metadata := map[string]string{}
	for keys := 0; ; {
		count, err := binary.ReadVarint(c.in) // Avro's longs have Go's encoding
		if count < 0 && err == nil {
			count = -count
			_, err = binary.ReadVarint(c.in) // their size in bytes
		}
		if count == 0 || err != nil {
			return metadata, err
		}
		for ; count != 0; count-- {
			if keys++; keys > maxHeaderKeys {
				return nil, errTooLarge
			}
			key, err := c.readBytes(maxSchemaBytes)
			if err != nil {
				return nil, err
			}
			value, err := c.readBytes(maxSchemaBytes)
			if err != nil {
				return nil, err
			}
			metadata[string(key)] = string(value)
		}
	}
}

// readBytes allocates only for what arrives.
func (c *container) readBytes(limit int64) ([]byte, error) {
	size, err := binary.ReadVarint(c.in)
	if err != nil {
		return nil, err
	}
	if size < 0 || size > limit {
		return nil, errTooLarge
	}
	data, err := io.ReadAll(io.LimitReader(c.in, size))
	if err == nil && int64(len(data)) < size {
		err = io.ErrUnexpectedEOF
	}
	return data, err
}

func (c *container) readBlock(visit func(record)) error {
	count, err := binary.ReadVarint(c.in)
	if err != nil {
		return err
	}
	if c.recordsLeft -= max(count, 1); count < 0 || c.recordsLeft < 0 {
		return errTooLarge
	}
	block, err := c.readBytes(maxBlockBytes)
	if err != nil {
		return err
	}
	var marker [16]byte
	if _, err := io.ReadFull(c.in, marker[:]); err != nil {
		return err
	}
	if marker != c.marker {
		return errors.New("a block is damaged")
	}
	if c.deflated {
		if block, err = io.ReadAll(io.LimitReader(rationedReader{flate.NewReader(bytes.NewReader(block)), c.ration}, maxBlockBytes+1)); err != nil {
			return errors.New("a compressed block is damaged")
		}
	}
	if c.bytesLeft -= int64(len(block)); c.bytesLeft < 0 || len(block) > maxBlockBytes {
		return errTooLarge
	}
	for range count {
		if c.ration.refused != nil || time.Now().After(c.deadline) {
			return errTooLarge
		}
		window := block[:min(len(block), maxRecordBytes)]
		value, rest, err := c.codec.NativeFromBinary(window)
		if err != nil {
			return errors.New("a record is damaged") // the library's words may quote it
		}
		block = block[len(window)-len(rest):]
		visit(asRecord(value))
	}
	return nil
}
