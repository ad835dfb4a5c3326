package cachenode_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/thermocline/thermocline/internal/nodeapi"
)

var (
	ringSeed   = flag.Uint64("ring-seed", 1, "the seed of the test over three processes")
	ringFaults = flag.Int("ring-faults", 4, "how many kills and partitions it makes")
)

// trio is three processes on one store, with a wire from each to each other.
type trio struct {
	t        *testing.T
	store    *store
	settings [3]childSettings
	wires    [3][3]*wire
	// children holds nil for one that is killed.
	children [3]atomic.Pointer[child]
}

func newTrio(t *testing.T, timeout time.Duration) *trio {
	r := &trio{t: t, store: newStore(t)}
	for from := range 3 {
		r.settings[from] = childSettings{ID: fmt.Sprint(*ringSeed, "-", from), Store: r.store.url, Disk: t.TempDir(), Timeout: timeout}
		for to := range 3 {
			r.wires[from][to] = newWire(t)
			r.settings[from].Peers = append(r.settings[from].Peers, r.wires[from][to].address)
		}
	}
	for i := range 3 {
		r.start(i)
	}
	r.settle()
	return r
}

func (r *trio) start(i int) {
	r.children[i].Store(startChild(r.t, r.settings[i], []*wire{r.wires[0][i], r.wires[1][i], r.wires[2][i]}))
}

func (r *trio) settle() {
	var admins []nodeapi.Client
	for i := range 3 {
		admins = append(admins, r.children[i].Load().admin)
	}
	awaitSettled(r.t, admins)
}

// judge runs clients against a trio, and holds each read to what any client had been shown before it.
type judge struct {
	*trio
	keys []string
	// isCut suspends the promise of freshness, but not that of whole and true versions.
	isCut bool

	mu sync.Mutex
	// floors are the oldest states that a read may still return.
	floors              map[string]int
	reads, hits, serial atomic.Int64
}

var (
	judgedFolders  = []string{"t/", "t/a/", "t/a/x/", "t/b/", "t/b/y/", "u/", "u/c/", "v/d/z/"}
	judgedListings = append([]string{"", "t", "v/"}, judgedFolders...)
)

// run makes a number of requests from four clients, and calls midway while they are at it.
func (j *judge) run(random *rand.Rand, midway func()) {
	const clients, steps = 4, 35
	var running sync.WaitGroup
	var isOver atomic.Bool
	begun := make(chan struct{}, clients)
	for range clients {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		running.Go(func() {
			for range steps {
				j.step(own)
			}
			for begun <- struct{}{}; !isOver.Load(); {
				j.step(own)
			}
			for range steps {
				j.step(own)
			}
		})
	}
	defer running.Wait()
	defer isOver.Store(true)
	<-begun
	midway()
}

func (j *judge) step(random *rand.Rand) {
	place, key, choice := random.IntN(3), j.keys[random.IntN(len(j.keys))], random.IntN(100)
	content := bytes.Repeat(fmt.Appendf(nil, "%08d", j.serial.Add(1)), 500)
	c := j.children[place].Load()
	if c == nil {
		return
	}
	// The origin is asked after this instant, so a client is shown these states or later ones.
	shown := map[string]int{}
	show := func(key string, ahead int) { shown[key] = len(j.store.states(key)) - 1 + ahead }
	var r reply
	switch {
	case choice < 10:
		j.store.put(key, content)
		return
	case choice < 13:
		j.store.put(key, nil)
		return
	case choice < 20:
		show(key, 1)
		r = c.write(admin, http.MethodPut, "/lake/"+key, string(content))
	case choice < 22:
		show(key, 1)
		r = c.do(http.MethodDelete, "/lake/"+key)
	case choice < 28:
		show(key, 0)
		r = c.do(http.MethodHead, "/lake/"+key)
	case choice < 40:
		prefix, delimiter := judgedListings[random.IntN(len(judgedListings))], []string{"", "/"}[random.IntN(2)]
		for _, key := range j.keys {
			if rest, within := strings.CutPrefix(key, prefix); within && (delimiter == "" || !strings.Contains(rest, "/")) {
				show(key, 0)
			}
		}
		r = c.do(http.MethodGet, "/lake?delimiter="+delimiter+"&prefix="+url.QueryEscape(prefix))
	default:
		j.read(place, c, key)
		return
	}
	if j.answered(place, c, r) {
		j.mu.Lock()
		defer j.mu.Unlock()
		for key, state := range shown {
			j.floors[key] = max(j.floors[key], state)
		}
	}
}

