package registry_test

import (
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/internal/tags"
	"github.com/thermocline/thermocline/invalidator/internal/registry"
)

func TestTheHotSetCarriesQuotas(t *testing.T) {
	db, ctx := storetest.New(t), t.Context()
	nodes := registry.New(db, slog.New(slog.DiscardHandler))
	var tagged []store.Tag
	for _, name := range []string{"charged", "huge", "log_a", "log_b", "plain", "unknown"} {
		tagged = append(tagged, store.Tag{
			Partition: lake.NewTable("db", name).Partition(lake.Unpartitioned), Cluster: "bi",
			Location: lake.Location("s3://lake").Join(name), Preload: name == "plain",
		})
	}
	storetest.Update(t, db, func(tx *store.Tx) error { return tx.PutTags(ctx, tagged...) })
	planned := func(charge int64) nodeapi.HotSet {
		settings := policy.Settings{Budget: 1000, Quotas: []policy.Quota{{Pattern: "db.l*", Bytes: 500}, {Pattern: "db.log_*", Bytes: 300}}}
		storetest.Update(t, db, func(tx *store.Tx) error {
			require.NoError(t, tags.Applied{Clusters: map[string]policy.Settings{"bi": settings}}.Write(ctx, tx))
			return tx.SetCharges(ctx, "bi", map[string]int64{"db.charged": charge, "db.huge": 1001, "db.log_a": 7})
		})
		hotSet, err := nodes.Report(ctx, nodeapi.Report{Node: "n", Boot: "b", URL: "http://127.0.0.1:1", Cluster: "bi"})
		require.NoError(t, err)
		return hotSet
	}
	hotSet := planned(40)
	assert.Equal(t, []nodeapi.Quota{{Bytes: 40, Whole: true}, {Bytes: 300}}, hotSet.Quotas)
	assert.Equal(t, []nodeapi.HotLocation{
		{Location: "s3://lake/charged", AsRead: true, Quota: 1}, {Location: "s3://lake/huge", AsRead: true},
		{Location: "s3://lake/log_a", AsRead: true, Quota: 2}, {Location: "s3://lake/log_b", AsRead: true, Quota: 2},
		{Location: "s3://lake/plain"}, {Location: "s3://lake/unknown", AsRead: true},
	}, hotSet.Locations)
	assert.Equal(t, hotSet.Version, planned(40).Version)
	assert.NotEqual(t, hotSet.Version, planned(50).Version)
}
