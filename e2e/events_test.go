//go:build e2e

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/metastore/hivetest"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

func TestAKilledWriterThatUndidAMoveIsRepairedAfter(t *testing.T) {
	address := lab.Setting(t, "METASTORE")
	engine, relay := hivetest.NewWriter(t, address), hivetest.NewRelay(t, address)
	d := deploy(t, "THERMOCLINE_CLUSTER=bi", "THERMOCLINE_CATALOG="+relay.Address, "THERMOCLINE_STORE="+storetest.MySQL(t, lab.Setting(t, "STORE")))
	partition := engine.Create("orders", "dt").Partition("dt=1")
	engine.Add(partition.Table, partition.Name)
	old := engine.Read(partition).Location

	t.Log("A pin's write is on its way when the command is killed, and an engine moves the partition")
	hold, pin := relay.Hold(), d.command("tag", "pin", partition.String())
	require.NoError(t, pin.Start())
	t.Cleanup(func() { _ = pin.Process.Kill() })
	await.That(t, func(c *assert.CollectT) {
		select {
		case <-hold.Caught:
		default:
			c.Errorf("nothing has been written")
		}
	})
	require.NoError(t, pin.Process.Kill())
	require.Error(t, pin.Wait())
	engine.Alter(partition, func(e *hivetest.Entry) { e.Location += "-compacted"; hivetest.Append(7)(e) })
	hold.Release(false)
	require.Equal(t, old, engine.Read(partition).Location, "the write undid the move")

	t.Log("Two invalidators start, and one of them puts the move back")
	const repairs = `invalidator_undone_changes_total{result="repaired"}`
	first, second := d.serve("invalidator"), d.serve("invalidator")
	await.That(t, func(c *assert.CollectT) { assert.Equal(c, 1.0, first.metric(c, repairs)+second.metric(c, repairs)) })
	entry := engine.Read(partition)
	assert.Equal(t, old+"-compacted", entry.Location)
	assert.Subset(t, entry.Parameters, hivetest.Statistics(7))
	assert.Equal(t, "bi", entry.Parameters[lake.TagParameter])
	assert.Positive(t, first.metric(t, `invalidator_lag_seconds{source="catalog"}`))

	explanation, err := d.command("why", partition.String()).Output()
	require.NoError(t, err)
	t.Logf("%s", explanation)
	assert.Regexp(t, `repair: our write \(event \d+\) raced with another, and set location from \S+-compacted back to`, string(explanation))
}
