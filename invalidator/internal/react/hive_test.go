//go:build e2e

package react_test

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/metastore/hivetest"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/internal/tags"
	"github.com/thermocline/thermocline/invalidator/internal/react"
)

var expiry = time.Date(2026, 12, 28, 0, 0, 0, 0, time.UTC)

// onEachHive runs a test on the lab's three metastores.
func onEachHive(t *testing.T, test func(t *testing.T, address string, major int)) {
	lab.Up(t, "metastore3", "metastore4")
	for i, key := range []string{"METASTORE", "METASTORE3", "METASTORE4"} {
		t.Run(fmt.Sprint("hive", i+2), func(t *testing.T) {
			t.Parallel()
			test(t, lab.Setting(t, key), i+2)
		})
	}
}

// rig is a reactor and a publisher that a test steps by hand. They reach a real metastore through a
// relay, and another writer reaches it directly.
type rig struct {
	*testing.T
	other     *hivetest.Writer
	relay     *hivetest.Relay
	db        *store.Store
	reactor   *react.Reactor
	publisher *tags.Publisher
	metrics   *prometheus.Registry
}

func newRig(t *testing.T, address string) *rig {
	r := &rig{T: t, other: hivetest.NewWriter(t, address), relay: hivetest.NewRelay(t, address), db: storetest.New(t), metrics: prometheus.NewRegistry()}
	catalog, err := metastore.Open(r.relay.Address, nil, metastore.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = catalog.Close() })
	quiet := slog.New(slog.DiscardHandler)
	r.reactor, r.publisher = react.New(r.db, catalog, time.Now, r.metrics, quiet), &tags.Publisher{Store: r.db, Catalog: catalog, Now: time.Now, Log: quiet}
	storetest.Update(t, r.db, func(tx *store.Tx) error { return tx.PutCache(t.Context(), store.Cache{Name: "node", Cluster: "bi"}) })
	r.settle()
	return r
}

// intend does what the tagger would.
func (r *rig) intend(state store.TagState, partitions ...lake.Partition) {
	for _, partition := range partitions {
		tag := store.Tag{Partition: partition, Cluster: "bi", Expires: expiry, SinceEvent: r.other.LastEvent()}
		existing, err := r.db.PartitionTags(r.Context(), []lake.Partition{partition})
		require.NoError(r, err)
		tag = append(existing, tag)[0]
		tag.State = state
		storetest.Update(r, r.db, func(tx *store.Tx) error { return tx.PutTags(r.Context(), tag) })
	}
}

// settle follows and publishes until nothing is left, and takes the jobs, as "refresh+load TABLE/NAME".
func (r *rig) settle() (taken []string) {
	r.Helper()
	ctx := r.Context()
	for range 3 { // a change, our write about it, and that write's event
		require.NoError(r, r.reactor.FollowCatalog(ctx))
		require.NoError(r, r.publisher.Finish(ctx))
	}
	jobs, err := r.db.Jobs(ctx, store.JobFilter{}, 1000)
	require.NoError(r, err)
	for _, job := range jobs {
		var verbs []string
		if job.Evict {
			verbs = append(verbs, map[bool]string{true: "refresh", false: "evict"}[job.Refresh])
		}
		if job.Load {
			verbs = append(verbs, "load")
		}
		taken = append(taken, strings.Join(verbs, "+")+" "+strings.TrimPrefix(string(job.Location), "file://"+r.other.Root+"/"))
	}
	storetest.Update(r, r.db, func(tx *store.Tx) error {
		require.NoError(r, tx.DeleteCache(ctx, "node"))
		return tx.PutCache(ctx, store.Cache{Name: "node", Cluster: "bi"})
	})
	return taken
}

func (r *rig) expect(jobs ...string) {
	r.Helper()
	assert.ElementsMatch(r, jobs, r.settle())
}

// tagged returns the store's tags, each of which must be in the metastore.
func (r *rig) tagged() (names []string) {
	all, err := r.db.Tags(r.Context(), "")
	require.NoError(r, err)
	for _, tag := range all {
		names = append(names, strings.TrimPrefix(tag.Partition.String(), r.other.Database+"."))
		assert.Equal(r, "bi", r.other.Read(tag.Partition).Parameters[lake.TagParameter], tag.Partition)
	}
	return names
}

// count returns a counter by the end of its name and its label's value.
func (r *rig) count(name, label string) float64 {
	families, err := r.metrics.Gather()
	require.NoError(r, err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "thermocline_invalidator_"+name && metric.GetLabel()[0].GetValue() == label {
				return metric.GetCounter().GetValue()
			}
		}
	}
	require.FailNow(r, "no such metric", name)
	return 0
}

// R19: our marker stays in the parameters, and must not hide the next writer's change.
func TestOurTagWritesCauseNothingAndACopyOfThemDoes(t *testing.T) {
	onEachHive(t, func(t *testing.T, address string, _ int) {
		r := newRig(t, address)
		table := r.other.Create("parts", "p")
		r.other.Add(table, "p=1")
		for folder, partition := range map[string]lake.Partition{"parts/p=1": table.Partition("p=1"), "flat": r.other.Create("flat").Partition("")} {
			r.intend(store.ToLoad, partition)
			r.expect("load " + folder)
			r.expect()

			r.other.Alter(partition, hivetest.Append(2))
			r.expect("refresh+load " + folder)
			r.other.Alter(partition, func(*hivetest.Entry) {})
			r.expect("refresh+load " + folder)

			r.other.Alter(partition, func(e *hivetest.Entry) { delete(e.Parameters, lake.TagParameter) })
			r.expect()
			assert.Len(t, r.tagged(), 1, "an erased tag is put back")
			r.other.Alter(partition, func(e *hivetest.Entry) { e.Parameters = map[string]string{"EXTERNAL": "TRUE", "totalSize": "7"} })
			r.expect("refresh+load " + folder)
			assert.Len(t, r.tagged(), 1, "also by a writer that changed the data")

			r.intend(store.ToRemove, partition)
			r.expect("evict " + folder)
			awaited, err := r.db.AwaitedWrites(t.Context(), []lake.Partition{partition})
			require.NoError(t, err)
			assert.Empty(t, awaited, "each write was known by its event")
			assert.NotContains(t, r.decisions(partition), "repair")
		}
	})
}

func (r *rig) decisions(partition lake.Partition) (text string) {
	all, err := r.db.Decisions(r.Context(), "bi", partition)
	require.NoError(r, err)
	for _, decision := range slices.Backward(all) {
		text += decision.Verb + ": " + decision.Reason + "\n"
	}
	return text
}
