package history

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/linkedin/goavro/v2"
	"pgregory.net/rapid"
)

// tonYSchema gives the schema of a release, and a job's events in it.
func tonYSchema(release int) (string, []any) {
	const text, metric = `{"type":"string","avro.java.string":"String"}`, `{"type":"record","name":"Metric","fields":[{"name":"name","type":"string"},{"name":"value","type":"double"}]}`
	field := func(name, kind string) string { return fmt.Sprintf(`{"name":%q,"type":%s}`, name, kind) }
	task := field("taskType", text) + "," + field("taskIndex", `"int"`) + ","
	var container, diagnostic string
	var containerID any = "container_2"
	if release >= 325 {
		container, diagnostic = ","+field("containerID", text), ","+field("containerDiagnostic", `["null",`+text+`]`)
	}
	if release >= 328 {
		container, containerID = ","+field("containerID", `["null",`+text+`]`), goavro.Union("string", containerID)
	}
	kinds := []struct {
		symbol, name, fields string
		since                int
		payload              fields
	}{
		{"APPLICATION_INITED", "ApplicationInited", field("applicationId", text) + "," + field("numTasks", `"int"`) + "," + field("host", text) + container, 200,
			fields{"applicationId": "a", "numTasks": 1, "host": "am", "containerID": containerID}},
		{"APPLICATION_FINISHED", "ApplicationFinished", field("applicationId", text) + "," + field("finishedTasks", `"int"`) + "," + field("failedTasks", `"int"`) + "," +
			field("metrics", `{"type":"array","items":`+metric+`}`), 200, fields{"applicationId": "a", "finishedTasks": 1, "failedTasks": 1, "metrics": []any{}}},
		{"TASK_STARTED", "TaskStarted", task + field("host", text) + container, 307, fields{"taskType": "worker", "taskIndex": 0, "host": "node", "containerID": containerID}},
		{"TASK_FINISHED", "TaskFinished", task + field("status", text) + "," + field("metrics", `{"type":"array","items":"Metric"}`) + diagnostic, 302, fields{
			"taskType": "worker", "taskIndex": 0, "status": "FAILED", "containerDiagnostic": goavro.Union("string", "exit 3"),
			"metrics": []any{fields{"name": "MAX_MEMORY_BYTES", "value": 7.0}}}},
	}
	var symbols, records []string
	var events []any
	for _, k := range kinds {
		if release >= k.since {
			symbols, records = append(symbols, `"`+k.symbol+`"`), append(records, fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, k.name, k.fields))
			events = append(events, fields{"type": k.symbol, "event": goavro.Union("com.linkedin.tony.events."+k.name, k.payload), "timestamp": 1500})
		}
	}
	return fmt.Sprintf(`{"type":"record","name":"Event","namespace":"com.linkedin.tony.events","fields":[%s,%s,%s]}`,
			field("type", `{"type":"enum","name":"EventType","symbols":[`+strings.Join(symbols, ",")+`]}`), field("event", "["+strings.Join(records, ",")+"]"), field("timestamp", `"long"`)),
		slices.Concat(events[:1], events[2:], events[1:2])
}

