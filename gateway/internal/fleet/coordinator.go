// Package fleet knows the coordinators: which are up, which drain, and how busy each is.
package fleet

import (
	"crypto/sha256"
	"encoding/hex"
	"math"
	"sync"
	"time"

	"github.com/thermocline/thermocline/gateway/internal/protocol"
)

// Backend is a coordinator as the settings name it.
type Backend struct {
	Cluster, URL string
	// Drained gets nothing new, whatever an operator's command says.
	Drained bool
}

// id is the same at every gateway that has this backend, so a URL that holds it needs no shared state.
func (b Backend) id() string {
	digest := sha256.Sum256([]byte(b.Cluster + "=" + b.URL))
	return hex.EncodeToString(digest[:6])
}

// Status is what a gateway knows of a coordinator.
type Status struct {
	Cluster string `json:"cluster"`
	URL     string `json:"url"`
	// Engine and Version are empty until it has answered once.
	Engine   string `json:"engine"`
	Version  string `json:"version"`
	Healthy  bool   `json:"healthy"`
	Draining bool   `json:"draining"`
	// Problem says why it is not healthy, or else why it does not tell its load.
	Problem string `json:"problem"`
	Running int    `json:"running"`
	Queued  int    `json:"queued"`
	Workers int    `json:"workers"`
	// Load is its running and queued queries, with those that this gateway has begun and ended since it told.
	Load int `json:"load"`
}

// Coordinator is safe for concurrent use.
type Coordinator struct {
	ID, Cluster string
	protocol.Client

	mu    sync.Mutex
	state struct {
		health
		configuredDrain, orderedDrain bool
		// silentSince is zero while it answers.
		silentSince time.Time
		timeouts    int
		// sampled is the load at the last probe, and change what this gateway has added since.
		sampled float64
		change  int
	}
}

// Status describes it now.
func (c *Coordinator) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := &c.state
	status := Status{
		Cluster: c.Cluster, URL: c.URL, Engine: string(s.engine), Version: s.version, Healthy: s.fault == nil,
		Draining: s.configuredDrain || s.orderedDrain, Running: s.running, Queued: s.queued, Workers: s.workers,
		Load: max(0, int(math.Round(s.sampled))+s.change),
	}
	if s.fault != nil {
		status.Problem = s.fault.Error()
	} else if s.loadFault != nil {
		status.Problem = "it does not tell its load: " + s.loadFault.Error()
	}
	return status
}

// AddLoad counts queries that begin or end, so that a burst between two probes is spread.
func (c *Coordinator) AddLoad(queries int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.change += queries
}

// Unreachable takes it out of use until a probe succeeds.
func (c *Coordinator) Unreachable(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.fault = err
	if c.state.silentSince.IsZero() {
		c.state.silentSince = time.Now()
	}
}

// Silence is how long it has given no answer.
func (c *Coordinator) Silence() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state.silentSince.IsZero() {
		return 0
	}
	return time.Since(c.state.silentSince)
}

// Answered ends its silence. For one that a reload has removed, no probe would.
func (c *Coordinator) Answered() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.state.silentSince = time.Time{}
}
