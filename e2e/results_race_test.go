//go:build e2e

package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/await"
	"github.com/thermocline/thermocline/internal/lab"
)

var (
	resultsSeed   = flag.Uint64("results-seed", 1, "the seed of the writes that race with cached reads")
	resultsWrites = flag.Int("results-writes", 6, "how many of those writes to make")
)

// reportedWithin is the bound for a write that goes past the gateways. One through them has none.
const reportedWithin = 2 * time.Second

// versions says what each read must show.
type versions struct {
	mu sync.Mutex
	// acknowledged has the time of each write's reply, and due the time from which it must show.
	acknowledged, due []time.Time
	reads, hits       int
	// lastHit is the newest version that the cache has served, and longest the most time by which a read was behind.
	lastHit int
	longest time.Duration
}

func (v *versions) wrote(bound time.Duration) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.acknowledged, v.due = append(v.acknowledged, time.Now()), append(v.due, time.Now().Add(bound))
}

func (v *versions) read(t *testing.T, began time.Time, version int, hit bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.reads++; hit {
		v.hits, v.lastHit = v.hits+1, max(v.lastHit, version)
	}
	for missed := version; missed < len(v.due); missed++ {
		v.longest = max(v.longest, began.Sub(v.acknowledged[missed]))
		assert.True(t, began.Before(v.due[missed]), "a read showed version %d, though version %d was %s old", version, missed+1, began.Sub(v.acknowledged[missed]))
	}
}

func TestResultCacheIsNeverStalerThanItsBound(t *testing.T) {
	t.Parallel()
	g := startCachingGateways(t, 2, lab.Setting(t, "TRINO"), lab.StartRedis(t).URL)
	direct := g.direct()
	direct.must(t, "CREATE TABLE log WITH (partitioned_by = ARRAY['part']) AS SELECT 0 AS version, 0 AS part")
	direct.must(t, "CREATE VIEW latest AS SELECT max(version) AS version FROM log")

	var (
		v         versions
		readers   sync.WaitGroup
		ctx, stop = context.WithCancel(t.Context())
	)
	defer readers.Wait()
	defer stop()
	for _, reader := range []resultClient{g.client, g.client.through(1)} {
		readers.Go(func() {
			for ctx.Err() == nil {
				began := time.Now()
				result, err := reader.run("SELECT version FROM latest", nil)
				if !assert.NoError(t, err) || !assert.Len(t, result.rows, 1) {
					return
				}
				version, err := strconv.Atoi(strings.Trim(result.rows[0], "[]"))
				assert.NoError(t, err)
				v.read(t, began, version, result.hit)
			}
		})
	}

	random, kinds := rand.New(rand.NewPCG(*resultsSeed, 0)), []int(nil)
	for version := 1; version <= *resultsWrites && !t.Failed(); version++ {
		if len(kinds) == 0 {
			kinds = random.Perm(4)
		}
		kind := kinds[0]
		kinds = kinds[1:]
		// A result that was wrongly kept stays until the next write, so most writes wait for a hit on the last.
		if random.IntN(4) > 0 {
			v.awaitHit(t, version-1)
		}
		writer, bound, part := direct, reportedWithin, version
		if kind&1 == 0 {
			writer, bound = g.client.through(random.IntN(2)), 0
		}
		if kind&2 == 0 {
			part = 0
		}
		writer.must(t, fmt.Sprintf("INSERT INTO log VALUES (%d, %d)", version, part))
		v.wrote(bound)
	}
	require.False(t, t.Failed(), "seed %d", *resultsSeed)
	v.awaitHit(t, *resultsWrites)
	stop()
	readers.Wait()
	t.Logf("seed %d: %d writes, %d reads, %d hits; no read was over %s behind", *resultsSeed, *resultsWrites, v.reads, v.hits, v.longest)
}

func (v *versions) awaitHit(t *testing.T, version int) {
	await.That(t, func(c *assert.CollectT) {
		v.mu.Lock()
		defer v.mu.Unlock()
		assert.True(c, t.Failed() || v.hits > 0 && v.lastHit == version, "a hit on version %d", version)
	})
}
