package metastore

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/wire"
)

// readers hold the types of event that can move data. The others yield no change.
var readers = map[string]func(*reading) error{
	"ADD_PARTITION":           func(r *reading) error { return r.listed(lake.Added) },
	"ALTER_PARTITIONS":        func(r *reading) error { return r.listed(lake.Changed) },
	"DROP_PARTITION":          func(r *reading) error { return r.listed(lake.Dropped) },
	"ALTER_PARTITION":         (*reading).alterPartition,
	"INSERT":                  (*reading).insert,
	"RELOAD":                  (*reading).insert,
	"ALTER_TABLE":             (*reading).alterTable,
	"DROP_TABLE":              (*reading).drop,
	"DROP_DATABASE":           (*reading).drop,
	"ALLOC_WRITE_ID_EVENT":    (*reading).beginWriting,
	"COMMIT_TXN":              func(r *reading) error { return r.endTransaction(&r.Transactions.Committed) },
	"ABORT_TXN":               func(r *reading) error { return r.endTransaction(&r.Transactions.Aborted) },
	"COMMIT_COMPACTION_EVENT": (*reading).compaction,
}

// reading is an event that is being filled in from its message.
type reading struct {
	lake.Event
	message
}

func readNotification(notification wire.Struct) lake.Event {
	text := func(id int16) string { return wire.Get[string](notification, id) }
	kind, seconds := text(eventType), wire.Get[int32](notification, eventTime)
	r := reading{Event: lake.Event{
		ID: wire.Get[int64](notification, eventID), Time: time.Unix(int64(seconds), 0).UTC(),
		Digest:  xxh3.HashStringSeed(text(eventMessage), xxh3.HashString(kind)+uint64(seconds)) | 1,
		Catalog: strings.ToLower(text(eventCatalog)), Table: lake.NewTable(text(eventDatabase), text(eventTable)),
	}}
	read, movesData := readers[kind]
	if !movesData {
		return r.Event
	}
	var err error
	if r.message, err = decodeMessage(text(eventFormat), text(eventMessage)); err == nil {
		err = read(&r)
	}
	if err != nil {
		r.Unreadable, r.Changes = fmt.Errorf("%s on %s: %w", kind, r.Table, err), nil
		r.add(lake.UnknownPartitions, lake.Change{Kind: lake.Changed})
	}
	return r.Event
}

// add copies what may be a slice of the message, which is not to be kept alive.
func (r *reading) add(name string, change lake.Change) {
	change.Partition, change.Location = r.Table.Partition(name), lake.Location(strings.Clone(string(change.Location)))
	r.Changes = append(r.Changes, change)
}

// listed reads the partitions of an event from the fullest form that its Hive gives.
func (r *reading) listed(kind lake.ChangeKind) error {
	keys := r.keys()
	objects, named, valued := r.message["partitionListJson"], r.message["partitions"], r.message["partitionValues"]
	switch {
	case objects.IsArray() && keys != nil:
		for _, value := range objects.Array() {
			name, partition, err := partitionIn(value, keys)
			if err != nil {
				return err
			}
			change := lake.Change{Kind: kind, Location: partition.location()}
			if kind == lake.Changed && !r.truncates() {
				change.Tags, change.Alteration = partition.tags(), &lake.Alteration{Digests: partition.digests(), Blind: true}
			}
			r.add(name, change)
		}
	case named.IsArray():
		for _, byKey := range named.Array() {
			name, err := nameFromMap(byKey, keys)
			if err != nil || name == lake.Unpartitioned {
				return errNoPartition
			}
			r.add(name, lake.Change{Kind: kind})
		}
	case valued.IsArray():
		keys = texts(r.message["partitionKeys"])
		for _, values := range valued.Array() {
			if len(keys) == 0 || len(values.Array()) != len(keys) {
				return errNoPartition
			}
			r.add(lake.PartitionName(keys, texts(values)), lake.Change{Kind: kind})
		}
	default:
		return errNoPartition
	}
	return nil
}

func texts(list gjson.Result) (all []string) {
	for _, item := range list.Array() {
		all = append(all, item.Str)
	}
	return all
}

