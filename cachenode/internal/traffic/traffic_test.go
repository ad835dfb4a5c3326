package traffic

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

type dropCount struct {
	prometheus.Counter
	n int
}

func (d *dropCount) Inc() { d.n++ }

func newCounter() (*Counter, *dropCount) {
	dropped := &dropCount{}
	return NewCounter(map[string]lake.Location{"lake": "s3://real"}, dropped), dropped
}

func TestCountsByFolder(t *testing.T) {
	c, _ := newCounter()
	c.Listed("lake", "t/dt=1/")
	c.Listed("lake", "t/dt=1")
	c.Served("lake", "t/dt=1/a", 3)
	c.Served("lake", "t/dt=1/b", 4)
	c.Served("lake", "t/dt=2/empty", 0)
	c.Served("lake", "top", 1)
	assert.ElementsMatch(t, []nodeapi.FolderTraffic{{Location: "s3://real/t/dt=1", Listings: 1, Bytes: 7}, {Location: "s3://real", Bytes: 1}}, c.take())
	assert.Empty(t, c.take())
	assert.Zero(t, testing.AllocsPerRun(100, func() { c.Served("lake", "t/dt=1/a", 1) }))
}

func TestMemoryIsBounded(t *testing.T) {
	const folders = 2 * shards * foldersPerShard
	c, dropped := newCounter()
	c.Listed("lake", strings.Repeat("long/", 300))
	require.Equal(t, 1, dropped.n)
	for i := range folders {
		c.Served("lake", fmt.Sprint(i, "/a"), 1)
	}
	assert.Equal(t, shards*foldersPerShard, len(c.take()))
	assert.Equal(t, 1+folders/2, dropped.n)
}

func TestEveryByteCountsOnceThoughRepliesAreLost(t *testing.T) {
	const folders = 20_000
	c, _ := newCounter()
	var calls, last, bytes, hits, toldHits int64
	s := &Sender{Counter: c, Interval: time.Hour, Log: slog.New(slog.DiscardHandler), Count: func(_ context.Context, traffic nodeapi.Traffic) error {
		assert.Equal(t, len(traffic.Folders), nodeapi.Fitting(traffic.Folders))
		if traffic.Sequence > last {
			last, toldHits = traffic.Sequence, toldHits+traffic.Totals.Hits
			for _, folder := range traffic.Folders {
				bytes += folder.Bytes
			}
		}
		if calls++; calls%2 == 1 && calls < 6 {
			return errors.New("the reply is lost")
		}
		return nil
	}}
	s.Totals = func() nodeapi.Totals { return nodeapi.Totals{Hits: hits} }
	hits = folders
	for i := range folders {
		c.Served("lake", fmt.Sprint(i, "/a"), 1)
	}
	for range 3 {
		require.Error(t, s.flush(t.Context()))
		c.Served("lake", "0/a", 1)
		hits++
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	s.Run(stopped)
	assert.Equal(t, int64(folders+3), bytes)
	assert.Equal(t, hits, toldHits)

	hits++
	require.NoError(t, s.flush(t.Context()))
	assert.Equal(t, hits, toldHits, "totals go out with no folder, as after a load")
}

func BenchmarkServed(b *testing.B) {
	c, _ := newCounter()
	b.ReportAllocs()
	for b.Loop() {
		c.Served("lake", "sales.db/orders/dt=2026-12-01/part-0.parquet", 1)
	}
}
