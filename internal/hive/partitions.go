package hive

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	hms "github.com/beltran/gohive/hive_metastore"
)

// maxPartitions is the most that one filter may select.
const maxPartitions = 100_000

// Partition may have a location, a format and columns other than its table's.
type Partition struct {
	// Name is escaped as in a path: ds=2026-01-01/at=12%3A00. Values are not, and follow the table's keys.
	Name   string
	Values []string
	Storage
}

// Partitions returns those that a filter selects, or all for an empty one, sorted by name. A table
// without partition keys has none.
//
// The filter is applied here, to the names. The metastore's own filters lack NOT and much of IN,
// differ between releases, and cannot be fetched in batches.
func (m *Metastore) Partitions(ctx context.Context, t Table, filter string) ([]Partition, error) {
	filter = strings.TrimSpace(filter)
	if len(t.PartitionKeys) == 0 {
		if filter != "" {
			return nil, fmt.Errorf("%s is not partitioned, and a filter can only choose partitions; leave the filter out, and select rows in your program", t.Name)
		}
		return nil, nil
	}
	selects, bad := parseFilter(filter, t.PartitionKeys)
	var names []string
	err := m.call(ctx, func(ctx context.Context, c *client) (err error) {
		names, err = c.GetPartitionNames(ctx, t.Database, t.Table, -1)
		return err
	})
	slices.Sort(names)
	switch {
	case bad != nil:
		return nil, fmt.Errorf("cannot use the filter %.200q: %w; %s", filter, bad, describe(t, names))
	case err != nil:
		return nil, fmt.Errorf("cannot list the partitions of %s: %w", t.Name, err)
	case len(names) == 0:
		return nil, fmt.Errorf("%s has no partitions; if its folder has some, register them with MSCK REPAIR TABLE %[1]s", t.Name)
	}
	var chosen []string
	for _, name := range names {
		values := valuesIn(name)
		if len(values) != len(t.PartitionKeys) {
			return nil, fmt.Errorf("the partition %s does not fit the keys of %s; if the table was just replaced, try again", name, t.Name)
		}
		if selects(values) == yes {
			chosen = append(chosen, name)
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
	}
	switch {
	case len(chosen) == 0:
		return nil, fmt.Errorf("no partition matches %.200q; %s", filter, describe(t, names))
	case len(chosen) > maxPartitions:
		return nil, fmt.Errorf("%d partitions are selected, and the limit is %d; choose fewer with a filter; %s", len(chosen), maxPartitions, describe(t, names))
	}
	partitions := make([]Partition, 0, len(chosen))
	for batch := range slices.Chunk(chosen, m.settings.Batch) {
		fetched, err := m.fetch(ctx, t, batch)
		if err != nil {
			return nil, fmt.Errorf("cannot fetch the partitions of %s: %w", t.Name, err)
		}
		partitions = append(partitions, fetched...)
	}
	return partitions, nil
}

// fetch keeps the order of the names, and loses none in silence.
func (m *Metastore) fetch(ctx context.Context, t Table, names []string) (partitions []Partition, err error) {
	var found []*hms.Partition
	err = m.call(ctx, func(ctx context.Context, c *client) (err error) {
		if found, err = c.GetPartitionsByNames(ctx, t.Database, t.Table, names); !isUnknownCall(err) {
			return err
		}
		request := hms.NewGetPartitionsByNamesRequest() // Hive 4 deprecates the older call
		request.DbName, request.TblName, request.Names = t.Database, t.Table, names
		reply, err := c.GetPartitionsByNamesReq(ctx, request)
		if reply != nil {
			found = reply.Partitions
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	byValues := map[string]*hms.Partition{}
	for _, p := range found {
		byValues[identify(p.Values)] = p
	}
	for _, name := range names {
		values := valuesIn(name)
		p := byValues[identify(values)]
		if p == nil {
			return nil, errors.New("the metastore lists " + name + " but does not give it; if it was just dropped, try again, and otherwise leave it out with a filter")
		}
		storage := storageFrom(p.Sd)
		if len(storage.Columns) == 0 || slices.Equal(storage.Columns, t.Columns) {
			storage.Columns = t.Columns // one copy serves all
		}
		partitions = append(partitions, Partition{name, values, storage})
	}
	return partitions, nil
}

// identify allows for an empty value, which a name spells as NULL.
func identify(values []string) string {
	return strings.ReplaceAll(strings.Join(values, "\x00"), Null, "")
}

func valuesIn(name string) (values []string) {
	for part := range strings.SplitSeq(name, "/") {
		_, value, _ := strings.Cut(part, "=")
		if plain, err := url.PathUnescape(value); err == nil {
			value = plain
		}
		values = append(values, value)
	}
	return values
}

func describe(t Table, names []string) string {
	var keys []string
	for _, key := range t.PartitionKeys {
		keys = append(keys, key.Name+" "+key.Type)
	}
	text := fmt.Sprintf("%s is partitioned by (%s)", t.Name, strings.Join(keys, ", "))
	if len(names) > 0 {
		text += ", and has " + few(names)
	}
	return text
}
