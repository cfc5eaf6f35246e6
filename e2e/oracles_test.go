package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"tony/e2e/lab"
	"tony/internal/fixtures"
)

// The tests in this file hold our formats against the Java code that defines them.

func java(t *testing.T, args ...string) string {
	t.Helper()
	needHadoop(t)
	j, err := lab.FindJava("")
	check(t, err)
	cmd := j.Command(t.TempDir(), args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return string(out)
}

// describe writes every field and enum value as text that includes all that matters on the wire.
func describe(into map[string]bool, scope string, messages []*descriptorpb.DescriptorProto, enums []*descriptorpb.EnumDescriptorProto) {
	short := func(name string) string { return strings.TrimSuffix(name[strings.LastIndex(name, ".")+1:], "Proto") }
	for _, e := range enums {
		for _, v := range e.GetValue() {
			into[fmt.Sprintf("%s%s.%s = %d", scope, short(e.GetName()), v.GetName(), v.GetNumber())] = true
		}
	}
	for _, m := range messages {
		name := scope + short(m.GetName()) + "."
		into[name] = true
		for _, f := range m.GetField() {
			// Any other default is the one that a field has anyway.
			fallback := regexp.MustCompile(`^(0|false|GUARANTEED)$`).ReplaceAllString(f.GetDefaultValue(), "")
			into[fmt.Sprintf("%s%s = %d: %s %s %s [%s]", name, f.GetName(), f.GetNumber(), f.GetLabel(), f.GetType(), short(f.GetTypeName()), fallback)] = true
		}
		describe(into, name, m.GetNestedType(), m.GetEnumType())
	}
}

func TestOurProtosMatchHadoopsDescriptors(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "descriptors")
	args := []string{"testdata/Descriptors.java", path}
	for class := range strings.FieldsSeq(`yarn.proto.YarnProtos yarn.proto.YarnServiceProtos security.proto.SecurityProtos
		ipc.protobuf.RpcHeaderProtos ipc.protobuf.IpcConnectionContextProtos ipc.protobuf.ProtobufRpcEngine2Protos
		yarn.proto.YarnSecurityTokenProtos hdfs.protocol.proto.AclProtos hdfs.protocol.proto.HdfsProtos hdfs.protocol.proto.ClientNamenodeProtocolProtos`) {
		args = append(args, "org.apache.hadoop."+class)
	}
	java(t, args...)
	data, err := os.ReadFile(path)
	check(t, err)
	var set descriptorpb.FileDescriptorSet
	check(t, proto.Unmarshal(data, &set))

	theirs, ours := map[string]bool{}, map[string]bool{}
	for _, file := range set.GetFile() {
		describe(theirs, "", file.GetMessageType(), file.GetEnumType())
	}
	protoregistry.GlobalFiles.RangeFilesByPackage("tony.hadoop", func(d protoreflect.FileDescriptor) bool {
		file := protodesc.ToFileDescriptorProto(d)
		describe(ours, "", file.GetMessageType(), file.GetEnumType())
		return true
	})
	if len(ours) < 100 {
		t.Fatalf("only %d of our definitions were found", len(ours))
	}
	for definition := range ours {
		if !theirs[definition] {
			t.Errorf("Hadoop has no %s", definition)
		}
	}
}

func TestApacheAvroReadsOurHistory(t *testing.T) {
	t.Parallel()
	u := yarnUser(t)
	id := u.run(255, "submit", "--workers", "1", "--executes", "echo oops >&2; exit 3").id()
	dir := t.TempDir()
	source := hdfs(t, u.status(id).History)
	entries, err := source.ReadDir(".")
	check(t, err)
	var names []string
	for _, entry := range entries {
		data, err := fs.ReadFile(source, entry.Name())
		check(t, err)
		check(t, os.WriteFile(filepath.Join(dir, entry.Name()), data, 0o644))
		names = append(names, entry.Name())
	}
	layout := `^` + id + `-\d+-\d+-` + superuser(t) + `-FAILED\.jhist details-v1\.avro tony-final\.xml( usage-v1\.avro)?$`
	var metrics []string
	for _, name := range []string{"MEMORY_BYTES", "GPU_UTILIZATION", "GPU_FB_MEMORY_USAGE", "GPU_MAIN_MEMORY_USAGE"} {
		value := map[bool]string{true: `[\d.]+E7`, false: `-1\.0`}[name == "MEMORY_BYTES"]
		metrics = append(metrics, `{"name": "MAX_`+name+`", "value": `+value+`}, {"name": "AVG_`+name+`", "value": `+value+`}`)
	}
	if !regexp.MustCompile(layout).MatchString(strings.Join(names, " ")) {
		t.Fatalf("the folder holds %v", names)
	}
	events, details := filepath.Join(dir, names[0]), filepath.Join(dir, names[1])
	wantEvents := regexp.MustCompile(`^{"type": "APPLICATION_INITED", "event": {"applicationId": "` + id + `", "numTasks": 1, "host": "127[.\d]+", "containerID": "\w+_000001"}, "timestamp": \d{13}}
{"type": "TASK_STARTED", "event": {"taskType": "worker", "taskIndex": 0, "host": "127[.\d]+", "containerID": "\w+"}.*
{"type": "TASK_FINISHED", "event": {"taskType": "worker", "taskIndex": 0, "status": "FAILED", "metrics": \[` + strings.Join(metrics, ", ") + `\], "containerDiagnostic": ".*code 3\\noops"}.*
{"type": "APPLICATION_FINISHED", "event": {"applicationId": "\w+", "finishedTasks": 1, "failedTasks": 1, "metrics": \[\]}.*
$`)
	if got := java(t, "testdata/ReadHistory.java", events, events); !wantEvents.MatchString(got) {
		t.Errorf("the events are:\n%s", got)
	}
	if got := java(t, "testdata/ReadHistory.java", details, details); !strings.Contains(got, `"exitCode": 3`) {
		t.Errorf("the details are:\n%s", got)
	}
	t.Run("with the schema from a file of TonY's", func(t *testing.T) {
		models, _ := filepath.Glob(fixtures.Path(t, "tony-0.5.3/intermediate/*/*-FAILED.jhist"))
		if got := java(t, "testdata/ReadHistory.java", events, models[0]); !wantEvents.MatchString(got) {
			t.Errorf("the events are:\n%s", got)
		}
	})
}
