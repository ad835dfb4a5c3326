//go:build e2e

package react_test

import (
	"maps"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore"
	"github.com/thermocline/thermocline/internal/metastore/hivetest"
	"github.com/thermocline/thermocline/internal/metastore/wire"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
	"github.com/thermocline/thermocline/invalidator/internal/react"
)

// race holds the alter that a step of ours sends, while the other writer acts.
func (r *rig) race(ours func() error, answer bool, theirs func()) {
	r.Helper()
	hold, done := r.relay.Hold(), make(chan error, 1)
	go func() { done <- ours() }()
	select {
	case <-hold.Caught:
	case err := <-done:
		require.FailNow(r, "nothing was written", err)
	}
	theirs()
	hold.Release(answer)
	err := <-done
	require.Equal(r, answer, err == nil, err)
}

func (r *rig) publish() error { return r.publisher.Finish(r.Context()) }

// state is what a repair must get right.
func (r *rig) state(partition lake.Partition) map[string]any {
	entry := r.other.Read(partition)
	delete(entry.Parameters, lake.TagParameter)
	delete(entry.Parameters, lake.TTLParameter)
	return map[string]any{"location": entry.Location, "parameters": entry.Parameters, "input": wire.Get[string](entry.Storage, 3), "columns": wire.Items[wire.Struct](entry.Storage, 1)}
}

func TestARacingChangeIsRepairedUnlessThatCouldLoseAnother(t *testing.T) {
	type edit = func(*hivetest.Entry)
	move := func(suffix string) edit { return func(e *hivetest.Entry) { e.Location += suffix } }
	moveBack := func(e *hivetest.Entry) { e.Location = e.Location[:len(e.Location)-1] }
	set := func(key, value string) edit { return func(e *hivetest.Entry) { e.Parameters[key] = value } }
	rewrite := func(e *hivetest.Entry) {
		e.Storage = e.Storage.With(3, "OtherInputFormat").With(1, wire.ListOf(append(wire.Items[wire.Struct](e.Storage, 1), fields(1, "more", 2, "int"))...))
		e.Parameters["added"] = "by them"
		delete(e.Parameters, "numRows")
	}
	onEachHive(t, func(t *testing.T, address string, _ int) {
		r := newRig(t, address)
		table := r.other.Create("t", "p")
		for _, c := range []struct {
			name     string
			flat     bool
			untag    bool
			noAnswer bool
			racing   edit
			since    []edit
			// left is why the racing change stays undone.
			left string
		}{
			{name: "statistics", racing: hivetest.Append(2)},
			{name: "location", racing: move("2")},
			{name: "storage", racing: rewrite},
			{name: "flat_statistics", flat: true, racing: hivetest.Append(2)},
			{name: "flat_storage", flat: true, racing: func(e *hivetest.Entry) { move("2")(e); rewrite(e) }},
			{name: "untag", untag: true, racing: move("2")},
			{name: "answer_lost", noAnswer: true, racing: move("2")},
			{name: "comment_since", racing: move("2"), since: []edit{set("comment", "later")}},
			{name: "done_again_since", racing: hivetest.Append(2), since: []edit{hivetest.Append(2)}},
			{name: "statistics_since", racing: hivetest.Append(2), since: []edit{hivetest.Append(5)}, left: "its parameter numFiles has been changed since"},
			{name: "written_at_old_place", racing: move("2"), since: []edit{hivetest.Append(5)}, left: "its parameter numFiles has been changed since"},
			{name: "moved_and_back", racing: move("2"), since: []edit{move("3"), moveBack}, left: "its location has been changed since"},
		} {
			partition := table.Partition("p=" + c.name)
			if c.flat {
				partition = r.other.Create(c.name).Partition(lake.Unpartitioned)
			} else {
				r.other.Add(table, partition.Name)
			}
			if r.intend(store.ToLoad, partition); c.untag {
				r.settle()
				r.intend(store.ToRemove, partition)
			}
			result := map[bool]string{true: "repaired", false: "superseded"}[c.left == ""]
			before, counted := r.state(partition), r.count("undone_changes_total", result)
			var want map[string]any
			r.race(r.publish, !c.noAnswer, func() {
				r.other.Alter(partition, c.racing)
				want = r.state(partition)
			})
			require.Equal(t, before, r.state(partition), "%s: our write undid theirs", c.name)
			for _, later := range c.since {
				r.other.Alter(partition, later)
			}
			if c.left != "" {
				want = r.state(partition)
			} else if c.name == "comment_since" {
				maps.Copy(want["parameters"].(map[string]string), map[string]string{"comment": "later"})
			}
			r.settle()
			assert.Equal(t, want, r.state(partition), c.name)
			assert.Equal(t, !c.untag, r.other.Read(partition).Parameters[lake.TagParameter] == "bi", c.name)
			assert.Equal(t, counted+1, r.count("undone_changes_total", result), c.name)
			assert.Regexp(t, `(?m)repair: our write \(event \d+\) raced with another, and set .* back to .*`+c.left, r.decisions(partition), c.name)
		}
	})
}

