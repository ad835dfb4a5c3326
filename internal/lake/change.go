package lake

import "time"

// ChangeKind says what happened to a partition. The values are stored.
type ChangeKind int

const (
	// Changed means that the data may differ, or lie elsewhere.
	Changed ChangeKind = 1
	// Added means that the partition is new.
	Added ChangeKind = 2
	// Dropped means that the partition is gone.
	Dropped ChangeKind = 3
	// Retagged means that our two parameters differ, and nothing else does.
	Retagged ChangeKind = 4
	// Renamed means that the whole table is now NewTable.
	Renamed ChangeKind = 5
)

// Change is one thing that happened in the lake.
type Change struct {
	Kind ChangeKind
	// Partition has the name UnknownPartitions when the whole table is meant, and an empty table
	// name as well when the whole database is.
	Partition Partition
	// Location is where the data lay before the change, if the source says.
	Location Location
	// Tags are those after a Retagged change.
	Tags     Tags
	NewTable Table
}

// Event is an entry in a log of changes. IDs count up by one, except that Hive 2 can repeat them.
type Event struct {
	ID int64
	// Digest tells apart the entries that have one ID. It is zero in a log that never reuses an ID.
	Digest  uint64
	Time    time.Time
	Changes []Change
	// Unreadable says why the entry could not be read. Changes then covers all that it may have meant.
	Unreadable error
}
