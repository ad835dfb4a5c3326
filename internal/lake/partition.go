// Package lake holds the nouns that every stage shares: table, partition, location, tag, query and change.
package lake

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

const (
	// Unpartitioned is the partition name of a table that has no partition keys.
	Unpartitioned = ""
	// UnknownPartitions stands for a scan whose partitions the engine did not name.
	UnknownPartitions = "*"

	// MaxNameLen bounds a database or table name, in bytes. Hive allows 256 characters.
	MaxNameLen = 1024
	// MaxPartitionLen bounds an escaped partition name, in bytes. Hive allows 767 characters.
	MaxPartitionLen = 3072

	nullValue = "__HIVE_DEFAULT_PARTITION__"
)

// Table names a table. Both names are lower case, as the metastore keeps them.
type Table struct {
	Database string
	Name     string
}

// NewTable folds the names as the metastore does.
func NewTable(database, name string) Table {
	return Table{Database: strings.ToLower(database), Name: strings.ToLower(name)}
}

func (t Table) String() string { return t.Database + "." + t.Name }

// Partition returns the table's partition of that escaped name.
func (t Table) Partition(name string) Partition { return Partition{Table: t, Name: name} }

// Partition is the unit that is counted, tagged and cached.
type Partition struct {
	Table Table
	// Name is Hive's escaped name, such as "dt=2026-12-01/city=a%2Fb", or Unpartitioned.
	Name string
}

func (p Partition) String() string {
	if p.Name == Unpartitioned {
		return p.Table.String()
	}
	return p.Table.String() + "/" + p.Name
}

// Compare orders partitions by database, table and name.
func (p Partition) Compare(q Partition) int {
	return cmp.Or(
		cmp.Compare(p.Table.Database, q.Table.Database),
		cmp.Compare(p.Table.Name, q.Table.Name),
		cmp.Compare(p.Name, q.Name),
	)
}

// PartitionName joins keys and unescaped values, of equal number, as Hive does.
func PartitionName(keys, values []string) string {
	var name strings.Builder
	for i, key := range keys {
		if i > 0 {
			name.WriteByte('/')
		}
		writeEscaped(&name, strings.ToLower(key))
		name.WriteByte('=')
		writeEscaped(&name, cmp.Or(values[i], nullValue))
	}
	return name.String()
}

// SplitPartitionName returns the keys and unescaped values of a partition name.
func SplitPartitionName(name string) (keys, values []string, err error) {
	for part := range strings.SplitSeq(name, "/") {
		key, value, ok := strings.Cut(part, "=")
		if !ok || key == "" {
			return nil, nil, fmt.Errorf("partition name %.100q is not KEY=VALUE[/KEY=VALUE…]", name)
		}
		keys, values = append(keys, unescape(key)), append(values, unescape(value))
	}
	return keys, values, nil
}

// CanonicalPartitionName spells a name as the metastore would, so that equal partitions compare equal.
func CanonicalPartitionName(name string) (string, error) {
	keys, values, err := SplitPartitionName(name)
	if err != nil {
		return "", err
	}
	canonical := PartitionName(keys, values)
	if len(canonical) > MaxPartitionLen {
		return "", fmt.Errorf("partition name %.100q is longer than %d bytes", name, MaxPartitionLen)
	}
	return canonical, nil
}

// writeEscaped is not URL escaping: Hive leaves space, "+" and non-ASCII text alone.
func writeEscaped(out *strings.Builder, text string) {
	for i := range len(text) {
		if c := text[i]; c < 0x20 || c == 0x7f || strings.IndexByte(`"#%'*/:=?\{[]^`, c) >= 0 {
			fmt.Fprintf(out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
}

// unescape leaves a malformed "%" as it is, like Hive.
func unescape(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	var out strings.Builder
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '%' && i+2 < len(text) {
			if code, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				c, i = byte(code), i+2
			}
		}
		out.WriteByte(c)
	}
	return out.String()
}
