package fleet

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/thermocline/thermocline/gateway/internal/protocol"
	"github.com/thermocline/thermocline/gateway/internal/shared"
	"github.com/thermocline/thermocline/internal/retry"
)

// Fleet is safe for concurrent use, once its fields are set.
type Fleet struct {
	Transport http.RoundTripper
	Login     Login
	Interval  time.Duration
	// Redis is nil for a gateway that runs alone.
	Redis *shared.Redis
	Log   *slog.Logger

	mu     sync.RWMutex
	listed []*Coordinator
	// known also has those that a reload has removed, whose queries may still run.
	known  map[string]*Coordinator
	orders map[string]order
}

// Set replaces the backends. One that stays keeps its state.
func (f *Fleet) Set(backends []Backend) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.known == nil {
		f.known, f.orders = map[string]*Coordinator{}, map[string]order{}
	}
	f.listed = nil
	for _, backend := range backends {
		c := f.known[backend.id()]
		if c == nil {
			c = &Coordinator{ID: backend.id(), Cluster: backend.Cluster, Client: protocol.Client{URL: backend.URL, Transport: f.Transport}}
			c.state.fault, c.state.orderedDrain = errUnasked, f.orders[c.ID].drain
			f.known[c.ID] = c
		}
		c.mu.Lock()
		c.state.configuredDrain = backend.Drained
		c.mu.Unlock()
		f.listed = append(f.listed, c)
	}
}

// Listed returns the coordinators in the order of the settings. The caller must not change the slice.
func (f *Fleet) Listed() []*Coordinator {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.listed
}

// ByID returns nil for an id that no backend has had since the start.
func (f *Fleet) ByID(id string) *Coordinator {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.known[id]
}

// Probe asks every coordinator once, and reads the drains that other gateways were given.
func (f *Fleet) Probe(ctx context.Context) {
	var probes sync.WaitGroup
	for _, c := range f.Listed() {
		probes.Go(func() { f.probe(ctx, c) })
	}
	f.shareOrders(ctx)
	probes.Wait()
}

// Watch probes each coordinator at its own pace, so that one that hangs delays no other.
func (f *Fleet) Watch(ctx context.Context) {
	var probes sync.WaitGroup
	defer probes.Wait()
	var busy sync.Map
	for retry.Sleep(ctx, f.Interval) {
		for _, c := range f.Listed() {
			if _, isBusy := busy.LoadOrStore(c, nil); !isBusy {
				probes.Go(func() { defer busy.Delete(c); f.probe(ctx, c) })
			}
		}
		f.shareOrders(ctx)
	}
}

func (f *Fleet) probe(ctx context.Context, c *Coordinator) {
	before := c.Status()
	c.probe(ctx, f.Login)
	log := f.Log.With("cluster", c.Cluster, "coordinator", c.URL)
	switch after := c.Status(); {
	case ctx.Err() != nil || after.Healthy == before.Healthy && (after.Problem == "") == (before.Problem == "") && before.Problem != errUnasked.Error():
	case !after.Healthy:
		log.Warn("a coordinator gets no new query", "problem", after.Problem)
	case after.Problem != "":
		log.Warn("a coordinator's load is guessed from what it is sent", "problem", after.Problem)
	default:
		log.Info("a coordinator is healthy", "engine", after.Engine, "version", after.Version)
	}
}
