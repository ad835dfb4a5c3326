// Package results answers a repeated query from the result of an earlier one.
//
// No change deletes a result. It marks its table in the back end, and a result is good only if it began
// after the last mark of each table that it read. So a change while the query ran needs no case of its own.
package results

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/gateway/internal/results/backend"
	"github.com/thermocline/thermocline/internal/changes"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/switches"
)

const (
	// So many results are judged at once, and so many more may wait.
	keepers, keepBacklog = 4, 256
	// abandonedBytes remembers some thousands of queries.
	abandonedBytes = 1 << 20
)

// Catalog is the metastore that the cached catalogs are on.
type Catalog interface {
	changes.Source
	Definition(ctx context.Context, name lake.Table) (metastore.Definition, error)
}

// Config has no defaults.
type Config struct {
	Backend backend.Backend
	Catalog Catalog
	Store   *store.Store
	// Catalogs are the engine's catalogs whose tables may be cached, in lower case.
	Catalogs []string
	// Functions are deterministic besides the engine's own, in lower case.
	Functions []string
	// MaxBytes bounds one result, and HeldBytes those that this process holds for clients that are fetching them.
	MaxBytes, HeldBytes int64
	MaxAge              time.Duration
	// Settle is how long after a change a coordinator may still see what was there before.
	Settle time.Duration
	// SlowTag gives the client tag that the guards add, if any.
	SlowTag func() string

	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Cache is a hooks.Answerer and a hooks.Watcher.
type Cache struct {
	Config
	ledger                 *ledger
	catalogFeed, storeFeed *feed
	maxLag                 time.Duration
	switches               *switches.Watcher
	// held has the results of recent hits, so that their pages outlast the back end.
	held *backend.Memory
	// abandoned has the queries whose further pages need not be sent to the back end.
	abandoned *backend.Memory
	finished  chan finished
	metrics   metrics
}

// New returns a cache that has no hits until it runs.
func New(config Config) *Cache {
	marks := &ledger{backend: config.Backend, owner: rand.Text()}
	c := &Cache{
		Config: config, ledger: marks, maxLag: maxLag, switches: &switches.Watcher{Store: config.Store},
		catalogFeed: &feed{ledger: marks, tail: changes.Tail{Source: config.Catalog}},
		storeFeed:   &feed{ledger: marks, tail: changes.Tail{Source: config.Store.Log(store.ReportedWrites)}},
		held:        backend.NewMemory(config.HeldBytes), abandoned: backend.NewMemory(abandonedBytes),
		finished: make(chan finished, keepBacklog),
	}
	c.metrics = newMetrics(c)
	return c
}

// Run follows the changes and stores results, until the context ends.
func (c *Cache) Run(ctx context.Context) {
	var group sync.WaitGroup
	for action, step := range map[string]func(context.Context) error{
		"reach the result cache":                 c.ledger.beat,
		"read the metastore's events":            c.catalogFeed.poll,
		"read the changes that are in the store": c.storeFeed.poll,
	} {
		group.Go(func() { retry.Every(ctx, c.Log, action, pollInterval, step) })
	}
	group.Go(func() { c.switches.Run(ctx, c.Log) })
	for range keepers {
		group.Go(func() { c.keepFinished(ctx) })
	}
	group.Wait()
}
