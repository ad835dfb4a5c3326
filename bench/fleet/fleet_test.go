//go:build linux

package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/bench/internal/child"
	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/hivetest"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

var (
	tagsPerNode = flag.Int("fleet.tags", 25, "a cluster's tags for each of its nodes")
	phaseLength = flag.Duration("fleet.phase", 15*time.Second, "the length of each phase with changes")
	changeRate  = flag.Int("fleet.changes", 2, "the changes to tagged partitions in a second; half as many partitions are newly tagged")
	loadTime    = flag.Duration("fleet.load", 2*time.Second, "how long a node takes to load its share of a partition")
)

var clusterSizes = []int{400, 100, 100, 100, 100, 100, 100}

var adminToken, daemonToken = rand.Text(), rand.Text()

// drainLimit is how long after a phase its evictions are waited for.
const drainLimit = 15 * time.Second

type cluster struct {
	name  string
	nodes []*node
}

// live is a partition that the metastore has, and so can change. Each does so once.
type live struct {
	tag     store.Tag
	cluster *cluster
	changed time.Time
}

type fleet struct {
	b           *testing.B
	db          *store.Store
	hive        *hivetest.Writer
	invalidator *child.Process
	admin       string
	clusters    []*cluster
	size        int
	// tagged and untagged are the partitions that are yet to be changed, and yet to be tagged.
	tagged, untagged []*live
	stopNodes        func()
	statements       atomic.Int64
	tally
}

// BenchmarkFleet has three phases: nothing changes, partitions change and are tagged, and that goes on
// while every node starts at the same instant.
func BenchmarkFleet(b *testing.B) {
	if !lab.Answers(b, "mariadb", "metastore") {
		b.Skip("the lab is down: run make lab")
	}
	f := newFleet(b)
	rows := [][]string{{
		"", "invalidator's cores", "its peak MiB", "statements/s", "reports/s", "nodes' calls failed", "hot sets, KB/s", "loads/s", "evictions/s",
		"changes", "not evicted everywhere", "to the last eviction, median s", "longest s", "until all have a hot set, s",
	}}
	rows = append(rows, f.phase("idle", *phaseLength/3, 0, false), f.phase("changes", *phaseLength, *changeRate, false), f.phase("all start", *phaseLength, *changeRate, true))
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out)
	for i := range rows[0] {
		for _, row := range rows {
			fmt.Fprint(out, row[i], "\t")
		}
		fmt.Fprintln(out)
	}
	require.NoError(b, out.Flush())
	b.ReportMetric(0, "ns/op")
}

func newFleet(b *testing.B) *fleet {
	direct, admin := storetest.MySQL(b, lab.Setting(b, "STORE")), lab.UnusedAddress(b)
	f := &fleet{b: b, admin: admin, db: storetest.Open(b, direct), hive: hivetest.NewWriter(b, lab.Setting(b, "METASTORE")), stopNodes: func() {}}
	for i, size := range clusterSizes {
		c := &cluster{name: fmt.Sprint("fleet-", i)}
		for n := range size {
			c.nodes = append(c.nodes, newNode(b, &f.tally, "http://"+admin, c.name, fmt.Sprintf("%s-%03d", c.name, n)))
		}
		f.clusters, f.size = append(f.clusters, c), f.size+size
	}
	tags := f.createPartitions()

	counted, err := url.Parse(direct)
	require.NoError(b, err)
	counted.Host = countStatements(b, counted.Host, &f.statements)
	inFile := func(token string) string {
		path := filepath.Join(b.TempDir(), "token")
		require.NoError(b, os.WriteFile(path, []byte(token), 0o600))
		return path
	}
	// The sweep is off, since no storage lies behind the synthetic tags.
	f.invalidator = child.Start(b, "invalidator", lab.Command(b, child.Program(b), "serve", "invalidator", "--admin-listen", admin,
		"--store", counted.String(), "--catalog", lab.Setting(b, "METASTORE"), "--sweep-period", "0",
		"--admin-token-file", inFile(adminToken), "--daemon-token-file", inFile(daemonToken)))
	await.That(b, func(c *assert.CollectT) {
		assert.Equal(c, 2, f.invalidator.Logged("this is the first start"))
		assert.Positive(c, f.invalidator.Logged("msg=reconciled"))
	})
	// The nodes come before the tags, so they are owed no loads, as if they had long been running.
	f.startNodes()
	b.Cleanup(func() { f.stopNodes() })
	await.That(b, func(c *assert.CollectT) { assert.EqualValues(c, f.size, f.answered.Load()) })
	storetest.Update(b, f.db, func(tx *store.Tx) error { return tx.PutTags(b.Context(), tags...) })
	var reporting sync.WaitGroup
	for _, c := range f.clusters {
		reporting.Go(func() {
			for _, n := range c.nodes {
				assert.NoError(b, n.refresh(b.Context()))
			}
		})
	}
	reporting.Wait()
	return f
}

