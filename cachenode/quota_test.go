package cachenode_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/hudi/huditest"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin"
)

// asRead has the table "ice" cached as it is read, beside the plain table "hive".
func (c *controller) asRead(s *spy, quotas ...nodeapi.Quota) *controller {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hot = nodeapi.HotSet{Version: fmt.Sprint(quotas), Quotas: quotas, Locations: []nodeapi.HotLocation{
		{Location: s.Root().Join("hive")}, {Location: s.Root().Join("ice"), AsRead: true, Quota: len(quotas)},
	}}
	return c
}

// scanIce reads a table of 40 files of half a page, and returns the bytes that the nodes then hold.
func scanIce(s *spy, nodes ...*node) int {
	content := randomBytes(1, page/2)
	for i := range 40 {
		key := fmt.Sprint("ice/data/", i)
		if _, err := s.Storage.Stat(nodes[0].t.Context(), key); err != nil {
			s.Put(key, content)
		}
		requireBytes(nodes[0].t, content, nodes[i%len(nodes)].get(key))
	}
	return sumOf(nodes, "used_bytes")
}

func TestATableThatIsCachedAsReadStaysWithinItsQuota(t *testing.T) {
	inEachShape(t, func(t *testing.T, size int) {
		s := newSpy(t)
		c := newController().asRead(s, nodeapi.Quota{Bytes: 9 * page / 2})
		nodes := startNodes(t, size, func() nodeConfig { return admitTagged(t, s, c) })
		s.Put("hive/f", make([]byte, page))
		loadAll(t, nodes, s.Root().Join("hive"))
		scanIce(s, nodes...)
		eventually(t, func() bool { return sumOf(nodes, "used_bytes") <= page+9*page/2 }) // a new ring's shares take a second
		assert.InDelta(t, 4*page, scanIce(s, nodes...)-page, page/2)
		nodes[0].expect("hive/f", make([]byte, page), "hit")

		c.asRead(s, nodeapi.Quota{Bytes: 20 * page, Whole: true})
		loadAll(t, nodes, s.Root().Join("hive"))
		assert.Equal(t, 21*page, scanIce(s, nodes...), "however unevenly it is placed")
	})
}

func TestAQuotaOutlivesARestartWithoutTheInvalidator(t *testing.T) {
	s := newSpy(t)
	c := newController().asRead(s)
	config := admitTagged(t, s, c)
	n := start(t, config)
	loadAll(t, []*node{n}, s.Root().Join("ice"))
	assert.Equal(t, 19*page, scanIce(s, n), "15% of the disk, for want of a quota")

	c.asRead(s, nodeapi.Quota{Bytes: 2 * page})
	loadAll(t, []*node{n}, s.Root().Join("ice"))
	assert.Equal(t, 2*page, n.metric("used_bytes"))
	n.stop()
	c.setDown(true)
	assert.Equal(t, 2*page, scanIce(s, start(t, config)))
}

func TestATaggedTableWithSnapshotsIsNeverListed(t *testing.T) {
	s := newSpy(t)
	n := start(t, admitTagged(t, s, newController().asRead(s)))
	for i := range 2*origin.MaxPageEntries + 1 {
		s.Put(fmt.Sprint("ice/data/", i/100, "/", i), nil) // a page of a walk ends only between folders
	}
	s.PutKeys("hive/f", "ice/data/live")
	for _, key := range []string{"ice", "ice/data", "ice/data/live"} {
		loadAll(t, []*node{n}, s.Root().Join(key))
		assert.ErrorContains(t, n.admin.LoadAll(t.Context(), s.Root().Join(key), func(nodeapi.Progress) {}), "cached as it is read")
	}
	n.expect("ice/data/live", []byte("ice/data/live"), "miss")
	s.Put("ice/data/live", []byte("new"))
	require.NoError(t, n.admin.Refresh(t.Context(), s.Root()))
	n.expect("ice/data/live", []byte("new"), "miss")
	assert.Zero(t, s.lists.Load())

	loaded, err := n.admin.Load(t.Context(), s.Root())
	require.NoError(t, err)
	assert.EqualValues(t, 1, loaded.Files)
	assert.EqualValues(t, 2, s.lists.Load(), "a load from above leaps over the table")
}

func TestAnUntaggedTableIsKnownByItsLog(t *testing.T) {
	s := newSpy(t)
	n := start(t, admitAll(t, s))
	s.PutKeys("db/ice/data/dead", "db/ice/metadata/00001-a.metadata.json", "db/delta/_delta_log/0.json", "db/delta/P=1/dead",
		"db/hudi/2026/dead", "db/plain/data/f", "db/plain/metadata/f")
	huditest.New(t, s.Storage, "db/hudi", 5)
	_, err := n.admin.Load(t.Context(), s.Root().Join("db/hudi/2026"))
	assert.ErrorContains(t, err, "table version 5 is not supported")
	for _, key := range []string{"db/ice", "db/ice/data", "db/delta"} {
		assert.ErrorContains(t, n.admin.LoadAll(t.Context(), s.Root().Join(key), func(nodeapi.Progress) {}), "cached as it is read")
	}
	loaded, err := n.admin.Load(t.Context(), s.Root())
	require.NoError(t, err)
	assert.Equal(t, nodeapi.Loaded{Files: 2, Bytes: int64(len("db/plain/data/f" + "db/plain/metadata/f"))}, loaded)
}
