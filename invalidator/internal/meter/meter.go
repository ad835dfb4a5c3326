// Package meter stores the traffic that cache nodes report, by partition.
package meter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/invalidator/internal/locate"
)

const (
	// After a transaction the writer rests restFactor times as long. Meanwhile reports gather, and those
	// of a cluster share their rows: so the more nodes there are, the less each costs the store.
	restFactor, maxRest = 4, 10 * time.Second
	// maxGathered bounds the partitions of the reports in one transaction.
	maxGathered = 1 << 18
	// No node sees this much of a folder, and sums of less do not overflow.
	maxListings, maxBytes = 1 << 24, 1 << 50
)

var errStopped = errors.New("the invalidator is stopping")

// Meter takes the traffic call of nodeapi.Controller.
type Meter struct {
	store            *store.Store
	locator          *locate.Locator
	now              func() time.Time
	mapped, unmapped prometheus.Counter
	waiting          chan submission
	stopped          chan struct{}
}

type submission struct {
	report store.TrafficReport
	stored chan error
}

// New returns a meter, for which Run must be called.
func New(db *store.Store, locator *locate.Locator, now func() time.Time, metrics prometheus.Registerer) *Meter {
	bytes := promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "thermocline_invalidator_traffic_bytes_total", Help: "Bytes that cache nodes reported, by whether they lie in a known partition.",
	}, []string{"result"})
	return &Meter{
		store: db, locator: locator, now: now, mapped: bytes.WithLabelValues("mapped"), unmapped: bytes.WithLabelValues("unmapped"),
		waiting: make(chan submission), stopped: make(chan struct{}),
	}
}

// Count returns once the traffic is in the store.
func (m *Meter) Count(ctx context.Context, traffic nodeapi.Traffic) error {
	if err := check(traffic); err != nil {
		return nodeapi.Invalid(err)
	}
	folders := make(map[lake.Location]bool, len(traffic.Folders))
	for _, folder := range traffic.Folders {
		folders[folder.Location] = folders[folder.Location] || folder.Bytes > 0
	}
	located, err := m.locator.Locate(ctx, folders)
	if err != nil {
		return err
	}
	report := store.TrafficReport{
		Sender: traffic.Boot, Sequence: traffic.Sequence, Cluster: traffic.Cluster,
		Partitions: map[lake.Partition]store.Served{}, Totals: store.Totals(traffic.Totals),
	}
	var mapped, unmapped float64
	for _, folder := range traffic.Folders {
		partition, found := located[folder.Location]
		if !found {
			unmapped += float64(folder.Bytes)
			continue
		}
		// One query lists each of a partition's folders.
		sum := report.Partitions[partition]
		report.Partitions[partition] = store.Served{Listings: max(sum.Listings, folder.Listings), Bytes: sum.Bytes + folder.Bytes}
		mapped += float64(folder.Bytes)
	}
	if err := m.submit(ctx, report); err != nil {
		return err
	}
	m.mapped.Add(mapped)
	m.unmapped.Add(unmapped)
	return nil
}

func check(traffic nodeapi.Traffic) error {
	if traffic.Boot == "" || traffic.Sequence < 1 {
		return errors.New("traffic needs a boot, and a sequence from 1")
	}
	for _, folder := range traffic.Folders {
		if min(folder.Listings, folder.Bytes) < 0 || folder.Listings > maxListings || folder.Bytes > maxBytes {
			return fmt.Errorf("the counts of %.100q are out of range", folder.Location)
		}
	}
	t := traffic.Totals
	if counts := []int64{t.Hits, t.Misses, t.Bypasses, t.ServedBytes, t.FetchedBytes}; slices.Min(counts) < 0 || slices.Max(counts) > maxBytes {
		return errors.New("the totals are out of range")
	}
	if traffic.Cluster == "" {
		return nil
	}
	return lake.CheckCluster(traffic.Cluster)
}

func (m *Meter) submit(ctx context.Context, report store.TrafficReport) error {
	stored := make(chan error, 1)
	select {
	case m.waiting <- submission{report, stored}:
		return <-stored
	case <-m.stopped:
		return errStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Run stores reports until the context ends. A failure goes to the nodes, which send theirs again.
func (m *Meter) Run(ctx context.Context) {
	defer close(m.stopped)
	for ctx.Err() == nil {
		select {
		case first := <-m.waiting:
			began := time.Now()
			m.write(ctx, m.gather(first))
			retry.Sleep(ctx, min(restFactor*time.Since(began), maxRest))
		case <-ctx.Done():
		}
	}
}

func (m *Meter) gather(first submission) []submission {
	group := []submission{first}
	for size := len(first.report.Partitions); size < maxGathered; {
		select {
		case next := <-m.waiting:
			group, size = append(group, next), size+1+len(next.report.Partitions)
		default:
			return group
		}
	}
	return group
}

func (m *Meter) write(ctx context.Context, group []submission) {
	reports := make([]store.TrafficReport, len(group))
	for i, s := range group {
		reports[i] = s.report
	}
	err := m.store.Update(ctx, func(tx *store.Tx) error { return tx.AddTraffic(ctx, m.now(), reports) })
	for _, s := range group {
		s.stored <- err
	}
}
