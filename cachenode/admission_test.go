package cachenode_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

func (n *node) load(location lake.Location) nodeapi.Loaded {
	n.t.Helper()
	loaded, err := n.admin.Load(n.t.Context(), location)
	require.NoError(n.t, err)
	return loaded
}

func TestOnlyTaggedLocationsAreLoadedAndStored(t *testing.T) {
	s, c, content := newSpy(t), newController(), randomBytes(1, page+1)
	s.Put("_t/p=1/a", content)
	s.Put("_t/p=1/empty", nil)
	s.PutKeys("_t/p=1/sub/b", "_t/p=1/_SUCCESS", "_t/p=1/.staging/c", "_t/p=10/a")
	n := start(t, admitTagged(t, s, c))
	n.expect("_t/p=1/a", content, "bypass")

	c.tag(s.Root().Join("_t/p=1"))
	assert.Equal(t, nodeapi.Loaded{Files: 3, Bytes: page + 1 + int64(len("_t/p=1/sub/b"))}, n.load(s.Root().Join("_t/p=1")))
	assert.Zero(t, n.load(s.Root().Join("_t/p=10")), "untagged")
	assert.Zero(t, n.load("s3://elsewhere/t"))
	assert.Equal(t, 3, n.metric("loads_total"))

	s.down.Store(true)
	n.expect("_t/p=1/a", content, "hit")
	n.expect("_t/p=1/sub/b", []byte("_t/p=1/sub/b"), "hit")
	s.down.Store(false)
	n.expect("_t/p=1/_SUCCESS", []byte("_t/p=1/_SUCCESS"), "miss")
	n.expect("_t/p=10/a", []byte("_t/p=10/a"), "bypass")
	n.expect("_t/p=10/a", []byte("_t/p=10/a"), "bypass")
	assert.Equal(t, 4, n.metric("pages"))
}

func TestOverlappingOriginsShareTheirPages(t *testing.T) {
	s := newSpy(t)
	s.PutKeys("t/f")
	config := admitAll(t, s)
	config.Origins["alias"] = s
	n := start(t, config)
	assert.EqualValues(t, 1, n.load(s.Root().Join("t")).Files)
	assert.Equal(t, "hit", n.do("GET", "/alias/t/f").cache())
	n.expect("t/f", []byte("t/f"), "hit")
}

func TestALoadFollowsFilesThatChangeUnderIt(t *testing.T) {
	s := newSpy(t)
	s.PutKeys("t/f", "u/f")
	n := start(t, admitAll(t, s))
	onFirstRead := func(change func()) {
		s.onRead(func(int64) error {
			s.beforeRead.Store(nil)
			change()
			return nil
		})
	}
	onFirstRead(func() { s.Put("t/f", []byte("rewritten")) })
	assert.Equal(t, nodeapi.Loaded{Files: 1, Bytes: 9}, n.load(s.Root().Join("t")))
	n.expect("t/f", []byte("rewritten"), "hit")

	s.onRead(func(int64) error { return errInjected })
	_, err := n.admin.Load(t.Context(), s.Root().Join("u"))
	assert.ErrorContains(t, err, errInjected.Error())

	onFirstRead(func() { s.Delete("u/f") })
	assert.Zero(t, n.load(s.Root().Join("u")))
}

func TestEvictDropsPagesAndVersions(t *testing.T) {
	s := newSpy(t)
	s.PutKeys("t/p=1/f", "t/p=10/f")
	n := start(t, admitAll(t, s))
	n.load(s.Root())
	require.NoError(t, n.admin.Evict(t.Context(), s.Root().Join("t/p=1")))
	require.NoError(t, n.admin.Evict(t.Context(), "s3://elsewhere/t"))
	assert.Equal(t, []int{1, 2}, []int{n.metric("pages"), n.metric("evict_calls_total")})

	n.expect("t/p=10/f", []byte("t/p=10/f"), "hit")
	assert.Zero(t, s.stats.Load())
	n.expect("t/p=1/f", []byte("t/p=1/f"), "miss")
	assert.EqualValues(t, 1, s.stats.Load())

	require.NoError(t, n.admin.Evict(t.Context(), "file:///"), "above the origin's root")
	assert.Zero(t, n.metric("pages"))
}

func TestACooledLocationGoesWithoutAnEvictCall(t *testing.T) {
	s := newSpy(t)
	s.PutKeys("a/f", "b/f", "c/f")
	a, b, c := s.Root().Join("a"), s.Root().Join("b"), s.Root().Join("c")
	invalidator := newController(a, b, c)
	config := admitTagged(t, s, invalidator)
	n := start(t, config)
	assert.EqualValues(t, 3, n.load(s.Root()).Files)

	invalidator.tag(a, b)
	eventually(t, func() bool { return n.metric("pages") == 2 })
	n.expect("c/f", []byte("c/f"), "bypass")

	n.stop()
	invalidator.tag(a)
	n = start(t, config)
	eventually(t, func() bool { return n.metric("pages") == 1 })
	n.expect("a/f", []byte("a/f"), "hit")
}

func TestALocationThatCoolsDuringAReadKeepsNoPages(t *testing.T) {
	s, content := newSpy(t), randomBytes(1, 3*page)
	c := newController(s.Root().Join("t"))
	n := start(t, admitTagged(t, s, c))
	n.load(s.Root().Join("t"))
	s.Put("t/f", content)
	s.onRead(func(int64) error {
		s.beforeRead.Store(nil)
		c.tag()
		return n.admin.Evict(t.Context(), s.Root().Join("t"))
	})
	n.expect("t/f", content, "miss")
	eventually(t, func() bool { return n.metric("pages") == 0 })
}

func TestTheLastHotSetHoldsWhileTheInvalidatorIsDown(t *testing.T) {
	s := newSpy(t)
	s.PutKeys("hot/f", "cold/f")
	hot := s.Root().Join("hot")
	c := newController(hot)
	config := admitTagged(t, s, c)
	n := start(t, config)
	n.load(hot)
	n.load(hot)
	first := c.lastReport()
	assert.Equal(t, []any{"node-1", "bi", n.admin.URL, false}, []any{first.Node, first.Cluster, first.URL, first.AdmitsAll})
	assert.Positive(t, first.UsedBytes)
	assert.NotEmpty(t, first.HotSetVersion)

	c.setDown(true)
	n.stop()
	n = start(t, config)
	n.expect("hot/f", []byte("hot/f"), "hit")
	require.NoError(t, n.admin.Evict(t.Context(), hot))
	n.expect("hot/f", []byte("hot/f"), "miss")
	_, err := n.admin.Load(t.Context(), s.Root().Join("cold"))
	assert.ErrorContains(t, err, "cannot tell whether", "so that the call is made again")
	assert.NotEqual(t, first.Boot, c.lastReport().Boot)
}
