package cachenode_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

const chunk = 32 * page

func newRing(t *testing.T, size int) (*spy, *cluster) {
	s := newSpy(t)
	return s, newCluster(t, size, func() nodeConfig { return admitAll(t, s) })
}

func TestARingFetchesAndStoresEachFileOnce(t *testing.T) {
	s, c := newRing(t, 3)
	keys := putFiles(s, 60)
	for i := range 12 {
		c.nodes[i%3].list(fmt.Sprintf("t/p=%d/", i))
	}
	assert.Equal(t, keys, c.readAll(keys))
	assert.Empty(t, c.readAll(keys[1:]))
	assert.Empty(t, c.readAll(keys[2:]))
	assert.Equal(t, []int64{12, 0, 60}, []int64{s.lists.Load(), s.stats.Load(), s.reads.Load()})

	shares := make([]int, 3)
	for _, key := range keys {
		shares[c.owners(s.Root().Join(key), len(key))[0][0]]++
	}
	for i, n := range c.nodes {
		assert.Equal(t, shares[i], n.metric("pages"))
	}
}

func TestALargeFileIsPlacedByChunk(t *testing.T) {
	s, c := newRing(t, 3)
	var key string
	var owners [][]int
	for i := 0; len(owners) == 0 || owners[0][0] == owners[1][0]; i++ {
		key = fmt.Sprint("big", i)
		owners = c.owners(s.Root().Join(key), chunk+page)
	}
	tail := randomBytes(1, 2*page)
	s.Put(key, append(make([]byte, chunk-page), tail...))
	across := fmt.Sprintf("bytes=%d-", chunk-page)

	requireBytes(t, tail[:page], c.nodes[0].get(key, "Range", across+fmt.Sprint(chunk-1)))
	for i, n := range c.nodes {
		r := n.get(key, "Range", across)
		requireBytes(t, tail, r)
		assert.Equal(t, []string{"miss", "hit", "hit"}[i], r.cache(), "a later chunk counts too")
	}
	assert.Equal(t, []int{1, 1, 2}, []int{c.nodes[owners[0][0]].metric("pages"), c.nodes[owners[1][0]].metric("pages"), c.total("pages")})
}

func TestAReadGoesToThePrimaryThenTheSecondaryThenTheOrigin(t *testing.T) {
	s, c := newRing(t, 3)
	s.PutKeys("f")
	owners := c.owners(s.Root().Join("f"), 1)[0]
	third := c.nodes[3-owners[0]-owners[1]]
	for _, owner := range owners {
		third.expect("f", []byte("f"), "miss")
		third.expect("f", []byte("f"), "hit")
		assert.Equal(t, 1, c.nodes[owner].metric("pages"))
		c.stop(owner)
	}
	third.expect("f", []byte("f"), "bypass")
	assert.Zero(t, third.metric("pages"))
	assert.Equal(t, []int{4, 3, 2}, []int{third.metric("ring_failovers_total"), third.metric("ring_members"), third.metric("ring_peers_down")})

	s.Put("f", []byte("new"))
	third.expect("f", []byte("new"), "bypass")
}

func TestAReplyOutlivesItsOwner(t *testing.T) {
	s, c := newRing(t, 2)
	content := randomBytes(1, 3*page)
	s.Put("f", content)
	primary := c.owners(s.Root().Join("f"), 1)[0][0]
	s.onRead(func(offset int64) error {
		if offset == 2*page {
			c.wires[primary].cut(true)
		}
		return nil
	})
	requireBytes(t, content, c.nodes[1-primary].get("f"))
	assert.Equal(t, 1, c.nodes[1-primary].metric("ring_failovers_total"))
}

func TestAChangeSeenByAnyNodeShowsOnAll(t *testing.T) {
	list := func(prefix, delimiter string) func(*node, string) {
		return func(n *node, table string) {
			n.do(http.MethodGet, "/lake?delimiter="+delimiter+"&prefix="+url.QueryEscape(table+prefix))
		}
	}
	s, c := newRing(t, 3)
	for name, test := range map[string]struct {
		notice func(n *node, table string)
		// onlyAbsence cannot tell a new version, only that the folder has gone.
		onlyAbsence bool
	}{
		"head":      {notice: func(n *node, table string) { n.do(http.MethodHead, "/lake/"+table+"/a/b/f") }},
		"folder":    {notice: list("/a/b/", "/")},
		"recursive": {notice: list("/", "")},
		"partial":   {notice: list("", "")},
		"parent":    {notice: list("/", "/"), onlyAbsence: true},
	} {
		for i := range 6 {
			table := fmt.Sprint(name, i)
			key := table + "/a/b/f"
			everywhere := func(want string) {
				for _, n := range c.nodes {
					if r := n.get(key); want == "" {
						require.Equal(t, http.StatusNotFound, r.status, key)
					} else {
						require.Equal(t, want, string(r.body), key)
					}
				}
			}
			s.Put(key, []byte("old"))
			everywhere("old")
			s.Put(key, []byte("newer"))
			everywhere("old")
			if test.notice(c.nodes[i%3], table); !test.onlyAbsence {
				everywhere("newer")
			}
			s.Delete(key)
			test.notice(c.nodes[i%3], table)
			everywhere("")
		}
	}
	assert.Zero(t, c.total("ring_untold_total"))
}

