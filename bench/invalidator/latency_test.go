package invalidator

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/hivetest"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

const (
	changesPerSecond = 100
	latencyRun       = 20 * time.Second
	// Each partition changes every six seconds, so an eviction is not taken for another change's.
	latencyWriters, partitionsPerWriter = 4, 150
)

var evictedLine = regexp.MustCompile(`(?m)^time=(\S+) .*msg=evicted .*location="?file://([^"\s]+)`)

// commit is one alter of a partition.
type commit struct {
	folder         string
	sent, answered time.Time
}

// BenchmarkLatency alters tagged partitions in the lab's metastore, and times each until the real
// invalidator, on MariaDB, logs that a real node has answered its eviction. The clock starts when the
// alter is sent, so the figures include the metastore's own time, which is given beside them.
func BenchmarkLatency(b *testing.B) {
	if !lab.Answers(b, "mariadb", "metastore") {
		b.Skip("the lab is down: run make lab")
	}
	address := storetest.MySQL(b, lab.Setting(b, "STORE"))
	db := storetest.Open(b, address)
	program, admin := filepath.Join(b.TempDir(), "thermocline"), lab.UnusedAddress(b)
	output, err := exec.Command("go", "build", "-o", program, "../../cmd/thermocline").CombinedOutput()
	require.NoError(b, err, "%s", output)

	node := []string{"cache", "--cluster", "latency", "--listen", lab.UnusedAddress(b), "--disk", b.TempDir() + ":1GiB", "--admit", "tagged", "--invalidator", "http://" + admin}
	var (
		writers []*hivetest.Writer
		tags    []store.Tag
	)
	for i := range latencyWriters {
		w := hivetest.NewWriter(b, lab.Setting(b, "METASTORE"))
		table := w.Create("orders", "dt")
		var names []string
		for n := range partitionsPerWriter {
			partition := table.Partition(fmt.Sprint("dt=", n))
			require.NoError(b, os.MkdirAll(w.Folder(partition), 0o750))
			require.NoError(b, os.WriteFile(w.Folder(partition)+"/data", make([]byte, 4096), 0o600))
			names = append(names, partition.Name)
			tags = append(tags, store.Tag{Partition: partition, Cluster: "latency", State: store.ToLoad, Expires: lake.Never})
		}
		for chunk := range slices.Chunk(names, 5) { // a longer event does not fit in Derby's column
			w.Add(table, chunk...)
		}
		writers, node = append(writers, w), append(node, "--origin", fmt.Sprintf("lake%d=file://%s", i, w.Root))
	}
	log := serveProgram(b, program, "invalidator", "--store", address, "--catalog", lab.Setting(b, "METASTORE"), "--admin-listen", admin, "--catalog-write-rate", "1000")
	serveProgram(b, program, node...)
	await.That(b, func(c *assert.CollectT) {
		assert.Contains(c, log(), "a cache has started")
		assert.Contains(c, log(), "msg=reconciled")
	})
	storetest.Update(b, db, func(tx *store.Tx) error { return tx.PutTags(b.Context(), tags...) })
	await.That(b, func(c *assert.CollectT) { assert.GreaterOrEqual(c, strings.Count(log(), "msg=loaded"), len(tags)) })

	for b.Loop() {
		commits, took := alterSteadily(b, writers, tags)
		var total, own []time.Duration
		await.That(b, func(c *assert.CollectT) {
			total, own = nil, nil
			evicted := evictionsIn(c, log())
			for _, commit := range commits {
				at := slices.IndexFunc(evicted[commit.folder], commit.sent.Before)
				require.GreaterOrEqual(c, at, 0, "%s was not evicted", commit.folder)
				total, own = append(total, evicted[commit.folder][at].Sub(commit.sent)), append(own, commit.answered.Sub(commit.sent))
			}
		})
		b.ReportMetric(float64(len(commits))/took.Seconds(), "changes/s")
		b.ReportMetric(percentile(total, 50), "p50-ms")
		b.ReportMetric(percentile(total, 99), "p99-ms")
		b.ReportMetric(percentile(total, 100), "max-ms")
		b.ReportMetric(percentile(own, 99), "alter-alone-p99-ms")
	}
}

// alterSteadily keeps to the rate, or else goes as fast as the metastore lets it.
func alterSteadily(b *testing.B, writers []*hivetest.Writer, tags []store.Tag) ([]commit, time.Duration) {
	entries := make([]hivetest.Entry, len(tags))
	for i, tag := range tags {
		entries[i] = writers[0].Read(tag.Partition)
	}
	var running sync.WaitGroup
	commits, start := make([][]commit, len(writers)), time.Now()
	for i, w := range writers {
		running.Go(func() {
			for n := 0; time.Since(start) < latencyRun; n++ {
				retry.Sleep(b.Context(), time.Until(start.Add(time.Duration(n*len(writers)+i)*time.Second/changesPerSecond)))
				at := i*partitionsPerWriter + n%partitionsPerWriter
				partition, entry := tags[at].Partition, entries[at]
				hivetest.Append(n + 2)(&entry)
				sent := time.Now()
				_, err := w.Try("alter_partition_with_environment_context", w.Database, partition.Table.Name, entry.Struct(), hivetest.KeepStatistics())
				if !assert.NoError(b, err) {
					return
				}
				commits[i] = append(commits[i], commit{folder: w.Folder(partition), sent: sent, answered: time.Now()})
			}
		})
	}
	running.Wait()
	return slices.Concat(commits...), time.Since(start)
}

func evictionsIn(t require.TestingT, log string) map[string][]time.Time {
	evicted := map[string][]time.Time{}
	for _, line := range evictedLine.FindAllStringSubmatch(log, -1) {
		at, err := time.Parse(time.RFC3339, line[1])
		require.NoError(t, err)
		evicted[line[2]] = append(evicted[line[2]], at)
	}
	return evicted
}

// percentile is in milliseconds.
func percentile(times []time.Duration, percent int) float64 {
	slices.Sort(times)
	return float64(times[(len(times)*percent+99)/100-1].Milliseconds())
}

// serveProgram runs a daemon until the benchmark ends, and returns the way to read its log.
func serveProgram(b *testing.B, program string, args ...string) (logged func() string) {
	server := lab.Command(b, program, append([]string{"serve"}, args...)...)
	log, err := os.Create(filepath.Join(server.Dir, "log"))
	require.NoError(b, err)
	server.Stderr = log
	require.NoError(b, server.Start())
	require.NoError(b, log.Close())
	b.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	return func() string {
		text, err := os.ReadFile(log.Name())
		assert.NoError(b, err)
		return string(text)
	}
}
