// Package lakeview gives the pure policy what it needs of the outside: the reads from the store, and
// the partitions and their sizes from the catalog and from storage.
package lakeview

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/thermocline/thermocline/internal/hudi"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/policy"
)

// Config is what a View is made of.
type Config struct {
	Catalog metastore.Catalog
	// Storage may be nil, and sizes then come from the catalog alone.
	Storage *Storage
	Log     *slog.Logger
	// Watched are the partitions that Seen will be asked about.
	Watched map[lake.Partition]bool
	// WithNodes has the clusters whose cache is our own nodes.
	WithNodes map[string]bool
}

// View is the policy.Catalog of one plan.
type View struct {
	config Config
	ctx    context.Context

	mu       sync.Mutex
	seen     map[lake.Partition]metastore.Partition
	live     map[lake.Table]liveTable
	answered bool
	// refusal and unlisted are the last errors of their kinds.
	refusal, unlisted error
}

// New returns a view whose calls end with the context.
func New(ctx context.Context, config Config) *View {
	return &View{config: config, ctx: ctx, seen: map[lake.Partition]metastore.Partition{}, live: map[lake.Table]liveTable{}}
}

// note turns the refusal of one table into the error that spares the others.
func (v *View) note(err error) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if errors.Is(err, metastore.ErrRefused) {
		v.refusal = err
		return fmt.Errorf("%w: %w", policy.ErrUnreadable, err)
	}
	v.answered = v.answered || err == nil
	return err
}

// Names implements policy.Catalog.
func (v *View) Names(table lake.Table) ([]string, error) {
	names, err := v.config.Catalog.PartitionNames(v.ctx, table)
	return names, v.note(err)
}

// Describe implements policy.Catalog. It lists the partitions whose statistics give no size.
func (v *View) Describe(table lake.Table, names []string) (map[string]policy.Facts, error) {
	return v.describe(table, names, v.config.Storage)
}

// Glance implements policy.Lister.
func (v *View) Glance(table lake.Table, names []string) (map[string]policy.Facts, error) {
	return v.describe(table, names, nil)
}

func (v *View) describe(table lake.Table, names []string, storage *Storage) (map[string]policy.Facts, error) {
	partitions, err := v.config.Catalog.Partitions(v.ctx, table, names)
	if err := v.note(err); err != nil {
		return nil, err
	}
	live := v.sizeLive(table, partitions)
	var unsized []lake.Location
	for _, partition := range partitions {
		if partition.Bytes <= 0 && live.snapshot == nil { // zero is also what a partition keeps that was added before its files
			unsized = append(unsized, partition.Location)
		}
	}
	listed, unlisted := storage.Sizes(v.ctx, unsized)

	v.mu.Lock()
	defer v.mu.Unlock()
	if unlisted != nil {
		v.unlisted = unlisted
	}
	facts := make(map[string]policy.Facts, len(partitions))
	for name, partition := range partitions {
		asRead := !partition.Format.Preloadable() && (partition.Hudi == "" || hudi.IsRefusal(live.err))
		if !partition.Format.Preloadable() || v.config.Watched[table.Partition(name)] {
			v.seen[table.Partition(name)] = partition
		}
		if bytes, wasListed := listed[partition.Location]; wasListed {
			partition.Bytes = bytes
		}
		facts[name] = policy.Facts{Bytes: partition.Bytes, Created: partition.Created, Location: partition.Location, AsRead: asRead}
	}
	return facts, nil
}

// Seen returns a partition as the catalog described it, if it is watched or its table keeps dead files.
func (v *View) Seen(partition lake.Partition) (_ metastore.Partition, described bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	seen, described := v.seen[partition]
	return seen, described
}

// Finish reports what went wrong. It fails if the catalog has answered nothing, so that an empty plan
// does not hide a wrong address.
func (v *View) Finish() error {
	if !v.answered {
		if v.refusal != nil {
			return v.refusal
		}
		_, err := v.config.Catalog.Databases(v.ctx)
		return err
	}
	if v.refusal != nil {
		v.config.Log.Warn("some tables are left as they are", "error", v.refusal)
	}
	if v.unlisted != nil {
		v.config.Log.Warn("some partitions have no statistics, and cannot be listed for their size", "error", v.unlisted)
	}
	return nil
}
