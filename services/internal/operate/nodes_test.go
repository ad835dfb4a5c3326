package operate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

// halfRing has one node up, with a failed disk, and knows the other by its address alone.
type halfRing struct{ nodeapi.Ring }

func (halfRing) Status(context.Context) ([]nodeapi.Status, error) {
	return []nodeapi.Status{
		{Member: nodeapi.Member{Node: "a1", Address: "a1:1"}, State: nodeapi.Up, UsedBytes: 1, CapacityBytes: 9, Disks: []nodeapi.Disk{{State: "failed"}}},
		{Member: nodeapi.Member{Address: "a2:1"}, State: nodeapi.Down, Fault: "no answer"},
	}, nil
}

func (halfRing) EvictAll(_ context.Context, _ lake.Location, report func(nodeapi.Progress)) error {
	report(nodeapi.Progress{Member: nodeapi.Member{Node: "a1"}, Done: true})
	return nil
}

func TestEachRingIsAskedThroughANodeThatAnswers(t *testing.T) {
	db, ctx, mux, now := storetest.New(t), t.Context(), http.NewServeMux(), time.Now()
	nodeapi.HandleRing(mux, halfRing{})
	up, gone := httptest.NewServer(mux), httptest.NewServer(http.NotFoundHandler())
	defer up.Close()
	defer gone.Close()
	storetest.Update(t, db, func(tx *store.Tx) (err error) {
		for _, cache := range []store.Cache{
			{Name: "a1", Ring: "a", URL: up.URL, Seen: now.Add(-time.Second)},
			{Name: "a2", Ring: "a", URL: gone.URL, Seen: now, Endpoint: "http://a2:1"},
			{Name: "b", URL: gone.URL, Seen: now, UsedBytes: 2},
			{Name: "c", URL: gone.URL, Seen: now.Add(-time.Hour), Mounts: []lake.Mount{{Origin: "s3://other"}}},
			{Name: "x", Kind: store.AlluxioCache, Seen: now, UsedBytes: 4},
		} {
			err = errors.Join(err, tx.PutCache(ctx, cache))
		}
		return err
	})
	local := New(Backends{Store: db})
	nodes, err := local.Nodes(ctx, NodesRequest{})
	require.NoError(t, err)
	var states []string
	for _, node := range nodes.Items {
		states = append(states, node.Node+" "+node.State)
	}
	assert.Equal(t, []string{"a1 up", "a2 down", "b down", "c down", "x up"}, states)
	assert.Equal(t, "no answer", nodes.Items[1].Fault)

	local.GoByReports = true
	status, err := local.Status(ctx, Scope{})
	require.NoError(t, err)
	assert.Equal(t, NodeCounts{Up: 3, Down: 2, FaultyDisks: 1, Used: 7, Capacity: 9}, status.Nodes)

	var reports []string
	require.NoError(t, local.Evict(ctx, WorkRequest{Location: "s3://lake/t"}, func(p nodeapi.Progress) {
		reports = append(reports, fmt.Sprint(p.Node, " failed: ", p.Fault != ""))
	}))
	assert.ElementsMatch(t, []string{"a1 failed: false", "b failed: true"}, reports)
}
