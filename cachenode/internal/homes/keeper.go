// Package homes keeps files' versions fresh across a ring.
//
// Each folder has a home node, which alone remembers the versions of the files directly in it.
// Every GET asks the home which version to serve, the home makes the folder's listings and HEADs,
// and a write tells it. So no other node has anything to be told, and owners serve by version.
//
// A listing can also speak of the folders below its own. Their homes leave a watch for that.
package homes

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/thermocline/thermocline/cachenode/internal/ring"
	"github.com/thermocline/thermocline/cachenode/internal/versions"
	"github.com/thermocline/thermocline/internal/origin"
)

// Keeper is a bucket's versions on a ring. Its Root and Read are the origin's.
type Keeper struct {
	origin.Origin
	ring    *ring.Ring
	bucket  string
	tracker *versions.Tracker
	watches *watches

	listings *rounds[origin.Query, origin.Page]
	expiries *rounds[string, struct{}]
}

// NewKeeper trusts a version for maxAge. Calls that readers share end with lifetime.
func NewKeeper(lifetime context.Context, r *ring.Ring, bucket string, o origin.Origin, maxAge time.Duration) *Keeper {
	k := &Keeper{Origin: o, ring: r, bucket: bucket, tracker: versions.NewTracker(lifetime, o, maxAge)}
	k.watches = newWatches(maxAge, func(folder string, term time.Duration) bool { return k.leaveWatch(lifetime, folder, term) })
	k.listings, k.expiries = newRounds[origin.Query, origin.Page](lifetime), newRounds[string, struct{}](lifetime)
	k.tracker.Keeps = k.watches.keeps
	return k
}

// folderOf is empty or ends in a slash.
func folderOf(key string) string { return key[:strings.LastIndexByte(key, '/')+1] }

func (k *Keeper) homeOf(view *ring.View, key string) *ring.Peer {
	return view.Home(string(k.Root()) + "/" + folderOf(key))
}

// Current returns the version to serve. Without the home it asks the origin, which is never stale.
func (k *Keeper) Current(ctx context.Context, key string) (origin.Object, bool, error) {
	k.ring.Join(ctx)
	home := k.homeOf(k.ring.View(), key)
	if home == nil {
		return k.currentHere(ctx, key)
	}
	// This node may know of a disagreement that has not reached the home.
	if k.ring.Trusted() {
		if reply, err := ring.Call[fileReply](ctx, home, currentCall, k.message(key)); err == nil {
			return reply.Object, reply.Remembered, reply.err()
		}
	}
	object, err := k.Origin.Stat(ctx, key)
	return object, false, err
}

// Recall is Current for a file whose home is this node, and whose version is in memory.
func (k *Keeper) Recall(key string) (origin.Object, bool) {
	if !k.ring.Joined() || k.homeOf(k.ring.View(), key) != nil || !k.ring.Trusted() {
		return origin.Object{}, false
	}
	return k.tracker.Recall(key)
}

func (k *Keeper) currentHere(ctx context.Context, key string) (origin.Object, bool, error) {
	if k.ring.Trusted() {
		if object, ok := k.tracker.Recall(key); ok {
			return object, true, nil
		}
		if k.watches.cover(folderOf(key)) {
			return k.tracker.Current(ctx, key)
		}
	}
	object, err := k.tracker.Stat(ctx, key)
	return object, false, err
}

// Stat asks the origin. When it returns, no node serves an older version.
func (k *Keeper) Stat(ctx context.Context, key string) (object origin.Object, err error) {
	k.ring.Join(ctx)
	view, isKnown := k.ring.View(), true
	if home := k.homeOf(view, key); home == nil {
		object, err = k.statHere(ctx, key)
	} else if reply, callErr := ring.Call[fileReply](ctx, home, statCall, k.message(key)); callErr == nil {
		object, err = reply.Object, reply.err()
	} else {
		object, err = k.Origin.Stat(ctx, key)
		isKnown = false
	}
	if (err == nil || errors.Is(err, origin.ErrNotFound)) && (!k.holds(ctx, view) || !isKnown) {
		k.Changed(ctx, key)
	}
	return object, err
}

func (k *Keeper) statHere(ctx context.Context, key string) (origin.Object, error) {
	k.prepare(key)
	return k.tracker.Stat(ctx, key)
}

