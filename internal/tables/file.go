package tables

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"

	"github.com/linkedin/goavro/v2"

	"tony/internal/store"
)

const (
	// The folder above the tables decides who may read them.
	dirMode  fs.FileMode = 0o755
	fileMode fs.FileMode = 0o644

	rowsPerBlock = 1000
	// stampKey is the same in the two files of a day that were written together.
	stampKey = "tony.stamp"
	// versionKey grows with each new column, which an older tony would drop.
	versionKey, version = "tony.version", 3
)

// The library allocates what a damaged block claims to hold, by default up to 2 GiB.
func init() { goavro.MaxBlockSize = 256 << 20 }

func readHeader(file io.Reader) (in *goavro.OCFReader, err error) {
	defer func() {
		if recover() != nil { // the library trusts a schema to be well formed
			err = errors.New("its schema is malformed")
		}
	}()
	return goavro.NewOCFReader(bufio.NewReader(file))
}

// readFile takes a missing file for an empty one. With no visit, it reads only the stamp.
func readFile(path store.Path, visit func(record) error) (stamp string, err error) {
	file, err := path.Open(".")
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	defer file.Close()
	damaged := func(err error) error {
		return fmt.Errorf("cannot read %s: %w; if it is damaged, delete it and export again", path.URI(), err)
	}
	in, err := readHeader(file)
	if err != nil {
		return "", damaged(err)
	}
	if theirs, _ := strconv.Atoi(string(in.MetaData()[versionKey])); theirs < 1 || theirs > version {
		return "", fmt.Errorf("%s was written by a newer tony, or by another program; upgrade tony, or choose another --location", path.URI())
	}
	for visit != nil && in.Scan() {
		row, err := in.Read()
		if err != nil {
			return "", damaged(err)
		}
		if err := visit(asRecord(row)); err != nil {
			return "", err
		}
	}
	if err := in.Err(); err != nil {
		return "", damaged(err)
	}
	return string(in.MetaData()[stampKey]), nil
}

// writeFile makes a new file of the rows that fill adds. fill may be called again after a fault.
func writeFile(path store.Path, t table, stamp string, fill func(add func(record) error) error) error {
	return path.Write(fileMode, func(file io.Writer) error {
		out, err := goavro.NewOCFWriter(goavro.OCFConfig{W: file, Schema: t.schema(), CompressionName: goavro.CompressionDeflateLabel, MetaData: map[string][]byte{
			stampKey: []byte(stamp), versionKey: []byte(strconv.Itoa(version)),
			"writer.time.zone": []byte("UTC"), "writer.proleptic": []byte("true"), // or Hive shifts each time by its own zone
		}})
		var block []record
		if err == nil {
			err = fill(func(r record) (err error) {
				if block = append(block, r); len(block) == rowsPerBlock {
					err, block = out.Append(block), nil
				}
				return err
			})
		}
		if err == nil && len(block) > 0 {
			err = out.Append(block)
		}
		return err
	})
}
