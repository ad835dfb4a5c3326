// Package demo runs the whole loop on a generated lake, and tells what it measures.
package demo

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/robfig/cron/v3"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/lakeview"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/invalidator"
	"github.com/thermocline/thermocline/lineage"
	"github.com/thermocline/thermocline/services/internal/daemons"
	"github.com/thermocline/thermocline/tagger"
)

const (
	hottestShown = 5
	minHeat      = 10.0
	cacheBytes   = 256 << 20
)

type demo struct {
	*stage
	engine engine
	out    *tabwriter.Writer
	// subject is the partition that is read: yesterday's orders.
	subject lake.Partition
	cold    answer
}

// Run fails if a read through the cache gives a wrong sum.
func Run(ctx context.Context, out io.Writer, now func() time.Time, log *slog.Logger) error {
	ctx, stage, err := newStage(ctx, now, log)
	if err != nil {
		return err
	}
	defer stage.stop()
	d := &demo{stage: stage, out: tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
	d.subject = d.warehouse.ordersOf(1)
	if err := d.warehouse.generate(); err != nil {
		return err
	}
	fmt.Fprintf(out, "A generated Parquet lake (%d days of %s, and %s) lies behind an origin\nthat waits %s before each answer.\n",
		days, orders, customers, originDelay)
	for _, step := range []func(context.Context) error{d.start, d.readCold, d.count, d.tag, d.readWarm, d.overwrite} {
		if err := cmp.Or(step(ctx), d.out.Flush()); err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
	}
	return nil
}

// start runs all but the tagger, which would otherwise plan on half a week of events.
func (d *demo) start(ctx context.Context) error {
	admin, err := listen()
	if err != nil {
		return err
	}
	if err := d.open(admin); err != nil {
		return err
	}
	d.run(ctx, daemons.Process{Admin: admin, Lineage: &lineage.Config{Cluster: cluster}, Invalidator: &invalidator.Config{}})
	d.engine, err = d.startNode(ctx, cluster, cacheBytes)
	return err
}

func (d *demo) readCold(ctx context.Context) (err error) {
	d.cold, err = d.engine.sum(ctx, d.subject)
	return err
}

func (d *demo) count(ctx context.Context) error {
	events := d.warehouse.week()
	if err := report(ctx, d.adminURL, events); err != nil {
		return err
	}
	now := d.now()
	history, err := lakeview.History(ctx, d.store.Reader, "", now, policy.Window)
	if err != nil {
		return err
	}
	hottest := history.Hottest(now)
	fmt.Fprintf(d.out, "\n1. Lineage counted %d synthetic queries over a week. The hottest of %d partitions:\n", len(events), len(hottest))
	for _, usage := range hottest[:min(hottestShown, len(hottest))] {
		fmt.Fprintf(d.out, "   %s\t%5.1f reads a day\n", usage.Partition, usage.Heat())
	}
	return nil
}

func (d *demo) tag(ctx context.Context) error {
	admin, err := listen()
	if err != nil {
		return err
	}
	d.run(ctx, daemons.Process{Admin: admin, Tagger: &tagger.Config{Options: &policy.Options{MinHeat: new(minHeat)}, Schedule: cron.Every(time.Minute)}})
	if err := d.awaitCalm(ctx, "the hot partitions to be tagged and loaded", 0); err != nil {
		return err
	}
	tags, err := d.store.Tags(ctx, "")
	fmt.Fprintf(d.out, "\n2. The tagger tagged %d of them, and the cache node loaded those:\n", len(tags))
	for _, tag := range tags {
		fmt.Fprintf(d.out, "   %s\tuntil %s\t%s\n", tag.Partition, tag.Expires.Format(time.DateOnly), tag.Reason)
	}
	return err
}

func (d *demo) readWarm(ctx context.Context) error {
	warm, err := d.engine.checkedSum(ctx, d.subject, d.cold.cents)
	if err != nil {
		return err
	}
	fmt.Fprintf(d.out, "\n3. Summing a column of %s through the node's S3 endpoint:\n", d.subject)
	d.show("cold", d.cold)
	d.show("warm", warm)
	fmt.Fprintf(d.out, "   The files were read %.0f times as fast. A listing always asks the origin, so nothing is stale.\n",
		float64(d.cold.reading)/float64(warm.reading))
	return nil
}

func (d *demo) overwrite(ctx context.Context) error {
	revision, err := d.store.TagRevision(ctx)
	if err != nil {
		return err
	}
	cents, err := d.warehouse.writeOrders(d.subject)
	if err != nil {
		return err
	}
	written := time.Now()
	if err := d.awaitCalm(ctx, "the overwrite to be noticed", revision); err != nil {
		return err
	}
	took := time.Since(written)
	after, err := d.engine.checkedSum(ctx, d.subject, cents)
	if err != nil {
		return err
	}
	fmt.Fprintf(d.out, "\n4. That partition was overwritten in place. In %s the invalidator noticed, evicted and reloaded it:\n", took.Round(10*time.Millisecond))
	d.show("new", after)
	return nil
}

func (d *demo) show(label string, a answer) {
	milliseconds := func(duration time.Duration) float64 { return duration.Seconds() * 1000 }
	fmt.Fprintf(d.out, "   %-4s  sum %s\tlisting %4.1f ms\tfiles %5.1f ms\t%d of %d GETs were hits\n",
		label, humanize.Comma(a.cents), milliseconds(a.listing), milliseconds(a.reading), a.hits, a.gets)
}
