package hive

import (
	"context"
	"fmt"
	"maps"
	"path"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"

	"tony/conf"
)

const externalKind = "EXTERNAL_TABLE"

// CheckExternal says whether DefineExternal would take a table, and changes nothing.
func (m *Metastore) CheckExternal(ctx context.Context, t Table) error {
	_, err := m.findExternal(ctx, t)
	return err
}

// findExternal returns nil if the table is yet to be made.
func (m *Metastore) findExternal(ctx context.Context, t Table) (*hms.Table, error) {
	found, err := m.getTable(ctx, t.Name)
	if isMissing(err) {
		if err := m.checkDatabase(ctx, t.Database); err != nil {
			return nil, fmt.Errorf("cannot define %s without its database, which CREATE DATABASE makes: %w", t.Name, err)
		}
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot look up the table %s: %w", t.Name, err)
	}
	if difference := tableFrom(found).differsFrom(t); difference != "" {
		return nil, fmt.Errorf("the table %s exists, and %s; choose another database, or drop or rename that table", t.Name, difference)
	}
	return found, nil
}

func (t Table) differsFrom(wanted Table) string {
	switch {
	case t.kind != externalKind:
		return "is not external"
	case !sameLocation(t.Location, wanted.Location):
		return fmt.Sprintf("is at %s, not %s", t.Location, wanted.Location)
	case t.Format != wanted.Format:
		return fmt.Sprintf("its format is %s, not %s", t.Format, wanted.Format)
	case len(t.PartitionKeys) != len(wanted.PartitionKeys) || firstDifference(t.PartitionKeys, wanted.PartitionKeys) != "":
		return "has other partition keys"
	}
	return firstDifference(t.Columns, wanted.Columns)
}

func firstDifference(have, wanted []Column) string {
	spell := func(c Column) string { return strings.ToLower(c.Name + " " + strings.ReplaceAll(c.Type, " ", "")) }
	for i, column := range have {
		if i >= len(wanted) {
			return fmt.Sprintf("has the column %s, which this release of tony does not write", column.Name)
		}
		if spell(column) != spell(wanted[i]) {
			return fmt.Sprintf("its column %d is %s, not %s", i+1, spell(column), spell(wanted[i]))
		}
	}
	return ""
}

// sameLocation allows for what the metastore adds to a location: the default file system, and its port.
func sameLocation(stored, wanted string) bool {
	split := func(location string) (string, string, string) {
		scheme, authority, name := conf.SplitURI(location)
		return strings.ToLower(scheme), strings.TrimSuffix(strings.ToLower(authority), ":"+conf.NameNodePort), path.Clean("/" + name)
	}
	scheme, authority, name := split(stored)
	wantedScheme, wantedAuthority, wantedName := split(wanted)
	return name == wantedName && (wantedScheme == "" || scheme == wantedScheme) && (wantedAuthority == "" || authority == wantedAuthority)
}

// DefineExternal creates an external table, or adds the columns that it lacks, and then also sets
// t's parameters. Only for the format avro may the classes be left empty.
func (m *Metastore) DefineExternal(ctx context.Context, t Table) (created bool, err error) {
	found, err := m.findExternal(ctx, t)
	if err != nil {
		return false, err
	}
	if found == nil {
		err = m.call(ctx, func(ctx context.Context, c *client) error { return c.CreateTable(ctx, newExternal(t, m.identity.User)) })
		if err == nil {
			return true, nil
		}
		// Whoever loses a race gets one of several errors, so the table itself has to tell.
		if found, _ = m.getTable(ctx, t.Name); found == nil {
			return false, fmt.Errorf("cannot create the table %s: %w", t.Name, err)
		}
		if found, err = m.findExternal(ctx, t); found == nil {
			return false, err
		}
	}
	if found.Sd == nil || len(found.Sd.Cols) == len(t.Columns) {
		return false, nil
	}
	found.Sd.Cols = append(found.Sd.Cols, fieldsFrom(t.Columns[len(found.Sd.Cols):])...)
	found.Parameters = externalParameters(found.Parameters, t.Parameters)
	if err := m.call(ctx, func(ctx context.Context, c *client) error { return c.AlterTable(ctx, t.Database, t.Table, found) }); err != nil {
		return false, fmt.Errorf("cannot add columns to the table %s: %w", t.Name, err)
	}
	return false, nil
}

func externalParameters(old, added map[string]string) map[string]string {
	parameters := map[string]string{"EXTERNAL": "TRUE"} // without it, the metastore makes the table a managed one
	maps.Copy(parameters, old)
	maps.Copy(parameters, added)
	return parameters
}

func newExternal(t Table, owner string) *hms.Table {
	if t.Format == "avro" && t.SerDe == "" {
		t.SerDe = "org.apache.hadoop.hive.serde2.avro.AvroSerDe"
		t.InputFormat = "org.apache.hadoop.hive.ql.io.avro.AvroContainerInputFormat"
		t.OutputFormat = "org.apache.hadoop.hive.ql.io.avro.AvroContainerOutputFormat"
	}
	table := hms.NewTable()
	table.DbName, table.TableName, table.Owner, table.TableType = t.Database, t.Table, owner, externalKind
	table.PartitionKeys, table.Parameters = fieldsFrom(t.PartitionKeys), externalParameters(nil, t.Parameters)
	table.Sd = &hms.StorageDescriptor{
		Cols: fieldsFrom(t.Columns), Location: t.Location, InputFormat: t.InputFormat, OutputFormat: t.OutputFormat, NumBuckets: -1,
		SerdeInfo: &hms.SerDeInfo{SerializationLib: t.SerDe, Parameters: t.Properties},
	}
	return table
}

func fieldsFrom(columns []Column) (fields []*hms.FieldSchema) {
	for _, c := range columns {
		fields = append(fields, &hms.FieldSchema{Name: c.Name, Type: c.Type, Comment: c.Comment})
	}
	return fields
}
