package metastore

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
)

// owner is whoever else changes the lake behind a catalog, in a database of the test's own.
type owner interface {
	database() string
	create(table lake.Table, format Format, keys ...string)
	// write adds the partition if it is new, and leaves it with that many bytes.
	write(partition lake.Partition, bytes int)
	drop(partition lake.Partition)
	dropTable(table lake.Table)
}

var expiry = time.Date(2026, 12, 28, 0, 0, 0, 0, time.UTC)

type suite struct {
	*testing.T
	owner
	catalog Catalog
	table   lake.Table
	seen    int64
}

func conform(t *testing.T, open func(*testing.T) (Catalog, owner)) {
	for name, test := range map[string]func(*suite){
		"describes partitions":             (*suite).describes,
		"keeps awkward values apart":       (*suite).awkwardValues,
		"edits tags":                       (*suite).editsTags,
		"takes a table without keys whole": (*suite).unpartitioned,
		"logs changes":                     (*suite).logsChanges,
		"never writes to a table format":   (*suite).tableFormats,
	} {
		t.Run(name, func(t *testing.T) {
			catalog, owner := open(t)
			defer func() { require.NoError(t, catalog.Close()) }()
			test(&suite{T: t, owner: owner, catalog: catalog, table: lake.NewTable(owner.database(), "orders")})
		})
	}
}

func (s *suite) get(names ...string) map[string]Partition {
	partitions, err := s.catalog.Partitions(s.Context(), s.table, names)
	require.NoError(s, err)
	return partitions
}

func (s *suite) names() []string {
	names, err := s.catalog.PartitionNames(s.Context(), s.table)
	require.NoError(s, err)
	return names
}

func (s *suite) setTags(name string, want lake.Tags) Partition {
	partition, err := s.catalog.EditTags(s.Context(), s.table.Partition(name), func(tags lake.Tags) {
		clear(tags)
		maps.Copy(tags, want)
	})
	require.NoError(s, err)
	return partition
}

// changes returns what was logged about the table since the last call, and reads it in small pages.
func (s *suite) changes() (changes []lake.Change) {
	if d, ok := s.catalog.(*directory); ok {
		d.restUntil = time.Time{}
	}
	last, err := s.catalog.LastEventID(s.Context())
	require.NoError(s, err)
	for s.seen != 0 && s.seen < last {
		events, err := s.catalog.Events(s.Context(), s.seen, 2)
		require.NoError(s, err)
		require.Contains(s, []int{1, 2}, len(events))
		for _, event := range events {
			s.seen++
			require.Equal(s, s.seen, event.ID)
			require.NoError(s, event.Unreadable)
			changes = append(changes, event.Changes...)
		}
	}
	s.seen = max(s.seen, last)
	return slices.DeleteFunc(changes, func(change lake.Change) bool { return change.Partition.Table != s.table })
}

func (s *suite) logged(kind lake.ChangeKind, name string) lake.Change {
	s.Helper()
	changes := s.changes()
	require.Len(s, changes, 1)
	assert.Equal(s, kind, changes[0].Kind)
	assert.Equal(s, name, changes[0].Partition.Name)
	return changes[0]
}

func (s *suite) describes() {
	assert.Empty(s, s.get("dt=1/h=1"))
	assert.Empty(s, s.names())
	s.create(s.table, Plain, "dt", "h")
	s.write(s.table.Partition("dt=1/h=1"), 100)
	s.write(s.table.Partition("dt=1/h=10"), 200)

	assert.Equal(s, []string{"dt=1/h=1", "dt=1/h=10"}, s.names())
	databases, err := s.catalog.Databases(s.Context())
	require.NoError(s, err)
	assert.Contains(s, databases, s.database())
	for database, want := range map[string][]string{s.database(): {"orders"}, "nowhere": nil} {
		tables, err := s.catalog.Tables(s.Context(), database)
		require.NoError(s, err)
		assert.Equal(s, want, tables)
	}
	found := s.get("dt=1/h=1", "dt=1/h=2", "dt=1", "h=1/dt=1", "../orders/dt=1/h=1", lake.Unpartitioned, lake.UnknownPartitions)
	require.Len(s, found, 1)
	partition := found["dt=1/h=1"]
	assert.Regexp(s, `^file:///.*\.db/orders/dt=1/h=1$`, string(partition.Location))
	assert.EqualValues(s, 100, partition.Bytes)
	assert.Empty(s, partition.Tags)
	assert.WithinDuration(s, time.Now(), partition.Created, time.Hour)
}

