package joblogs

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"strconv"
)

// A TFile is a run of blocks, each a run of records, and then indexes of the blocks. A record has a
// container's id as its key, and all of its logs as its value. No record is split between blocks.

const (
	tfileMagic = "\xd1\x11\xd3\x68\x91\xb5\xd7\xb6\x39\xdf\x41\x40\x92\xba\xe1\x50"
	// tfileTrailer holds the offset of the list of indexes, a version, and the magic.
	tfileTrailer = 8 + 4 + len(tfileMagic)
	ownerKey     = "APPLICATION_OWNER"
)

func isTFile(trailer []byte) bool { return bytes.HasSuffix(trailer, []byte(tfileMagic)) }

// tfileBlock is a block with what the indexes say of it.
type tfileBlock struct {
	region
	records int64
	lastKey string
}

// readTFile never reads a block's last record. A large one always is the last, since it fills the block.
func readTFile(file io.ReaderAt, size int64, trailer []byte, job string) (*index, error) {
	blocks, err := listBlocks(file, size, int64(binary.BigEndian.Uint64(trailer[len(trailer)-tfileTrailer:])))
	if err != nil {
		return nil, err
	}
	x := &index{containers: map[string]logSet{}}
	for _, listed := range blocks {
		b := openBlock(file, listed.region)
		for left := listed.records; left > 0; left-- {
			key, at := listed.lastKey, b.at
			if left > 1 || key == ownerKey {
				if key, err = x.passRecord(b); err != nil {
					return nil, err
				}
			}
			if belongsTo(job, key) {
				x.containers[key], x.weight = tfileRecord{listed.region, at, key}, x.weight+entryWeight+len(key)
			}
		}
	}
	return x, nil
}

// passRecord moves past a record, and keeps the value only if it names the owner.
func (x *index) passRecord(b *block) (key string, err error) {
	d := &decoder{from: b}
	key = readKey(d)
	value := &chunks{block: b}
	if d.from = value; key == ownerKey {
		x.owner = d.utf()
	}
	if d.err != nil {
		return "", d.err
	}
	return key, value.finish()
}

func readKey(d *decoder) string {
	length := d.count(d.varint(), 2+maxName, "bytes for a key")
	key := d.text(length)
	return key[min(2, len(key)):] // the key has its own length first
}

func listBlocks(file io.ReaderAt, size, listStart int64) ([]tfileBlock, error) {
	if listStart < 0 || listStart > size {
		return nil, fmt.Errorf("%w: its index lies outside it", errDamaged)
	}
	d := &decoder{from: openBlock(file, region{start: listStart, stored: size - listStart, size: size - listStart})}
	indexes := map[string]region{}
	for range d.count(d.varint(), 16, "indexes") {
		name := d.text(d.varint())
		indexes[name] = readRegion(d, readCodec(d), size)
	}

	d.from = openBlock(file, indexes["data:BCFile.index"])
	compressed := readCodec(d)
	var blocks []tfileBlock
	for n := d.count(d.varint(), maxEntries, "blocks"); n > 0 && d.err == nil; n-- {
		blocks = append(blocks, tfileBlock{region: readRegion(d, compressed, size)})
	}

	d.from = openBlock(file, indexes["data:TFile.index"])
	d.discard(d.count(d.varint(), 1<<16, "bytes for the first key"))
	var records, end int64
	for i := range blocks {
		b := &blocks[i]
		d.varint() // the entry's length
		b.lastKey = readKey(d)
		b.records = d.count(d.varint(), maxEntries-records, "more records")
		if b.start < end {
			d.fail("its blocks overlap")
		}
		records, end = records+b.records, b.start+b.stored
	}
	return blocks, d.err
}

func readCodec(d *decoder) bool {
	compressed, err := isCompressed(d.text(d.varint()))
	d.err = cmp.Or(d.err, err)
	return compressed
}

func readRegion(d *decoder, compressed bool, fileSize int64) region {
	r := region{d.varint(), d.varint(), d.varint(), compressed}
	if !r.within(fileSize) {
		d.fail("a block lies outside it")
		return region{}
	}
	return r
}

// tfileRecord is where a container's record begins. Its value repeats a name, a size in decimal, and the bytes.
type tfileRecord struct {
	region
	at  int64
	key string
}

// continues holds because a node deletes each log that it has put into a TFile.
func (tfileRecord) continues() bool { return true }

func (r tfileRecord) open(file io.ReaderAt, name string) (stream, int64, error) {
	return r.find(file, func(found string) bool { return found == name })
}

func (r tfileRecord) names(file io.ReaderAt) (names []string) {
	_, _, _ = r.find(file, func(found string) bool {
		if len(found) <= maxName {
			names = append(names, found)
		}
		return false
	})
	return names
}

func (r tfileRecord) find(file io.ReaderAt, wanted func(name string) bool) (stream, int64, error) {
	b := openBlock(file, r.region)
	d := &decoder{from: b, err: b.skip(r.at)}
	if readKey(d) != r.key {
		d.fail("a block does not match its index")
	}
	value := &chunks{block: b}
	d.from = value
	for logs := int64(1); d.err == nil; logs++ {
		if more, err := value.more(); !more {
			return nil, 0, err
		}
		d.count(logs, maxEntries, "logs")
		found := d.utf()
		size, err := strconv.ParseInt(d.utf(), 10, 64)
		switch {
		case d.err != nil:
		case err != nil || size < 0 || size > b.size-b.at:
			d.fail("the size of %.100q is wrong", found)
		case wanted(found):
			return value, size, nil
		default:
			d.err = value.skip(size)
		}
	}
	return nil, 0, d.err
}