func TestAListingCallsEveryNodeOnlyWhenItsHomeIsDown(t *testing.T) {
	s, c := newRing(t, 4)
	n := c.nodes[0]
	for i := range 80 {
		s.PutKeys(fmt.Sprintf("p=%d/f", i))
		c.nodes[i%4].get(fmt.Sprintf("p=%d/f", i))
	}
	// A notice to a node that is cut off is counted, which shows the listings that send any.
	c.wires[3].cut(true)
	var told []string
	for i := range 80 {
		before := c.total("ring_untold_total")
		if n.list(fmt.Sprintf("p=%d/", i)); c.total("ring_untold_total") > before {
			told = append(told, fmt.Sprintf("p=%d/", i))
		}
	}
	require.NotEmpty(t, told)
	assert.Less(t, len(told), 50, "a quarter of the folders have that home")

	for _, folder := range told {
		s.Put(folder+"f", []byte("new"))
		n.list(folder)
		requireBytes(t, []byte("new"), c.nodes[1].get(folder+"f"))
	}
	c.wires[3].cut(false)
	c.settle()
	for _, folder := range told {
		requireBytes(t, []byte("new"), c.nodes[3].get(folder+"f"))
	}
}

func TestAListingReachesTheFoldersBelowThoughItsHomeIsDead(t *testing.T) {
	s, c := newRing(t, 3)
	c.stop(2)
	for i := range 30 {
		table := fmt.Sprintf("t%d/", i)
		s.PutKeys(table + "p=1/f")
		requireBytes(t, []byte(table+"p=1/f"), c.nodes[0].get(table+"p=1/f"))
		s.Delete(table + "p=1/f")
		c.nodes[i%2].list(table)
		assert.Equal(t, http.StatusNotFound, c.nodes[0].get(table+"p=1/f").status, table)
	}
}

func TestGrowingARingMovesOnlyTheNewNodesShare(t *testing.T) {
	s, c := newRing(t, 4)
	keys := putFiles(s, 200)
	c.readAll(keys)
	c.add(admitAll(t, s))

	// Until the others have it in their lists, the nodes disagree, and trust no version.
	c.start(4, 5)
	eventually(t, func() bool { return c.nodes[4].metric("ring_members") == 5 && c.total("ring_settled") == 0 })
	s.Put("t/p=0/g", []byte("old"))
	requireBytes(t, []byte("old"), c.nodes[0].get("t/p=0/g"))
	s.Put("t/p=0/g", []byte("new"))
	requireBytes(t, []byte("new"), c.nodes[0].get("t/p=0/g"))

	c.restart(5)
	share := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return c.owners(s.Root().Join(key), 1)[0][0] != 4 })
	assert.Equal(t, share, c.readAll(keys))
	assert.InDelta(t, len(keys)/5, len(share), 35)

	s.Put(share[0], []byte("rewritten"))
	c.nodes[4].list("t/")
	c.nodes[0].expect(share[0], []byte("rewritten"), "miss")
	c.restart(4)
	c.nodes[0].expect(share[0], []byte("rewritten"), "miss")
	assert.Empty(t, c.readAll(slices.DeleteFunc(keys, func(key string) bool { return key == share[0] })))
}

func TestANodeKeepsItsShareAtANewAddress(t *testing.T) {
	s, c := newRing(t, 3)
	keys := putFiles(s, 40)
	c.readAll(keys)
	c.stop(2)
	c.wires[2] = newWire(t)
	c.restart(3)
	assert.Empty(t, c.readAll(keys))
}

