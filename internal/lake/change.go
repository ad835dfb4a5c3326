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
	// Moved is set on a Changed partition whose data now lies elsewhere.
	Moved bool
	// Tags are those after a Retagged change, or after an Alteration.
	Tags     Tags
	NewTable Table
	// OldName is set on an Added partition that is a Dropped one renamed.
	OldName string
	// Alteration is set if the change replaced the partition's entry in a Hive Metastore.
	Alteration *Alteration
}

// Alteration says enough of an alter to tell whether it was ours, and what it overwrote.
type Alteration struct {
	// Digests stand for the entry that may have been sent: the metastore fills in a missing time.
	Digests [2]uint64
	// Data stands for the location and the statistics afterwards.
	Data uint64
	// Blind is set if the event does not hold the entry as it was before.
	Blind bool
	// Retags is set if the tags differ. Differences are all the others.
	Retags      bool
	Differences []Difference
}

// Difference is one field that an alter changed. Its JSON is stored.
type Difference struct {
	Field string `json:"field"`
	// Before and After are for comparing and for reading. They are empty for an absent field.
	Before string `json:"before"`
	After  string `json:"after"`
	// Value is what puts Before back.
	Value []byte `json:"value,omitempty"`
}

// Transactions is what an event says of Hive's ACID transactions, whose commits name no table.
type Transactions struct {
	// Writing ones have begun to write to the event's table.
	Writing, Committed, Aborted []int64
}

// Event is an entry in a log of changes. IDs count up by one, except that Hive 2 can repeat them.
type Event struct {
	ID int64
	// Digest tells apart the entries that have one ID. It is zero in a log that never reuses an ID.
	Digest uint64
	Time   time.Time
	// Catalog is one of those within a metastore of Hive 3 or later, and else empty.
	Catalog string
	// Table is what the entry is about, even if it moves no data. Either name may be empty.
	Table        Table
	Changes      []Change
	Transactions Transactions
	// Unreadable says why the entry could not be read. Changes then covers all that it may have meant.
	Unreadable error
}
