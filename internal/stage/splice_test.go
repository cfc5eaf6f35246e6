package stage

import (
	"archive/zip"
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func zipItemOf(t *testing.T, fill func(*zip.Writer)) Item {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	fill(archive)
	path := filepath.Join(t.TempDir(), "a.zip")
	must(t, archive.Close(), os.WriteFile(path, data.Bytes(), 0o644))
	item, err := Tree(path, PackOptions{})
	must(t, err)
	return item
}

// checkStored has the gzip that nodes use read what is stored, which must be the item's tar file.
func checkStored(t *testing.T, item Item) {
	t.Helper()
	cache := newCache(t)
	entry, err := cache.Find(t.Context(), item)
	must(t, err)
	var want, progress bytes.Buffer
	entry, err = cache.Publish(t.Context(), item, entry, &progress)
	must(t, err, item.write(&want))
	got, err := exec.Command("gzip", "-dc", entry.Path.Name).Output()
	if must(t, err); !bytes.Equal(got, want.Bytes()) || progress.Len() != want.Len() {
		t.Errorf("%d bytes were stored and %d shown, which are not the %d of the tar file", len(got), progress.Len(), want.Len())
	}
	must(t, Unpack(entry.Path.Name, t.TempDir()))
}

func TestASplicedZipHoldsTheSameTarFile(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		item := zipItemOf(t, func(archive *zip.Writer) {
			for i := range rapid.IntRange(1, 4).Draw(r, "entries") {
				header := &zip.FileHeader{Name: fmt.Sprint(i, strings.Repeat("n", rapid.IntRange(0, 120).Draw(r, "name")))}
				header.Method = rapid.SampledFrom([]uint16{zip.Deflate, zip.Store}).Draw(r, "method")
				header.SetMode(rapid.SampledFrom([]fs.FileMode{0o644, 0o755, fs.ModeSymlink | 0o777}).Draw(r, "mode"))
				size := rapid.SampledFrom([]int{0, 1, minSpliced - 1, minSpliced, minSpliced + 1, 300_000}).Draw(r, "size")
				if !header.Mode().IsRegular() {
					size = min(size, minSpliced+1)
				}
				w, err := archive.CreateHeader(header)
				must(t, err)
				_, err = io.WriteString(w, strings.Repeat("abc", size)[:size])
				must(t, err)
			}
		})
		if checkStored(t, item); !item.splice.verified.Load() || t.Failed() {
			r.Fatal("it was not spliced, or wrongly")
		}
	})
}

func rawEntry(t *testing.T, spoil func(header *zip.FileHeader, deflated *bytes.Buffer)) Item {
	content := bytes.Repeat([]byte("content"), minSpliced)
	var deflated bytes.Buffer
	compressor, _ := flate.NewWriter(&deflated, flate.BestSpeed)
	_, err := compressor.Write(content)
	must(t, err, compressor.Close())
	header := &zip.FileHeader{Name: "f", Method: zip.Deflate, CRC32: crc32.ChecksumIEEE(content), UncompressedSize64: uint64(len(content))}
	spoil(header, &deflated)
	header.CompressedSize64 = uint64(deflated.Len())
	return zipItemOf(t, func(archive *zip.Writer) {
		w, err := archive.CreateRaw(header)
		must(t, err)
		_, err = deflated.WriteTo(w)
		must(t, err)
	})
}

func TestAZipThatGzipWouldRefuseIsCompressedAgain(t *testing.T) {
	checkStored(t, rawEntry(t, func(_ *zip.FileHeader, deflated *bytes.Buffer) { deflated.WriteString("padding") }))
	checkStored(t, rawEntry(t, func(header *zip.FileHeader, _ *bytes.Buffer) { header.CRC32 = 0 }))
}

func TestADamagedEntryIsNeverSpliced(t *testing.T) {
	for name, spoil := range map[string]func(*zip.FileHeader, *bytes.Buffer){
		"checksum":  func(header *zip.FileHeader, _ *bytes.Buffer) { header.CRC32++ },
		"too long":  func(header *zip.FileHeader, _ *bytes.Buffer) { header.UncompressedSize64-- },
		"too short": func(header *zip.FileHeader, _ *bytes.Buffer) { header.UncompressedSize64++ },
		"cut off":   func(_ *zip.FileHeader, deflated *bytes.Buffer) { deflated.Truncate(deflated.Len() / 2) },
	} {
		if _, err := newCache(t).Find(t.Context(), rawEntry(t, spoil)); err == nil || !strings.Contains(err.Error(), "cut off or damaged (entry f") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAFolderIsCompressedInBlocksThatGzipReadsAsOne(t *testing.T) {
	content := make([]byte, 5*compressionBlock)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content[:len(content)/2]) // it never fails
	item, err := Tree(tree{"a": "1", "b": string(content)}.create(t), PackOptions{Environment: true})
	must(t, err)
	checkStored(t, item)

	full, left := errors.New("the disk is full"), compressionBlock
	_, err = item.send(t.Context(), writerFunc(func(p []byte) (int, error) {
		if left -= len(p); left < 0 {
			return 0, full
		}
		return len(p), nil
	}), io.Discard)
	if !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
}
