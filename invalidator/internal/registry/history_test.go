package registry_test

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/jobs"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/internal/tags"
	"github.com/thermocline/thermocline/invalidator/internal/registry"
)

func numberedTag(number int) store.Tag {
	partition := lake.NewTable("sales", fmt.Sprint("t", number%5)).Partition(fmt.Sprint("dt=", number))
	return store.Tag{Partition: partition, Cluster: "bi", Location: lake.Location("s3://lake").Join(partition.String()), Preload: true}
}

func storeOfTags(t *testing.T, count int) *store.Store {
	db, all := storetest.New(t), make([]store.Tag, count)
	for i := range all {
		all[i] = numberedTag(i)
	}
	storetest.Update(t, db, func(tx *store.Tx) error { return tx.PutTags(t.Context(), all...) })
	return db
}

// holding is a node's copy, with each location's terms spelt out.
type holding struct {
	version string
	terms   map[lake.Location]string
}

func (h holding) with(reply nodeapi.HotSet) holding {
	next := holding{reply.Version, map[lake.Location]string{}}
	if reply.Since != "" || reply.Version == h.version {
		next.terms = maps.Clone(h.terms)
	}
	for _, location := range reply.Removed {
		delete(next.terms, location)
	}
	columns, quotas := append([][]string{nil}, reply.ColumnSets...), append([]nodeapi.Quota{{}}, reply.Quotas...)
	for _, hot := range reply.Locations {
		next.terms[hot.Location] = fmt.Sprint(columns[hot.ColumnSet], hot.AsRead, quotas[hot.Quota])
	}
	return next
}

func TestDifferencesAddUpToTheWholeSet(t *testing.T) {
	db, ctx, random := storeOfTags(t, 30), t.Context(), rand.New(rand.NewPCG(1, 2))
	nodes := registry.New(db, slog.New(slog.DiscardHandler))
	report := func(version string) nodeapi.HotSet {
		reply, err := nodes.Report(ctx, nodeapi.Report{Node: "n", Boot: "b", URL: "http://127.0.0.1:1", Cluster: "bi", HotSetVersion: version})
		require.NoError(t, err)
		return reply
	}
	storetest.Update(t, db, func(tx *store.Tx) error {
		return tags.Applied{Clusters: map[string]policy.Settings{"bi": {Budget: 1000}}}.Write(ctx, tx)
	})
	// The nodes report after every change, every seventh and every hundredth.
	held, differences := map[int]holding{1: {}, 7: {}, 100: {}}, 0
	for step := range 201 {
		tag := numberedTag(random.IntN(40))
		storetest.Update(t, db, func(tx *store.Tx) error {
			switch random.IntN(8) {
			case 0, 1:
				return tx.DeleteTag(ctx, tag)
			case 2:
				return tx.SetHotColumns(ctx, "bi", map[lake.Table][]string{tag.Partition.Table: {fmt.Sprint("c", random.IntN(2))}})
			case 3:
				tag.Preload = false
				if err := tx.SetCharges(ctx, "bi", map[string]int64{tag.Partition.String(): int64(1 + step%2)}); err != nil {
					return err
				}
			}
			return tx.PutTags(ctx, tag)
		})
		whole := holding{}.with(report(""))
		for every, h := range held {
			if step%every == 0 {
				reply := report(h.version)
				if reply.Since != "" {
					differences++
					require.Equal(t, h.version, reply.Since)
				}
				held[every] = h.with(reply)
				require.Equal(t, whole, held[every], "step %d", step)
			}
		}
	}
	assert.Greater(t, differences, 30)

	storetest.Update(t, db, func(tx *store.Tx) error { return tx.PutTags(ctx, numberedTag(99)) })
	assert.Len(t, report(held[1].version).Locations, 1)
}

func TestNodesThatStartTogetherAreOwedOneJobEach(t *testing.T) {
	const count = 300
	db := storeOfTags(t, 50)
	nodes := registry.New(db, slog.New(slog.DiscardHandler))
	var reporting sync.WaitGroup
	for i := range count {
		reporting.Go(func() {
			reply, err := nodes.Report(t.Context(), nodeapi.Report{Node: fmt.Sprint(i), Boot: "b", URL: "http://127.0.0.1:1", Cluster: "bi"})
			assert.NoError(t, err)
			assert.Len(t, reply.Locations, 50)
		})
	}
	reporting.Wait()
	queued, err := db.Jobs(t.Context(), store.JobFilter{}, 2*count)
	require.NoError(t, err)
	require.Len(t, queued, count)
	assert.Equal(t, jobs.WarmUp("").Location, queued[0].Location)
}
