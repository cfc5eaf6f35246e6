package dataset

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tony/internal/hive"
	"tony/internal/store"
)

func TestEachFileOfATableIsGivenOnceWithItsPartition(t *testing.T) {
	names := []string{"t/top", "t/inner/a", "t/inner/HIVE_UNION_SUBDIR_1/b", "elsewhere/ds=a%2Fb/c", "shared/d", "lone", "old/e"}
	for i := range 3 * foldersPerConnection {
		names = append(names, fmt.Sprintf("t/inner/many/%d/f", i))
	}
	dir := tree(t, names...)
	storage := hive.Storage{Format: "text", Columns: []hive.Column{{Name: "x", Type: "int"}}, Properties: map[string]string{"field.delim": ","}}
	table := hive.Table{Storage: storage, PartitionKeys: []hive.Column{{Name: "ds", Type: "string"}}, Parameters: map[string]string{"skip.header.line.count": "1", "password": "x"}}
	var partitions []hive.Partition
	for _, p := range [][2]string{{"1", "t"}, {"2", "t/inner/"}, {"a/b", "elsewhere/ds=a%2Fb"}, {"4", "shared"}, {"5", "shared"}, {hive.Null, "lone"}, {"7", "gone"}, {"8", "old"}} {
		if storage.Location = "file:" + dir + "/" + p[1]; p[0] == "8" {
			storage.Format = "orc"
		}
		partitions = append(partitions, hive.Partition{Values: []string{p[0]}, Storage: storage})
	}
	d, err := OfTable(t.Context(), store.OnThisMachine(), table, partitions)
	if err != nil || len(d.Files) != len(names) {
		t.Fatalf("%v: %d files of %d", err, len(d.Files), len(names))
	}
	var got []string
	for _, file := range d.Files {
		if origin, _ := json.Marshal(file.Origin); !strings.Contains(file.URI, "/many/") {
			got = append(got, strings.TrimPrefix(file.URI, "file://"+dir+"/")+" "+string(origin))
		}
	}
	want := []string{
		`elsewhere/ds=a%2Fb/c {"partition":{"ds":"a/b"}}`,
		`lone {"partition":{"ds":null}}`,
		`old/e {"partition":{"ds":"8"},"layout":{"format":"orc","columns":[{"name":"x","type":"int"}],"properties":{"field.delim":",","skip.header.line.count":"1"}}}`,
		`shared/d {"partition":{"ds":"4"}}`,
		`t/inner/HIVE_UNION_SUBDIR_1/b {"partition":{"ds":"2"}}`,
		`t/inner/a {"partition":{"ds":"2"}}`,
		`t/top {"partition":{"ds":"1"}}`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if len(d.Warnings) != 2 || !strings.HasSuffix(d.Warnings[0], "/gone") || !strings.Contains(d.Warnings[1], "/shared;") {
		t.Errorf("warnings: %q", d.Warnings)
	}
	if _, err := OfTable(t.Context(), store.OnThisMachine(), table, partitions[6:7]); err == nil || !strings.Contains(err.Error(), "has no file in") {
		t.Errorf("only a missing partition: %v", err)
	}
}
