package commands

import (
	"strings"

	"github.com/thermocline/thermocline/gateway"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/services/internal/config"
)

// cacheResults gives the gateway its result cache, if one is set.
func (s *server) cacheResults(g *gateway.Config) error {
	place, options := s.results.Place, s.results.Options
	options.Shared = place != config.InMemory
	switch {
	case place == "" && len(options.Catalogs) == 0:
		return nil
	case place == "":
		return usagef("--result-catalog needs --result-cache: memory, or redis://host:port")
	case len(options.Catalogs) == 0:
		return usagef("--result-cache needs --result-catalog, such as --result-catalog hive")
	case metastore.Identity(strings.ToLower(s.Catalog)) != "thrift":
		return usagef("--result-cache needs --catalog thrift://host:port, whose events tell it of changes")
	case g.Redis != "" && g.Redis != place:
		return usagef("--result-cache must be the same as --redis, or one gateway would not hear of a write through another")
	case options.MemoryBytes < 2*options.MaxBytes:
		return usagef("--result-memory must be at least twice --result-max-size")
	case options.Shared:
		g.Redis = place
	}
	g.Results = options
	return nil
}
