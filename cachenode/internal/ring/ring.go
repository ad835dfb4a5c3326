// Package ring knows a node's peers: who they are, whether they answer, and how to call them.
//
// It also says when the node may trust the versions that it remembers. That is so only while its
// peers would tell it of a change: it has greeted them since it was last away, it reaches at least
// one, and all that it hears from see the same members. Trust always begins with an empty memory.
package ring

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

const (
	longestTick = 100 * time.Millisecond
	// settleTimeouts allows for a lookup, a round of pings to learn the members, and one to announce them.
	settleTimeouts = 3
)

// Options configure a Ring.
type Options struct {
	// ID and Capacity decide the node's share.
	ID       string
	Capacity int64
	// Peers are HOST:PORT or dns:NAME:PORT, and may include this node.
	Peers  []string
	Lookup func(ctx context.Context, name string) ([]string, error)
	Secret []byte
	// TLS is nil if peers speak plain HTTP.
	TLS *tls.Config
	// Timeout is how long a peer may take over a ping or a notice.
	Timeout time.Duration
	// Forget drops every remembered version. It runs under the ring's lock.
	Forget func()
	// Untold counts the notices that did not arrive.
	Untold prometheus.Counter
	Log    *slog.Logger
}

// Ring is one node's knowledge of the others.
type Ring struct {
	options  Options
	self     identity
	sources  []source
	began    time.Time
	handlers map[string]handler
	// stranger wakes the lookup of addresses.
	stranger chan struct{}

	// serving ends with Run, which then waits for pipes. It ends, and pipes grows, only under mu.
	serving     context.Context
	stopServing context.CancelFunc
	pipes       sync.WaitGroup

	view            atomic.Pointer[View]
	trusted, joined atomic.Bool
	// awake is when the process last proved to be running, as a time.Duration since began.
	awake atomic.Int64

	mu sync.Mutex
	// peers are by address, and nil before the first lookup.
	peers map[string]*Peer
	// contacts hold the last word from each node, member or not, by ID.
	contacts map[string]*contact
	// round rises whenever every peer has to be greeted again. Then settled is open until all have been.
	round   atomic.Uint64
	settled chan struct{}
	// isolated is set while no peer answers.
	isolated bool
}

type contact struct {
	stamp
	heard, greeted time.Time
}

// New returns a ring of this node alone, which Run fills.
func New(options Options) (*Ring, error) {
	r := &Ring{
		options: options, began: time.Now(), handlers: map[string]handler{}, stranger: make(chan struct{}, 1),
		contacts: map[string]*contact{}, settled: make(chan struct{}),
	}
	r.self = identity{ID: options.ID, Boot: rand.Text(), Capacity: options.Capacity, Started: r.began.UnixNano()}
	for _, text := range options.Peers {
		parsed, err := parseSource(text)
		if err != nil {
			return nil, err
		}
		r.sources = append(r.sources, parsed)
	}
	r.serving, r.stopServing = context.WithCancel(context.Background())
	r.round.Store(1)
	r.view.Store(newView(r.self, nil))
	Handle(r, pingCall, r.answerPing)
	return r, nil
}

// Run keeps in touch with the peers until ctx ends. All handlers must have been added.
func (r *Ring) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { r.followAddresses(ctx, &workers) })
	ticks := time.NewTicker(r.tick())
	defer ticks.Stop()
	for {
		select {
		case <-ctx.Done():
			r.mu.Lock()
			r.stopServing()
			r.mu.Unlock()
			r.pipes.Wait()
			return
		case <-ticks.C:
			r.awake.Store(int64(r.noticeAbsence()))
			r.expireContacts()
		}
	}
}

func (r *Ring) tick() time.Duration { return min(r.options.Timeout/10, longestTick) }

// View returns the present members.
func (r *Ring) View() *View { return r.view.Load() }

// ID names this node.
func (r *Ring) ID() string { return r.self.ID }

// Trusted reports whether remembered versions may be served.
func (r *Ring) Trusted() bool {
	r.noticeAbsence()
	return r.trusted.Load()
}

// Settle waits until every peer that answers knows that this node is here, and which members it sees.
func (r *Ring) Settle(ctx context.Context) {
	if r.Trusted() {
		return
	}
	r.mu.Lock()
	settled := r.settled
	r.mu.Unlock()
	if settled != nil {
		select {
		case <-settled:
		case <-ctx.Done():
		case <-time.After(settleTimeouts * r.options.Timeout):
		}
	}
}

