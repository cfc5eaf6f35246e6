package stage

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/git-pkgs/gitignore"
)

// listed packs lines of a kind, a name and a content or target, since few changes to an archive's bytes survive its checksums.
func listed(listing string) (tarred, zipped []byte) {
	var tarFile, zipFile bytes.Buffer
	toTar, toZip := tar.NewWriter(&tarFile), zip.NewWriter(&zipFile)
	for line := range strings.SplitSeq(listing, "\n") {
		name, content, _ := strings.Cut(line[min(1, len(line)):], " ")
		header := &tar.Header{Typeflag: (line + "0")[0], Name: name, Linkname: content, Mode: 0o755}
		if header.Typeflag == tar.TypeReg {
			content = strings.Repeat(content, minSpliced/4)
			header.Size, header.Linkname = int64(len(content)), ""
		}
		if toTar.WriteHeader(header) == nil {
			_, _ = io.WriteString(toTar, content[:header.Size])
		}
		entry := &zip.FileHeader{Name: name, Method: zip.Deflate}
		entry.SetMode(header.FileInfo().Mode())
		if file, err := toZip.CreateHeader(entry); err == nil {
			_, _ = io.WriteString(file, content)
		}
	}
	_, _ = toTar.Close(), toZip.Close()
	return tarFile.Bytes(), zipFile.Bytes()
}

// isHuge finds the sparse files, whose holes are slow to read and would fill the disk.
func isHuge(archive []byte) bool {
	stream, err := decompressed(bytes.NewReader(archive))
	for entries := tar.NewReader(stream); err == nil; {
		var header *tar.Header
		if header, err = entries.Next(); err == nil && header.Size > 1<<20 {
			return true
		}
	}
	return false
}

func FuzzArchive(f *testing.F) {
	for _, listing := range []string{"5bin\n0bin/python3 \x7fELF\n2bin/python python3\n1copy bin/python3\n0pyvenv.cfg home = /usr", "2up ..\n0up/kept x\n1hard ../kept\n0../kept x", "5folder with content"} {
		tarred, zipped := listed(listing)
		f.Add([]byte(listing))
		f.Add(tarred)
		f.Add(zipped)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		archives := [][]byte{data}
		if !bytes.Contains(data, []byte{0}) {
			tarred, zipped := listed(string(data))
			archives = [][]byte{tarred, zipped}
		}
		for _, archive := range archives {
			if !isHuge(archive) {
				checkArchive(t, archive)
			}
		}
	})
}

// checkArchive unpacks it both as it is, and as a client would stage it.
func checkArchive(t *testing.T, archive []byte) {
	around := tree{"kept": "text", "archive": string(archive)}
	dir := around.create(t)
	unpack := func(packed io.Reader) {
		inside := filepath.Join(dir, "inside")
		must(t, os.Mkdir(inside, 0o755))
		_ = UnpackStream(packed, inside) // entries may clash
		must(t, os.RemoveAll(inside))
		around.check(t, dir)
	}
	unpack(bytes.NewReader(archive))
	item, err := Tree(filepath.Join(dir, "archive"), PackOptions{})
	if err != nil {
		return
	}
	in, err := item.inspected(t.Context())
	if err != nil {
		return
	}
	for _, name := range in.manifest.Interpreters() {
		in.manifest.Follow(name)
	}
	var staged, spliced bytes.Buffer
	must(t, item.write(&staged))
	if item.splice != nil && item.splice.verified.Load() {
		must(t, item.splice.write(&spliced, io.Discard))
		stream, err := decompressed(&spliced)
		must(t, err)
		if got, err := io.ReadAll(stream); err != nil || !bytes.Equal(got, staged.Bytes()) {
			t.Fatalf("splicing gives another tar file: %v", err)
		}
	}
	unpack(&staged)
}

func FuzzIgnoreFileAndRememberedDigest(f *testing.F) {
	f.Add("\ufeff# data\r\ndata/\r\n*.ckpt\r\n!keep.[a-c]kpt\r\n./a/**/b\\ \r\n", "a/x/b ")
	f.Add(`{"Stamp":"00","Seen":"2030-01-31T00:00:00Z","Digest":"ab","Length":3}`, "a")
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text, name string) {
		path := filepath.Join(dir, "file")
		ignores := func(patterns string) (bool, error) {
			must(t, os.WriteFile(path, []byte(patterns), 0o600))
			matcher := gitignore.New("")
			err := addIgnoreFile(matcher, local(path), path, "")
			return err == nil && fs.ValidPath(name) && matcher.MatchPath(name, false), err
		}
		plain, plainErr := ignores("#\n" + text)
		if windows, err := ignores(strings.ReplaceAll("#\n"+text, "\n", "\r\n")); windows != plain || (err == nil) != (plainErr == nil) {
			t.Errorf("it is ignored: %t, %v, and with CRLF: %t, %v", plain, plainErr, windows, err)
		}

		recall := func(sum uint32) memory {
			must(t, os.WriteFile(path, fmt.Appendf(nil, `{"CRC32":%d,"Memory":%s}`, sum, text), 0o600))
			return (&Hashes{dir: dir}).recall("file")
		}
		sum := crc32.ChecksumIEEE([]byte(text))
		if m := recall(sum + 1); m != (memory{}) && json.Valid([]byte(text)) {
			t.Errorf("%+v passed with a wrong checksum", m)
		}
		var want memory
		if m := recall(sum); m != (memory{}) && (json.Unmarshal([]byte(text), &want) != nil || m.Digest != want.Digest) {
			t.Errorf("it recalls %+v", m)
		}
	})
}
