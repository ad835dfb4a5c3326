package ring

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	lookupInterval = 5 * time.Second
	// lookupPause keeps strangers from flooding the name server.
	lookupPause = 250 * time.Millisecond
)

// source gives one peer, or with isName all those that a DNS name lists.
type source struct {
	host, port string
	isName     bool
	// hosts is the last answer that the name had.
	hosts   []string
	failing bool
}

func parseSource(text string) (s source, err error) {
	// "dns:9100" is a host of that name.
	address, hasMark := strings.CutPrefix(text, "dns:")
	if s.isName = hasMark && strings.Contains(address, ":"); !s.isName {
		address = text
	}
	s.host, s.port, err = net.SplitHostPort(address)
	port, badPort := strconv.ParseUint(s.port, 10, 16)
	if err != nil || badPort != nil || port == 0 || s.host == "" || strings.ContainsAny(s.host, "/@?# ") {
		return source{}, fmt.Errorf("the peer %q is neither HOST:PORT nor dns:NAME:PORT", text)
	}
	if !s.isName {
		s.hosts = []string{s.host}
	}
	return s, nil
}

func (r *Ring) followAddresses(ctx context.Context, workers *sync.WaitGroup) {
	for ctx.Err() == nil {
		r.adopt(ctx, r.lookUp(ctx), workers)
		select {
		case <-ctx.Done():
		case <-time.After(lookupInterval):
		case <-r.stranger:
			select {
			case <-ctx.Done():
			case <-time.After(lookupPause):
			}
		}
	}
}

// lookUp returns the peers' addresses, each with the name that its certificate must bear.
func (r *Ring) lookUp(ctx context.Context) map[string]string {
	ctx, cancel := context.WithTimeout(ctx, max(r.options.Timeout, lookupInterval))
	defer cancel()
	addresses := map[string]string{}
	for i := range r.sources {
		s := &r.sources[i]
		if s.isName {
			hosts, err := r.options.Lookup(ctx, s.host)
			if err == nil {
				s.hosts = hosts
			} else if !s.failing {
				r.options.Log.Warn("the last addresses of the peers stay in force", "error", err)
			}
			s.failing = err != nil
		}
		for _, host := range s.hosts {
			addresses[net.JoinHostPort(host, s.port)] = s.host
		}
	}
	return addresses
}

func (r *Ring) adopt(ctx context.Context, addresses map[string]string, workers *sync.WaitGroup) {
	r.mu.Lock()
	defer r.mu.Unlock()
	changed := r.peers == nil
	if changed {
		r.peers = map[string]*Peer{}
	}
	for address, peer := range r.peers {
		if _, listed := addresses[address]; !listed {
			peer.retire()
			delete(r.peers, address)
			changed = true
		}
	}
	for address, serverName := range addresses {
		if r.peers[address] == nil {
			peer := r.newPeer(ctx, address, serverName)
			r.peers[address], changed = peer, true
			workers.Go(peer.watch)
		}
	}
	if changed {
		r.greetAll()
		r.regroup()
	}
}
