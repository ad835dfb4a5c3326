package estimate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/thermocline/thermocline/internal/lake"
)

const (
	// What is older than freshFor is used, and asked for again beside the query. What is older than usableFor is not used.
	freshFor  = time.Minute
	usableFor = 24 * time.Hour

	loadTimeout  = 30 * time.Second
	storeTimeout = 2 * time.Second
	// maxLoads bounds what callers can make the catalog do, since no one has checked their logins yet.
	maxLoads   = 8
	maxWarmers = 2

	maxTables     = 20_000
	maxTableBytes = 128 << 20
	maxPartitions = 100_000
)

var (
	errBusy         = errors.New("the catalog is busy with other estimates")
	errStillLoading = errors.New("the catalog has not answered yet")
)

type dated[T any] struct {
	value T
	at    time.Time
}

// knowledge is a cache of the catalog. A load outlives the estimate that began it.
type knowledge struct {
	config         Config
	flights        singleflight.Group
	slots, warmers *semaphore.Weighted
	open           context.Context
	stop           context.CancelFunc

	mu         sync.Mutex
	tables     *simplelru.LRU[lake.Table, dated[*table]]
	tableBytes int64
	described  *simplelru.LRU[lake.Partition, dated[partition]]
}

func newKnowledge(config Config) *knowledge {
	k := &knowledge{config: config, slots: semaphore.NewWeighted(maxLoads), warmers: semaphore.NewWeighted(maxWarmers)}
	k.open, k.stop = context.WithCancel(context.Background())
	// The sizes are valid.
	k.tables, _ = simplelru.NewLRU(maxTables, func(_ lake.Table, t dated[*table]) { k.tableBytes -= t.value.bytes() })
	k.described, _ = simplelru.NewLRU[lake.Partition, dated[partition]](maxPartitions, nil)
	return k
}

func (k *knowledge) close() {
	k.stop()
	// That context never ends.
	_ = k.warmers.Acquire(context.Background(), maxWarmers)
	_ = k.slots.Acquire(context.Background(), maxLoads)
}

// warm runs work in the background, unless too much of it is under way.
func (k *knowledge) warm(work func(context.Context)) {
	if !k.warmers.TryAcquire(1) {
		return
	}
	go func() {
		defer k.warmers.Release(1)
		ctx, cancel := context.WithTimeout(k.open, loadTimeout)
		defer cancel()
		work(ctx)
	}()
}

// begin starts a load unless the same one is under way. It never queues.
func (k *knowledge) begin(key string, load func(context.Context) (any, error)) <-chan singleflight.Result {
	return k.flights.DoChan(key, func() (any, error) {
		if !k.slots.TryAcquire(1) {
			return nil, errBusy
		}
		defer k.slots.Release(1)
		ctx, cancel := context.WithTimeout(k.open, loadTimeout)
		defer cancel()
		return load(ctx)
	})
}

// resolve returns what is known if it is young enough, and else waits for the load.
func resolve[T any](ctx context.Context, k *knowledge, known dated[T], key func() string, load func(context.Context) (any, error)) (T, error) {
	age := k.config.Now().Sub(known.at)
	if age < freshFor {
		return known.value, nil
	}
	loading := k.begin(key(), load)
	if age < usableFor {
		return known.value, nil
	}
	select {
	case result := <-loading:
		value, _ := result.Val.(T)
		return value, result.Err
	case <-ctx.Done():
		return known.value, fmt.Errorf("%w: %w", errStillLoading, ctx.Err())
	}
}

func (k *knowledge) table(ctx context.Context, name lake.Table) (*table, error) {
	k.mu.Lock()
	known, _ := k.tables.Get(name)
	k.mu.Unlock()
	return resolve(ctx, k, known, func() string { return name.Database + "\x00" + name.Name }, func(ctx context.Context) (any, error) {
		// The name must not keep the statement's text alive.
		t, err := loadTable(ctx, k.config, lake.Table{Database: strings.Clone(name.Database), Name: strings.Clone(name.Name)})
		if err != nil {
			return nil, err
		}
		k.mu.Lock()
		defer k.mu.Unlock()
		k.tables.Remove(t.name)
		k.tables.Add(t.name, dated[*table]{t, k.config.Now()})
		for k.tableBytes += t.bytes(); k.tableBytes > maxTableBytes && k.tables.Len() > 1; {
			k.tables.RemoveOldest()
		}
		return t, nil
	})
}

// partitions are as old as the oldest of them.
func (k *knowledge) partitions(ctx context.Context, table lake.Table, names []string) ([]partition, error) {
	known := dated[[]partition]{make([]partition, len(names)), k.config.Now()}
	k.mu.Lock()
	for i, name := range names {
		p, _ := k.described.Get(table.Partition(name))
		if known.value[i] = p.value; p.at.Before(known.at) {
			known.at = p.at
		}
	}
	k.mu.Unlock()
	key := func() string {
		return "\x00" + table.Database + "\x00" + table.Name + "\x00" + strings.Join(names, "\x00")
	}
	return resolve(ctx, k, known, key, func(ctx context.Context) (any, error) {
		partitions, err := loadPartitions(ctx, k.config, table, names)
		k.mu.Lock()
		defer k.mu.Unlock()
		for _, p := range partitions {
			k.described.Add(table.Partition(p.name), dated[partition]{p, k.config.Now()})
		}
		return partitions, err
	})
}
