package history

import (
	"math"
	"slices"
	"time"

	"github.com/linkedin/goavro/v2"

	"tony/internal/api"
	"tony/internal/store"
)

// fields is an Avro record in goavro's form.
type fields = map[string]any

// record reads fields leniently: one that an older schema lacks is zero.
type record fields

func asRecord(value any) record {
	r, _ := value.(fields)
	return r
}

// union returns the value in a union, whichever branch holds it.
func union(value any) any {
	for _, branch := range asRecord(value) {
		return branch
	}
	return nil
}

// text reads a string, nullable or not.
func (r record) text(name string) string {
	if s, ok := r[name].(string); ok {
		return s
	}
	s, _ := union(r[name]).(string)
	return s
}

func (r record) number(name string) int {
	n, _ := r[name].(int32)
	return int(n)
}

func (r record) time(name string) time.Time {
	ms, _ := r[name].(int64)
	return time.UnixMilli(ms)
}

// real gives what JSON could not carry as unmeasured.
func (r record) real(name string) float64 {
	if x, ok := r[name].(float64); ok && !math.IsNaN(x) && !math.IsInf(x, 0) {
		return x
	}
	return api.Unmeasured
}

func (r record) list(name string) (records []record) {
	items, _ := r[name].([]any)
	for _, item := range items {
		records = append(records, asRecord(item))
	}
	return records
}

// avroFile appends blocks, which are readable after its log's Sync.
type avroFile struct {
	store.Log
	writer *goavro.OCFWriter
}

// blockRecords keeps a block, even of failures with their stderr, below what readers accept.
const blockRecords = 500

func newAvroFile(log store.Log, schema string) (*avroFile, error) {
	writer, err := goavro.NewOCFWriter(goavro.OCFConfig{W: log, Schema: schema})
	return &avroFile{log, writer}, err
}

func (f *avroFile) append(records []any) error {
	for block := range slices.Chunk(records, blockRecords) {
		if err := f.writer.Append(block); err != nil {
			return err
		}
	}
	return nil
}
