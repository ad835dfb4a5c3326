package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/policy"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/services/internal/operate"
)

type overviewView struct {
	periodChoice
	Traffic traffic
	// Tags is of so many Tables.
	Tags, Tables   int
	NodesUp, Nodes int
	Budgets        []budget
	Stages         []stage
	Attention      []notice
	// Checking is set while what needs attention is not all known.
	Checking bool
}

type periodChoice struct {
	Period  period
	Periods []choice
}

func choosePeriod(p *page, offered []period, byDefault string) periodChoice {
	asked := p.Param("period")
	if !slices.ContainsFunc(offered, func(o period) bool { return o.Name == asked }) {
		asked = byDefault
	}
	var c periodChoice
	for _, o := range offered {
		if c.Periods = append(c.Periods, choice{o.Name, p.With("period", o.Name), o.Name == asked}); o.Name == asked {
			c.Period = o
		}
	}
	return c
}

func (d *dashboard) overview(p *page) (any, error) {
	p.refresh = regularly
	v := overviewView{periodChoice: choosePeriod(p, periods, "24h")}
	steps, err := d.Store.TotalsOverTime(p.Context(), p.Cluster, v.Period.start(p.Now), v.Period.step, v.Period.steps)
	rejected, rejectedErr := d.Store.RejectedEvents(p.Context())
	counts, nodes := d.tagCounts(p), d.allNodes(p)
	stages := await(p, d.stages.get(p.Context(), d.edits.Load(), func(ctx context.Context) (operate.Page[operate.Stage], error) {
		return d.operator.Lag(ctx, operate.Scope{})
	}))
	if err := cmp.Or(err, rejectedErr, counts.Err, nodes.Err, stages.Err); err != nil {
		return nil, err
	}
	v.Traffic, v.Checking = newTraffic(v.Period, p.Now, steps), counts.Pending || nodes.Pending || stages.Pending
	v.countNodes(p, nodes.Value.Items)
	v.listStages(p, stages.Value.Items)
	v.listBudgets(p, counts.Value)
	v.noteRejected(p, rejected)
	return v, nil
}

func (v *overviewView) attend(tone, title, text, link string) {
	v.Attention = append(v.Attention, notice{tone, title, text, link})
}

func (v *overviewView) countNodes(p *page, nodes []operate.Node) {
	var down, unsettled, disks []string
	for _, node := range nodes {
		if !p.covers(node.Cluster) {
			continue
		}
		name := cmp.Or(node.Node, node.Address)
		switch v.Nodes++; node.State {
		case nodeapi.Down:
			down = append(down, name+": "+node.Fault)
		case nodeapi.Unsettled:
			unsettled = append(unsettled, name+" asks the origin on every read, until it hears from its peers.")
		}
		for _, disk := range node.Disks {
			if disk.State != nodeapi.Healthy {
				disks = append(disks, fmt.Sprintf("%s on %s: %s", disk.Path, name, cmp.Or(disk.Fault, disk.State)))
			}
		}
	}
	v.NodesUp = v.Nodes - len(down)
	note := func(tone, noun, state string, examples []string) {
		if len(examples) > 0 {
			v.attend(tone, plural(len(examples), noun)+" "+state, examples[0], p.Link("/ui/nodes", "show", "faulty"))
		}
	}
	note("bad", "node", "down", down)
	note("bad", "disk", "full or failed", disks)
	note("warn", "node", "unsettled", unsettled)
}

type stage struct{ Tone, Name, Lag, Detail string }

// stageWords has each stage's name, what to do if it has never run, and what if it is behind.
var stageWords = map[string]struct{ name, idle, behind string }{
	"events":         {"Query events", "Run thermocline serve lineage, and point the engine's listener at it.", "Check the engine's listener, with thermocline doctor."},
	"kafka":          {"Kafka", "", "Check that lineage runs and reaches the brokers. If it does, run more copies, or check the store's speed."},
	"tagger":         {"Tagging", "Run thermocline serve tagger.", "Start thermocline serve tagger."},
	"catalog":        {"Catalog changes", "Run thermocline serve invalidator.", "Check that an invalidator runs, and reaches the metastore."},
	"writes":         {"Reported writes", "", "Check that an invalidator runs."},
	"reconciliation": {"Reconciliation", "", "The invalidator does it by itself."},
	"jobs":           {"Loads and evictions", "", "See the jobs' errors."},
}