func tonYFile(t testing.TB, release int, compression string) []byte {
	var file bytes.Buffer
	schema, events := tonYSchema(release)
	w, err := goavro.NewOCFWriter(goavro.OCFConfig{W: &file, Schema: schema, CompressionName: compression})
	if err == nil {
		err = w.Append(events)
	}
	if err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func readFile(data []byte) (Job, error) {
	return Read(fstest.MapFS{"application_1_0001-1000-2000-a-b.c-FAILED.jhist": {Data: data}})
}

func TestEachOfTonYsSchemasIsRead(t *testing.T) {
	for release, want := range map[int]string{
		200: "am",
		302: "am worker:0 FAILED on / used 7: ",
		307: "am worker:0 FAILED on node/ used 7: ",
		325: "am worker:0 FAILED on node/container_2 used 7: exit 3",
		328: "am worker:0 FAILED on node/container_2 used 7: exit 3",
	} {
		for _, compression := range []string{"null", "deflate"} {
			job, err := readFile(tonYFile(t, release, compression))
			got := job.Master.Host
			for _, task := range job.Tasks {
				got += fmt.Sprintf(" %s %s on %s/%s used %g: %s", task.Name(), task.Status, task.Host, task.Container, task.Usage.MemoryBytes.Max, job.Failure.Cause)
			}
			if got != want || job.User != "a-b.c" || err != nil {
				t.Errorf("release %d, %s: %q, %v", release, compression, got, err)
			}
		}
	}
}

func long(n int) []byte { return binary.AppendVarint(nil, int64(n)) }

func sized(data string) []byte { return append(long(len(data)), data...) }

// framed builds a file of one block.
func framed(schema, codec string, count int, block []byte) []byte {
	marker := make([]byte, 16)
	return slices.Concat([]byte("Obj\x01"), long(2), sized("avro.schema"), sized(schema), sized("avro.codec"), sized(codec), long(0), marker, long(count), sized(string(block)), marker)
}

func TestASmallFileCannotClaimMuchMemory(t *testing.T) {
	event := func(kind string) string {
		return `{"type":"record","name":"Event","fields":[{"name":"a","type":` + kind + `}]}`
	}
	doubling := `"null"`
	for i := range 40 {
		doubling = fmt.Sprintf(`{"type":"record","name":"R%d","fields":[{"name":"a","type":%s},{"name":"b","type":"R%d"}]}`, i+1, doubling, i)
	}
	var bomb bytes.Buffer
	deflater, _ := flate.NewWriter(&bomb, flate.BestSpeed)
	for range 256 {
		_, _ = deflater.Write(make([]byte, 1<<20))
	}
	_ = deflater.Close()
	whole := framed(eventsSchema, "null", 0, nil)
	for name, data := range map[string][]byte{
		"a huge header":          slices.Concat([]byte("Obj\x01"), long(1<<30), bytes.Repeat(sized("k"), 100)),
		"a huge schema":          slices.Concat([]byte("Obj\x01"), long(1), sized("avro.schema"), long(1<<30)),
		"a huge block":           slices.Concat(whole, long(1), long(1<<30)),
		"endless empty records":  framed(event(`"null"`), "null", 1<<40, nil),
		"a huge array":           framed(event(`{"type":"array","items":"int"}`), "null", 1, long(1<<30)),
		"an array of nothing":    framed(event(`{"type":"array","items":"null"}`), "null", 1, bytes.Repeat(long(60_000), 10_000)),
		"a record within itself": framed(event(`"Event"`), "null", 1, nil),
		"records that double":    framed(event(strings.Replace(doubling, `"R0"`, `"null"`, 1)), "null", 1, nil),
		"a deflate bomb":         framed(eventsSchema, "deflate", 1, bomb.Bytes()),
		"a snappy bomb":          framed(eventsSchema, "snappy", 1, binary.AppendUvarint(nil, 1<<31)),
		"another program's file": framed(`{"type":"record","name":"Order","fields":[{"name":"a","type":"int"}]}`, "null", 1, long(1)),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		job, err := readFile(data)
		runtime.ReadMemStats(&after)
		if used := (after.TotalAlloc - before.TotalAlloc) >> 20; err == nil || job.State != "FAILED" || used > 200 {
			t.Errorf("%s: %d MiB, state %q, %v", name, used, job.State, err)
		}
	}
}

func TestTheLibrarysLogicalTypesAreRefused(t *testing.T) {
	for _, field := range []string{
		`{"name":"a","type":"string","logicalType":"validated-string","pattern":1}`,
		`{"name":"a","type":"string","logicalType":"validated-string","pattern":"a*"}`,
		`{"name":"a","type":"bytes","logicalType":"decimal","precision":9,"scale":9}`,
		`{"name":"a","type":{"type":"enum","name":"decimal","symbols":["A"]}},{"name":"b","type":{"type":"bytes.decimal","precision":9,"scale":9}}`,
	} {
		file := framed(`{"type":"record","name":"Point","fields":[`+field+`]}`, "null", 0, nil)
		if _, err := ReadSeries(fstest.MapFS{usageFile: {Data: file}}); !errors.Is(err, errForeignSchema) {
			t.Errorf("%s: %v", field, err)
		}
	}
}

func TestAPanicSpoilsOnlyItsFile(t *testing.T) {
	_, err := decodeRecords(&ration{}, "f", bytes.NewReader(tonYFile(t, 328, "null")), func(record) { panic("secret") })
	if err == nil || err.Error() != "read f: it is damaged" {
		t.Error(err)
	}
}

func keepsItsName(t interface{ Fatal(...any) }, data []byte) {
	if job, _ := readFile(data); job.ID != "application_1_0001" || job.State != "FAILED" {
		t.Fatal(job)
	}
}

func TestADamagedFileStillGivesWhatItsNameSays(t *testing.T) {
	whole := tonYFile(t, 328, "null")
	rapid.Check(t, func(t *rapid.T) {
		data := slices.Clone(whole)
		for _, back := range rapid.SliceOfN(rapid.IntRange(1, len(data)), 1, 4).Draw(t, "places") {
			data[len(data)-back] = rapid.Byte().Draw(t, "byte")
		}
		keepsItsName(t, data)
	})
}

func FuzzRead(f *testing.F) {
	f.Add(tonYFile(f, 200, "deflate"))
	f.Add(tonYFile(f, 328, "null"))
	f.Fuzz(func(t *testing.T, data []byte) { keepsItsName(t, data) })
}
