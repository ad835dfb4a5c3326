package cachenode_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/hudi/huditest"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

func TestOnlyTheLiveFilesOfAHudiTableAreHeld(t *testing.T) {
	inEachShape(t, func(t *testing.T, size int) {
		s, c := newSpy(t), newController()
		tagged := s.Root().Join("trips/dt=1")
		c.hot = nodeapi.HotSet{Version: "1", Locations: []nodeapi.HotLocation{{Location: tagged, Hudi: s.Root().Join("trips")}}}
		nodes := startNodes(t, size, func() nodeConfig { return admitTagged(t, s, c) })
		// Each file's size is a power of two, so the sum tells which are held.
		expect := func(bytes int) {
			t.Helper()
			for _, n := range nodes {
				require.NoError(t, n.admin.Refresh(t.Context(), tagged))
			}
			loadAll(t, nodes, tagged)
			eventually(t, func() bool { return sumOf(nodes, "used_bytes") == bytes })
		}
		table := huditest.New(t, s.Storage, "trips", 9)
		first := table.Begin("commit")
		dead := first.Base("dt=1", "a", make([]byte, 1))
		first.Base("dt=1", "b", make([]byte, 2))
		first.Base("dt=10", "c", make([]byte, 4))
		first.Complete()
		second := table.Begin("deltacommit")
		second.Base("dt=1", "a", make([]byte, 8))
		log := second.Log("dt=1", "b", make([]byte, 16))
		expect(1 + 2)

		second.Complete()
		expect(2 + 8 + 16)
		nodes[0].expect(log, make([]byte, 16), "hit")

		nodes[0].expect(dead, make([]byte, 1), "miss") // as for a query of the past
		table.Clean(dead)
		expect(2 + 8 + 16)

		cluster := table.Begin("replacecommit")
		cluster.Replace("dt=1", "a")
		cluster.Replace("dt=1", "b")
		cluster.Base("dt=1", "d", make([]byte, 32))
		cluster.Complete()
		expect(32)
		cluster.RollBack()
		expect(2 + 8 + 16)

		for _, n := range nodes {
			require.NoError(t, n.admin.Evict(t.Context(), tagged))
		}
		loadAll(t, nodes, s.Root())
		assert.Equal(t, 2+8+16, sumOf(nodes, "used_bytes"), "a load from above")
	})
}

func TestAnUntaggedHudiTableIsLoadedByItsTimeline(t *testing.T) {
	s := newSpy(t)
	n := start(t, admitAll(t, s))
	table := huditest.New(t, s.Storage, "db/trips", 6)
	var live string
	for _, size := range []int{1, 2} {
		write := table.Begin("commit")
		live = write.Base("dt=1", "a", make([]byte, size))
		write.Complete()
	}
	for _, key := range []string{"", "db", "db/trips", "db/trips/dt=1", live} {
		var last nodeapi.Progress
		require.NoError(t, n.admin.LoadAll(t.Context(), s.Root().Join(key), func(progress nodeapi.Progress) { last = progress }))
		assert.Equal(t, nodeapi.Loaded{Files: 1, Bytes: 2}, last.Loaded, key)
	}

	damaged := "db/trips/.hoodie/20260102000000000.replacecommit"
	s.Put(damaged, []byte(`{"partitionToRep`))
	_, err := n.admin.Load(t.Context(), s.Root())
	assert.ErrorContains(t, err, damaged)
}
