package jobs

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func warmUpScenario(t *testing.T, address string) {
	w := newWorld(t, address, "a")
	var (
		tags []store.Tag
		want []string
	)
	for i := range 2*warmUpStep + 10 {
		name := fmt.Sprint("dt=", i)
		tags = append(tags, store.Tag{
			Partition: lake.NewTable("db", "t").Partition(name), Cluster: "bi", Location: lake.Location(table).Join(name), Preload: true, Priority: float64(i),
		})
		want = append(want, "a load t/"+name)
	}
	tags[0].Cluster, tags[1].Preload, tags[2].State = "adhoc", false, store.ToRemove
	storetest.Update(t, w.db, func(tx *store.Tx) error { return tx.PutTags(t.Context(), tags...) })
	storetest.Update(t, w.db, func(tx *store.Tx) error { return tx.QueueJobs(t.Context(), []store.Job{WarmUp("a")}) })
	var first sync.Once
	w.answerWith(func(context.Context, string) error {
		first.Do(func() {
			assert.Len(t, w.jobs(t, store.JobFilter{}), warmUpStep+1)
			storetest.Update(t, w.db, func(tx *store.Tx) error { return tx.DeleteTag(t.Context(), tags[3]) })
		})
		return nil
	})
	w.run(false)
	calls := w.drained()
	assert.ElementsMatch(t, want[4:], calls)
	assert.Less(t, slices.Index(calls, want[len(want)-1]), loadsPerTurn)
}
