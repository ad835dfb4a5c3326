//go:build linux

package fleet

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
	"github.com/thermocline/thermocline/internal/retry"
)

// These are the real node's.
const (
	reportInterval  = time.Second
	reportTimeout   = 5 * time.Second
	maxBackoff      = 10 * time.Second
	switchesTimeout = 2 * time.Second
)

// tally is what all the nodes have seen.
type tally struct {
	reports, failedCalls, replyBytes, loads, evictions atomic.Int64
	// answered counts the nodes that have had a hot set since they started.
	answered atomic.Int64
}

// node has a listener and connections of its own, and calls as a real one does. It stores no pages,
// and reads only the version of a hot set, since 1,000 real nodes have 1,000 machines for the rest.
type node struct {
	*tally
	invalidator string
	link        *nodeapi.Link

	// turn lets one report out at a time, and guards it.
	turn   chan struct{}
	report nodeapi.Report

	mu      sync.Mutex
	evicted map[lake.Location]time.Time
}

func newNode(b *testing.B, t *tally, invalidator, cluster, name string) *node {
	n := &node{
		tally: t, invalidator: invalidator, link: nodeapi.NewLink(daemonToken, nil),
		turn: make(chan struct{}, 1), evicted: map[lake.Location]time.Time{},
	}
	mux := http.NewServeMux()
	nodeapi.HandleNode(mux, n)
	server := httptest.NewServer(mux)
	b.Cleanup(server.Close)
	n.report = nodeapi.Report{
		Node: name, Cluster: cluster, Ring: cluster, URL: server.URL, Endpoint: server.URL, CapacityBytes: 2 << 40,
		Mounts: []lake.Mount{{Origin: "s3://lake", Address: "s3://lake"}},
	}
	return n
}

// run is one start of the node.
func (n *node) run(ctx context.Context) {
	n.turn <- struct{}{}
	n.report.Boot, n.report.HotSetVersion = rand.Text(), ""
	receipt := nodeapi.Receipt{Node: n.report.Node, Cluster: n.report.Cluster}
	<-n.turn
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() { n.askForSwitches(ctx, receipt) })
	retries := backoff.NewExponentialBackOff()
	retries.MaxInterval = maxBackoff
	for ctx.Err() == nil {
		if n.refresh(ctx) == nil {
			retries.Reset()
			retry.Sleep(ctx, reportInterval)
		} else {
			retry.Sleep(ctx, retries.NextBackOff())
		}
	}
}

func (n *node) askForSwitches(ctx context.Context, receipt nodeapi.Receipt) {
	for retry.Sleep(ctx, reportInterval) {
		call, cancel := context.WithTimeout(ctx, switchesTimeout)
		if _, err := (nodeapi.Client{URL: n.invalidator, Link: n.link}).Switches(call, receipt); err != nil && ctx.Err() == nil {
			n.failedCalls.Add(1)
		}
		cancel()
	}
}

func (n *node) refresh(caller context.Context) (err error) {
	ctx, cancel := context.WithTimeout(caller, reportTimeout)
	defer cancel()
	select {
	case n.turn <- struct{}{}:
		err = n.send(ctx)
		<-n.turn
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil {
		n.reports.Add(1)
	} else if caller.Err() == nil {
		n.failedCalls.Add(1)
	}
	return err
}

func (n *node) send(ctx context.Context) error {
	body, err := json.Marshal(n.report)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.invalidator+"/v1/nodes/report", bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := n.link.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	head, cutShort := io.ReadAll(io.LimitReader(response.Body, 256))
	rest, err := io.Copy(io.Discard, response.Body)
	n.replyBytes.Add(int64(len(head)) + rest)
	version := gjson.GetBytes(head, "version").Str
	if err := errors.Join(cutShort, err); err != nil || version == "" {
		return errors.Join(err, errors.New(string(head)))
	}
	if n.report.HotSetVersion == "" {
		n.answered.Add(1)
	}
	n.report.HotSetVersion = version
	return nil
}

func (n *node) Load(ctx context.Context, _ lake.Location) (nodeapi.Loaded, error) {
	_ = n.refresh(ctx) // the last hot set stays in force
	if retry.Sleep(ctx, *loadTime); ctx.Err() == nil {
		n.loads.Add(1)
	}
	return nodeapi.Loaded{}, ctx.Err()
}

func (n *node) Evict(ctx context.Context, location lake.Location) error {
	_ = n.refresh(ctx)
	return n.Refresh(ctx, location)
}

func (n *node) Refresh(_ context.Context, location lake.Location) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, again := n.evicted[location]; !again {
		n.evicted[location] = time.Now()
	}
	n.evictions.Add(1)
	return nil
}

// evictedAt is the first time, and zero before that.
func (n *node) evictedAt(location lake.Location) time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.evicted[location]
}
