package lake

import "time"

// UnknownBytes stands for a size that nobody reported.
const UnknownBytes = -1

// Query is what one finished query did to the lake.
type Query struct {
	ID      string
	Cluster string
	Time    time.Time
	// Scans name no partition twice, so each entry of their Partitions is one access.
	Scans  []Scan
	Writes []Change
}

// Scan is a query's reading of one table.
type Scan struct {
	Table Table
	// Partitions holds escaped names, or one entry that is Unpartitioned or UnknownPartitions.
	Partitions []string
	// Bytes were read from all those partitions together; it may be UnknownBytes.
	Bytes int64
	// Columns is empty where the event names none.
	Columns []string
}