// createPartitions returns the tags. Only those that will change have partitions in the metastore.
func (f *fleet) createPartitions() (tags []store.Tag) {
	tag := func(c *cluster, partition lake.Partition, location string) store.Tag {
		return store.Tag{Partition: partition, Cluster: c.name, Expires: lake.Never, Location: lake.Location(location), Preload: true, Reason: "synthetic"}
	}
	var byNode []*cluster
	for _, c := range f.clusters {
		byNode = append(byNode, slices.Repeat([]*cluster{c}, len(c.nodes))...)
		for i := range *tagsPerNode * len(c.nodes) {
			partition := lake.NewTable("warehouse", fmt.Sprintf("synthetic_table_%03d", i/50)).Partition(fmt.Sprintf("dt=2026-12-%02d/region=%d", 1+i%25, i%2))
			tags = append(tags, tag(c, partition, "s3://lake/warehouse.db/"+partition.Table.Name+"/"+partition.Name))
		}
	}
	table, changes := f.hive.Create("orders", "dt"), 2**changeRate*int(phaseLength.Seconds())
	var names []string
	for i := range changes + changes/2 {
		// A cluster has changes in proportion to its size.
		c, partition := byNode[i*300%f.size], table.Partition(fmt.Sprint("dt=", i))
		l := &live{tag: tag(c, partition, "file://"+f.hive.Folder(partition)), cluster: c}
		if names = append(names, partition.Name); i < changes {
			f.tagged, tags = append(f.tagged, l), append(tags, l.tag)
		} else {
			f.untagged = append(f.untagged, l)
		}
	}
	for chunk := range slices.Chunk(names, 5) { // a longer event does not fit in Derby's column
		f.hive.Add(table, chunk...)
	}
	return tags
}

func (f *fleet) startNodes() {
	f.stopNodes()
	f.answered.Store(0)
	ctx, cancel := context.WithCancel(f.b.Context())
	var running sync.WaitGroup
	for _, c := range f.clusters {
		for _, n := range c.nodes {
			running.Go(func() { n.run(ctx) })
		}
	}
	f.stopNodes = func() {
		cancel()
		running.Wait()
	}
}

func (f *fleet) counts() []float64 {
	usage, err := f.invalidator.Usage()
	require.NoError(f.b, err, f.invalidator.Tail())
	counts := []float64{usage.CPU.Seconds(), usage.PeakResident / (1 << 20)}
	for _, count := range []*atomic.Int64{&f.statements, &f.reports, &f.failedCalls, &f.replyBytes, &f.loads, &f.evictions} {
		counts = append(counts, float64(count.Load()))
	}
	return counts
}