func TestARepairThatRacesIsRepaired(t *testing.T) {
	onEachHive(t, func(t *testing.T, address string, _ int) {
		r := newRig(t, address)
		partition := r.other.Create("t", "p").Partition("p=1")
		r.other.Add(partition.Table, partition.Name)
		r.intend(store.ToLoad, partition)
		r.race(r.publish, true, func() { r.other.Alter(partition, func(e *hivetest.Entry) { e.Location += "-moved" }) })
		r.race(func() error { return r.reactor.FollowCatalog(t.Context()) }, true, func() {
			r.other.Alter(partition, func(e *hivetest.Entry) { e.Parameters["comment"] = "during the repair" })
		})
		assert.Contains(t, r.settle(), "load t/p=1-moved")
		entry := r.other.Read(partition)
		assert.Equal(t, "file:"+r.other.Folder(partition)+"-moved", entry.Location)
		assert.Equal(t, "during the repair", entry.Parameters["comment"])
		assert.Equal(t, 2.0, r.count("undone_changes_total", "repaired"))
		r.expect()
	})
}

func TestAnotherWritersChangeIsNeverTakenBack(t *testing.T) {
	onEachHive(t, func(t *testing.T, address string, _ int) {
		r := newRig(t, address)
		partition := r.other.Create("t", "p").Partition("p=1")
		r.other.Add(partition.Table, partition.Name)
		r.intend(store.ToLoad, partition)
		require.NoError(t, r.publish())

		t.Log("Before we see our own event, they move the partition, and then write exactly what we wrote")
		ours := r.other.Read(partition)
		r.other.Alter(partition, func(e *hivetest.Entry) { e.Location += "-moved" })
		r.other.Alter(partition, func(e *hivetest.Entry) { *e = ours })
		r.settle()
		assert.Equal(t, ours.Location, r.other.Read(partition).Location)

		t.Log("They erase the tag and move the partition just before we would have removed the tag")
		r.intend(store.ToRemove, partition)
		r.other.Alter(partition, func(e *hivetest.Entry) { e.Location, e.Parameters = e.Location+"-moved", hivetest.Statistics(1) })
		r.settle()
		assert.Equal(t, ours.Location+"-moved", r.other.Read(partition).Location)
		assert.NotContains(t, r.decisions(partition), "repair")
	})
}

func TestADoubtfulOrOldRaceIsOnlyReported(t *testing.T) {
	r := newRig(t, lab.Setting(t, "METASTORE"))
	table := r.other.Create("t", "p")
	for result, reason := range map[string]string{"unsure": "never confirmed", "superseded": "too late"} {
		partition := table.Partition("p=" + result)
		r.other.Add(table, partition.Name)
		r.intend(store.ToLoad, partition)
		r.settle()
		r.intend(store.ToRemove, partition)
		r.race(r.publish, false, func() { r.other.Alter(partition, func(e *hivetest.Entry) { e.Location += "-moved" }) })
		require.NoError(t, r.reactor.FollowCatalog(t.Context()))

		waiting, err := r.db.RacedWrites(t.Context())
		require.NoError(t, err)
		require.Len(t, waiting, 1, "its sender may yet record an answer")
		waiting[0].At, waiting[0].Acknowledged = time.Now().Add(-time.Hour), result != "unsure"
		storetest.Update(t, r.db, func(tx *store.Tx) error { return tx.PutCatalogWrites(t.Context(), waiting...) })
		r.settle()
		assert.Equal(t, "file:"+r.other.Folder(partition), r.other.Read(partition).Location)
		assert.Equal(t, 1.0, r.count("undone_changes_total", result))
		assert.Regexp(t, `no repair: .*location from \S+-moved .*`+reason, r.decisions(partition))
	}
}

func TestAWriteWhoseEventWasLostClaimsNoOther(t *testing.T) {
	onEachHive(t, func(t *testing.T, address string, _ int) {
		r := newRig(t, address)
		partition := r.other.Create("t", "p").Partition("p=1")
		r.other.Add(partition.Table, partition.Name)
		r.other.Alter(partition, func(e *hivetest.Entry) { e.Parameters[lake.TagParameter] = "bi" })

		t.Log("The last tag is removed before an invalidator first starts, so it never reads that event")
		r.db = storetest.New(t)
		catalog := r.publisher.Catalog.(metastore.Catalog)
		r.reactor, r.publisher.Store = react.New(r.db, catalog, time.Now, prometheus.NewRegistry(), r.publisher.Log), r.db
		r.intend(store.ToRemove, partition)
		require.NoError(t, r.publish())
		r.settle()

		ours := r.other.Read(partition)
		r.other.Alter(partition, func(e *hivetest.Entry) { e.Location += "-on-trial" })
		r.other.Alter(partition, func(e *hivetest.Entry) { *e = ours })
		r.settle()
		assert.Equal(t, ours.Location, r.other.Read(partition).Location)
		assert.NotContains(t, r.decisions(partition), "repair")
	})
}

func TestARacingChangeThatErasesTheTagIsNotTakenForOurRemoval(t *testing.T) {
	onEachHive(t, func(t *testing.T, address string, _ int) {
		r := newRig(t, address)
		partition := r.other.Create("t", "p").Partition("p=1")
		r.other.Add(partition.Table, partition.Name)
		r.intend(store.ToLoad, partition)
		r.settle()
		r.intend(store.ToRemove, partition)
		r.race(r.publish, true, func() {
			r.other.Alter(partition, func(e *hivetest.Entry) {
				e.Storage = e.Storage.With(3, "OtherInputFormat")
				delete(e.Parameters, lake.TagParameter)
				delete(e.Parameters, lake.TTLParameter)
			})
		})
		r.settle()
		assert.Equal(t, "OtherInputFormat", r.state(partition)["input"])
	})
}
