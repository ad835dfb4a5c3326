package metastore

import "github.com/thermocline/thermocline/internal/metastore/wire"

// FormatOfTable judges a Hive Table by its parameters and its input format.
func FormatOfTable(table wire.Struct) Format { return formatOfTable(table) }
