package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/forecast"
	"github.com/thermocline/thermocline/internal/lake"
)

const (
	// minForecast is the fewest expected reads a day for which a load, itself a whole read, is made.
	minForecast = 0.2
	// minWholeAccesses keeps scans that only touch a table from heating it, even with no threshold.
	minWholeAccesses = 0.5
)

// standing is how a candidate enters the choice.
type standing int

const (
	// pinned ones are tagged whatever they cost.
	pinned standing = iota
	// frozen ones keep their tag because nothing can be learnt of them.
	frozen
	// wanted ones compete for the room.
	wanted
	// cooled ones keep an unexpired tag while nothing else needs the room.
	cooled
	unwanted
)

// candidate is a partition that may get a step.
type candidate struct {
	partition lake.Partition
	standing  standing
	// held is zero if there is no tag.
	held      Held
	explained bool
	isGone    bool
	// bytes is an estimate until described is set.
	bytes     int64
	described bool
	heldShare float64
	asRead    bool

	score, forecast float64
	// deserved is the expiry that a new tag would get.
	deserved time.Time
	// reason is a function since most candidates get no step.
	reason func() string
}

// assessment is one cluster's view of one table.
type assessment struct {
	*tableView
	cluster *clusterState
	request *Request
	// tagged and overrides are those of this table.
	tagged    map[string]Held
	overrides []lake.Override

	hotColumns []string
	heldShare  float64
	candidates []candidate
	missing    []lake.Partition
}

func newAssessment(view *tableView, cluster *clusterState, request *Request, tagged []Key) *assessment {
	a := &assessment{tableView: view, cluster: cluster, request: request, tagged: map[string]Held{}, heldShare: 1}
	for _, key := range tagged {
		if key.Cluster == cluster.name {
			a.tagged[key.Partition.Name] = request.Tags[key]
		}
	}
	for _, override := range request.Overrides {
		if override.Target.Table == view.name {
			a.overrides = append(a.overrides, override)
		}
	}
	return a
}

// matters spares the catalog the tables in which nothing could be tagged or untagged.
func (a *assessment) matters() bool {
	settings, span := a.cluster.settings, Window
	if settings.Budget != NoBudget {
		span = Lookback
	}
	accesses := 0.0
	a.history.logs[a.cluster.source].each(a.request.Now, span, func(r record, _ []int32) { accesses += float64(r.accesses) })
	return accesses > 0 && accesses*max(settings.RemoteWeight, 1)/windowDays >= settings.MinHeat ||
		len(a.tagged) > 0 || len(a.overrides) > 0 || a.request.Explain.Table == a.name ||
		slices.ContainsFunc(settings.Always, func(pattern Pattern) bool { return pattern.Touches(a.name) })
}

func fixed(reason string) func() string { return func() string { return reason } }

func (a *assessment) judge(partition lake.Partition) Verdict {
	return a.cluster.settings.Judge(Key{a.cluster.name, partition}, a.overrides, a.request.Now)
}

// keepAll is for a table that cannot be described. Only a ban acts on it.
func (a *assessment) keepAll() {
	for name, held := range a.tagged {
		c := candidate{
			partition: a.name.Partition(name), standing: frozen, held: held,
			bytes: lake.UnknownBytes, described: true, reason: fixed(ErrUnreadable.Error()),
		}
		if verdict := a.judge(c.partition); verdict.Banned {
			c.standing, c.reason = unwanted, fixed(verdict.Reason)
		}
		a.candidates = append(a.candidates, c)
	}
}

func (a *assessment) run(catalog Catalog) {
	now, settings := a.request.Now, a.cluster.settings
	if a.hotColumns = a.history.hotColumns(a.cluster.name, now); a.hotColumns != nil && a.sample != "" {
		a.heldShare = catalog.HeldShare(a.cluster.name, a.name, a.sample, a.hotColumns)
	}
	weeks, whole := a.weeks()
	var expected, today demand
	if settings.Budget != NoBudget || a.request.Explain.Table == a.name {
		expected = a.demand(a.cluster.now)
	}
	if settings.Budget != NoBudget && len(a.tagged) > 0 && !a.cluster.dayStart.at.Equal(now) {
		today = a.demand(a.cluster.dayStart)
	}
	for id, name := range a.names {
		c := candidate{partition: a.name.Partition(name), held: a.tagged[name], heldShare: a.heldShare, asRead: a.asRead}
		if !a.exists[id] {
			if int32(id) != a.whole && weeks[id].accesses() > 0 && weeks[id].heat() >= settings.MinHeat {
				a.missing = append(a.missing, c.partition)
			}
			continue
		}
		facts, described := a.facts[int32(id)]
		c.explained = a.request.Explain.Covers(c.partition)
		if c.bytes, c.described = int64(a.bytesOf(int32(id))*a.heldShare), described; described && facts.Bytes < 0 && a.meanBytes == 0 {
			c.bytes = lake.UnknownBytes
		}
		reads, weight := weeks[id].plus(whole), settings.weight(cmp.Or(facts.Location, a.sample))
		var (
			outlook forecast.Forecast
			served  float64
		)
		if expected.named != nil {
			outlook, served = expected.of(int32(id))
		}
		// The next 24 hours hold ever less of a day's reads, which still come at the full rate until it ends.
		if today.named != nil && !c.held.Expires.IsZero() {
			if forToday, servedToday := today.of(int32(id)); servedToday > served {
				outlook, served = forToday, servedToday
			}
		}
		c.forecast = outlook.Reads
		verdict := a.judge(c.partition)
		if !verdict.Pinned && c.held.Expires.IsZero() && !c.explained && reads.lastRead == 0 && outlook.Reads < minForecast {
			continue
		}
		if settings.Budget == NoBudget {
			a.byHeat(&c, reads, weight)
		} else {
			a.byForecast(&c, reads.heat(), outlook, served, weight)
		}
		switch {
		case verdict.Pinned:
			c.standing, c.deserved, c.reason = pinned, verdict.Expires, fixed(verdict.Reason)
		case verdict.Banned:
			c.standing, c.reason = unwanted, fixed(verdict.Reason)
		case c.standing == unwanted && !c.held.Pinned && c.held.Expires.After(now):
			c.standing = cooled
		}
		if c.standing != unwanted || c.explained || !c.held.Expires.IsZero() {
			a.candidates = append(a.candidates, c)
		}
	}
	for name, held := range a.tagged {
		if _, exists := a.ids[name]; !exists {
			a.candidates = append(a.candidates, candidate{partition: a.name.Partition(name), held: held}.gone())
		}
	}
}