// answered excuses only the requests to a node that was killed meanwhile.
func (j *judge) answered(place int, c *child, r reply) bool {
	if j.children[place].Load() != c {
		return false
	}
	return assert.NoError(j.t, r.err) && assert.True(j.t, r.status < 300 || r.status == http.StatusNotFound, "%d %s", r.status, r.body)
}

func (j *judge) read(place int, c *child, key string) {
	j.mu.Lock()
	floor := j.floors[key]
	j.mu.Unlock()
	before := len(j.store.states(key))
	r := c.get(key, "Range", "bytes=0-")
	states := j.store.states(key)
	if outrun := r.status == http.StatusServiceUnavailable && len(states) >= before+3; outrun || !j.answered(place, c, r) {
		return // a file that changes three times during a read may get a 503
	}
	if j.reads.Add(1); r.cache() == "hit" {
		j.hits.Add(1)
	}
	if r.status == http.StatusNotFound {
		r.body = nil
	}
	if j.isCut {
		floor = 0
	}
	isGot := func(state []byte) bool { return bytes.Equal(state, r.body) }
	assert.True(j.t, slices.ContainsFunc(states[floor:], isGot),
		"node %d gave state %d of %s, after state %d was shown", place, slices.IndexFunc(states, isGot), key, floor)
}

// Versions never expire here and peers never time out, so only the ring keeps the reads fresh.
func TestFreshnessHoldsThroughKillsAndPartitions(t *testing.T) {
	t.Log("seed", *ringSeed)
	random := rand.New(rand.NewPCG(*ringSeed, 0))
	j := &judge{trio: newTrio(t, patience), floors: map[string]int{}}
	for _, folder := range judgedFolders {
		j.keys = append(j.keys, folder+"f", folder+"g")
	}
	j.run(random, func() {})
	assert.Positive(t, j.hits.Load())
	assert.Less(t, int64(len(j.store.seen(http.MethodHead))), j.reads.Load(), "versions are remembered")
	for fault := range *ringFaults {
		victim := random.IntN(3)
		if fault%2 == 0 {
			j.run(random, func() { j.children[victim].Swap(nil).kill() })
			j.run(random, func() {
				j.start(victim)
				j.settle()
			})
			continue
		}
		next, last := (victim+1)%3, (victim+2)%3
		// One direction of a link, both, all that lead to the victim, or all that it has.
		cuts := [][][2]int{
			{{next, victim}}, {{next, victim}, {victim, next}}, {{next, victim}, {last, victim}},
			{{next, victim}, {last, victim}, {victim, next}, {victim, last}},
		}[random.IntN(4)]
		cut := func(isCut bool) {
			for _, link := range cuts {
				j.wires[link[0]][link[1]].cut(isCut)
			}
		}
		j.isCut = true
		j.run(random, func() { cut(true) })
		cut(false)
		j.settle()
		j.isCut = false
		j.run(random, func() {})
	}
	t.Logf("%d reads, %d hits, %d HEADs at the store", j.reads.Load(), j.hits.Load(), len(j.store.seen(http.MethodHead)))
}

func TestANodeThatWasPausedRevalidatesBeforeItServes(t *testing.T) {
	const timeout = 400 * time.Millisecond
	r := newTrio(t, timeout)
	awake, sleeper := r.children[0].Load(), r.children[2].Load()
	everyFile := func(do func(key string)) {
		var files sync.WaitGroup
		for i := range 30 {
			files.Go(func() { do(fmt.Sprintf("p=%d/f", i)) })
		}
		files.Wait()
	}
	everyFile(func(key string) {
		r.store.put(key, []byte("old"))
		assert.Equal(t, "old", string(sleeper.get(key).body))
	})

	require.NoError(t, sleeper.process.Signal(syscall.SIGSTOP))
	var state syscall.WaitStatus
	_, err := syscall.Wait4(sleeper.process.Pid, &state, syscall.WUNTRACED, nil)
	require.NoError(t, err)
	everyFile(func(key string) {
		r.store.put(key, []byte("new"))
		assert.Equal(t, http.StatusOK, awake.do(http.MethodHead, "/lake/"+key).status, "a peer that hangs is passed over")
	})
	// What was sent to it meanwhile is lost, so it has only its own clock to go by.
	for from := range 2 {
		r.wires[from][2].cut(true)
		r.wires[2][from].cut(true)
	}
	time.Sleep(timeout)
	require.NoError(t, sleeper.process.Signal(syscall.SIGCONT))
	everyFile(func(key string) { assert.Equal(t, "new", string(sleeper.get(key).body), key) })
}
