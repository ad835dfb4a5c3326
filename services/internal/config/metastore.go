package config

import (
	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/internal/metastore"
)

// Metastore says how to talk to a Hive Metastore.
type Metastore struct{ options metastore.Options }

// Flags defines the settings.
func (m *Metastore) Flags(flags *pflag.FlagSet) {
	one(flags, &m.options.WritesPerSecond, "catalog-write-rate", "N", "50", parseWriteRate, "write at most this many tags a second to a metastore")
}

// Options checks the settings together.
func (m *Metastore) Options() (metastore.Options, error) { return m.options, nil }
