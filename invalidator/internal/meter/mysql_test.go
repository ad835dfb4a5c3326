//go:build e2e

package meter_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

// BenchmarkAMinuteOfReports has 1,000 nodes in 7 clusters report over a minute, each on 500 of its
// cluster's 2,000 partitions. The store keeps up if the longest wait is well under that minute.
func BenchmarkAMinuteOfReports(b *testing.B) {
	const nodes, clusters, folders, partitions = 1000, 7, 500, 2000
	db := storetest.Open(b, storetest.MySQL(b, lab.Setting(b, "STORE")))
	m, sequence := start(b, db), int64(0)
	waits := make([]time.Duration, nodes)
	for b.Loop() {
		sequence++
		var calls errgroup.Group
		for node := range nodes {
			traffic := nodeapi.Traffic{Boot: fmt.Sprint(node), Sequence: sequence, Cluster: fmt.Sprint("c", node%clusters)}
			calls.Go(func() error {
				time.Sleep(time.Duration(node) * time.Minute / nodes)
				for i := range folders {
					traffic.Folders = append(traffic.Folders, nodeapi.FolderTraffic{Location: orders.Join(fmt.Sprint("dt=", (node*37+i)%partitions)), Bytes: 1})
				}
				began := time.Now()
				defer func() { waits[node] = max(waits[node], time.Since(began)) }()
				return m.Count(b.Context(), traffic)
			})
		}
		require.NoError(b, calls.Wait())
	}
	var bytes int64
	for _, served := range stored(b, db) {
		bytes += served.Bytes
	}
	require.Equal(b, sequence*nodes*folders, bytes)
	b.ReportMetric(slices.Max(waits).Seconds(), "s-longest-wait")
}
