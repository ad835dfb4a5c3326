package lakeview

import (
	"context"
	"math/bits"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
)

// minutesPerAccess is how long unbroken reading is taken for one query's.
const minutesPerAccess = 5

// History reads a span of time before now, for a cluster or, with an empty name, all.
func History(ctx context.Context, db store.Reader, cluster string, now time.Time, span time.Duration) (*policy.History, error) {
	history := policy.NewHistory()
	if err := db.Scans(ctx, cluster, now.Add(-span), now, history.Add); err != nil {
		return nil, err
	}
	heir, err := heirOfUnnamed(ctx, db, now)
	if err != nil {
		return nil, err
	}
	return history, db.Traffic(ctx, cluster, now.Add(-span), now, func(t store.Traffic) {
		if t.Cluster == "" {
			t.Cluster = heir
		}
		if t.Cluster != "" && (cluster == "" || t.Cluster == cluster) {
			history.AddServed(t.Cluster, t.Hour, t.Partition, accesses(t), t.Bytes)
		}
	})
}

// Clusters returns the one that is named, or else those of the longest History, without reading it.
func Clusters(ctx context.Context, db store.Reader, cluster string, now time.Time) ([]string, error) {
	if cluster != "" {
		return []string{cluster}, nil
	}
	from := now.Add(-policy.Lookback)
	clusters, err := db.ReadingClusters(ctx, from, now)
	if err != nil || len(clusters) > 0 {
		return clusters, err
	}
	if exists, err := db.HasUnnamedTraffic(ctx, from, now); !exists {
		return nil, err
	}
	return []string{lake.DefaultCluster}, nil
}

// heirOfUnnamed returns the cluster that the traffic of nodes without one counts for: the only one
// that reads, or the default if none is known. Among several it is nobody's, since a cluster made up
// for it would count their queries again, and take a share of their disks. Every span gets one answer.
func heirOfUnnamed(ctx context.Context, db store.Reader, now time.Time) (string, error) {
	from := now.Add(-policy.Lookback)
	if exists, err := db.HasUnnamedTraffic(ctx, from, now); err != nil || !exists {
		return "", err
	}
	switch clusters, err := db.ReadingClusters(ctx, from, now); {
	case err != nil, len(clusters) > 1:
		return "", err
	case len(clusters) == 1:
		return clusters[0], nil
	}
	return lake.DefaultCluster, nil
}

// accesses estimates the queries behind an hour's reads. Each lists the partition once, unless its
// engine remembers listings; the stretches of minutes with reads then give a floor. Neither grows
// with the number of nodes that a query's requests are spread over.
func accesses(t store.Traffic) int {
	stretches := 0
	for minutes := t.Minutes; minutes != 0; stretches++ {
		minutes >>= bits.TrailingZeros64(minutes)
		minutes >>= min(bits.TrailingZeros64(^minutes), minutesPerAccess)
	}
	return max(int(t.Listings), stretches)
}
