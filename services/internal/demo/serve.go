package demo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/robfig/cron/v3"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/invalidator"
	"github.com/thermocline/thermocline/lineage"
	"github.com/thermocline/thermocline/services/internal/daemons"
	"github.com/thermocline/thermocline/tagger"
)

const (
	planInterval = 15 * time.Minute
	// The first plan does not know the queries of the last unplanned hours, so the next has something to change.
	unplanned = 10 * time.Hour
	// One query in overwriteEvery is followed by an overwrite of what it read.
	overwriteEvery = 20
	queriesInBatch = 10_000
)

// live is the demo that keeps running.
type live struct {
	*stage
	engines map[string]engine
	// sums has the right answer for each partition that exists.
	sums map[lake.Partition]int64
	past []query
}

// Serve runs every daemon on synthetic traffic until the context ends, with the dashboard on admin. It
// fails if a read through a cache gives a wrong sum.
func Serve(parent context.Context, out io.Writer, admin net.Listener, now func() time.Time, log *slog.Logger) error {
	ctx, stage, err := newStage(parent, now, log)
	if err != nil {
		return err
	}
	defer stage.stop()
	l := newLive(stage)
	fmt.Fprintf(out, "Generating a lake of %d tables, and %d days of synthetic queries from two clusters.\n", len(rowsOf), historyDays)
	if err = l.start(ctx, admin, historyDays*day); err == nil {
		fmt.Fprintf(out, "The hits and bytes before now are modelled from those %s queries. From now on they are measured.\n\n", humanize.Comma(int64(len(l.past))))
		fmt.Fprintf(out, "The dashboard is at %s/\nCtrl-C stops it, and removes its files.\n", l.adminURL)
		l.past = nil
		err = l.keepQuerying(ctx)
	}
	if parent.Err() != nil {
		return nil // being stopped is the usual end
	}
	return cmp.Or(context.Cause(ctx), err)
}

func newLive(s *stage) *live {
	return &live{stage: s, engines: map[string]engine{}, sums: map[lake.Partition]int64{}}
}

func (l *live) start(ctx context.Context, admin net.Listener, history time.Duration) (err error) {
	began := l.warehouse.now
	if err := cmp.Or(l.grow(began), l.open(admin)); err != nil {
		return err
	}
	for q := l.nextQuery(began.Add(-history)); q.at.Before(began); q = l.nextQuery(q.at) {
		l.past = append(l.past, q)
	}
	recent := slices.IndexFunc(l.past, func(q query) bool { return began.Sub(q.at) < unplanned })
	if err := l.store.Migrate(ctx); err != nil {
		return err
	}
	if err := errors.Join(l.record(ctx, l.past[:recent]), l.override(ctx)); err != nil {
		return err
	}
	l.run(ctx, daemons.Process{
		Admin: admin, Lineage: &lineage.Config{Cluster: cluster}, Invalidator: &invalidator.Config{},
		Tagger: &tagger.Config{
			Options:  &policy.Options{Budgets: map[string]int64{cluster: 8 << 20, analysts: 5 << 20}},
			Schedule: cron.Every(planInterval), Storage: lakeview.NewStorage(origin.Options{}),
		},
	})
	for name, disks := range map[string][]int64{cluster: {16 << 20, 16 << 20}, analysts: {16 << 20}} {
		if l.engines[name], err = l.startNode(ctx, name, disks...); err != nil {
			return err
		}
	}
	if err := l.awaitCalm(ctx, "the hot partitions to be tagged and loaded", 0); err != nil {
		return err
	}
	return errors.Join(l.record(ctx, l.past[recent:]), l.modelTraffic(ctx))
}

func (l *live) nextQuery(after time.Time) query {
	return nextQuery(l.warehouse.random, after, l.warehouse.now.Add(-unplanned))
}

