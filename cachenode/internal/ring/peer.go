package ring

import (
	"context"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	pingCall = "ping"
	// pingSpacing holds a node to 40 idle pings a second, however large its ring.
	pingSpacing     = 25 * time.Millisecond
	retryInterval   = 500 * time.Millisecond
	idleConnections = 64
	idleTimeout     = 90 * time.Second
)

var errNoAnswerYet = errors.New("it has not answered yet")

// Peer is an address at which another node is expected.
type Peer struct {
	Address string

	ring      *Ring
	url       string
	transport *http.Transport
	idle      idlePipes
	lifetime  context.Context
	retire    context.CancelFunc
	woken     chan struct{}

	// fault is nil while the peer is up.
	fault atomic.Pointer[error]
	// calls counts those under way, and missed the notices that did not arrive.
	calls  atomic.Int64
	missed atomic.Uint64
	// line ends, and is replaced, when the peer fails. That cuts the calls under way.
	line atomic.Pointer[line]

	// The ring's lock guards the rest.
	member identity
	isSelf bool
	// greeted is the round in which the last ping began.
	greeted uint64
	replied time.Time
}

type line struct {
	context.Context
	cut context.CancelFunc
}

func (r *Ring) newPeer(ctx context.Context, address, serverName string) *Peer {
	p := &Peer{Address: address, ring: r, url: "http://" + address, woken: make(chan struct{}, 1)}
	p.lifetime, p.retire = context.WithCancel(ctx)
	p.transport = &http.Transport{
		DialContext:         (&net.Dialer{Timeout: r.options.Timeout}).DialContext,
		TLSHandshakeTimeout: r.options.Timeout,
		DisableCompression:  true,
		MaxIdleConnsPerHost: idleConnections,
		IdleConnTimeout:     idleTimeout,
	}
	if r.options.TLS != nil {
		p.url, p.transport.TLSClientConfig = "https://"+address, r.options.TLS.Clone()
		p.transport.TLSClientConfig.ServerName = serverName
	}
	p.fault.Store(&errNoAnswerYet)
	p.replaceLine()
	return p
}

func (p *Peer) replaceLine() {
	next := &line{}
	next.Context, next.cut = context.WithCancel(p.lifetime)
	if old := p.line.Swap(next); old != nil {
		old.cut()
	}
}

// Up reports whether the peer is thought to answer.
func (p *Peer) Up() bool { return p.fault.Load() == nil }

// Fault says why the peer is down, and is nil while it is up.
func (p *Peer) Fault() error {
	if fault := p.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}

func (p *Peer) wake() { signal(p.woken) }

func pingInterval(peers int) time.Duration { return max(time.Second, time.Duration(peers)*pingSpacing) }

// watch pings the peer whenever there is a reason to.
func (p *Peer) watch() {
	defer p.closeIdle()
	ticks := time.NewTicker(2 * p.ring.tick())
	defer ticks.Stop()
	var pinged time.Time
	for woken := true; p.lifetime.Err() == nil; {
		if round, due := p.due(woken, time.Since(pinged)); due {
			p.ping(round)
			pinged = time.Now()
		}
		select {
		case <-p.lifetime.Done():
		case <-p.woken:
			woken = true
		case now := <-ticks.C:
			woken = false
			p.idle.expire(now.Add(-idleTimeout))
		}
	}
}

func (p *Peer) due(woken bool, idle time.Duration) (round uint64, due bool) {
	r := p.ring
	r.mu.Lock()
	defer r.mu.Unlock()
	// A slow call may wait on the origin, so only a ping can tell whether the peer hangs.
	isSilent := p.calls.Load() > 0 && time.Since(p.replied) > r.options.Timeout/2
	return r.round.Load(), !p.isSelf && (woken || isSilent || idle >= pingInterval(len(r.peers)) || !p.Up() && idle >= retryInterval)
}

type pingRequest struct {
	View uint64 `json:"view"`
}

// pingReply names the node at each address, if the two views differ. That is how a node learns
// of a member that has been down since before it started.
type pingReply struct {
	Members map[string]identity `json:"members,omitempty"`
}

func (r *Ring) answerPing(_ context.Context, request pingRequest) (reply pingReply, _ error) {
	if request.View == r.View().digest {
		return reply, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	reply.Members = map[string]identity{}
	for address, peer := range r.peers {
		if peer.member.ID != "" {
			reply.Members[address] = peer.member
		}
	}
	return reply, nil
}

func (p *Peer) ping(round uint64) {
	r, began := p.ring, time.Now()
	ctx, cancel := context.WithTimeout(p.lifetime, r.options.Timeout)
	defer cancel()
	reply, err := decode[pingReply](p.send(ctx, pingCall, pingRequest{View: r.View().digest}))
	if err != nil {
		p.replaceLine()
		p.closeIdle()
		p.fail(began, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	p.greeted = round
	var learnt bool
	for address, member := range reply.Members {
		if other := r.peers[address]; other != nil && !other.isSelf && !other.Up() && member.valid() &&
			member.ID != r.self.ID && member.Started > other.member.Started {
			other.member, learnt = member, true
		}
	}
	if learnt {
		r.regroup()
	} else if r.settled != nil {
		r.judge()
	}
}

// answered takes in the stamp of a reply.
func (p *Peer) answered(from stamp) {
	r := p.ring
	r.mu.Lock()
	defer r.mu.Unlock()
	if p.replied = time.Now(); from.Boot == r.self.Boot {
		p.isSelf, p.member = true, identity{}
		r.regroup()
		return
	}
	if p.member != from.identity || !p.Up() {
		p.member = from.identity
		p.revive()
	}
	r.hear(from)
}

// revive needs the ring's lock. While the peer was down it took no watch, so the versions that
// needed one must go.
func (p *Peer) revive() {
	if fault := p.fault.Swap(nil); fault != nil {
		p.ring.options.Log.Info("a peer is up", "peer", p.Address, "id", p.member.ID)
	}
	p.ring.options.Forget()
	p.ring.regroup()
}

// fail marks the peer down, unless it has greeted this node since the failed call began, and so
// counts on being told.
func (p *Peer) fail(began time.Time, err error) {
	r := p.ring
	r.mu.Lock()
	defer r.mu.Unlock()
	if last := r.contacts[p.member.ID]; p.lifetime.Err() != nil || last != nil && last.greeted.After(began) {
		return
	}
	before := p.fault.Swap(&err)
	if before == nil || before == &errNoAnswerYet {
		r.options.Log.Warn("a peer is down", "peer", p.Address, "error", err)
	}
	if before == nil {
		r.regroup()
	}
}
