package joblogs

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tony/internal/api"
)

var sample = nodeLogs{
	containerID(1): {"stderr": []byte("the master"), "empty": {}},
	containerID(2): {"stdout": bytes.Repeat([]byte("\x00\xff step\n"), 30), "stderr": []byte("oops")},
}

func readFrom(file io.ReaderAt, x *index, id, name string, offset int64) ([]byte, error) {
	log, size, err := x.containers[id].open(file, name)
	if log == nil || err != nil {
		return nil, err
	}
	offset = api.Within(size, offset).Offset
	if err := log.skip(offset); err != nil {
		return nil, err
	}
	return io.ReadAll(newFile(log, nil, offset, size))
}

func TestVarints(t *testing.T) {
	for n, want := range map[int64]string{127: "\x7f", 128: "\xcc\x80", 8192: "\xa8\x20\x00", 300000: "\xac\x93\xe0"} {
		if got := varint(n); string(got) != want {
			t.Errorf("%d is written as %x", n, got)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.Int64().Draw(t, "n") >> rapid.IntRange(0, 63).Draw(t, "shift")
		from := bytes.NewReader(varint(n))
		if d := (decoder{from: from}); d.varint() != n || d.err != nil || from.Len() > 0 {
			t.Fatalf("%x is misread: %v", varint(n), d.err)
		}
	})
}

func TestEveryLogReadsBackFromAnyOffset(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		files := rapid.MapOfN(rapid.StringN(1, 5, -1), rapid.SliceOfN(rapid.Byte(), 0, 300), 0, 3)
		logs := nodeLogs(rapid.MapOfN(rapid.Map(rapid.IntRange(1, 9), containerID), files, 0, 4).Draw(t, "logs"))
		codec := rapid.SampledFrom([]string{"none", "gz"}).Draw(t, "codec")
		data := writeIndexedFile(logs, "alice", codec)
		if rapid.Bool().Draw(t, "TFile") {
			data = writeTFile(logs, codec, rapid.IntRange(1, 500).Draw(t, "block"), func() int { return rapid.IntRange(1, 200).Draw(t, "chunk") })
		}
		file := bytes.NewReader(data)
		x, err := readIndex(file, file.Size(), testJob)
		if err != nil || x.owner != "alice" {
			t.Fatal(x, err)
		}
		for _, id := range slices.Sorted(maps.Keys(logs)) {
			for _, name := range slices.Sorted(maps.Keys(logs[id])) {
				want, offset := logs[id][name], rapid.Int64Range(-320, 320).Draw(t, "offset")
				if got, err := readFrom(file, x, id, name, offset); err != nil || !bytes.Equal(got, want[api.Within(int64(len(want)), offset).Offset:]) {
					t.Fatalf("%s of %s: got %q, %v", name, id, got, err)
				}
				if got, err := readFrom(file, x, id, "not there", 0); got != nil || err != nil {
					t.Fatal(got, err)
				}
			}
		}
	})
}

// meter counts the bytes read from a file.
type meter struct {
	io.ReaderAt
	bytes int
}

func (m *meter) ReadAt(data []byte, offset int64) (int, error) {
	m.bytes += len(data)
	return m.ReaderAt.ReadAt(data, offset)
}

