//go:build e2e && linux

package chaos

import (
	"context"
	cryptorand "crypto/rand"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/bench/internal/child"
	"github.com/thermocline/thermocline/internal/retry"
	"github.com/thermocline/thermocline/internal/store"
	"github.com/thermocline/thermocline/internal/store/storetest"
)

var (
	length = flag.Duration("chaos.length", 30*time.Minute, "how long faults are caused; a short run goes on until each has had a turn")
	seed   = flag.Uint64("chaos.seed", 1, "decides the order and the lengths of the faults, and the workload")
	only   = flag.String("chaos.only", "", "cause only the faults with these `words` in their names")
)

const (
	// waitLimit bounds every wait, and so the run.
	waitLimit = 3 * time.Minute
	glance    = 250 * time.Millisecond
)

// run is one deployment with its engine, its lake and all that has been seen of them.
type run struct {
	b *testing.B
	// interrupted ends the run at its next wait, so that it leaves nothing in the lab.
	interrupted context.Context
	// name is that of the schema, the cluster, the topic and the consumer group.
	name string
	// random is for the faults.
	random *rand.Rand
	db     *store.Store
	trino  trino
	events *events
	memory memory
	deployment
	ledger
	*verdicts
}

// BenchmarkChaos causes every fault in turn under a checked workload, and then checks what is left.
func BenchmarkChaos(b *testing.B) {
	interrupted, unwatch := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer unwatch()
	r := &run{
		b: b, interrupted: interrupted, name: "chaos_" + strings.ToLower(cryptorand.Text()[:8]), random: rand.New(rand.NewPCG(*seed, 0)),
		verdicts: newVerdicts(), memory: memory{samples: map[*child.Process][]sample{}},
	}
	say("%s, with seed %d", r.name, *seed)
	r.plan()
	r.startEvents()
	r.startTrino()
	r.createLake()
	for _, d := range r.daemons() {
		r.start(d)
	}
	r.db = storetest.Open(b, r.directStore)

	stop := r.startWorkload()
	defer stop()
	r.await("the first hit", func() bool { return r.nodeMetric("cache_gets_total", `result="hit"`) > 0 })
	r.causeFaults()
	stop()

	ended := time.Now()
	r.awaitEvents()
	r.converge("exact heat", ended, r.checkHeat)
	r.converge("tags equal to the plan", ended, r.checkTags)
	r.converge("no job left", ended, r.checkJobs)
	r.converge("files unchanged", ended, r.checkFiles)
	r.converge("metastore objects unchanged", ended, r.checkEntries)
	r.checkCoverage()
	r.checkMemory()
	say("%d violations", r.violations)
	r.runControls()
	for _, d := range append(r.nodes, r.lineage, r.metaproxy) {
		r.stop(d)
	}
	b.ReportMetric(0, "ns/op")
}

// startWorkload paces its clients, so that the daemons get their part of a small machine.
func (r *run) startWorkload() (stop func()) {
	ctx, cancel := context.WithCancel(r.b.Context())
	var clients sync.WaitGroup
	for i, client := range []struct {
		pause time.Duration
		step  func(*rand.Rand)
	}{
		{500 * time.Millisecond, func(random *rand.Rand) { r.read(random, cached) }},
		{500 * time.Millisecond, func(random *rand.Rand) { r.read(random, proxied) }},
		{50 * time.Millisecond, r.fetch},
		{time.Second, r.write},
		{4 * time.Second, r.override},
		{2 * time.Second, func(*rand.Rand) { r.sampleMemory() }},
	} {
		clients.Go(func() {
			for random := rand.New(rand.NewPCG(*seed, uint64(i+1))); ctx.Err() == nil; retry.Sleep(ctx, client.pause) {
				client.step(random)
			}
		})
	}
	return func() {
		cancel()
		clients.Wait()
	}
}

// record is of all the turns of one fault.
type record struct {
	turns, failures  int
	lasted, recovery time.Duration
}

// causeFaults goes round the faults in random order. Those that restart a watched process come first
// and stop after a third of the run, or no process would live long enough to show a leak.
func (r *run) causeFaults() {
	faults := slices.DeleteFunc(r.faults(), func(f fault) bool { return !strings.Contains(f.name, *only) })
	require.NotEmpty(r.b, faults)
	records, began := map[string]record{}, time.Now()
	for len(records) < len(faults) || time.Since(began) < *length {
		r.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		for _, restarts := range []bool{true, false} {
			for _, f := range faults {
				limit := *length
				if restarts && *only == "" {
					limit /= 3
				}
				if f.restarts == restarts && (records[f.name].turns == 0 || time.Since(began) < limit) {
					records[f.name] = r.cause(f, records[f.name])
				}
			}
		}
	}
	rows := []string{"fault\tturns\tseconds in all\tfailed operations\tlongest recovery, s"}
	for _, name := range slices.Sorted(maps.Keys(records)) {
		record := records[name]
		rows = append(rows, fmt.Sprintf("%s\t%d\t%.0f\t%d\t%.1f", name, record.turns, record.lasted.Seconds(), record.failures, record.recovery.Seconds()))
	}
	say("%.1f minutes of faults", time.Since(began).Minutes())
	table(rows)
}

// cause returns once a new query of each catalog has been answered rightly. The daemons get no time to
// catch up before the next fault.
func (r *run) cause(f fault, sofar record) record {
	// That is 5 to 35 s in thirty minutes, on both sides of every lease and most timeouts.
	hold := *length/360 + time.Duration(r.random.Int64N(int64(*length/60)+1))
	say("%s, for at least %.0f s", f.name, hold.Seconds())
	began, failures, endExcuses := time.Now(), r.failures(), r.excuse(f.excuses)
	f.cause(func() { time.Sleep(hold) })
	endExcuses()
	healed := time.Now()
	r.await("right answers after: "+f.name, func() bool { return r.isRightSince(healed) })
	for _, d := range r.daemons() {
		require.False(r.b, d.process.Load().HasEnded(), "%s has ended:\n%s", d.name, d.process.Load().Tail())
	}
	return record{
		turns: sofar.turns + 1, failures: sofar.failures + r.failures() - failures,
		lasted: sofar.lasted + healed.Sub(began), recovery: max(sofar.recovery, time.Since(healed)),
	}
}

// await is for the benchmark's own goroutine.
func (r *run) await(what string, holds func() bool) {
	r.b.Helper()
	for began := time.Now(); !holds(); time.Sleep(glance) {
		require.NoError(r.b, context.Cause(r.interrupted))
		require.Less(r.b, time.Since(began), waitLimit, "waited in vain for this: %s", what)
	}
}

func table(rows []string) {
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprint(out, "\n", strings.Join(rows, "\n"), "\n\n")
	_ = out.Flush()
}