func (c candidate) gone() candidate {
	c.standing, c.bytes, c.described, c.reason = unwanted, lake.UnknownBytes, true, fixed("no longer in the catalog")
	c.isGone = true
	return c
}

// weeks returns each partition's named reads, and the scans that count for all of them.
func (a *assessment) weeks() (named []week, whole week) {
	now := a.request.Now
	named = make([]week, len(a.names))
	a.history.logs[a.cluster.source].each(now, Window, func(r record, partitions []int32) {
		if partitions[0] == a.whole {
			// Half a table's bytes is a scan of all its rows, in some of the columns.
			whole.add(now, r, min(2*a.wholeShare(r), 1))
			return
		}
		for _, id := range partitions {
			named[id].add(now, r, float64(r.accesses))
		}
	})
	if whole.accesses() < minWholeAccesses {
		whole = week{}
	}
	return named, whole
}

func remark(weight float64) string {
	if weight == 1 {
		return ""
	}
	return fmt.Sprintf("; remote, so weighted by %g", weight)
}

// byHeat is the plain rule: the seven-day mean against a threshold.
func (a *assessment) byHeat(c *candidate, reads week, weight float64) {
	minHeat, heat := a.cluster.settings.MinHeat, reads.heat()*weight
	switch c.score, c.standing = heat, unwanted; {
	case heat == 0:
		c.reason = fixed("not read in 7 days")
	case heat < minHeat:
		c.reason = func() string { return fmt.Sprintf("heat %.2f is below %g%s", heat, minHeat, remark(weight)) }
	default:
		c.standing, c.deserved = wanted, reads.expiry(a.request.Now, minHeat/weight)
		accesses, days := int(reads.accesses()+0.5), reads.activeDays()
		c.reason = func() string {
			return fmt.Sprintf("heat %.2f reaches %g: %s on %s%s", heat, minHeat, count(accesses, "read"), count(days, "day"), remark(weight))
		}
	}
}

// byForecast scores a partition by the bytes that it would serve for each byte held.
func (a *assessment) byForecast(c *candidate, heat float64, outlook forecast.Forecast, served, weight float64) {
	minHeat := a.cluster.settings.MinHeat
	switch c.score, c.standing = served*weight, unwanted; {
	case a.cluster.silent:
		c.score, c.reason = 0, fixed("no reads were reported in 7 days")
	case outlook.Reads < minForecast:
		c.reason = fixed("hardly a read is expected")
	case max(heat, outlook.Reads)*weight < minHeat:
		c.reason = func() string {
			return fmt.Sprintf("heat %.2f and forecast %.1f are below %g", heat, outlook.Reads, minHeat)
		}
	default:
		// A tag lasts as long as its cause is likely to.
		lifetime := map[forecast.Cause]time.Duration{forecast.Itself: Window, forecast.Age: 3 * day}[outlook.Cause]
		c.standing, c.deserved = wanted, a.request.Now.Add(max(lifetime, 2*day)).Truncate(time.Second).UTC()
		c.reason = func() string { return inWords(outlook) + remark(weight) }
	}
}

func inWords(outlook forecast.Forecast) string {
	cause := map[forecast.Cause]string{
		forecast.Itself:  "it is read day after day",
		forecast.Age:     fmt.Sprintf("this table's partitions are read at age %d", outlook.Age),
		forecast.Weekday: "such reads come on this weekday",
		forecast.Surge:   "such reads began in the last day",
	}[outlook.Cause]
	return fmt.Sprintf("%.1f reads expected in a day: %s", outlook.Reads, cause)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
