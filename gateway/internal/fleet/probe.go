package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/thermocline/thermocline/gateway/internal/protocol"
)

const (
	probeTimeout = 5 * time.Second
	// fading is what is left, after each probe, of the load of a coordinator that does not tell its own.
	fading = 0.9

	runningMetric = "trino_execution_name_QueryManager_RunningQueries"
	queuedMetric  = "trino_execution_name_QueryManager_QueuedQueries"
	nodesMetric   = "trino_metadata_name_DiscoveryNodeManager_ActiveNodeCount"
	// newNodesMetric is the name that the count has in the latest releases.
	newNodesMetric = "trino_node_name_CoordinatorNodeManager_ActiveNodeCount"
	metricsTarget  = "/metrics?name%5B%5D=" + runningMetric + "&name%5B%5D=" + queuedMetric + "&name%5B%5D=" + nodesMetric + "&name%5B%5D=" + newNodesMetric
)

var errUnasked = errors.New("it has not been asked yet")

// Login is who asks for the load. It is never used for a client's request.
type Login struct {
	User, Password string
	// Forwarded says that the coordinators take the word of a proxy that a request came over TLS.
	Forwarded bool
}

func (l Login) header(engine protocol.Dialect) http.Header {
	request := http.Request{Header: http.Header{engine.Header("User"): {l.User}}}
	if l.Password != "" {
		request.SetBasicAuth(l.User, l.Password)
		if l.Forwarded {
			request.Header.Set("X-Forwarded-Proto", "https")
		}
	}
	return request.Header
}

type health struct {
	engine                   protocol.Dialect
	version                  string
	fault, loadFault         error
	running, queued, workers int
}

// probe asks for the health, and then for the load.
func (c *Coordinator) probe(ctx context.Context, login Login) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	info, err := c.Fetch(ctx, http.MethodGet, "/v1/info", nil, "")
	if err != nil {
		if !c.forgives(err) {
			c.Unreachable(err)
		}
		return
	}
	found := health{engine: protocol.Trino, version: gjson.GetBytes(info, "nodeVersion.version").Str, fault: c.faultOf(ctx, info)}
	if strings.HasPrefix(found.version, "0.") {
		found.engine = protocol.Presto
	}
	c.mu.Lock()
	counted := c.state.change
	c.mu.Unlock()
	if found.fault == nil {
		found.loadFault = c.readLoad(ctx, login, &found)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	s := &c.state
	s.health, s.silentSince, s.timeouts, s.change = found, time.Time{}, 0, s.change-counted
	if found.loadFault == nil {
		s.sampled = float64(found.running + found.queued)
	} else {
		s.sampled = max(0, s.sampled+float64(counted)) * fading
	}
}

// forgives lets a healthy coordinator miss one probe, as it does in a pause for garbage collection.
func (c *Coordinator) forgives(err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !errors.Is(err, context.DeadlineExceeded) {
		return false
	}
	c.state.timeouts++
	return c.state.timeouts == 1 && c.state.fault == nil
}

func (c *Coordinator) faultOf(ctx context.Context, info []byte) error {
	switch starting := gjson.GetBytes(info, "starting"); {
	case !starting.IsBool():
		return errors.New("its /v1/info is not that of Trino or Presto")
	case starting.Bool():
		return errors.New("it is starting")
	case gjson.GetBytes(info, "coordinator").Type == gjson.False:
		return errors.New("it is a worker")
	}
	text, _ := c.Fetch(ctx, http.MethodGet, "/v1/info/state", nil, "") // one that does not say is taken to be active
	if state := gjson.ParseBytes(text).Str; state != "" && state != "ACTIVE" {
		return fmt.Errorf("its state is %.40q", state)
	}
	return nil
}

func (c *Coordinator) readLoad(ctx context.Context, login Login, found *health) error {
	if found.engine == protocol.Presto {
		text, err := c.Fetch(ctx, http.MethodGet, "/v1/cluster", login.header(found.engine), "")
		count := func(name string) int { return int(gjson.GetBytes(text, name).Int()) }
		found.running, found.queued, found.workers = count("runningQueries")+count("blockedQueries"), count("queuedQueries"), count("activeWorkers")
		return err
	}
	text, err := c.Fetch(ctx, http.MethodGet, metricsTarget, login.header(found.engine), "")
	values := map[string]int{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) >= 2 {
			name, _, _ := strings.Cut(fields[0], "{")
			value, _ := strconv.ParseFloat(fields[len(fields)-1], 64) // a comment has none
			values[name] = int(value)
		}
	}
	found.running, found.queued, found.workers = values[runningMetric], values[queuedMetric], max(values[nodesMetric], values[newNodesMetric])
	if _, has := values[runningMetric]; err == nil && !has {
		err = errors.New("its /metrics has no " + runningMetric)
	}
	return err
}
