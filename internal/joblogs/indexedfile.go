package joblogs

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"
)

// An IndexedFile is a run of logs, each compressed by itself, then its index as a Java object, the
// index's length, and a hash of the job's id. Each later upload appends logs, and a new index of all.

const (
	// trailerSize is the longer of the two formats'.
	trailerSize  = 4 + sha256.Size
	maxIndexSize = 8 << 20
)

func isIndexedFile(trailer []byte, job string) bool {
	mark := sha256.Sum256([]byte(job))
	return bytes.HasSuffix(trailer, mark[:])
}

func readIndexedFile(file io.ReaderAt, size int64, trailer []byte, job string) (*index, error) {
	length := int64(binary.BigEndian.Uint32(trailer))
	listed := region{start: size - trailerSize - length, stored: length, size: length}
	if length > maxIndexSize || !listed.within(size) {
		return nil, fmt.Errorf("%w: it claims %d bytes for its index, and the limit is %d", errDamaged, length, min(maxIndexSize, size-trailerSize))
	}
	root, err := readJavaObject(openBlock(file, listed))
	if err != nil {
		return nil, err
	}
	codec, named := root.field("compressName").(string)
	if !named {
		return nil, fmt.Errorf("%w: its index is some other Java object", errDamaged)
	}
	compressed, err := isCompressed(codec)
	if err != nil {
		return nil, err
	}
	x := &index{containers: map[string]logSet{}}
	x.owner, _ = root.field("user").(string)
	visits := maxJavaValues // references let a small index repeat its lists without end
	members := func(collection any) []any {
		items := asObject(collection).items
		if visits -= len(items); visits < 0 {
			return nil
		}
		return items
	}
	for _, upload := range members(root.field("logMetas")) {
		// A map's keys come between its values, and have no members.
		for _, logs := range members(asObject(upload).field("logMetas")) {
			for _, log := range members(logs) {
				if !x.addIndexed(asObject(log), job, compressed, size) {
					return nil, fmt.Errorf("%w: a log lies outside it", errDamaged)
				}
			}
		}
	}
	if visits < 0 {
		return nil, fmt.Errorf("%w: its index has over %d entries", errDamaged, maxJavaValues)
	}
	return x, nil
}

func (x *index) addIndexed(log *javaObject, job string, compressed bool, fileSize int64) bool {
	id, _ := log.field("containerId").(string)
	name, _ := log.field("fileName").(string)
	r := region{compressed: compressed}
	r.start, _ = log.field("startIndex").(int64)
	r.stored, _ = log.field("fileCompressedSize").(int64)
	r.size, _ = log.field("fileSize").(int64)
	if belongsTo(job, id) && len(name) <= maxName {
		logs, known := x.containers[id].(indexedLogs)
		if !known {
			logs = indexedLogs{}
			x.containers[id], x.weight = logs, x.weight+4*entryWeight
		}
		logs[name], x.weight = r, x.weight+entryWeight+len(name)
	}
	return r.within(fileSize)
}

// indexedLogs gives the latest upload of each of a container's logs.
type indexedLogs map[string]region

// continues is false because a node keeps the logs that it has put into an IndexedFile, and uploads them whole again.
func (indexedLogs) continues() bool { return false }

func (l indexedLogs) names(io.ReaderAt) []string { return slices.Collect(maps.Keys(l)) }

func (l indexedLogs) open(file io.ReaderAt, name string) (stream, int64, error) {
	r, found := l[name]
	if !found {
		return nil, 0, nil
	}
	return openBlock(file, r), r.size, nil
}
