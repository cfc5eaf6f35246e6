package checkpoint

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"strings"
	"testing"
	"testing/fstest"

	"tony/internal/api"
)

func sealed(state []byte) []byte {
	return fmt.Appendf(nil, `{"crc32":%d,"state":%s}`, crc32.ChecksumIEEE(state), state)
}

func FuzzCheckpoint(f *testing.F) {
	_, state, _ := strings.Cut(strings.TrimSuffix(stored, "}"), `"state":`)
	f.Add("master-v1-2-3.json", []byte(stored))
	f.Add("master-v1-2-3.json", []byte(state))
	f.Fuzz(func(t *testing.T, file string, data []byte) {
		for _, content := range [][]byte{data, sealed(data)} {
			reader := Reader{Dir: fstest.MapFS{api.PlanFile: {}, "m" + strings.ReplaceAll(strings.TrimPrefix(file, "m"), "/", ""): {Data: content}}}
			c, _, err := reader.Read()
			if err != nil || c.Master|c.Sequence == 0 {
				continue
			}
			if n := (name{c.Master, c.Sequence}); !strings.HasSuffix(strings.ReplaceAll(file, "/", ""), n.String()[1:]) {
				t.Fatalf("%s passes for %s", file, n)
			}
			first, err := json.Marshal(c)
			must(t, err)
			again, ok := decode(sealed(first))
			if second, _ := json.Marshal(again); !ok || !bytes.Equal(first, second) {
				t.Fatalf("%s is saved again as %s", first, second)
			}
		}
	})
}
