package locate_test

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/invalidator/internal/locate"
)

// catalog is the database "sales": locations by table and partition.
type catalog struct {
	metastore.Catalog
	tables map[string]map[string]lake.Location
	fault  error
}

func (c *catalog) Databases(context.Context) ([]string, error) { return []string{"sales"}, nil }

func (c *catalog) Tables(context.Context, string) ([]string, error) {
	return slices.Sorted(maps.Keys(c.tables)), nil
}

func (c *catalog) PartitionNames(_ context.Context, table lake.Table) ([]string, error) {
	return slices.Sorted(maps.Keys(c.tables[table.Name])), nil
}

func (c *catalog) Partitions(_ context.Context, table lake.Table, names []string) (map[string]metastore.Partition, error) {
	if table.Name == "secret" {
		return nil, metastore.ErrRefused
	}
	found := map[string]metastore.Partition{}
	for _, name := range names {
		if location, exists := c.tables[table.Name][name]; exists {
			found[name] = metastore.Partition{Location: location}
		}
	}
	return found, c.fault
}

func TestLocate(t *testing.T) {
	lakeCatalog, db := &catalog{tables: map[string]map[string]lake.Location{
		"orders":  {"dt=1": "s3://lake/sales.db/orders/dt=1", "dt=2": "s3://lake/moved", "dt=3": "s3://lake/sales.db/orders/dt=3"},
		"iceberg": {"": "s3://lake/sales.db/iceberg-5f2c"},
		"visits":  {"dt=1/city=a%2Fb": "s3://other/v/DT=1/city=a%2Fb"},
		"secret":  {"": "s3://lake/sales.db/secret"},
	}}, storetest.New(t)
	storetest.Update(t, db, func(tx *store.Tx) error {
		return tx.PutTags(t.Context(), store.Tag{Partition: lake.NewTable("sales", "orders").Partition("dt=2"), Cluster: "bi", Location: "s3://lake/moved"})
	})
	locator := locate.New(db, lakeCatalog, slog.New(slog.DiscardHandler))
	var running sync.WaitGroup
	running.Go(func() { locator.Run(t.Context()) })
	t.Cleanup(running.Wait)

	want := map[lake.Location]string{
		"s3://lake/sales.db/orders/dt=1":            "sales.orders/dt=1",
		"s3://lake/sales.db/orders/dt=1/delta_01":   "sales.orders/dt=1",
		"s3://lake/sales.db/orders/dt=1/bucket=7":   "sales.orders/dt=1",
		"s3://lake/moved/below":                     "sales.orders/dt=2",
		"s3://lake/sales.db/iceberg-5f2c/data/dt=9": "sales.iceberg",
		"s3://other/v/DT=1/city=a%2Fb":              "sales.visits/dt=1/city=a%2Fb",
	}
	folders := map[lake.Location]bool{}
	for _, folder := range slices.AppendSeq([]lake.Location{
		"s3://lake/sales.db/orders/dt=10", "s3://lake/sales.db/orders/dt=2", "s3://backup/sales.db/orders/dt=1",
		"s3://lake/sales.db/orders", "s3://lake/sales.db/secret", "s3://lake", "nonsense", "/", "",
	}, maps.Keys(want)) {
		folders[folder] = true
	}
	for _, fault := range []error{nil, errors.New("the catalog is down")} {
		lakeCatalog.fault = fault
		located, err := locator.Locate(t.Context(), folders)
		require.NoError(t, err, "the second time, every answer is remembered")
		got := map[lake.Location]string{}
		for folder, partition := range located {
			got[folder] = partition.String()
		}
		assert.Equal(t, want, got)
	}

	unseen := map[lake.Location]bool{"s3://lake/sales.db/orders/dt=3": true}
	_, err := locator.Locate(t.Context(), unseen)
	require.ErrorIs(t, err, lakeCatalog.fault)
	lakeCatalog.fault = nil
	located, err := locator.Locate(t.Context(), unseen)
	require.NoError(t, err)
	assert.Len(t, located, 1, "an outage is no answer")
}