func TestATailReadsLittleOfALargeLog(t *testing.T) {
	const hadoopsChunk = 17 * 65535
	big := make([]byte, 40<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(big)
	logs, chunks := nodeLogs{containerID(1): {"stdout": big, "zz": []byte("after")}}, 0
	oneShort := func() int {
		if chunks++; chunks == 12 {
			return hadoopsChunk - 5
		}
		return hadoopsChunk
	}
	for name, c := range map[string]struct {
		write func() []byte
		reads int
	}{
		"IndexedFile":              {func() []byte { return writeIndexedFile(logs, "alice", "none") }, 2},
		"TFile":                    {func() []byte { return writeTFile(logs, "none", 256<<10, func() int { return hadoopsChunk }) }, 20},
		"TFile with a short chunk": {func() []byte { return writeTFile(logs, "none", 256<<10, oneShort) }, 90},
	} {
		data := c.write()
		file := &meter{ReaderAt: bytes.NewReader(data)}
		x, err := readIndex(file, int64(len(data)), testJob)
		check(t, err)
		for log, want := range map[string][]byte{"stdout": big[len(big)-100:], "zz": []byte("after")} {
			if got, err := readFrom(file, x, containerID(1), log, -100); err != nil || !bytes.Equal(got, want) {
				t.Errorf("%s: %s is %q, %v", name, log, got, err)
			}
		}
		if file.bytes > c.reads*readAhead {
			t.Errorf("%s: read %d bytes", name, file.bytes)
		}
	}
}

// readAll reads whatever a file claims to hold, and returns the first error.
func readAll(data []byte) error {
	file := bytes.NewReader(data)
	x, err := readIndex(file, file.Size(), testJob)
	if err != nil {
		return err
	}
	for id := range x.containers {
		for _, name := range []string{"stdout", "stderr", "absent"} {
			for _, offset := range []int64{0, -3} {
				if _, err := readFrom(file, x, id, name, offset); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func allocates(call func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	call()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestACutOffFileIsUnfinished(t *testing.T) {
	for name, data := range inEachFormat(sample) {
		check(t, readAll(data))
		for size := range data {
			if err := readAll(data[:size]); !errors.Is(err, errUnfinished) {
				t.Fatalf("%s, cut to %d bytes: %v", name, size, err)
			}
		}
	}
}

func TestDamageCostsLittle(t *testing.T) {
	files := inEachFormat(sample)
	rapid.Check(t, func(t *rapid.T) {
		data := slices.Clone(files[rapid.SampledFrom(slices.Sorted(maps.Keys(files))).Draw(t, "format")])
		copy(data[rapid.IntRange(0, len(data)-1).Draw(t, "at"):], rapid.SliceOfN(rapid.Byte(), 1, 9).Draw(t, "damage"))
		if spent := allocates(func() { _ = readAll(data) }); spent > 8<<20 {
			t.Fatalf("it took %d bytes", spent)
		}
	})
}

func TestIndexesPastTheLimitsAreRefused(t *testing.T) {
	nested, ownParent := []byte{tagNull}, javaRecord(0)
	for range maxJavaDepth + 1 {
		nested = javaCollection(nested)
	}
	reference := func(handle byte) []byte { return []byte{tagReference, 0, 0x7e, 0, handle} }
	ownParent = append(ownParent[:len(ownParent)-1], reference(0)...)
	// Handle 6 is the list of uploads, and 9 the first of them, which holds the whole list again.
	repeats := javaRecord(0, "compressName", javaText("none"), "logMetas",
		javaCollection(javaRecord(0, "logMetas", reference(6)), bytes.Repeat(reference(9), 2000)))
	for want, data := range map[string][]byte{
		"levels of nesting":      withJavaIndex(nil, nested),
		"500001 values":          withJavaIndex(nil, javaCollection(bytes.Repeat([]byte{tagNull}, maxJavaValues))),
		"bytes for its index":    withJavaIndex(nil, make([]byte, maxIndexSize)),
		"without a class":        withJavaIndex(nil, ownParent),
		"refers to nothing":      withJavaIndex(nil, reference(0)),
		"some other Java object": withJavaIndex(nil, javaText("hello")),
		"over 500000 entries":    withJavaIndex(nil, repeats),
		`compressed with "lzo"`:  writeIndexedFile(sample, "alice", "lzo"),
		"reads only gz":          writeTFile(sample, "lzo", 100, func() int { return 40 }),
	} {
		if err := readAll(data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func FuzzAggregatedFile(f *testing.F) {
	for _, data := range inEachFormat(sample) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := readAll(data); errors.Is(err, io.EOF) {
			t.Fatalf("damage passes for the end of a log: %v", err)
		}
	})
}