// grow writes the partitions that are due by a time.
func (l *live) grow(now time.Time) error {
	for _, h := range habits {
		if h.span > 0 {
			h.span = lakeDays
		}
		for _, partition := range (query{habit: h, newest: 1}).partitions(now) {
			if _, exists := l.sums[partition]; !exists {
				if err := l.write(partition); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (l *live) write(partition lake.Partition) (err error) {
	l.sums[partition], err = l.warehouse.writeRows(partition, 1, rowsOf[partition.Table])
	return err
}

func (l *live) record(ctx context.Context, queries []query) error {
	for chunk := range slices.Chunk(queries, queriesInBatch) {
		batch := make([]lake.Query, len(chunk))
		for i, q := range chunk {
			batch[i] = lake.Query{ID: q.id(), Cluster: q.cluster, Time: q.at, Scans: []lake.Scan{{Table: q.table, Partitions: q.names(), Bytes: lake.UnknownBytes}}}
		}
		if err := l.store.Update(ctx, func(tx *store.Tx) error { _, err := tx.Record(ctx, batch); return err }); err != nil {
			return err
		}
	}
	return nil
}

func (l *live) override(ctx context.Context) error {
	now := l.now()
	return l.store.Update(ctx, func(tx *store.Tx) error {
		return errors.Join(
			tx.PutOverride(ctx, lake.Override{Cluster: cluster, Target: dated(ledger, now, 7), Expires: now.Add(7 * day), Who: "the demo", When: now}),
			tx.PutOverride(ctx, lake.Override{Target: audit.Partition(lake.UnknownPartitions), Ban: true, Expires: lake.Never, Who: "the demo", When: now}))
	})
}

// modelTraffic gives the charts a past. A read counts as a hit if the partition of that age is tagged
// now, and costs what one read of its table costs now.
func (l *live) modelTraffic(ctx context.Context) error {
	tags, err := l.store.Tags(ctx, "")
	if err != nil {
		return err
	}
	tagged, costs := map[policy.Key]bool{}, map[lake.Table]answer{}
	for _, tag := range tags {
		tagged[policy.Key{Cluster: tag.Cluster, Partition: tag.Partition}] = true
	}
	steps := map[time.Time]map[string]store.Totals{}
	for _, q := range l.past {
		// Only the charts of the last day show minutes.
		at := q.at.Truncate(time.Minute)
		if l.warehouse.now.Sub(at) > day {
			at = at.Truncate(time.Hour)
		}
		if steps[at] == nil {
			steps[at] = map[string]store.Totals{}
		}
		for _, partition := range q.partitions(l.warehouse.now) {
			if _, known := costs[q.table]; !known {
				if costs[q.table], err = l.engines[q.cluster].sum(ctx, partition); err != nil {
					return err
				}
			}
			cost := costs[q.table]
			read := store.Totals{Bypasses: int64(cost.gets), ServedBytes: cost.bytes, FetchedBytes: cost.bytes}
			if tagged[policy.Key{Cluster: q.cluster, Partition: partition}] {
				read = store.Totals{Hits: int64(cost.gets), ServedBytes: cost.bytes}
			}
			steps[at][q.cluster] = steps[at][q.cluster].Plus(read)
		}
	}
	return l.store.Update(ctx, func(tx *store.Tx) error {
		var sequence int64
		for at, clusters := range steps {
			var reports []store.TrafficReport
			for name, totals := range clusters {
				sequence++
				reports = append(reports, store.TrafficReport{Sender: "model", Sequence: sequence, Cluster: name, Totals: totals})
			}
			if err := tx.AddTraffic(ctx, at, reports); err != nil {
				return err
			}
		}
		return nil
	})
}

func (l *live) keepQuerying(ctx context.Context) error {
	for done := 1; ; done++ {
		q := l.nextQuery(l.now())
		if !retry.Sleep(ctx, q.at.Sub(l.now())) {
			return nil
		}
		if err := l.grow(q.at); err != nil {
			return err
		}
		if err := l.ask(ctx, q); err != nil {
			return err
		}
		if done%overwriteEvery == 0 {
			if err := l.write(q.partitions(q.at)[0]); err != nil {
				return err
			}
		}
	}
}

// ask reads through the cluster's node, and then reports the query.
func (l *live) ask(ctx context.Context, q query) error {
	for _, partition := range q.partitions(q.at) {
		if _, err := l.engines[q.cluster].checkedSum(ctx, partition, l.sums[partition]); err != nil {
			return err
		}
	}
	scan := readOf(q.table)
	if q.span > 0 {
		scan.Partitions = q.names()
	}
	return report(ctx, l.adminURL, []event{{ID: q.id(), Time: q.at, Cluster: q.cluster, Reads: []read{scan}}})
}