// prepare comes before a question whose answer is worth remembering.
func (k *Keeper) prepare(key string) {
	if k.ring.Trusted() {
		k.watches.cover(folderOf(key))
	}
}

// holds reports whether a view is still in force, once the peers know which one is.
func (k *Keeper) holds(ctx context.Context, view *ring.View) bool {
	k.ring.Settle(ctx)
	return k.ring.View().Turn == view.Turn
}

// List asks the origin. When it returns, no node serves a version that the page contradicts.
func (k *Keeper) List(ctx context.Context, query origin.Query) (origin.Page, error) {
	return k.list(ctx, query, listCall, k.listHere)
}

func (k *Keeper) list(ctx context.Context, query origin.Query, call string, here func(context.Context, origin.Query) (origin.Page, error)) (page origin.Page, err error) {
	k.ring.Join(ctx)
	view, isKnown := k.ring.View(), true
	request := k.message()
	request.Query = query
	if home := k.homeOf(view, query.Prefix); home == nil {
		page, err = here(ctx, query)
	} else if page, err = ring.Call[origin.Page](ctx, home, call, request); err != nil {
		page, err = k.tracker.List(ctx, query)
		isKnown = false
	}
	// Only the home knows who watches, so without it everyone is told.
	if err == nil && (!k.holds(ctx, view) || !isKnown) {
		k.tracker.Compare(query, page)
		k.show(ctx, k.ring.View().Peers(), query, page)
	}
	return page, err
}

func (k *Keeper) listHere(ctx context.Context, query origin.Query) (origin.Page, error) {
	k.prepare(query.Prefix)
	page, err := k.tracker.List(ctx, query)
	if err == nil {
		k.showWatchers(ctx, query, page)
	}
	return page, err
}

func (k *Keeper) showWatchers(ctx context.Context, query origin.Query, page origin.Page) {
	// Watches that were left with an earlier run of this node lapse once their owners are greeted.
	k.ring.Settle(ctx)
	var watchers []*ring.Peer
	for id := range k.watches.watchers(folderOf(query.Prefix), versions.LooksInto(query, page)) {
		if peer, _ := k.ring.View().Peer(id); peer != nil {
			watchers = append(watchers, peer)
		}
	}
	k.show(ctx, watchers, query, page)
}

func (k *Keeper) show(ctx context.Context, peers []*ring.Peer, query origin.Query, page origin.Page) {
	notice, notices := k.message(), map[*ring.Peer]any{}
	notice.Query, notice.Page = query, page
	for _, peer := range peers {
		notices[peer] = notice
	}
	k.ring.Tell(ctx, compareCall, notices)
}

// Changed has the homes of these files forget them.
func (k *Keeper) Changed(ctx context.Context, keys ...string) {
	k.tracker.Changed(ctx, keys...)
	view, byHome := k.ring.View(), map[*ring.Peer][]string{}
	for _, key := range keys {
		if home := k.homeOf(view, key); home != nil {
			byHome[home] = append(byHome[home], key)
		}
	}
	notices := map[*ring.Peer]any{}
	for home, keys := range byHome {
		notices[home] = k.message(keys...)
	}
	k.ring.Tell(ctx, changedCall, notices)
	// A node that places by a later view forgets everything first, and one that places by an
	// earlier view stops trusting its memory when it is greeted.
	k.ring.Settle(ctx)
}

// ForgetUnder drops this node's versions at or under a key.
func (k *Keeper) ForgetUnder(key string) { k.tracker.ForgetUnder(key) }

// Reset drops all this node's versions, and no longer counts on the watches that it has left.
func (k *Keeper) Reset() {
	k.watches.reset()
	k.tracker.ForgetUnder("")
}

// leaveWatch reports whether listings of a folder's parent will reach this node.
func (k *Keeper) leaveWatch(ctx context.Context, folder string, term time.Duration) bool {
	home := k.homeOf(k.ring.View(), strings.TrimSuffix(folder, "/"))
	if home == nil {
		return true
	}
	request := k.message(folder)
	request.Watcher, request.Term = k.ring.ID(), term
	taken, err := ring.Call[bool](ctx, home, watchCall, request)
	// While that home is down its listings go to every node, and its return resets this one.
	return taken || err != nil && !home.Up()
}
