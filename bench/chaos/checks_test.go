//go:build e2e && linux

package chaos

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
)

// row is what the commands print.
type row struct {
	Table, Partition, Action string
	Accesses                 int
}

func (r row) name() string { return r.Table + "/" + r.Partition }

// converge gives the daemons time to pass a check, which returns what is amiss.
func (r *run) converge(name string, since time.Time, check func() []string) {
	findings := check()
	for ; len(findings) > 0 && time.Since(since) < waitLimit; findings = check() {
		time.Sleep(time.Second)
	}
	if len(findings) > 0 {
		r.violate("%s: %s", name, strings.Join(findings, "; "))
	} else {
		say("%s: holds, %.0f s after the last query", name, time.Since(since).Seconds())
	}
}

func differences[V comparable](what string, want, got map[string]V) (findings []string) {
	both := maps.Clone(want)
	maps.Copy(both, got)
	for _, key := range slices.Sorted(maps.Keys(both)) {
		if want[key] != got[key] {
			findings = append(findings, fmt.Sprintf("%s of %s: want %v, got %v", what, key, want[key], got[key]))
		}
	}
	return findings
}

// checkHeat first wants the topic read to its end, or a count could be right on its way to being wrong.
func (r *run) checkHeat() []string {
	if unread, err := r.unreadEvents(); unread > 0 || err != nil {
		return []string{fmt.Sprintf("%d events are unread (%v)", unread, err)}
	}
	var rows []row
	if err := r.operate(&rows, "heat"); err != nil {
		return []string{err.Error()}
	}
	accesses := map[string]int{}
	for _, row := range rows {
		accesses[row.name()] += row.Accesses
	}
	return differences("accesses", r.events.heat(), accesses)
}

// checkTags holds the store to a fresh plan, and the metastore's parameters to both.
func (r *run) checkTags() (findings []string) {
	var steps []row
	if err := r.operate(&steps, "tag", "plan"); err != nil {
		return []string{err.Error()}
	}
	tags, err := r.db.Tags(r.b.Context(), "")
	if err != nil {
		return []string{err.Error()}
	}
	planned, stored, published, expiries := map[string]string{}, map[string]string{}, map[string]string{}, map[string]string{}
	for _, step := range steps {
		if step.Action != "untag" {
			planned[step.name()] = r.name
		}
	}
	if len(planned) == 0 {
		findings = append(findings, "the plan is empty")
	}
	for _, tag := range tags {
		name := tag.Partition.Table.Name + "/" + tag.Partition.Name
		if stored[name], expiries[name] = tag.Cluster, r.name+"=never"; !tag.Expires.Equal(lake.Never) {
			expiries[name] = r.name + "=" + tag.Expires.UTC().Format(time.RFC3339)
		}
		if tag.State != store.Settled {
			findings = append(findings, "the tag of "+name+" is unsettled")
		}
	}
	ttls := map[string]string{}
	for _, p := range r.allPartitions() {
		parameters := r.hive.Read(p.Partition).Parameters
		published[p.String()], ttls[p.String()] = parameters["cache_tag"], parameters["cache_ttl"]
	}
	return slices.Concat(findings, differences("stored tag", planned, stored), differences("cache_tag", planned, published), differences("cache_ttl", expiries, ttls))
}

// checkJobs wants nothing left for the caches to do.
func (r *run) checkJobs() []string {
	if waiting, _, err := r.db.CountJobs(r.b.Context()); waiting > 0 || err != nil {
		return []string{fmt.Sprintf("%d jobs are waiting (%v)", waiting, err)}
	}
	return nil
}

func (r *run) checkFiles() []string {
	want := maps.Clone(r.otherFiles)
	for _, p := range r.allPartitions() {
		maps.Copy(want, p.files)
	}
	return differences("ETag", want, r.list(r.name+"/"))
}

func (r *run) checkEntries() []string {
	want, got := map[string]string{}, map[string]string{}
	for name, entry := range r.tables {
		want[name], got[name] = withoutTags(entry), withoutTags(r.hive.Read(lake.NewTable(r.name, name).Partition(lake.Unpartitioned)))
	}
	for _, p := range r.allPartitions() {
		want[p.String()], got[p.String()] = withoutTags(p.entry), withoutTags(r.hive.Read(p.Partition))
	}
	return differences("entry", want, got)
}

// checkCoverage keeps a run from passing in which the cache had no part.
func (r *run) checkCoverage() {
	hits, gets := r.nodeMetric("cache_gets_total", `result="hit"`), r.nodeMetric("cache_gets_total")
	rewritten := r.metaproxy.metric("metaproxy_locations_total", `outcome="rewritten"`)
	say("the last processes answered %.0f GETs, %.0f of them hits, rewrote %.0f locations, and found %.0f undone changes",
		gets, hits, rewritten, r.invalidator.metric("invalidator_undone_changes_total"))
	if hits < gets/10 || hits == 0 || rewritten == 0 {
		r.violate("too little was read from the cache")
	}
	rows := []string{"operation\tdone\tfailed"}
	for _, operation := range slices.Sorted(maps.Keys(r.done)) {
		rows = append(rows, fmt.Sprintf("%s\t%d\t%d", operation, r.done[operation], r.failed[operation]))
	}
	table(rows)
}
