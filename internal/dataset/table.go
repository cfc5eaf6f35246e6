package dataset

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"tony/conf"
	"tony/internal/hive"
	"tony/internal/store"
)

// readingParameters begin the names of the table's properties that a SerDe heeds. The others are statistics, or anyone's notes.
var readingParameters = []string{
	"avro.schema.", "collection.", "escape", "field.", "line.", "mapkey.", "quoteChar", "separatorChar", "serialization.", "skip.", "timestamp.formats",
}

// OfTable finds the files of a table's partitions, or of the table itself if it has no partition keys.
func OfTable(ctx context.Context, stores *store.Stores, table hive.Table, partitions []hive.Partition) (Dataset, error) {
	d := Dataset{Table: table.String(), Layout: layoutOf(table, table.Storage), PartitionKeys: columnsOf(table.PartitionKeys), Partitions: len(partitions)}
	if len(table.PartitionKeys) == 0 {
		partitions = []hive.Partition{{Storage: table.Storage}}
	}
	var folders []folder
	for _, p := range partitions {
		name := strings.TrimSuffix(d.Table+"/"+p.Name, "/")
		if p.Location == "" {
			return Dataset{}, fmt.Errorf("%s has no location; give it one with ALTER TABLE, or filter it out", name)
		}
		path, err := stores.Resolve(p.Location)
		if err != nil {
			return Dataset{}, fmt.Errorf("cannot list the files of %s: %w", name, err)
		}
		folders = append(folders, folder{path, d.originOf(table, p)})
	}
	found, err := list(ctx, stores, folders, nil)
	if err != nil {
		return Dataset{}, err
	}
	if d.Files = found.files; len(d.Files) == 0 {
		return Dataset{}, fmt.Errorf("%s has no file in %s; check that the data has been written", d.Table, andOthers(folders[0].path.URI(), len(folders)))
	}
	d.Warnings = found.warnings()
	if len(found.missing) > 0 {
		d.Warnings = append(d.Warnings, fmt.Sprintf("the metastore lists partitions that are gone, and count as empty: %s", andOthers(found.missing[0], len(found.missing))))
	}
	if len(found.repeated) > 0 {
		d.Warnings = append(d.Warnings, fmt.Sprintf("several partitions lie in %s; each file is given once, with the first partition's values", andOthers(found.repeated[0], len(found.repeated))))
	}
	return d, nil
}

func andOthers(folder string, count int) string {
	if count == 1 {
		return folder
	}
	return folder + " and " + conf.Plural(count-1, "other folder")
}

func (d Dataset) originOf(table hive.Table, p hive.Partition) *Origin {
	origin := &Origin{Partition: map[string]*string{}}
	for i, key := range table.PartitionKeys {
		if origin.Partition[key.Name] = nil; p.Values[i] != hive.Null {
			origin.Partition[key.Name] = &p.Values[i]
		}
	}
	if own := layoutOf(table, p.Storage); !reflect.DeepEqual(own, d.Layout) {
		origin.Layout = &own
	}
	return origin
}

func layoutOf(table hive.Table, storage hive.Storage) Layout {
	layout := Layout{Format: storage.Format, Columns: columnsOf(storage.Columns), SerDe: storage.SerDe, Properties: map[string]string{}}
	if len(layout.Columns) == 0 { // the SerDe's own schema gives them
		layout.Columns = columnsOf(table.Columns)
	}
	maps.Copy(layout.Properties, storage.Properties)
	for name, value := range table.Parameters {
		if slices.ContainsFunc(readingParameters, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			layout.Properties[name] = value
		}
	}
	return layout
}

func columnsOf(columns []hive.Column) []Column {
	own := []Column{}
	for _, c := range columns {
		own = append(own, Column{c.Name, c.Type})
	}
	return own
}
