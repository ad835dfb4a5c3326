package tagger_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/robfig/cron/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/switches"
	"github.com/thermocline/thermocline/tagger"
)

func boardOf(config tagger.Config) switches.Board {
	return switches.Board{Store: config.Store, Catalog: config.Catalog, Now: config.Now, Log: config.Log}
}

func turn(t *testing.T, to func(context.Context, string, string) (switches.Status, error), cluster string) {
	_, err := to(t.Context(), cluster, "ann")
	assert.NoError(t, err)
}

func taggedFor(t require.TestingT, config tagger.Config) (clusters string) {
	partitions, err := config.Catalog.Partitions(context.Background(), hot.Table, []string{hot.Name})
	require.NoError(t, err)
	clusters, _ = partitions[hot.Name].Tags.Parameters()
	return clusters
}

func TestAPauseKeepsExpiredTagsRefusesPinsAndLetsBansThrough(t *testing.T) {
	config := newConfig(t)
	_, err := config.Planner().Apply(t.Context())
	require.NoError(t, err)
	turn(t, boardOf(config).Pause, "bi")

	config.Now = func() time.Time { return time.Now().AddDate(1, 0, 0) }
	planned, err := config.Planner().Plan(t.Context())
	require.NoError(t, err)
	assert.Equal(t, policy.Untag, planned.Steps[0].Action)
	applied, err := config.Planner().Apply(t.Context())
	require.NoError(t, err)
	assert.Empty(t, applied.Steps)

	config.Cluster = "bi"
	_, err = config.Planner().Apply(t.Context())
	assert.ErrorContains(t, err, "cluster bi is paused, by ann")
	_, err = config.Planner().Override(t.Context(), lake.Override{Cluster: "bi", Target: hot, Expires: lake.Never})
	assert.ErrorIs(t, err, switches.ErrInForce)
	assert.Equal(t, "bi", taggedFor(t, config))

	_, err = config.Planner().Override(t.Context(), lake.Override{Cluster: "bi", Target: hot, Ban: true, Expires: lake.Never})
	require.NoError(t, err)
	assert.Empty(t, taggedFor(t, config))
}

func TestASwitchInMidPlanHolds(t *testing.T) {
	for _, leaves := range []bool{false, true} {
		config := newConfig(t)
		running, to := config, boardOf(config).Pause
		if leaves {
			to = boardOf(config).Leave
		}
		running.Catalog = meddler{Catalog: config.Catalog, meanwhile: sync.OnceFunc(func() { turn(t, to, "bi") })}
		_, err := running.Planner().Apply(t.Context())
		require.NoError(t, err)
		inStore, inCatalog := holders(t, config)
		assert.False(t, inStore || inCatalog)
	}
}

func TestAClusterThatHasLeftGetsNoTagFromItsSettingsOrItsPins(t *testing.T) {
	config := newConfig(t)
	config.Options.Modes = map[string]policy.Mode{"bi": policy.Publish, "adhoc": policy.Publish}
	_, err := config.Planner().Override(t.Context(), lake.Override{Target: hot, Expires: lake.Never})
	require.NoError(t, err)
	require.Equal(t, "adhoc,bi", taggedFor(t, config))

	for _, step := range []struct {
		to   func(context.Context, string, string) (switches.Status, error)
		want string
	}{{boardOf(config).Leave, "adhoc"}, {boardOf(config).Rejoin, "adhoc,bi"}} {
		turn(t, step.to, "bi")
		planned, err := config.Planner().Plan(t.Context())
		require.NoError(t, err)
		assert.Len(t, planned.Steps, len(strings.Split(step.want, ",")))
		_, err = config.Planner().Apply(t.Context())
		require.NoError(t, err)
		assert.Equal(t, step.want, taggedFor(t, config))
	}
}

func TestAPausedTaggerPlansAsSoonAsItIsResumed(t *testing.T) {
	t.Parallel()
	config, metrics := newConfig(t), prometheus.NewRegistry()
	turn(t, boardOf(config).Pause, "")
	config.Metrics, config.Schedule = metrics, cron.Every(24*time.Hour)
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, tagger.Run(t.Context(), config)) })
	t.Cleanup(running.Wait)
	await.That(t, func(c *assert.CollectT) {
		assert.Equal(c, map[string]float64{"paused": 1}, daemon{metrics: metrics}.runs(c))
		assert.NoError(c, testutil.GatherAndCompare(metrics, strings.NewReader(`
# HELP thermocline_paused 1 while tagging and loads are paused for a cluster that this daemon serves.
# TYPE thermocline_paused gauge
thermocline_paused{daemon="tagger"} 1
`), "thermocline_paused"))
	})
	assert.Empty(t, taggedFor(t, config))

	turn(t, boardOf(config).Resume, "")
	await.That(t, func(c *assert.CollectT) { assert.Equal(c, "bi", taggedFor(c, config)) })
}
