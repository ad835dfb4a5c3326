package config

import (
	"time"

	"github.com/spf13/pflag"
)

// Common holds the settings that every command takes.
type Common struct {
	Store, Catalog, Cluster, Output, LogLevel string
	Metastore                                 Metastore
	// At is zero unless it was set.
	At time.Time
}

// Flags defines the settings.
func (c *Common) Flags(flags *pflag.FlagSet) {
	flags.String("config", "", "read settings from a YAML `FILE`")
	one(flags, &c.Store, "store", "ADDRESS", "", parseText,
		"sqlite:PATH or mysql://user:password@host:port/db (default: a SQLite file in your state folder)")
	one(flags, &c.Catalog, "catalog", "ADDRESS", "", parseText, "thrift://host:port[,…] or file:///warehouse (default for commands: that of the last plan applied)")
	c.Metastore.Flags(flags)
	one(flags, &c.Cluster, "cluster", "NAME", "", parseCluster,
		`one engine cluster, not all; for events that name no cluster, theirs (else "default")`)
	one(flags, &c.At, "at", "TIME", "", parseTime, "take this RFC 3339 time as now; a daemon's clock runs on from it")
	one(flags, &c.Output, "output", "FORMAT", "table", oneOf("table", "json", "csv"), "table, json or csv")
	one(flags, &c.LogLevel, "log-level", "LEVEL", "", oneOf("debug", "info", "warn", "error"),
		"debug, info, warn or error (default: info for serve, else warn)")
}

// Serve holds the settings of any process that runs daemons.
type Serve struct {
	AdminListen          string
	AllowUnauthenticated bool
}

// Flags defines the settings.
func (s *Serve) Flags(flags *pflag.FlagSet) {
	one(flags, &s.AdminListen, "admin-listen", "HOST:PORT", "127.0.0.1:0", parseAddress,
		"serve /healthz, /readyz, /metrics and /v1 here; port 0 takes a free one")
	flags.BoolVar(&s.AllowUnauthenticated, "allow-unauthenticated", false, "listen beyond loopback, although nobody is asked who they are")
}
