package dashboard

import (
	"github.com/thermocline/thermocline/services/internal/operate"
)

// processView is what a process knows of itself, without a store.
type processView struct {
	periodChoice
	Readings readings
	Traffic  traffic
	Facts    []fact
	Ring     nodesView
}

type fact struct{ Label, Text string }

// ownFacts are shown where the process has that metric.
var ownFacts = []struct{ label, metric string }{
	{"Locations loaded", "cache_loads_total"},
	{"Evict calls", "cache_evict_calls_total"},
	{"Pages dropped for room", "cache_page_evictions_total"},
	{"Pages that failed their checksum", "cache_page_corruptions_total"},
	{"Requests denied", "cache_denied_total"},
	{"Failovers to a peer or the origin", "cache_ring_failovers_total"},
	{"Metastore connections open", "metaproxy_connections"},
	{"Locations rewritten", "metaproxy_locations_total/rewritten"},
	{"Mounts that answer", "metaproxy_mounts_up"},
	{"Queries through the gateway", "gateway_queries_total"},
}

func (d *dashboard) process(p *page) (any, error) {
	p.Title, p.refresh = "This process", regularly
	v := processView{periodChoice: choosePeriod(p, periods[:2], "1h"), Readings: d.own.sample()}
	for _, f := range ownFacts {
		if v.Readings.has(f.metric) {
			v.Facts = append(v.Facts, fact{f.label, count(v.Readings.Of(f.metric))})
		}
	}
	if d.Store == nil {
		p.Notices = append(p.Notices, v.Readings.switches()...)
	}
	if !v.Readings.IsNode() {
		return v, nil
	}
	p.Title, v.Traffic = "This node", newTraffic(v.Period, p.Now, d.own.overTime(v.Period, p.Now))
	if d.Store == nil {
		nodes := d.allNodes(p)
		if nodes.Err != nil && operate.AsError(nodes.Err).Code != operate.NotServed {
			p.Notices = append(p.Notices, notice{Tone: "warn", Title: "The ring's state is not known.", Text: nodes.Err.Error()})
		}
		v.Ring = newNodesView(p, nodes)
	}
	return v, nil
}
