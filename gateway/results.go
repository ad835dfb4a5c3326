package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/thermocline/thermocline/gateway/internal/results"
	"github.com/thermocline/thermocline/gateway/internal/results/backend"
	"github.com/thermocline/thermocline/internal/metastore"
)

// ResultCache is off unless it names a catalog. It needs Config.Store, and a Hive Metastore as Config.Catalog.
type ResultCache struct {
	// Catalogs are those of the engine that are on that metastore, in lower case.
	Catalogs []string
	// Shared keeps the results in Config.Redis. Without it they are in memory, which suits a gateway that runs alone.
	Shared bool
	// MaxBytes bounds a result. MemoryBytes bounds those that are being served, and again those that are kept in memory.
	MaxBytes, MemoryBytes int64
	MaxAge                time.Duration
	// Settle is how long after a change a coordinator may still see what was there before.
	Settle time.Duration
	// Functions are deterministic besides the engine's own, in lower case.
	Functions []string
}

func (g *Gateway) addResults() error {
	options := g.config.Results
	if len(options.Catalogs) == 0 {
		return nil
	}
	hive, isHive := g.config.Catalog.(metastore.Hive)
	switch {
	case !isHive || g.config.Store == nil:
		return errors.New("the result cache needs a store and a Hive Metastore")
	case options.Shared != (g.redis != nil):
		return errors.New("the result cache must be in Redis if gateways share one, and only then")
	case options.MaxAge < time.Second || options.MaxBytes <= 0 || options.MemoryBytes < 2*options.MaxBytes:
		return errors.New("the result cache needs a maximum age of a second or more, and memory for two of its largest results")
	}
	var kept backend.Backend = backend.NewMemory(options.MemoryBytes)
	if options.Shared {
		kept = backend.Redis{Client: g.redis}
	}
	cache := results.New(results.Config{
		Backend: kept, Catalog: hive, Store: g.config.Store, Catalogs: options.Catalogs, Functions: options.Functions,
		MaxBytes: options.MaxBytes, HeldBytes: options.MemoryBytes, MaxAge: options.MaxAge, Settle: options.Settle,
		SlowTag: func() string { return g.config.Guards.Or(GuardSettings{}).SlowTag }, Log: g.config.Log, Metrics: g.config.Metrics,
	})
	g.front.Answerer, g.front.Watchers = cache, append(g.front.Watchers, cache)
	g.background = append(g.background, func(ctx context.Context) error {
		cache.Run(ctx)
		return nil
	})
	return nil
}