func TestANodeLearnsOfAMemberThatIsDown(t *testing.T) {
	s, c := newRing(t, 3)
	keys := putFiles(s, 40)
	c.stop(2)
	c.readAll(keys)
	c.start(0, 3)
	c.settle()
	assert.Equal(t, 3, c.nodes[0].metric("ring_members"))
	assert.Empty(t, c.readAll(keys))
}

func TestACrowdOnARingSharesOneLookupAndOneFetch(t *testing.T) {
	s, c := newRing(t, 3)
	content, release := randomBytes(1, 50_000), make(chan struct{})
	s.Put("t/f", content)
	s.onRead(func(int64) error {
		<-release
		return nil
	})
	ctx, hangUp := context.WithCancel(t.Context())
	led := make(chan reply)
	leader := c.nodes[c.owners(s.Root().Join("t/f"), 1)[0][1]]
	go func() { led <- leader.send(newRequest(t, http.MethodGet, leader.url+"/lake/t/f").WithContext(ctx)) }()
	eventually(t, func() bool { return s.reads.Load() == 1 })

	var crowd sync.WaitGroup
	for i := range 499 {
		crowd.Go(func() { assert.True(t, bytes.Equal(content, c.nodes[i%3].get("t/f").body)) })
	}
	hangUp()
	assert.ErrorIs(t, (<-led).err, context.Canceled)
	close(release)
	crowd.Wait()
	assert.Equal(t, []int64{1, 1}, []int64{s.stats.Load(), s.reads.Load()})
}

// work runs a load or an eviction on a ring, and sums the nodes' last reports.
func work(t *testing.T, do func(context.Context, lake.Location, func(nodeapi.Progress)) error, location lake.Location) (sum nodeapi.Loaded, faults []string) {
	running := map[string]bool{}
	require.NoError(t, do(t.Context(), location, func(p nodeapi.Progress) {
		if !p.Done {
			running[p.Address] = true
			return
		}
		assert.True(t, running[p.Address], "a node reports before it is done")
		delete(running, p.Address)
		if sum.Files, sum.Bytes = sum.Files+p.Files, sum.Bytes+p.Bytes; p.Fault != "" {
			faults = append(faults, p.Address)
		}
	}))
	assert.Empty(t, running)
	return sum, faults
}

func TestARingLoadsAndEvictsAsOne(t *testing.T) {
	s, c := newRing(t, 3)
	keys, admin := putFiles(s, 30), c.nodes[0].admin
	size := int64(len(strings.Join(keys, "")))
	loaded, faults := work(t, admin.LoadAll, s.Root().Join("t"))
	assert.Equal(t, nodeapi.Loaded{Files: 30, Bytes: size}, loaded)
	assert.Empty(t, faults)
	assert.Equal(t, 30, c.total("pages"))
	assert.Empty(t, c.readAll(keys))

	evicted, _ := work(t, admin.EvictAll, s.Root().Join("t"))
	assert.Equal(t, size, evicted.Bytes)
	assert.Zero(t, c.total("pages"))
	loaded, _ = work(t, admin.LoadAll, s.Root().Join(keys[0]))
	assert.EqualValues(t, 1, loaded.Files, "a location can be one file")

	c.stop(2)
	_, faults = work(t, admin.EvictAll, s.Root())
	assert.Equal(t, []string{c.wires[2].address}, faults)
	assert.ErrorContains(t, admin.LoadAll(t.Context(), "s3://elsewhere/t", nil), "is in none of the origins: "+string(s.Root()))
}

func TestARingLoadsNamedFilesOfAnyTable(t *testing.T) {
	s, c := newRing(t, 3)
	keys := putFiles(s, 30)
	s.PutKeys("t/_delta_log/0.json")
	// Long names of files that are gone make it several calls.
	var files []nodeapi.File
	for _, key := range keys[:10] {
		files = append(files, nodeapi.File{Location: s.Root().Join(key), Bytes: int64(len(key))})
		files = append(files, slices.Repeat([]nodeapi.File{{Location: s.Root().Join(strings.Repeat("gone/", 180) + "f")}}, 20)...)
	}
	loadFiles := func(ctx context.Context, _ lake.Location, report func(nodeapi.Progress)) error {
		return c.nodes[0].admin.LoadFiles(ctx, files, report)
	}
	loaded, faults := work(t, loadFiles, "")
	assert.Equal(t, nodeapi.Loaded{Files: 10, Bytes: int64(len(strings.Join(keys[:10], "")))}, loaded)
	assert.Empty(t, faults)
	assert.Equal(t, 10, c.total("pages"))

	files = []nodeapi.File{{Location: "s3://elsewhere/f"}}
	assert.ErrorContains(t, loadFiles(t.Context(), "", nil), "s3://elsewhere/f is in none of the origins")
}

