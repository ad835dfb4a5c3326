package cachenode_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWarmQueryOnlyLists(t *testing.T) {
	s, content := newSpy(t), randomBytes(1, 2*page+5)
	s.Put("t/f", content)
	n := start(t, admitAll(t, s))
	n.list("t/")
	n.expect("t/f", content, "miss")
	coldReads := s.reads.Load()

	n.list("t/")
	n.expect("t/f", content, "hit")
	assert.Equal(t, []int64{2, 0, coldReads}, []int64{s.lists.Load(), s.stats.Load(), s.reads.Load()})
	for name, want := range map[string]int{
		"gets_total/hit": 1, "gets_total/miss": 1, "gets_total/bypass": 0, "fetched_bytes_total": len(content), "pages": 3,
	} {
		assert.Equal(t, want, n.metric(name), name)
	}
	eventually(t, func() bool { return n.metric("served_bytes_total") == 2*len(content) })
	assert.GreaterOrEqual(t, n.metric("used_bytes"), len(content))
	assert.Greater(t, n.metric("capacity_bytes"), n.metric("used_bytes"))
}

func TestAnOverwriteShowsAfter(t *testing.T) {
	for name, notice := range map[string]func(*node){
		"a listing": func(n *node) { n.list("t/") },
		"a HEAD":    func(n *node) { n.do(http.MethodHead, "/lake/t/f") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSpy(t)
			s.Put("t/f", []byte("old"))
			n := start(t, admitAll(t, s))
			n.expect("t/f", []byte("old"), "miss")
			s.Put("t/f", []byte("newer"))
			n.expect("t/f", []byte("old"), "hit")
			notice(n)
			n.expect("t/f", []byte("newer"), "miss")
		})
	}
}

func TestARefusalIsNeverMadeFromMemory(t *testing.T) {
	s := newSpy(t)
	s.Put("f", []byte("old"))
	n := start(t, admitAll(t, s))
	oldETag := n.get("f").header.Get("ETag")
	assert.Equal(t, http.StatusNotModified, n.get("f", "If-None-Match", oldETag).status)

	s.Put("f", []byte("longer"))
	requireBytes(t, []byte("ger"), n.get("f", "Range", "bytes=3-"))

	s.Put("f", []byte("newest"))
	newest, err := s.Storage.Stat(t.Context(), "f")
	require.NoError(t, err)
	requireBytes(t, []byte("newest"), n.get("f", "If-Match", newest.Version))
}

func TestAnExpiredVersionCostsAStatAndNoRead(t *testing.T) {
	for _, maxAge := range []time.Duration{0, time.Nanosecond} {
		s := newSpy(t)
		s.Put("f", []byte("old"))
		config := admitAll(t, s)
		config.MaxAge = maxAge
		n := start(t, config)
		n.expect("f", []byte("old"), "miss")
		n.expect("f", []byte("old"), "hit")
		assert.Equal(t, []int64{2, 1}, []int64{s.stats.Load(), s.reads.Load()})

		s.Put("f", []byte("new"))
		n.expect("f", []byte("new"), "miss")
		s.down.Store(true)
		assert.Equal(t, http.StatusServiceUnavailable, n.get("f").status, "an unconfirmed version is not served")
	}
}

func TestReplacedFilesVanishAndAbsenceIsNotRemembered(t *testing.T) {
	s := newSpy(t)
	s.PutKeys("t/old")
	n := start(t, admitAll(t, s))
	n.expect("t/old", []byte("t/old"), "miss")
	assert.Equal(t, http.StatusNotFound, n.get("t/new").status)

	s.Delete("t/old")
	s.PutKeys("t/new")
	n.expect("t/new", []byte("t/new"), "miss")
	assert.NotContains(t, n.list("t/"), "t/old")
	assert.Equal(t, http.StatusNotFound, n.get("t/old").status)
}

func TestAHalfCachedFileThatWasReplacedIsServedNew(t *testing.T) {
	inEachMode(t, func(t *testing.T, s *spy, n *node) {
		old, current := randomBytes(1, 4*page), randomBytes(2, 4*page)
		s.Put("f", old)
		requireBytes(t, old[:2*page], n.get("f", "Range", "bytes=0-2097151"))
		s.Put("f", current)
		requireBytes(t, current, n.get("f"))
	})
}

func TestAReplacementDuringAReplyBreaksIt(t *testing.T) {
	s, old, current := newSpy(t), randomBytes(1, 3*page), randomBytes(2, 3*page)
	s.Put("f", old)
	n := start(t, admitAll(t, s))
	s.onRead(func(offset int64) error {
		if offset > 0 && s.beforeRead.Swap(nil) != nil {
			s.Put("f", current)
		}
		return nil
	})
	broken := n.get("f")
	require.Error(t, broken.err)
	assert.True(t, string(old[:len(broken.body)]) == string(broken.body), "what was sent is of one version")
	n.expect("f", current, "miss")
}
