package switches

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/tags"
)

const (
	namesPerCall = 300
	// catalogPatience is how long a catalog may hold up the bypass of a table.
	catalogPatience = 2 * time.Second
)

// BypassOn has reads go past the caches. It refuses a table that the catalog says it lacks. If the
// catalog fails, the switch is on all the same, and the error says what is not covered yet.
func (b Board) BypassOn(ctx context.Context, cluster string, table lake.Table, who string) (Status, error) {
	want := store.Switch{Kind: store.Bypass, Cluster: cluster, Table: lake.NewTable(table.Database, table.Name), On: true, Who: who}
	if want.Table == (lake.Table{}) {
		return b.turn(ctx, want)
	}
	if err := check(want); err != nil {
		return Status{}, err
	}
	if err := b.checkTable(ctx, want.Table); err != nil {
		return Status{}, err
	}
	status, err := b.turn(ctx, want)
	if err == nil {
		err = b.locateTags(ctx, want)
	}
	if err != nil {
		return status, err
	}
	if err := b.locate(ctx, want, nil); err != nil {
		return status, fmt.Errorf("the bypass is on, but until the catalog answers the invalidator, nodes know only where the tagged partitions lie: %w", err)
	}
	return status, b.refresh(ctx, &status)
}

// BypassOff ends the bypass of exactly that cluster and table.
func (b Board) BypassOff(ctx context.Context, cluster string, table lake.Table, who string) (Status, error) {
	return b.turn(ctx, store.Switch{Kind: store.Bypass, Cluster: cluster, Table: lake.NewTable(table.Database, table.Name), Who: who})
}

// checkTable passes a table in doubt: an off switch is needed most when things are failing.
func (b Board) checkTable(ctx context.Context, table lake.Table) error {
	if b.Catalog == nil {
		return fmt.Errorf("%w: the bypass of a table needs the catalog", ErrInvalid)
	}
	if err := tags.CheckCatalog(ctx, b.Store.Reader, b.Catalog.Address()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, catalogPatience)
	defer cancel()
	if names, err := b.Catalog.Tables(ctx, table.Database); err == nil && !slices.Contains(names, table.Name) {
		if err := lakeview.Find(ctx, b.Catalog, table.Partition(lake.UnknownPartitions)); err != nil {
			return fmt.Errorf("%w: %w", ErrInvalid, err)
		}
	}
	return nil
}

// whereabouts gathers the folders of a bypassed table, since nodes know locations and not tables.
type whereabouts struct {
	db      *store.Store
	bypass  store.Switch
	folders map[lake.Location]bool
	unsaved []lake.Location
}

func (b Board) whereabouts(ctx context.Context, bypass store.Switch) (*whereabouts, error) {
	stored, err := b.Store.BypassedLocations(ctx, bypass)
	w := &whereabouts{db: b.Store, bypass: bypass, folders: map[lake.Location]bool{}}
	for _, folder := range stored {
		w.folders[folder] = true
	}
	return w, err
}

// add takes the table's folder for a partition that lies where its name says, so that one entry covers
// its siblings, the future ones too.
func (w *whereabouts) add(name string, location lake.Location) {
	if folder, isNamed := strings.CutSuffix(string(location), "/"+name); isNamed && name != lake.Unpartitioned {
		location = lake.Location(folder)
	}
	if location != "" && !location.Within(w.folders) {
		w.folders[location], w.unsaved = true, append(w.unsaved, location)
	}
}

func (w *whereabouts) save(ctx context.Context) error {
	unsaved := w.unsaved
	if w.unsaved = nil; len(unsaved) == 0 {
		return nil
	}
	return w.db.Update(ctx, func(tx *store.Tx) error { return tx.AddBypassedLocations(ctx, w.bypass, unsaved) })
}

// locateTags needs no catalog.
func (b Board) locateTags(ctx context.Context, bypass store.Switch) error {
	w, err := b.whereabouts(ctx, bypass)
	if err != nil {
		return err
	}
	tagged, err := b.Store.TableTags(ctx, bypass.Table)
	if err != nil {
		return err
	}
	for _, tag := range tagged {
		w.add(tag.Partition.Name, tag.Location)
	}
	return w.save(ctx)
}

// locate asks the catalog about the named partitions, or about all for nil. It stores what it finds as
// it goes, and begins with the last names, which are the newest in most tables.
func (b Board) locate(ctx context.Context, bypass store.Switch, named map[string]bool) error {
	w, err := b.whereabouts(ctx, bypass)
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(named))
	if named == nil {
		if names, err = b.Catalog.PartitionNames(ctx, bypass.Table); err != nil {
			return err
		}
	}
	for end := len(names); end > 0; end -= namesPerCall {
		partitions, err := b.Catalog.Partitions(ctx, bypass.Table, names[max(end-namesPerCall, 0):end])
		if err != nil {
			return err
		}
		for name, partition := range partitions {
			w.add(name, partition.Location)
		}
		if err := w.save(ctx); err != nil {
			return err
		}
	}
	return nil
}
