package cachenode_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/origin/origintest"
	"github.com/thermocline/thermocline/internal/switches"
)

const ordersFile, itemsFile = "sales.db/orders/dt=1/f", "sales.db/items/f"

func (c *controller) Switches(context.Context, nodeapi.Receipt) (nodeapi.Switches, error) {
	return nodeapi.Switches{}, nil
}

// switchLoop has two tables, whose files hold their keys.
func switchLoop(t *testing.T) (*loop, switches.Board, origintest.Storage) {
	t.Parallel()
	l := newLoop(t, map[string][]byte{ordersFile: []byte(ordersFile), itemsFile: []byte(itemsFile)})
	return l, switches.Board{Store: l.tagger.Store, Catalog: l.tagger.Catalog, Now: l.tagger.Now, Log: l.tagger.Log}, origintest.FolderAt(t, l.root)
}

// reporting is a node that admits everything.
func (l *loop) reporting(name, cluster string) nodeConfig {
	config := admitAll(l.t, origintest.FolderAt(l.t, l.root))
	config.Controller, config.Name, config.Cluster = l.controller, name, cluster
	return config
}

func (l *loop) awaitCaches(count int) {
	await.That(l.t, func(c *assert.CollectT) {
		caches, err := l.tagger.Store.Caches(l.t.Context())
		require.NoError(c, err)
		assert.Len(c, caches, count)
	})
}

// takenUp waits for the receipts alone, so what a test asserts next holds that they are true.
func takenUp(t *testing.T, board switches.Board) func(switches.Status, error) {
	return func(status switches.Status, err error) {
		t.Helper()
		require.NoError(t, err)
		status, err = board.Await(t.Context(), status, patience)
		require.NoError(t, err)
		require.Empty(t, status.Waiting)
	}
}

func TestABypassKeepsThePagesAndOutlivesARestartWithoutTheInvalidator(t *testing.T) {
	l, board, storage := switchLoop(t)
	link, config := newWire(t), l.reporting("shared", "")
	link.lead(strings.TrimPrefix(l.controller.URL, "http://"))
	config.Controller = nodeapi.Client{URL: "http://" + link.address}
	n := start(t, config)
	l.awaitCaches(1)
	// After a hit, the connection is on the fast path.
	n.client.Transport = &http.Transport{MaxConnsPerHost: 1}
	defer n.client.CloseIdleConnections()
	storage.Put("loose/replaced", []byte("old"))
	storage.Put("loose/empty", nil)
	for _, cache := range []string{"miss", "hit", "hit"} {
		n.expect("loose/replaced", []byte("old"), cache)
		n.expect(ordersFile, []byte(ordersFile), cache)
	}
	requireBytes(t, nil, n.get("loose/empty"))

	takenUp(t, board)(board.BypassOn(t.Context(), "bi", lake.Table{}, "ann"))
	n.expect(ordersFile, []byte(ordersFile), "bypass")
	n.expect(itemsFile, []byte(itemsFile), "bypass")
	storage.Put("loose/empty", []byte("no more"))
	requireBytes(t, []byte("no more"), n.get("loose/empty"))

	link.cut(true)
	n.stop()
	n = start(t, config)
	n.expect(ordersFile, []byte(ordersFile), "bypass")
	storage.Put("loose/replaced", []byte("newer"))
	n.expect("loose/replaced", []byte("newer"), "bypass")
	off, err := board.BypassOff(t.Context(), "bi", lake.Table{}, "ann")
	assert.Equal(t, []string{"shared"}, off.Waiting)

	link.cut(false)
	takenUp(t, board)(off, err)
	n.expect(ordersFile, []byte(ordersFile), "hit")
	n.expect(itemsFile, []byte(itemsFile), "miss")
	n.expect("loose/replaced", []byte("newer"), "miss")
}

func TestAnOwnerThatBypassesGivesItsPeersNoHit(t *testing.T) {
	l, board, storage := switchLoop(t)
	size := 0
	// The nodes name different clusters here, so that only one of them hears of the switch.
	c := newCluster(t, 2, func() nodeConfig {
		size++
		return l.reporting(strings.Repeat("n", size), strings.Repeat("c", size))
	})
	l.awaitCaches(2)
	owner := c.owners(storage.Root().Join(ordersFile), len(ordersFile))[0][0]
	other := c.nodes[1-owner]
	other.expect(ordersFile, []byte(ordersFile), "miss")
	other.expect(itemsFile, []byte(itemsFile), "miss")
	other.expect(ordersFile, []byte(ordersFile), "hit")

	takenUp(t, board)(board.BypassOn(t.Context(), c.configs[owner].Cluster, orders, "ann"))
	for _, n := range c.nodes {
		n.expect(ordersFile, []byte(ordersFile), "bypass")
		n.expect(itemsFile, []byte(itemsFile), "hit")
	}
	takenUp(t, board)(board.BypassOff(t.Context(), c.configs[owner].Cluster, orders, "ann"))
	other.expect(ordersFile, []byte(ordersFile), "hit")
}

func TestALeaveEmptiesTheClustersNodesEvenOneThatWasDown(t *testing.T) {
	l, board, storage := switchLoop(t)
	always := l.reporting("always", "bi")
	always.AdmitAll, always.AdmitAlways = false, []lake.Location{storage.Root()}
	all, down, adhoc := start(t, l.reporting("all", "bi")), start(t, always), start(t, l.reporting("adhoc", "adhoc"))
	l.awaitCaches(3)
	for _, n := range []*node{all, down, adhoc} {
		n.expect(itemsFile, []byte(itemsFile), "miss")
	}
	down.stop()

	left, err := board.Leave(t.Context(), "bi", "ann")
	assert.Contains(t, left.Waiting, "always")
	down = start(t, always)
	takenUp(t, board)(left, err)
	for _, n := range []*node{all, down} {
		n.expect(itemsFile, []byte(itemsFile), "bypass")
		assert.Zero(t, n.metric("pages"))
	}
	adhoc.expect(itemsFile, []byte(itemsFile), "hit")
	_, err = all.admin.Load(t.Context(), storage.Root())
	assert.ErrorContains(t, err, "has left")

	takenUp(t, board)(board.Rejoin(t.Context(), "bi", "ann"))
	all.expect(itemsFile, []byte(itemsFile), "miss")
}
