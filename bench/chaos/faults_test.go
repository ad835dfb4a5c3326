//go:build e2e && linux

package chaos

import (
	"fmt"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
)

// longestFreeze outlasts every lease.
const longestFreeze = 25 * time.Second

// fault lasts for as long as its cause runs. That calls hold, and fails the run unless the fault bites.
type fault struct {
	name    string
	excuses []string
	// restarts is set if it replaces a process whose memory is watched.
	restarts bool
	cause    func(hold func())
}

func (r *run) faults() []fault {
	counted := func(d *daemon) float64 { return d.metric("lineage_events_total", `result="counted"`) }
	plans := func(d *daemon) float64 { return d.metric("tagger_runs_total", `result="done"`) }
	jobs := func(d *daemon) float64 { return d.metric("jobs_total", `result="done"`) }
	calls := func(d *daemon) float64 { return d.metric("metaproxy_calls_total") }
	gets := func(d *daemon) float64 { return d.metric("cache_gets_total") }
	warnings := func(d *daemon) func() float64 { return func() float64 { return d.logged("level=WARN") } }
	ofProxy := []string{readProxied, overwriteProxied}

	faults := []fault{
		{name: "lineage killed", restarts: true, cause: r.killed(r.lineage, func() float64 { return float64(r.events.delivered()) }, counted)},
		{name: "tagger killed", restarts: true, cause: r.killed(r.tagger, func() float64 { return float64(r.events.delivered()) }, plans)},
		{name: "invalidator killed", restarts: true, cause: r.killed(r.invalidator, warnings(r.nodes[0]), jobs)},
		{name: "metaproxy killed", restarts: true, excuses: ofProxy, cause: r.killed(r.metaproxy, func() float64 { return float64(r.failures(ofProxy...)) }, calls)},
		{name: "node killed", cause: r.killed(r.victim, func() float64 { return r.nodes[0].logged("a peer is down") }, gets)},
		{name: "lineage twice", cause: r.twice(r.lineage, counted)},
		{name: "tagger twice", cause: r.usurped(r.tagger, plans)},
		{name: "invalidator twice", cause: r.usurped(r.invalidator, jobs)},
		{name: "metaproxy twice", cause: r.twice(r.metaproxy, calls)},
		{name: "node twice", cause: r.nodeTwice},
		{name: "disk full", cause: r.diskFull},
		{name: "disk corrupted", cause: r.diskCorrupted},
		{name: "disk corrupted while down", cause: r.diskCorruptedWhileDown},
	}
	for _, link := range []struct {
		name    string
		relay   *relay
		witness *daemon
		excuses []string
	}{
		{"Kafka", r.kafka, r.lineage, nil},
		{"store", r.store, r.invalidator, []string{overrides}},
		{"metastore", r.metastore, r.invalidator, []string{overrides, readProxied, overwriteProxied}},
		{"origin", r.origin, r.nodes[0], []string{readCached, overwriteCached, readProxied, fetches}},
	} {
		harmed := func() float64 { return float64(link.relay.harmed.Load()) }
		faults = append(faults,
			fault{name: link.name + " cut", excuses: link.excuses, cause: r.impaired(link.relay, cut, warnings(link.witness))},
			fault{name: link.name + " silent", excuses: link.excuses, cause: r.impaired(link.relay, silent, harmed)},
			fault{name: link.name + " slow", cause: r.impaired(link.relay, slow, harmed)})
	}
	return faults
}

// rise returns a wait for a count to pass what it is now.
func (r *run) rise(what string, count func() float64) (wait func()) {
	before := count()
	return func() { r.await(what, func() bool { return count() > before }) }
}

// killed kills a daemon at work, leaves it dead until it is missed, and kills it again as it starts.
func (r *run) killed(d *daemon, missed func() float64, work func(*daemon) float64) func(func()) {
	atWork := func() { r.rise(d.name+" works", func() float64 { return work(d) })() }
	return func(hold func()) {
		atWork()
		bitten := r.rise(d.name+" is missed", missed)
		r.kill(d)
		hold()
		bitten()
		d.process.Store(r.launch(d, d.name, d.admin))
		time.Sleep(time.Duration(r.random.Int64N(int64(time.Second))))
		r.kill(d)
		r.start(d)
		atWork()
	}
}

