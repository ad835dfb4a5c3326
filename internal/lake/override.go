package lake

import (
	"fmt"
	"strings"
	"time"
)

// Override is an operator's pin or ban.
type Override struct {
	// Cluster is empty for every cluster.
	Cluster string
	// Target has the name UnknownPartitions for a whole table, with its future partitions.
	Target  Partition
	Ban     bool
	Expires time.Time
	Who     string
	When    time.Time
}

// Covers reports whether the override is about that cluster's partition.
func (o Override) Covers(cluster string, partition Partition) bool {
	return (o.Cluster == "" || o.Cluster == cluster) && o.Target.Covers(partition)
}

func (o Override) String() string {
	verb := "pinned"
	if o.Ban {
		verb = "banned"
	}
	if o.Target.Name == UnknownPartitions {
		verb = "table " + verb
	}
	return fmt.Sprintf("%s by %s at %s", verb, o.Who, o.When.UTC().Format(time.RFC3339))
}

// Covers reports whether p is the other partition, or its whole table.
func (p Partition) Covers(other Partition) bool {
	return p.Table == other.Table && (p.Name == UnknownPartitions || p.Name == other.Name)
}

// Target is the inverse of ParseTarget.
func (p Partition) Target() string {
	if p.Name == UnknownPartitions {
		return p.Table.String()
	}
	return p.String()
}

// ParseTarget reads DB.TABLE[/PARTITION]. A table alone gets the name UnknownPartitions.
func ParseTarget(text string) (_ Partition, err error) {
	table, name, hasPartition := strings.Cut(strings.TrimSuffix(text, "/"), "/")
	database, table, _ := strings.Cut(table, ".")
	if database == "" || table == "" || max(len(database), len(table)) > MaxNameLen {
		return Partition{}, fmt.Errorf("%.100q is not DB.TABLE or DB.TABLE/KEY=VALUE", text)
	}
	if !hasPartition || name == UnknownPartitions {
		name = UnknownPartitions
	} else if name, err = CanonicalPartitionName(name); err != nil {
		return Partition{}, err
	}
	return NewTable(database, table).Partition(name), nil
}
