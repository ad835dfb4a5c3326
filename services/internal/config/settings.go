package config

import (
	"time"

	"github.com/spf13/pflag"
)

// Common holds the settings that every command takes.
type Common struct {
	Store, Catalog, Cluster, Output, LogLevel string
	StorePasswordFile, LogFormat              string
	Metastore                                 Metastore
	// At is zero unless it was set.
	At time.Time
}

// Flags defines the settings.
func (c *Common) Flags(flags *pflag.FlagSet) {
	flags.String("config", "", "read settings from a YAML `FILE`")
	one(flags, &c.Store, "store", "ADDRESS", "", parseText,
		"sqlite:PATH or mysql://user:password@host:port/db (default: a SQLite file in your state folder)")
	flags.Lookup("store").Value.(*value).secret = true
	one(flags, &c.StorePasswordFile, "store-password-file", "FILE", "", parseText, "holds the password of a mysql:// store (default: $"+StorePasswordVariable+")")
	one(flags, &c.Catalog, "catalog", "ADDRESS", "", parseText, "thrift://host:port[,…] or file:///warehouse (default for commands: that of the last plan applied)")
	c.Metastore.Flags(flags)
	one(flags, &c.Cluster, "cluster", "NAME", "", parseCluster,
		`one engine cluster, not all; for events that name no cluster, theirs (else "default")`)
	one(flags, &c.At, "at", "TIME", "", parseTime, "take this RFC 3339 time as now; a daemon's clock runs on from it")
	one(flags, &c.Output, "output", "FORMAT", "table", oneOf("table", "json", "csv"), "table, json or csv")
	one(flags, &c.LogLevel, "log-level", "LEVEL", "", oneOf("debug", "info", "warn", "error"),
		"debug, info, warn or error (default: info for serve, else warn)")
	one(flags, &c.LogFormat, "log-format", "FORMAT", "text", oneOf("text", "json"), "text or json")
}

// Serve holds the settings of any process that runs daemons.
type Serve struct {
	AdminListen          string
	AllowUnauthenticated bool

	AdminTokenFile, ReadTokenFile, DaemonTokenFile, EventsTokenFile string
	TLSCert, TLSKey, TLSCA                                          string

	DrainDelay, DrainTimeout time.Duration
}

// Flags defines the settings.
func (s *Serve) Flags(flags *pflag.FlagSet) {
	one(flags, &s.AdminListen, "admin-listen", "HOST:PORT", "127.0.0.1:0", parseAddress,
		"serve the dashboard, /healthz, /readyz, /metrics and /v1 here; port 0 takes a free one")
	flags.BoolVar(&s.AllowUnauthenticated, "allow-unauthenticated", false, "listen beyond loopback, although nobody is asked who they are")
	one(flags, &s.AdminTokenFile, "admin-token-file", "FILE", "", parseText, "bearer tokens, one a line, that may do everything on the admin address")
	one(flags, &s.ReadTokenFile, "read-token-file", "FILE", "", parseText, "tokens that may read the API, the dashboard and /metrics")
	one(flags, &s.DaemonTokenFile, "daemon-token-file", "FILE", "", parseText, "tokens for the calls between nodes and the invalidator; the first is sent")
	one(flags, &s.EventsTokenFile, "events-token-file", "FILE", "", parseText, "tokens that may post to /v1/events")
	one(flags, &s.TLSCert, "admin-tls-cert", "FILE", "", parseText, "serve --admin-listen over TLS with this PEM certificate")
	one(flags, &s.TLSKey, "admin-tls-key", "FILE", "", parseText, "the certificate's private key")
	one(flags, &s.TLSCA, "admin-tls-ca", "FILE", "", parseText, "the authorities of the other daemons' admin certificates (default: the system's)")
	one(flags, &s.DrainDelay, "drain-delay", "DURATION", "0s", parseDuration, "after SIGTERM, be unready but serve for this long, while load balancers notice")
	one(flags, &s.DrainTimeout, "drain-timeout", "DURATION", "5s", parseProxyTimeout, "then give the S3 and admin requests in flight this long")
}

// HasTokens reports whether the admin address asks for one.
func (s Serve) HasTokens() bool {
	return s.AdminTokenFile+s.ReadTokenFile+s.DaemonTokenFile+s.EventsTokenFile != ""
}
