package metaproxy_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/metaproxy"
)

func (p *proxy) bypass(cluster string, table lake.Table, on bool) {
	p.update(func(ctx context.Context, tx *store.Tx) error {
		_, err := tx.PutSwitch(ctx, store.Switch{Kind: store.Bypass, Cluster: cluster, Table: table, On: on, Who: "ann", When: time.Now()})
		return err
	})
}

// assertUncached changes the metastore with no event, which a reply from memory would hide.
func assertUncached(t *testing.T, s *scripted, engine *client) {
	for _, location := range []string{"hdfs://nn/1", "hdfs://nn/2", "hdfs://nn/3"} {
		s.move(location)
		assert.Equal(t, []string{location}, engine.locations(t, "orders"))
	}
}

func TestABypassStopsRewritesAndRepliesFromMemory(t *testing.T) {
	t.Parallel()
	s, p, _ := startRouting(t)
	bi, adhoc := connect(t, p.bi).as(t, "ann"), connect(t, p.adhoc).as(t, "bob")
	p.bypass("adhoc", lake.Table{}, true)
	p.bypass("bi", lake.NewTable("sales", "other"), true)
	await.That(t, func(c *assert.CollectT) { assert.Equal(c, 1.0, p.gauge("thermocline_bypassed")) })
	p.awaitCached(bi)
	assert.Equal(t, rewritten, bi.locations(t, "orders"))
	p.bypass("adhoc", lake.Table{}, false)

	for _, table := range []lake.Table{lake.NewTable("sales", "orders"), {}} {
		p.bypass("bi", table, true)
		p.awaitOutcome("bypassed")
		p.awaitCached(adhoc)
		before := p.hits()
		assert.Equal(t, plain, bi.locations(t, "orders"))
		assert.Equal(t, before, p.hits())
		p.bypass("bi", table, false)
		p.awaitLocations(rewritten...)
	}

	p.bypass("bi", lake.Table{}, true)
	p.awaitOutcome("bypassed")
	assertUncached(t, s, bi)
}

func TestAProxyThatCannotReadTheSwitchesKeepsNoReplies(t *testing.T) {
	t.Parallel()
	closed, err := store.Open(storetest.SQLite(t))
	require.NoError(t, err)
	require.NoError(t, closed.Close())
	s := newScripted(t, false)
	p := startProxy(t, s.address, func(c *metaproxy.Config) { c.Store = closed })
	p.awaitMetric("reply_cache_on", 1)
	assertUncached(t, s, connect(t, p.bi).as(t, "ann"))
}

func (p *proxy) gauge(name string) float64 {
	families, _ := p.metrics.Gather()
	for _, family := range families {
		if family.GetName() == name {
			return family.GetMetric()[0].GetGauge().GetValue()
		}
	}
	return -1
}