// Join is Settle for the first time only. Before it, the node would take every chunk for its own.
func (r *Ring) Join(ctx context.Context) {
	if !r.joined.Load() {
		r.Settle(ctx)
	}
}

// Joined reports whether Join would return at once.
func (r *Ring) Joined() bool { return r.joined.Load() }

// noticeAbsence finds a pause of the process, in which peers may have given up on telling it things.
func (r *Ring) noticeAbsence() (now time.Duration) {
	now = time.Since(r.began)
	wasAway := func() bool { return now-time.Duration(r.awake.Load()) > r.options.Timeout/2 }
	if wasAway() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if wasAway() {
			r.greetAll()
			r.awake.Store(int64(now))
		}
	}
	return now
}

// greetAll needs mu.
func (r *Ring) greetAll() {
	r.trusted.Store(false)
	if r.round.Add(1); r.settled == nil {
		r.settled = make(chan struct{})
	}
	for _, peer := range r.peers {
		peer.wake()
	}
}

// hear takes in the stamp of a call or a reply, and reports whether it opens a round. It needs mu.
func (r *Ring) hear(from stamp) (greets bool) {
	if from.Boot == r.self.Boot {
		return false
	}
	last := r.contacts[from.ID]
	if last == nil {
		last = &contact{}
		r.contacts[from.ID] = last
		r.meet(from)
	}
	// A node that has restarted, or could not reach this one, may know of changes that this one does not.
	doubt, before := last.Boot != from.Boot || from.Missed > last.Missed, last.View
	greets = last.Boot != from.Boot || from.Round > last.Round
	if last.Boot != from.Boot {
		last.stamp = from
	} else if from.Turn > last.Turn {
		last.Turn, last.View = from.Turn, from.View
	}
	last.Missed, last.Round = max(last.Missed, from.Missed), max(last.Round, from.Round)
	if last.heard = time.Now(); greets {
		last.greeted = last.heard
	}
	if doubt {
		r.options.Forget()
	}
	if doubt || last.View != before {
		r.judge()
	}
	return greets
}

// meet looks for the address of a node that has not been heard from lately. It needs mu.
func (r *Ring) meet(from stamp) {
	if from.ID == r.self.ID {
		r.options.Log.Error("another node has this one's ring id: give one a name of its own", "id", from.ID)
	}
	if peer, isMember := r.View().Peer(from.ID); isMember && peer != nil && peer.Up() {
		return
	}
	signal(r.stranger)
	for _, peer := range r.peers {
		if !peer.Up() {
			peer.wake()
		}
	}
}

// expireContacts lets a node that has left stop counting against trust.
func (r *Ring) expireContacts() {
	r.mu.Lock()
	defer r.mu.Unlock()
	view, before := r.View(), len(r.contacts)
	for id, last := range r.contacts {
		if peer, _ := view.Peer(id); (peer == nil || !peer.Up()) && time.Since(last.heard) > 3*pingInterval(len(r.peers)) {
			delete(r.contacts, id)
		}
	}
	if len(r.contacts) < before {
		r.options.Forget() // it may have gone with a notice that it owed
		r.judge()
	}
}

// judge settles the round if it can, and sets trusted. It needs mu.
func (r *Ring) judge() {
	greeted, others, reached := r.peers != nil, false, false
	for _, peer := range r.peers {
		if !peer.isSelf {
			greeted, others, reached = greeted && peer.greeted == r.round.Load(), true, reached || peer.Up()
		}
	}
	if r.isolated && reached {
		r.greetAll()
		greeted = false
	}
	r.isolated = others && !reached
	trusted := greeted && !r.isolated
	for id, last := range r.contacts {
		trusted = trusted && last.View == r.View().digest && id != r.self.ID
	}
	if trusted && !r.trusted.Load() {
		r.options.Forget()
	}
	r.trusted.Store(trusted)
	if greeted && r.settled != nil {
		r.joined.Store(true)
		close(r.settled)
		r.settled = nil
	}
}

// regroup makes a view of the peers as they are now. It needs mu.
func (r *Ring) regroup() {
	old, view := r.View(), newView(r.self, r.peers)
	if view.Turn = old.Turn; view.digest != old.digest {
		view.Turn++
		r.greetAll()
		r.options.Log.Info("the ring's members have changed", "members", len(view.Members))
	}
	r.view.Store(view)
	r.judge()
}

// Wrap answers the peers' calls, and leaves every other request to next.
func (r *Ring) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if isCall(request) {
			r.serve(w, request)
		} else {
			next.ServeHTTP(w, request)
		}
	})
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}
