package cachenode_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/internal/origin/origintest"
)

// fickle is an origin whose listings alone can be held up or failed.
type fickle struct {
	*spy
	beforeList atomic.Pointer[func(context.Context) error]
}

func (f *fickle) onList(hook func(context.Context) error) { f.beforeList.Store(&hook) }

func (f *fickle) List(ctx context.Context, query origin.Query) (origin.Page, error) {
	if hook := f.beforeList.Load(); hook != nil {
		if err := (*hook)(ctx); err != nil {
			return origin.Page{}, err
		}
	}
	return f.spy.List(ctx, query)
}

func startNodes(t *testing.T, size int, configure func() nodeConfig) []*node {
	if size == 1 {
		return []*node{start(t, configure())}
	}
	return newCluster(t, size, configure).nodes
}

func refreshAll(t *testing.T, nodes []*node, location lake.Location) {
	var calls sync.WaitGroup
	for _, n := range nodes {
		calls.Go(func() { assert.NoError(t, n.admin.Refresh(t.Context(), location)) })
	}
	calls.Wait()
}

func loadAll(t *testing.T, nodes []*node, location lake.Location) {
	for _, n := range nodes {
		_, err := n.admin.Load(t.Context(), location)
		require.NoError(t, err)
	}
}

func TestARefreshKeepsTheFilesThatDidNotChange(t *testing.T) {
	inEachShape(t, func(t *testing.T, size int) {
		dir := t.TempDir()
		s := &spy{Storage: origintest.FolderAt(t, dir)}
		nodes := startNodes(t, size, func() nodeConfig { return admitAll(t, s) })
		kept, old, next := randomBytes(1, 3*page), randomBytes(2, 2*page), randomBytes(3, 2*page)
		for key, content := range map[string][]byte{"p=1/kept": kept, "p=1/sub/kept": kept, "p=1/replaced": old, "p=1/sub/gone": old, "p=10/other": old} {
			s.Put("t/"+key, content)
		}
		loadAll(t, nodes, s.Root().Join("t"))
		nodes[0].expect("t/p=1/replaced", old, "hit")
		nodes[0].expect("t/p=1/sub/gone", old, "hit")

		// In place, at the same size and with the same time.
		replaced := filepath.Join(dir, "t/p=1/replaced")
		before, err := os.Stat(replaced)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(replaced, next, 0o600))
		require.NoError(t, os.Chtimes(replaced, before.ModTime(), before.ModTime()))
		require.NoError(t, os.Remove(filepath.Join(dir, "t/p=1/sub/gone")))
		s.Put("t/p=1/added", next[:100])
		s.bytesRead.Store(0)

		refreshAll(t, nodes, s.Root().Join("t/p=1"))
		eventually(t, func() bool { return sumOf(nodes, "pages") == 3+3+2 })
		assert.Zero(t, s.bytesRead.Load())
		assert.Equal(t, http.StatusNotFound, nodes[0].get("t/p=1/sub/gone").status)

		loadAll(t, nodes, s.Root().Join("t/p=1"))
		refreshAll(t, nodes, s.Root().Join("t/p=1"))
		for key, content := range map[string][]byte{"p=1/kept": kept, "p=1/sub/kept": kept, "p=1/replaced": next, "p=1/added": next[:100], "p=10/other": old} {
			nodes[0].expect("t/"+key, content, "hit")
		}
		assert.EqualValues(t, len(next)+100, s.bytesRead.Load())
	})
}

func TestOneNodesRefreshMakesItsReadsFreshWithoutAListing(t *testing.T) {
	inEachShape(t, func(t *testing.T, size int) {
		f := &fickle{spy: newSpy(t)}
		f.onList(func(context.Context) error { return errInjected })
		nodes := startNodes(t, size, func() nodeConfig { return admitAll(t, f) })
		var keys []string
		for i := range 12 { // enough folders to have homes on every node
			keys = append(keys, fmt.Sprintf("t/p=%d/f", i), fmt.Sprintf("t/p=%d/sub/f", i))
		}
		for round, changed := range []string{"t", "t", "t", ""} {
			n, content := nodes[round%size], []byte{byte(round)}
			for _, key := range keys {
				f.Put(key, content)
			}
			require.NoError(t, n.admin.Refresh(t.Context(), f.Root().Join(changed)))
			for _, key := range keys {
				requireBytes(t, content, n.get(key))
			}
		}
		for _, key := range keys {
			f.Put(key, []byte("one file"))
			require.NoError(t, nodes[0].admin.Refresh(t.Context(), f.Root().Join(key)))
			requireBytes(t, []byte("one file"), nodes[0].get(key))
		}
		refreshAll(t, nodes, f.Root())
		eventually(t, func() bool { return sumOf(nodes, "pages") == 0 })
	})
}

func TestARefreshDoesNotWaitForASlowListing(t *testing.T) {
	f, release := &fickle{spy: newSpy(t)}, make(chan struct{})
	n := start(t, admitAll(t, f))
	f.PutKeys("t/kept", "t/gone", "t/replaced")
	loadAll(t, []*node{n}, f.Root())
	f.onList(func(context.Context) error { <-release; return nil })
	f.Put("t/replaced", []byte("new"))
	f.Delete("t/gone")

	require.NoError(t, n.admin.Refresh(t.Context(), f.Root().Join("t")))
	n.expect("t/replaced", []byte("new"), "miss")
	assert.Equal(t, http.StatusNotFound, n.get("t/gone").status)
	close(release)
	eventually(t, func() bool { return n.metric("pages") == 2 })
	n.expect("t/replaced", []byte("new"), "hit")
	n.expect("t/kept", []byte("t/kept"), "hit")
}

func TestALoadInFlightBringsBackNothingOld(t *testing.T) {
	s, began, release := newSpy(t), make(chan struct{}), make(chan struct{})
	n := start(t, admitAll(t, s))
	s.Put("t/f", []byte("old"))
	holdUp := sync.OnceFunc(func() { close(began); <-release })
	s.onRead(func(int64) error { holdUp(); return nil })
	var load sync.WaitGroup
	load.Go(func() { loadAll(t, []*node{n}, s.Root()) })
	<-began
	s.Put("t/f", []byte("new"))
	require.NoError(t, n.admin.Refresh(t.Context(), s.Root().Join("t")))
	close(release)
	load.Wait()
	n.expect("t/f", []byte("new"), "hit")
}

func TestARefreshListsOnlyWhereSomethingIsHeld(t *testing.T) {
	s, c := newRing(t, 3)
	s.PutKeys("t/p=1/f", "t/p=2/f")
	c.nodes[0].expect("t/p=1/f", []byte("t/p=1/f"), "miss")
	refreshAll(t, c.nodes, "s3://elsewhere/t")
	refreshAll(t, c.nodes, s.Root().Join("t"))
	eventually(t, func() bool { return s.lists.Load() > 0 })
	assert.EqualValues(t, 1, s.lists.Load())
}