func (s *suite) awkwardValues() {
	s.create(s.table, Plain, "k")
	var names []string
	for _, value := range []string{"a/b", "a%2Fb", "12:30", "a=b", "a+b", "a b", "it's #1", "café日本", "", "1", "10"} {
		names = append(names, lake.PartitionName([]string{"k"}, []string{value}))
		s.write(s.table.Partition(names[len(names)-1]), 1)
	}
	assert.ElementsMatch(s, names, s.names())
	s.changes()
	for i, name := range names {
		s.setTags(name, lake.Tags{"bi": expiry})
		s.logged(lake.Retagged, name)
		found := s.get(names...)
		for j, other := range names {
			assert.Equal(s, j <= i, len(found[other].Tags) == 1, other)
		}
	}
}

func (s *suite) editsTags() {
	s.create(s.table, Plain, "dt")
	s.write(s.table.Partition("dt=1"), 100)
	s.changes()

	both := lake.Tags{"adhoc": expiry, "bi": lake.Never}
	assert.Equal(s, both, s.setTags("dt=1", both).Tags)
	assert.Equal(s, both, s.get("dt=1")["dt=1"].Tags)
	assert.Equal(s, both, s.logged(lake.Retagged, "dt=1").Tags)

	s.setTags("dt=1", both)
	assert.Empty(s, s.changes(), "equal tags are not written")

	s.setTags("dt=1", nil)
	assert.Empty(s, s.get("dt=1")["dt=1"].Tags)
	assert.Empty(s, s.logged(lake.Retagged, "dt=1").Tags)

	for _, missing := range []lake.Partition{s.table.Partition("dt=2"), s.table.Partition(lake.Unpartitioned), lake.NewTable("nowhere", "t").Partition("dt=1")} {
		_, err := s.catalog.EditTags(s.Context(), missing, func(tags lake.Tags) { tags["bi"] = expiry })
		require.ErrorIs(s, err, ErrNotFound)
	}
}

func (s *suite) unpartitioned() {
	whole := s.table.Partition(lake.Unpartitioned)
	s.create(s.table, Plain)
	s.write(whole, 100)
	s.changes()
	assert.Equal(s, []string{lake.Unpartitioned}, s.names())
	assert.Empty(s, s.get("dt=1"))

	s.setTags(lake.Unpartitioned, lake.Tags{"bi": expiry})
	s.logged(lake.Retagged, lake.Unpartitioned)
	s.write(whole, 300)
	s.logged(lake.Changed, lake.Unpartitioned)
	found := s.get(lake.Unpartitioned)[lake.Unpartitioned]
	assert.Equal(s, lake.Tags{"bi": expiry}, found.Tags)
	assert.EqualValues(s, 300, found.Bytes)
}

func (s *suite) logsChanges() {
	partition := s.table.Partition("dt=2")
	s.create(s.table, Plain, "dt")
	s.write(s.table.Partition("dt=1"), 1)
	s.changes()

	s.write(partition, 100)
	s.logged(lake.Added, "dt=2")
	location := s.setTags("dt=2", lake.Tags{"bi": expiry}).Location
	s.changes()

	s.write(partition, 200)
	assert.Equal(s, location, s.logged(lake.Changed, "dt=2").Location)
	assert.Len(s, s.get("dt=2")["dt=2"].Tags, 1, "a write carries the tag along")

	s.drop(partition)
	s.logged(lake.Dropped, "dt=2")
	s.write(partition, 100)
	s.logged(lake.Added, "dt=2")
	assert.Empty(s, s.get("dt=2")["dt=2"].Tags, "a drop takes the tag with it")

	s.dropTable(s.table)
	dropped := s.changes()
	require.NotEmpty(s, dropped)
	for _, change := range dropped {
		assert.Equal(s, lake.Dropped, change.Kind)
	}
	assert.Empty(s, s.get("dt=1"))
}

func (s *suite) tableFormats() {
	for name, format := range map[string]Format{"iceberg": Iceberg, "delta": Delta, "hudi": Hudi} {
		s.table.Name = name
		s.create(s.table, format)
		s.write(s.table.Partition(lake.Unpartitioned), 1)
		s.changes()
		partition := s.setTags(lake.Unpartitioned, lake.Tags{"bi": expiry})
		assert.Equal(s, format, partition.Format)
		assert.Equal(s, map[Format]lake.Location{Hudi: partition.Location}[format], partition.Hudi)
		assert.Empty(s, partition.Tags)
		assert.Empty(s, s.changes())
	}
}