// phase returns its column of the table.
func (f *fleet) phase(name string, length time.Duration, rate int, restart bool) []string {
	ctx, cancel := context.WithTimeout(f.b.Context(), length+drainLimit)
	defer cancel()
	before, began, allAnswered := f.counts(), time.Now(), make(chan string, 1)
	defer f.profile(name, length)()
	if restart {
		f.startNodes()
		go func() {
			for ctx.Err() == nil && f.answered.Load() < int64(f.size) {
				retry.Sleep(ctx, 20*time.Millisecond)
			}
			allAnswered <- fmt.Sprintf("%.1f (%d nodes)", time.Since(began).Seconds(), f.answered.Load())
		}()
	} else {
		allAnswered <- ""
	}
	changed := f.change(ctx, began, rate*int(length.Seconds()), rate)
	time.Sleep(time.Until(began.Add(length)))
	after, seconds := f.counts(), time.Since(began).Seconds()
	rise := func(i int) float64 { return after[i] - before[i] }

	delays := evictionDelays(changed)
	for ; len(delays) < len(changed) && ctx.Err() == nil; delays = evictionDelays(changed) {
		retry.Sleep(ctx, 100*time.Millisecond)
	}
	assert.Len(f.b, delays, len(changed), "%s: some changes were not evicted everywhere", name)
	median, longest := "", ""
	if len(delays) > 0 {
		median, longest = fmt.Sprintf("%.2f", delays[len(delays)/2].Seconds()), fmt.Sprintf("%.2f", slices.Max(delays).Seconds())
	}
	figures := fmt.Sprintf("%.2f %.0f %.0f %.0f %.0f %.0f %.0f %.0f %d %d", rise(0)/seconds, after[1], rise(2)/seconds, rise(3)/seconds, rise(4),
		rise(5)/seconds/1000, rise(6)/seconds, rise(7)/seconds, len(changed), len(changed)-len(delays))
	return slices.Concat([]string{name}, strings.Fields(figures), []string{median, longest, <-allAnswered})
}

// profile leaves the invalidator's CPU profile of a phase among the artifacts.
func (f *fleet) profile(name string, length time.Duration) (wait func()) {
	var profiling sync.WaitGroup
	profiling.Go(func() {
		request, _ := http.NewRequest(http.MethodGet, fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", f.admin, int(length.Seconds())), nil)
		if response, err := nodeapi.NewLink(adminToken, nil).Do(request); assert.NoError(f.b, err) {
			assert.Equal(f.b, http.StatusOK, response.StatusCode)
			profile, err := io.ReadAll(response.Body)
			assert.NoError(f.b, errors.Join(err, response.Body.Close(), os.WriteFile(filepath.Join(f.b.ArtifactDir(), name+".pprof"), profile, 0o600)))
		}
	})
	return profiling.Wait
}

// change alters partitions in the metastore, and intends new tags as a tagger would.
func (f *fleet) change(ctx context.Context, began time.Time, count, rate int) (changed []*live) {
	fresh := f.untagged[:count/2]
	changed, f.tagged, f.untagged = f.tagged[:count], f.tagged[count:], f.untagged[count/2:]
	go func() {
		for i, l := range fresh {
			retry.Sleep(ctx, time.Until(began.Add(2*time.Duration(i)*time.Second/time.Duration(rate))))
			l.tag.State, l.tag.Location = store.ToLoad, ""
			if err := f.db.Update(ctx, func(tx *store.Tx) error { return tx.PutTags(ctx, l.tag) }); ctx.Err() == nil {
				assert.NoError(f.b, err)
			}
		}
	}()
	for i, l := range changed {
		time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / time.Duration(rate))))
		l.changed = time.Now()
		f.hive.Alter(l.tag.Partition, hivetest.Append(2))
	}
	return changed
}

// evictionDelays are sorted, and leave out the changes that some node of their cluster has yet to hear of.
func evictionDelays(changed []*live) (delays []time.Duration) {
	for _, l := range changed {
		var times []time.Time
		for _, n := range l.cluster.nodes {
			times = append(times, n.evictedAt(l.tag.Location))
		}
		if !slices.MinFunc(times, time.Time.Compare).Before(l.changed) {
			delays = append(delays, slices.MaxFunc(times, time.Time.Compare).Sub(l.changed))
		}
	}
	slices.Sort(delays)
	return delays
}
