package metastore

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

// message is the JSON inside a notification, with the fields of every Hive version that we use.
type message struct {
	Table       embedded `json:"tableObjJson"`
	TableBefore embedded `json:"tableObjBeforeJson"`
	TableAfter  embedded `json:"tableObjAfterJson"`

	Partitions      []embedded `json:"partitionListJson"`
	Partition       embedded   `json:"ptnObjJson"`
	PartitionBefore embedded   `json:"partitionObjBeforeJson"`
	PartitionAfter  embedded   `json:"partitionObjAfterJson"`

	DroppedValues  []map[string]string `json:"partitions"`
	InsertedValues map[string]string   `json:"partKeyVals"`
}

// embedded is a Thrift struct inside a JSON string.
type embedded struct{ fields wire.Struct }

func (e *embedded) UnmarshalText(text []byte) (err error) {
	e.fields, err = wire.ParseJSON(string(text))
	return err
}

// readers hold the types of event that can move data. The others yield no change.
var readers = map[string]func(lake.Table, message) ([]lake.Change, error){
	"ADD_PARTITION":    func(table lake.Table, m message) ([]lake.Change, error) { return m.listed(lake.Added, table) },
	"ALTER_PARTITIONS": func(table lake.Table, m message) ([]lake.Change, error) { return m.listed(lake.Changed, table) },
	"ALTER_PARTITION":  readAlterPartition,
	"DROP_PARTITION":   readDropPartition,
	"INSERT":           readInsert,
	"ALTER_TABLE":      readAlterTable,
	"DROP_TABLE":       readDrop,
	"DROP_DATABASE":    readDrop,
}

var errNoPartition = errors.New("it does not say which partition")

func readNotification(notification wire.Struct) lake.Event {
	event := lake.Event{
		ID:   wire.Get[int64](notification, eventID),
		Time: time.Unix(int64(wire.Get[int32](notification, eventTime)), 0).UTC(),
	}
	kind := wire.Get[string](notification, eventType)
	event.Digest = xxh3.HashStringSeed(wire.Get[string](notification, eventMessage), xxh3.HashString(kind)+uint64(event.Time.Unix())) | 1
	read, movesData := readers[kind]
	if !movesData {
		return event
	}
	table := lake.NewTable(wire.Get[string](notification, eventDatabase), wire.Get[string](notification, eventTable))
	m, err := decodeMessage(wire.Get[string](notification, eventFormat), wire.Get[string](notification, eventMessage))
	if err == nil {
		event.Changes, err = read(table, m)
	}
	if err != nil {
		event.Unreadable = fmt.Errorf("%s on %s: %w", kind, table, err)
		event.Changes = []lake.Change{{Kind: lake.Changed, Partition: table.Partition(lake.UnknownPartitions)}}
	}
	return event
}

func decodeMessage(format, text string) (m message, err error) {
	var body io.Reader = strings.NewReader(text)
	if strings.HasPrefix(format, "gzip") {
		if body, err = gzip.NewReader(base64.NewDecoder(base64.StdEncoding, body)); err != nil {
			return m, err
		}
	}
	err = json.NewDecoder(io.LimitReader(body, maxMessageSize)).Decode(&m)
	return m, err
}

func (m message) change(kind lake.ChangeKind, table lake.Table, partition embedded) (lake.Change, error) {
	name, ok := nameOfPartition(keysOfTable(m.Table.fields), partition.fields)
	if !ok {
		return lake.Change{}, errNoPartition
	}
	return lake.Change{Kind: kind, Partition: table.Partition(name), Location: partitionObject(partition.fields).location()}, nil
}

func (m message) listed(kind lake.ChangeKind, table lake.Table) (changes []lake.Change, err error) {
	if m.Partitions == nil {
		return nil, errNoPartition
	}
	for _, partition := range m.Partitions {
		change, err := m.change(kind, table, partition)
		if err != nil {
			return nil, err
		}
		changes = append(changes, change)
	}
	return changes, nil
}

// nameFromMap needs the table for the order of the keys, unless there is at most one.
func (m message) nameFromMap(byKey map[string]string) (string, error) {
	keys := keysOfTable(m.Table.fields)
	if m.Table.fields == nil && len(byKey) == 1 {
		for key := range byKey {
			keys = []string{key}
		}
	}
	var values []string
	for _, key := range keys {
		if value, ok := byKey[key]; ok {
			values = append(values, value)
		}
	}
	if len(values) != len(keys) || len(values) != len(byKey) {
		return "", errNoPartition
	}
	return lake.PartitionName(keys, values), nil
}

func readAlterPartition(table lake.Table, m message) ([]lake.Change, error) {
	before, err := m.change(lake.Dropped, table, m.PartitionBefore)
	if err != nil {
		return nil, err
	}
	after, err := m.change(lake.Added, table, m.PartitionAfter)
	if err != nil {
		return nil, err
	}
	if before.Partition != after.Partition {
		return []lake.Change{before, after}, nil
	}
	return altered(before.Partition, partitionObject(m.PartitionBefore.fields), partitionObject(m.PartitionAfter.fields)), nil
}

func altered(partition lake.Partition, before, after object) []lake.Change {
	if before.differsOnlyInTags(after) {
		return []lake.Change{{Kind: lake.Retagged, Partition: partition, Tags: after.tags()}}
	}
	return []lake.Change{{Kind: lake.Changed, Partition: partition, Location: before.location()}}
}

func readDropPartition(table lake.Table, m message) (changes []lake.Change, err error) {
	if m.DroppedValues == nil {
		return nil, errNoPartition
	}
	for _, values := range m.DroppedValues {
		name, err := m.nameFromMap(values)
		if err != nil {
			return nil, err
		}
		changes = append(changes, lake.Change{Kind: lake.Dropped, Partition: table.Partition(name)})
	}
	return changes, nil
}

func readInsert(table lake.Table, m message) ([]lake.Change, error) {
	if m.Partition.fields != nil {
		change, err := m.change(lake.Changed, table, m.Partition)
		return []lake.Change{change}, err
	}
	// Hive 2.3 sends no table, and so no order for several keys.
	name, err := m.nameFromMap(m.InsertedValues)
	if errors.Is(err, errNoPartition) {
		name = lake.UnknownPartitions
	}
	return []lake.Change{{Kind: lake.Changed, Partition: table.Partition(name)}}, nil
}

// readAlterTable takes the names from the objects, since listeners differ in which the event carries.
func readAlterTable(_ lake.Table, m message) ([]lake.Change, error) {
	if m.TableBefore.fields == nil || m.TableAfter.fields == nil {
		return nil, errors.New("it does not hold the table before and after")
	}
	before, after := tableObject(m.TableBefore.fields), tableObject(m.TableAfter.fields)
	table, newTable := nameOfTable(before.fields), nameOfTable(after.fields)
	whole := lake.Change{Kind: lake.Changed, Partition: table.Partition(lake.UnknownPartitions), Location: before.location()}
	switch {
	case table != newTable:
		whole.Kind, whole.NewTable = lake.Renamed, newTable
		return []lake.Change{whole}, nil
	case len(keysOfTable(before.fields)) == 0:
		return altered(table.Partition(lake.Unpartitioned), before, after), nil
	case before.location() != after.location():
		return []lake.Change{whole}, nil
	default: // a partitioned table's own parameters say nothing of its data
		return nil, nil
	}
}

func readDrop(table lake.Table, m message) ([]lake.Change, error) { //nolint:unparam // it is one of the readers
	return []lake.Change{{Kind: lake.Dropped, Partition: table.Partition(lake.UnknownPartitions), Location: tableObject(m.Table.fields).location()}}, nil
}