func TestOddPartitionNamesTouchOnlyTheirOwnFiles(t *testing.T) {
	partitions := []string{
		"p=a%2Fb", "p=a%3Ab", "p=a:b", "p=a%3Db", "p=a%25b", "p=a+b", "p=a b", "p=a%23b", "p=a%27b", "p=東京", "p=__HIVE_DEFAULT_PARTITION__", "p=1", "p=10",
	}
	s, tags := newSpy(t), newController()
	for _, partition := range partitions {
		s.PutKeys("t/" + partition + "/f")
	}
	c := newCluster(t, 2, func() nodeConfig {
		config := admitTagged(t, s, tags)
		config.Keys, config.PeerSecret = parseKeys(t), []byte("sixteen bytes or more")
		return config
	})
	for _, tagged := range partitions {
		location := s.Root().Join("t/" + tagged)
		tags.tag(location)
		assert.EqualValues(t, 1, c.nodes[0].load(location).Files+c.nodes[1].load(location).Files)
		for i, partition := range partitions {
			key := "t/" + partition + "/f"
			r := c.nodes[i%2].as(admin, http.MethodGet, "/lake/"+strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(key)))
			requireBytes(t, []byte(key), r)
			assert.Equal(t, partition == tagged, r.cache() == "hit", "%s, with %s tagged", partition, tagged)
		}
		work(t, c.nodes[0].admin.EvictAll, location)
		assert.Zero(t, c.total("pages"))
	}
}

func TestARewrittenPartitionShowsOnlyItsNewFiles(t *testing.T) {
	s := newStore(t)
	c := newCluster(t, 3, func() nodeConfig { return s.config(t) })
	const partition = storeOrigin + "/t/p=1"
	s.put("t/p=1/old", []byte("old"))
	work(t, c.nodes[0].admin.LoadAll, partition)
	c.nodes[1].expect("t/p=1/old", []byte("old"), "hit")

	s.put("t/p=1/old", nil)
	s.put("t/p=1/new", []byte("new"))
	for _, n := range c.nodes {
		require.NoError(t, n.admin.Evict(t.Context(), partition))
	}
	for _, n := range c.nodes {
		requireRefusal(t, 404, "NoSuchKey", n.get("t/p=1/old"))
		requireBytes(t, []byte("new"), n.get("t/p=1/new"))
		assert.NotContains(t, n.list("t/p=1/"), "old")
	}
	assert.Empty(t, s.writes())
}

func TestAFileOfTheSameLengthAndTimeIsNeverMixedWithTheOld(t *testing.T) {
	s, old, current, last := newStore(t), randomBytes(1, 3*page), randomBytes(2, 3*page), randomBytes(3, 3*page)
	c := newCluster(t, 2, func() nodeConfig { return s.config(t) })
	entry := c.nodes[c.owners(storeOrigin+"/f", 1)[0][1]]
	s.put("f", old)
	requireBytes(t, old[:page], entry.get("f", "Range", "bytes=0-1048575"))
	s.put("f", current)
	s.play(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("If-Match") == etagOf(current) && strings.HasPrefix(r.Header.Get("Range"), "bytes=2097152-") {
			s.put("f", last)
		}
		return false
	})
	broken := entry.get("f")
	require.Error(t, broken.err)
	assert.True(t, len(broken.body) > 0 && bytes.HasPrefix(current, broken.body), "what was sent is of one version")
	requireBytes(t, last, entry.get("f"))
}

func TestTheOwnersRoute(t *testing.T) {
	s := newSpy(t)
	s.PutKeys("f")
	n := start(t, admitAll(t, s))
	ask := func(query string) reply {
		return n.send(newRequest(t, http.MethodGet, n.admin.URL+"/v1/ring/owners?location="+query))
	}
	file := url.QueryEscape(string(s.Root().Join("f")))
	assert.JSONEq(t, fmt.Sprintf(`[{"offset":0,"length":1,"owners":[{"node":"","address":%q}]}]`, n.url[len("http://"):]), string(ask(file).body))
	for query, want := range map[string]string{
		"": "no scheme", "s3://elsewhere/f": "none of the origins", file + "x": "no such file",
		file + "&size=-1": "number of bytes", file + "&size=9000000000000000": "5 TiB",
	} {
		r := ask(query)
		assert.Equal(t, http.StatusBadRequest, r.status, query)
		assert.Contains(t, string(r.body), want)
	}
}