func (r *reading) alterPartition() error {
	keys := r.keys()
	if !r.message["partitionObjAfterJson"].Exists() && !r.message["partitionObjBeforeJson"].Exists() { // HCatalog's old format
		name, err := nameFromMap(r.message["keyValues"], keys)
		r.add(name, lake.Change{Kind: lake.Changed})
		return err
	}
	oldName, before, beforeErr := partitionIn(r.message["partitionObjBeforeJson"], keys)
	name, after, err := partitionIn(r.message["partitionObjAfterJson"], keys)
	if err := cmp.Or(beforeErr, err); err != nil {
		return err
	}
	if name == oldName {
		return r.altered(name, before, after)
	}
	r.add(oldName, lake.Change{Kind: lake.Dropped, Location: before.location()})
	r.add(name, lake.Change{Kind: lake.Added, Location: after.location(), OldName: oldName})
	return nil
}

// altered takes an alter with no difference at all for a change: we never send one, and an engine
// may after replacing the files.
func (r *reading) altered(name string, before, after object) error {
	found, err := differences(before, after)
	change := lake.Change{Kind: lake.Changed, Location: before.location(), Moved: before.location() != after.location(), Tags: after.tags()}
	if !r.truncates() {
		change.Alteration = &lake.Alteration{Digests: after.digests(), Data: after.dataDigest(), Retags: !before.tags().Equal(change.Tags), Differences: found}
		if change.Alteration.Retags && len(found) == 0 {
			change.Kind = lake.Retagged
		}
	}
	r.add(name, change)
	return err
}

func (r *reading) insert() error {
	keys := r.keys()
	switch object, byKey := r.message["ptnObjJson"], r.message["partKeyVals"]; {
	case object.Type == gjson.String:
		name, partition, err := partitionIn(object, keys)
		r.add(name, lake.Change{Kind: lake.Changed, Location: partition.location()})
		return err
	case byKey.Type != gjson.Null: // Hive 2
		name, err := nameFromMap(byKey, keys)
		r.add(name, lake.Change{Kind: lake.Changed})
		return err
	case keys == nil && r.tableLocation() != "":
		r.add(lake.Unpartitioned, lake.Change{Kind: lake.Changed, Location: r.tableLocation()})
	default:
		r.add(lake.UnknownPartitions, lake.Change{Kind: lake.Changed})
	}
	return nil
}

// alterTable takes the names from the objects, since listeners differ in which the event carries.
func (r *reading) alterTable() error {
	beforeFields, beforeErr := embedded(r.message["tableObjBeforeJson"])
	afterFields, err := embedded(r.message["tableObjAfterJson"])
	if err := cmp.Or(beforeErr, err); err != nil {
		return err
	}
	before, after := tableObject(beforeFields), tableObject(afterFields)
	table, newTable := nameOfTable(beforeFields), nameOfTable(afterFields)
	if table.Name == "" || newTable.Name == "" {
		return errors.New("it does not name the table")
	}
	whole := lake.Change{Kind: lake.Changed, Location: before.location()}
	switch r.Table = table; {
	case table != newTable:
		whole.Kind, whole.NewTable = lake.Renamed, newTable
	case len(keysOfTable(beforeFields)) == 0:
		return r.altered(lake.Unpartitioned, before, after)
	case before.location() == after.location() && formatOfTable(beforeFields) == formatOfTable(afterFields) && !r.truncates():
		return nil // a partitioned table's own parameters say nothing of its data
	}
	r.add(lake.UnknownPartitions, whole)
	return nil
}

func (r *reading) drop() error {
	r.add(lake.UnknownPartitions, lake.Change{Kind: lake.Dropped, Location: r.tableLocation()})
	return nil
}

func (r *reading) beginWriting() error {
	if r.Table.Name == "" {
		r.Table = lake.NewTable(cmp.Or(r.Table.Database, r.message["dbName"].Str), r.message["tableName"].Str)
	}
	for _, id := range r.message["txnIdList"].Array() {
		r.Transactions.Writing = append(r.Transactions.Writing, id.Int())
	}
	if r.Transactions.Writing == nil {
		return errors.New("it names no transaction")
	}
	return nil
}

func (r *reading) endTransaction(ended *[]int64) error {
	if r.message["txnid"].Type != gjson.Number {
		return errors.New("it names no transaction")
	}
	*ended = []int64{r.message["txnid"].Int()}
	return nil
}

func (r *reading) compaction() (err error) {
	name := r.message["partName"].Str
	if name != lake.Unpartitioned {
		name, err = lake.CanonicalPartitionName(name)
	}
	r.add(name, lake.Change{Kind: lake.Changed})
	return err
}
