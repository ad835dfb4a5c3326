package dashboard

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"
	"unique"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/services/internal/admin"
	"github.com/thermocline/thermocline/services/internal/operate"
)

type partitionView struct {
	Partition lake.Partition
	Reads     heatMap
	Tags      []store.Tag
	Why       result[operate.Explanation]
	Overrides overridesView
}

func (d *dashboard) partition(p *page) (any, error) {
	partition, err := p.target()
	if err != nil {
		return nil, err
	}
	p.Title = partition.String()
	f, err := d.fortnight(p)
	tags, tagsErr := d.Store.PartitionTags(p.Context(), []lake.Partition{partition})
	overrides, overridesErr := d.Store.Overrides(p.Context())
	if err := cmp.Or(err, tagsErr, overridesErr); err != nil {
		return nil, err
	}
	name, byCluster := unique.Make(partition.Name), map[string]daily{}
	f.each(p.Cluster, partition.Table, func(day int, cluster string, c partitionCount) {
		if c.name == name {
			reads := byCluster[cluster]
			reads[day] = c.reads
			byCluster[cluster] = reads
		}
	})
	var rows []heatRow
	for _, cluster := range slices.Sorted(maps.Keys(byCluster)) {
		rows = append(rows, heatRow{Name: cluster, reads: byCluster[cluster]})
	}
	// A why takes as long as a plan, so one is made at a time, for whoever asks next.
	request := operate.WhyRequest{Target: partition.Target()}
	request.Cluster = p.Cluster
	why := d.whys.get(p.Context(), [3]any{partition, p.Cluster, d.edits.Load()}, func(ctx context.Context) (operate.Explanation, error) {
		return d.operator.Why(ctx, request)
	})
	return partitionView{
		Partition: partition, Reads: f.draw("Cluster", "", rows, pager{}), Why: await(p, why), Overrides: d.overridesOf(p, overrides, partition),
		Tags: slices.DeleteFunc(tags, func(tag store.Tag) bool { return tag.State == store.ToRemove || !p.covers(tag.Cluster) }),
	}, nil
}

// overridesView is a list of pins and bans, with the form for a target if there is one.
type overridesView struct {
	Page   *page
	Target lake.Partition
	Rows   []lake.Override
	Pager  pager
	// Locked says why nothing can be changed from here, or is empty.
	Locked string
}

// IsTable reports whether the target is a whole table.
func (v overridesView) IsTable() bool { return v.Target.Name == lake.UnknownPartitions }

// Pill marks a pin or a ban.
func (overridesView) Pill(o lake.Override) pill { return overridePill(o) }

func overridePill(o lake.Override) pill {
	if o.Ban {
		return pill{"bad", "banned"}
	}
	return pill{"good", "pinned"}
}

// inForce returns the pins and bans that cover a target, with the one that decides first.
func inForce(p *page, overrides []lake.Override, target lake.Partition) (about []lake.Override) {
	for _, o := range slices.Backward(overrides) {
		if o.Target.Covers(target) && p.covers(o.Cluster) && o.Expires.After(p.Now) {
			about = append(about, o)
		}
	}
	return about
}

func (d *dashboard) overridesOf(p *page, overrides []lake.Override, target lake.Partition) overridesView {
	v := overridesView{Page: p, Target: target, Rows: inForce(p, overrides, target)}
	if d.Catalog == nil {
		v.Locked = "This process has no catalog. Pin and ban on the dashboard of the tagger or the invalidator."
	} else if !p.MayWrite {
		v.Locked = "Changes need the admin token."
	}
	return v
}

func (d *dashboard) pins(p *page) (any, error) {
	overrides, err := d.Store.Overrides(p.Context())
	matches := matcher(p.Param("q"))
	overrides = slices.DeleteFunc(overrides, func(o lake.Override) bool {
		return !p.covers(o.Cluster) || !o.Expires.After(p.Now) || !matches(o.Target.Target())
	})
	slices.Reverse(overrides)
	v := d.overridesOf(p, nil, lake.Partition{})
	v.Rows, v.Pager = paginate(p, overrides)
	return v, err
}

// override pins, bans or clears a target for the cluster in "for", and leads to its page.
func (d *dashboard) override(ctx context.Context, p *page) (string, error) {
	target, err := p.target()
	if err != nil {
		return "", err
	}
	request := operate.OverrideRequest{Kind: p.Param("action")}
	request.Cluster, request.Target, request.By, request.Limit = p.Param("for"), target.Target(), admin.Caller(ctx), 1
	if text := p.Param("ttl"); text != "" {
		ttl, err := time.ParseDuration(text)
		if err != nil || ttl < time.Second {
			return "", operate.Errorf(operate.Invalid, "ttl: want a duration such as 24h")
		}
		request.TTLSeconds = int64(ttl.Seconds())
	}
	if request.Kind == "clear" {
		_, err = d.operator.Clear(ctx, request.ClearRequest)
	} else {
		_, err = d.operator.Override(ctx, request)
	}
	return p.PartitionLink(target) + "&done=" + request.Kind, err
}