func (v *overviewView) listStages(p *page, stages []operate.Stage) {
	for _, s := range stages {
		words := stageWords[s.Stage]
		row := stage{Tone: tone(s.State), Name: cmp.Or(words.name, s.Stage), Lag: s.State, Detail: s.Detail}
		switch {
		case s.LagSeconds != nil:
			row.Lag = span(time.Duration(*s.LagSeconds) * time.Second)
			if s.Stage == "events" || s.Stage == "reconciliation" {
				row.Lag += " ago"
			}
			if s.Backlog != nil && *s.Backlog > 0 {
				row.Lag = count(*s.Backlog) + " waiting, " + row.Lag
			}
		case s.Backlog != nil && s.State != operate.Idle:
			row.Lag = count(*s.Backlog) + " waiting"
		}
		v.Stages = append(v.Stages, row)
		link := map[string]string{"jobs": p.Link("/ui/jobs")}[s.Stage]
		if s.State == operate.Warning {
			v.attend("warn", row.Name+": "+s.Detail, words.behind, link)
		} else if s.State == operate.Idle && words.idle != "" {
			v.attend("cool", row.Name+": "+s.Detail, words.idle, link)
		}
	}
}

// budget is what a cluster's caches hold, against its budget, or against their size if it has none.
type budget struct {
	Cluster    string
	Mode       policy.Mode
	Used, Room int64
	HasBudget  bool
	Tags       int
}

func (v *overviewView) listBudgets(p *page, counts []store.TagCount) {
	tags, tables := map[string]int{}, map[string]bool{}
	for _, c := range counts {
		if p.covers(c.Cluster) {
			v.Tags, tags[c.Cluster], tables[c.Table.String()] = v.Tags+c.Tags, tags[c.Cluster]+c.Tags, true
		}
	}
	v.Tables = len(tables)
	for _, cluster := range p.Clusters {
		if !p.covers(cluster) {
			continue
		}
		settings, isPlanned := p.applied.Clusters[cluster]
		b := budget{Cluster: cluster, Mode: settings.Mode, Tags: tags[cluster], HasBudget: isPlanned && settings.Budget != policy.NoBudget}
		if b.Used, b.Room = fullestCopy(p.caches, cluster, len(p.Clusters)); b.Room == 0 && b.Tags > 0 {
			v.attend("warn", "No cache serves "+cluster, "Its tags load nothing. Start thermocline serve cache with --invalidator.", "")
		}
		if b.HasBudget {
			b.Room = settings.Budget
		}
		if settings.Mode == policy.Observe {
			v.attend("cool", cluster+" is only observed", "Its plans are not carried out. If they look right, change the tagger's --mode.", p.Link("/ui/plan", "cluster", cluster))
		}
		v.Budgets = append(v.Budgets, b)
	}
}

func fullestCopy(caches []store.Cache, cluster string, clusters int) (used, capacity int64) {
	for _, held := range store.Copies(caches, cluster, clusters) {
		if held.UsedBytes >= used {
			used, capacity = held.UsedBytes, held.CapacityBytes
		}
	}
	return used, capacity
}

func (v *overviewView) noteRejected(p *page, events []store.Rejected) {
	events = slices.DeleteFunc(events, func(e store.Rejected) bool { return p.Now.Sub(e.Time) > day })
	if len(events) > 0 {
		v.attend("warn", plural(len(events), "event")+" rejected in the last day",
			fmt.Sprintf("The latest: %.200s. See thermocline rejected.", events[len(events)-1].Reason), "")
	}
}