// twice is for daemons that share their work.
func (r *run) twice(d *daemon, work func(*daemon) float64) func(func()) {
	return func(hold func()) {
		r.start(d.twin)
		r.await(d.twin.name+" works", func() bool { return work(d.twin) > 0 })
		bitten := r.rise(d.name+" works beside its twin", func() float64 { return work(d) })
		hold()
		bitten()
		r.stop(d.twin)
	}
}

// usurped is for daemons with a lease. The first is frozen until its twin has taken over, and wakes
// believing that it still leads. Then the twin is killed.
func (r *run) usurped(d *daemon, work func(*daemon) float64) func(func()) {
	return func(hold func()) {
		r.start(d.twin)
		r.await(d.twin.name+" takes over", func() bool {
			d.process.Load().Signal(syscall.SIGSTOP)
			defer d.process.Load().Signal(syscall.SIGCONT) // it may hold a lock that the twin waits for
			for frozen := time.Now(); work(d.twin) == 0 && time.Since(frozen) < longestFreeze; {
				time.Sleep(glance)
			}
			return work(d.twin) > 0
		})
		hold()
		r.kill(d.twin)
		r.rise(d.name+" takes over again", func() float64 { return work(d) })()
	}
}

// nodeTwice starts a node again on its own disk, which must be refused, and then under its name on
// another disk, as after cloning a machine. The clone takes its turn behind the balancer.
func (r *run) nodeTwice(hold func()) {
	twin := r.victim.twin
	sameDisk := &daemon{args: append([]string{}, twin.args...)}
	for i, arg := range r.victim.args {
		if arg == "--disk" {
			sameDisk.args[i+1] = r.victim.args[i+1]
		}
	}
	refused := r.launch(sameDisk, "node-3-refused", twin.admin)
	r.await("a second node on one disk ends", refused.HasEnded)
	require.Equal(r.b, 1, refused.End(syscall.SIGKILL))
	require.Contains(r.b, refused.Tail(), r.disk.pages)

	r.start(twin)
	hold()
	r.await("the clone is noticed, and read through", func() bool {
		return twin.logged("has this one's ring id") > 0 && twin.metric("cache_gets_total") > 0
	})
	r.kill(twin)
}

func (r *run) impaired(link *relay, state linkState, felt func() float64) func(func()) {
	return func(hold func()) {
		bitten := r.rise(fmt.Sprintf("the %s link is felt", state), felt)
		link.set(state)
		hold()
		bitten()
		link.set(open)
	}
}

func (r *run) diskFull(hold func()) {
	r.stop(r.victim)
	r.disk.crowd()
	r.start(r.victim)
	hold()
	r.await("the node finds its disk full", func() bool { return r.victim.logged("cache disk is full") > 0 })
	r.disk.free()
	r.awaitPages()
}

func (r *run) awaitPages() {
	r.await("the node stores pages", func() bool { return r.victim.metric("cache_used_bytes") > 2*lastRoom })
}

func (r *run) diskCorrupted(hold func()) {
	r.awaitPages()
	corruptions := func() float64 { return r.victim.metric("cache_page_corruptions_total") }
	before := corruptions()
	r.disk.damage(r.random, "localcache.data.*")
	hold()
	r.await("a read meets a damaged page", func() bool {
		r.disk.damage(r.random, "localcache.data.*") // the damaged ones may all have been evicted unread
		return corruptions() > before
	})
}

// diskCorruptedWhileDown damages every file: the pages, their index and header, and the saved hot set.
func (r *run) diskCorruptedWhileDown(hold func()) {
	r.awaitPages()
	r.kill(r.victim)
	r.disk.damage(r.random, "*")
	r.start(r.victim)
	r.await("the node finds the damage", func() bool { return r.victim.logged("lost its header") > 0 })
	hold()
	r.awaitPages()
}
