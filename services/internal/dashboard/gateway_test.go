package dashboard_test

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/thermocline/thermocline/gateway"
	"github.com/thermocline/thermocline/services/internal/operate"
)

const markupQuery = `select "<script>alert(?)</script>" from orders where dt = ? and "<img src=x>" in (?)`

// shownGateway holds what a page shows. The API's tests run these operations on a real gateway.
type shownGateway struct {
	operate.Gateway
	mu           sync.Mutex
	coordinators []gateway.Coordinator
	blocks       []gateway.Block
	redis        error
}

func gatewaySite(t *testing.T, redis error) *site {
	return serve(t, operate.Backends{Gateway: &shownGateway{
		redis: redis,
		coordinators: []gateway.Coordinator{
			{Cluster: "bi", URL: "http://trino-bi:8080", Engine: "Trino", Version: "434", Healthy: true, Running: 12, Queued: 3, Workers: 40},
			{Cluster: "etl", URL: "http://trino-etl:8080", Problem: "it answered <b>503</b>"},
		},
		blocks: []gateway.Block{
			{Fingerprint: "00000000000000aa", Guard: "memory", Enforced: true, User: "<i>ann", Personal: true, QueryID: "20261201_115000_00042_k3x9p",
				Reason: "failed for memory (EXCEEDED_LOCAL_MEMORY_LIMIT)", Shape: markupQuery, Until: noon.Add(time.Hour)},
			{Fingerprint: "00000000000000bb", Guard: "slow", Enforced: true, User: "etl", QueryID: "20261201_090000_00007_k3x9p",
				Reason: "scanned more than 1.0 TB", Shape: "insert into daily select * from events", Until: noon.Add(7 * day)},
		},
	}})
}

func (g *shownGateway) Coordinators() []gateway.Coordinator {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.coordinators)
}

func (g *shownGateway) Drain(_ context.Context, name string, drain bool) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	at := slices.IndexFunc(g.coordinators, func(c gateway.Coordinator) bool { return c.URL == name })
	if at < 0 {
		return gateway.ErrUnknown
	}
	g.coordinators[at].Draining = drain
	return nil
}

func (g *shownGateway) ChoiceOf(_ context.Context, id string) (gateway.Choice, error) {
	if id != "20261201_115000_00042_k3x9p" {
		return gateway.Choice{}, gateway.ErrUnknown
	}
	return gateway.Choice{
		Cluster: "bi", Coordinator: "http://trino-bi:8080", By: "data", Reason: "it would read 0 B from another data centre, against up to 2.0 GiB elsewhere",
		Basis: []string{"sales.<script>: 1 of 30 partitions, 2.0 GiB; bi: 0 B remote; etl: 2.0 GiB remote"},
		Candidates: []gateway.Candidate{
			{Cluster: "bi", Coordinator: "http://trino-bi:8080", RemoteBytes: new(int64(0)), Load: 15},
			{Cluster: "etl", Coordinator: "http://trino-etl:8080", RemoteBytes: new(int64(2 << 30))},
			{Cluster: "old", Coordinator: "http://trino-old:8080", Excluded: "is draining"},
		},
	}, nil
}

func (g *shownGateway) Blocks(context.Context) ([]gateway.Block, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.blocks), g.redis
}

func (g *shownGateway) Lift(_ context.Context, fingerprint string) (lifted []gateway.Block, _ error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if at := slices.IndexFunc(g.blocks, func(b gateway.Block) bool { return b.Fingerprint == fingerprint }); at >= 0 {
		lifted, g.blocks = append(lifted, g.blocks[at]), slices.Delete(g.blocks, at, at+1)
	}
	return lifted, nil
}

func TestTheGatewaysPage(t *testing.T) {
	s := gatewaySite(t, nil)
	page := s.get("/ui/gateway?query=20261201_115000_00042_k3x9p")
	for _, want := range []string{"12 running, 3 queued", markupQuery, "refused", "slowed", "To bi", "2.0 GiB", "no estimate"} {
		assert.Contains(t, page.text, want)
	}
	assert.NotRegexp(t, `<script|<img src=x|<i>|<b>503`, page.source)
	assert.Contains(t, s.get("/ui/gateway?query=other").text, "routed no query of that id")
	assert.NotContains(t, s.get("/ui/gateway?q=daily").text, "00000000000000aa")

	assert.Contains(t, s.post("/ui/gateway", url.Values{"drain": {"http://trino-bi:8080"}}).source, `name="undrain"`)
	assert.NotContains(t, s.post("/ui/gateway", url.Values{"undrain": {"http://trino-bi:8080"}}).source, `name="undrain"`)
	assert.NotContains(t, s.post("/ui/gateway", url.Values{"lift": {"00000000000000aa"}}).text, markupQuery)
	assert.Equal(t, http.StatusNotFound, s.post("/ui/gateway", url.Values{"lift": {"00000000000000aa"}}).StatusCode)

	assert.Contains(t, gatewaySite(t, errors.New("down")).get("/ui/gateway").text, "Redis does not answer")
}
