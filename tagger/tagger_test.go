package tagger_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/robfig/cron/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/tagger"
)

var hot = lake.NewTable("sales", "orders").Partition("dt=1")

// newConfig has a warehouse with one partition of 100 bytes, which has been read.
func newConfig(t *testing.T) tagger.Config {
	root, db := t.TempDir(), storetest.New(t)
	folder := filepath.Join(root, "sales.db", "orders", "dt=1")
	require.NoError(t, os.MkdirAll(folder, 0o750))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "data"), make([]byte, 100), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(folder, "_SUCCESS"), make([]byte, 7), 0o600))
	catalog, err := metastore.Open("file://"+root, db, metastore.Options{})
	require.NoError(t, err)
	storetest.Update(t, db, func(tx *store.Tx) error {
		scan := lake.Scan{Table: hot.Table, Partitions: []string{hot.Name}, Bytes: lake.UnknownBytes, Columns: []string{"total"}}
		_, err := tx.Record(t.Context(), []lake.Query{{ID: "q", Cluster: "bi", Time: time.Now().Add(-time.Hour), Scans: []lake.Scan{scan}}})
		return err
	})
	return tagger.Config{Store: db, Catalog: catalog, Options: &policy.Options{MinHeat: new(0.0)}, Now: time.Now, Log: slog.New(slog.DiscardHandler)}
}

// holders says where the partition is tagged.
func holders(t *testing.T, config tagger.Config) (inStore, inCatalog bool) {
	inStore, err := config.Store.HasTags(t.Context())
	require.NoError(t, err)
	partitions, err := config.Catalog.Partitions(t.Context(), hot.Table, []string{hot.Name})
	require.NoError(t, err)
	return inStore, len(partitions[hot.Name].Tags) > 0
}

func TestModes(t *testing.T) {
	config := newConfig(t)
	for _, step := range []struct {
		mode               policy.Mode
		inStore, inCatalog bool
	}{{policy.Observe, false, false}, {policy.Local, true, false}, {policy.Publish, true, true}, {policy.Local, true, false}} {
		config.Options.Modes = map[string]policy.Mode{"bi": step.mode}
		outcome, err := config.Planner().Apply(t.Context())
		require.NoError(t, err)
		assert.Len(t, outcome.Steps, 1)
		inStore, inCatalog := holders(t, config)
		assert.Equal(t, []bool{step.inStore, step.inCatalog}, []bool{inStore, inCatalog}, step.mode)
	}
	columns, err := config.Store.HotColumns(t.Context(), "bi")
	require.NoError(t, err)
	assert.Equal(t, map[lake.Table][]string{hot.Table: {"total"}}, columns)
}

// meddler is a catalog that a test can make forget its statistics, refuse writes, or act in mid-plan.
type meddler struct {
	metastore.Catalog
	refuse    bool
	meanwhile func()
}

func (m meddler) Partitions(ctx context.Context, table lake.Table, names []string) (map[string]metastore.Partition, error) {
	if m.meanwhile != nil {
		m.meanwhile()
	}
	partitions, err := m.Catalog.Partitions(ctx, table, names)
	for name, partition := range partitions {
		partition.Bytes = lake.UnknownBytes
		partitions[name] = partition
	}
	return partitions, err
}

func (m meddler) EditTags(ctx context.Context, partition lake.Partition, edit func(lake.Tags)) (metastore.Partition, error) {
	if m.refuse {
		return metastore.Partition{}, fmt.Errorf("%w: no permission", metastore.ErrRefused)
	}
	return m.Catalog.EditTags(ctx, partition, edit)
}

func TestWithoutStatisticsTheLocationIsListed(t *testing.T) {
	config := newConfig(t)
	config.Catalog = meddler{Catalog: config.Catalog}
	for storage, want := range map[*lakeview.Storage]int64{nil: lake.UnknownBytes, lakeview.NewStorage(origin.Options{}): 100} {
		config.Storage = storage
		outcome, err := config.Planner().Plan(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, outcome.Steps[0].Bytes)
	}
}

func TestABanInMidPlanHolds(t *testing.T) {
	config := newConfig(t)
	running := config
	running.Catalog = meddler{Catalog: config.Catalog, meanwhile: sync.OnceFunc(func() {
		_, err := config.Planner().Override(t.Context(), lake.Override{Target: hot, Ban: true, Expires: lake.Never})
		assert.NoError(t, err)
	})}
	outcome, err := running.Planner().Apply(t.Context())
	require.NoError(t, err)
	assert.Equal(t, policy.Tag, outcome.Steps[0].Action)
	inStore, inCatalog := holders(t, config)
	assert.False(t, inStore || inCatalog)
}

type daemon struct {
	metrics *prometheus.Registry
	stop    func()
}

func start(t *testing.T, config tagger.Config) daemon {
	d, done := daemon{metrics: prometheus.NewRegistry()}, make(chan error)
	config.Metrics, config.Schedule = d.metrics, cron.Every(time.Second)
	ctx, cancel := context.WithCancel(context.Background())
	go func() { done <- tagger.Run(ctx, config) }()
	d.stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(t, <-done)
	})
	t.Cleanup(d.stop)
	return d
}

func (d daemon) runs(t require.TestingT) map[string]float64 {
	families, err := d.metrics.Gather()
	require.NoError(t, err)
	runs := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "thermocline_tagger_runs_total" {
				runs[metric.GetLabel()[0].GetValue()] = metric.GetCounter().GetValue()
			}
		}
	}
	return runs
}

func TestOfTwoTaggersOneActs(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	first := start(t, config)
	await.That(t, func(c *assert.CollectT) { assert.Positive(c, first.runs(c)["done"]) })
	second, before := start(t, config), first.runs(t)["done"]
	await.That(t, func(c *assert.CollectT) { assert.Greater(c, first.runs(c)["done"], before+1) })
	assert.Empty(t, second.runs(t))

	first.stop()
	await.That(t, func(c *assert.CollectT) { assert.Positive(c, second.runs(c)["done"]) })
}

func TestATaggerThatLostItsLeaseChangesNothing(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	running, stolen := config, make(chan struct{})
	running.Catalog = meddler{Catalog: config.Catalog, meanwhile: sync.OnceFunc(func() {
		defer close(stolen)
		// This is what a rival does once a stalled holder's lease has ended.
		file, err := sql.Open("sqlite", strings.TrimPrefix(config.Store.String(), "sqlite:")+"?_pragma=busy_timeout(30000)")
		if assert.NoError(t, err) {
			_, err = file.Exec(`UPDATE leases SET holder = 'rival', until_ms = ?`, lake.Never.UnixMilli())
			assert.NoError(t, errors.Join(err, file.Close()))
		}
	})}
	d := start(t, running)
	<-stolen
	await.That(t, func(c *assert.CollectT) { assert.Positive(c, d.runs(c)["failed"]) })
	inStore, _ := holders(t, config)
	assert.False(t, inStore)
}

func TestARefusedWriteWaitsForTheNextRun(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	config.Catalog = meddler{Catalog: config.Catalog, refuse: true}
	d := start(t, config)
	await.That(t, func(c *assert.CollectT) { assert.Positive(c, d.runs(c)["partly_refused"]) })
	assert.NotContains(t, d.runs(t), "failed")
}
