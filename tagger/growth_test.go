package tagger_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/robfig/cron/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/tagger"
)

// Dashboards read each day's partition on the next, and the budget holds one partition.
func TestANewPartitionGetsAPlanAtOnceAndKeepsToTheBudget(t *testing.T) {
	t.Parallel()
	config, now := newConfig(t), time.Date(2026, 12, 2, 0, 0, 0, 0, time.UTC)
	config.Now, config.Options = func() time.Time { return now }, &policy.Options{Budgets: map[string]int64{"": 150}}
	config.Metrics, config.Schedule = prometheus.NewRegistry(), cron.Every(time.Hour)
	table := lake.NewTable("sales", "daily")
	nameOf := func(daysAgo int) string { return now.AddDate(0, 0, -daysAgo).Format("dt=2006-01-02") }
	add := func(daysAgo int) {
		folder := filepath.Join(strings.TrimPrefix(config.Catalog.Address(), "file://"), "sales.db", "daily", nameOf(daysAgo))
		require.NoError(t, os.MkdirAll(folder, 0o750))
		require.NoError(t, os.WriteFile(filepath.Join(folder, "data"), make([]byte, 100), 0o600))
	}
	var queries []lake.Query
	for daysAgo := 2; daysAgo <= 15; daysAgo++ {
		add(daysAgo)
		for hour := range 24 {
			names := []string{nameOf(daysAgo)}
			if hour%6 == 0 {
				names = append(names, nameOf(15))
			}
			queries = append(queries, lake.Query{
				ID: fmt.Sprint(daysAgo, "/", hour), Cluster: "bi", Time: now.AddDate(0, 0, 1-daysAgo).Add(time.Duration(hour) * time.Hour),
				Scans: []lake.Scan{{Table: table, Partitions: names, Bytes: lake.UnknownBytes}},
			})
		}
	}
	storetest.Update(t, config.Store, func(tx *store.Tx) error { _, err := tx.Record(t.Context(), queries); return err })

	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- tagger.Run(ctx, config) }()
	defer func() { cancel(); require.NoError(t, <-done) }()
	awaitOnly := func(name string) {
		await.That(t, func(c *assert.CollectT) {
			tags, err := config.Store.Tags(ctx, "bi")
			require.NoError(c, err)
			require.Len(c, tags, 1)
			assert.Equal(c, []any{name, store.Settled}, []any{tags[0].Partition.Name, tags[0].State})
		})
	}
	awaitOnly(nameOf(15))

	add(1)
	add(400) // a backfill, which nobody will read
	storetest.Update(t, config.Store, func(tx *store.Tx) error {
		return tx.AppendChanges(ctx, store.GrownTables, []lake.Change{{Kind: lake.Added, Partition: table.Partition(lake.UnknownPartitions)}})
	})
	awaitOnly(nameOf(1))
}
