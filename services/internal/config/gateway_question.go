package config

import (
	"github.com/spf13/pflag"

	"github.com/thermocline/thermocline/gateway"
)

// Question holds the session of a statement whose routing is to be explained.
type Question struct{ gateway.Question }

// Flags defines the settings.
func (q *Question) Flags(flags *pflag.FlagSet) {
	one(flags, &q.User, "session-user", "NAME", "", parseText, "the user who would send it")
	one(flags, &q.Source, "session-source", "NAME", "", parseText, "the client's source")
	many(flags, &q.ClientTags, "session-tag", "TAG", parseText, "a client tag")
	one(flags, &q.Catalog, "session-catalog", "NAME", "", parseText, "the catalog of tables that name none")
	one(flags, &q.Schema, "session-schema", "NAME", "", parseText, "the schema of tables that name none")
}
