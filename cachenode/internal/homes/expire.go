package homes

import (
	"context"
	"time"

	"github.com/thermocline/thermocline/cachenode/internal/ring"
	"github.com/thermocline/thermocline/internal/origin"
)

// This file has what every node of a ring asks at about the same time, after a change.

const (
	// The pause between shared listings grows with the crowd that is to be expected.
	pausePerMember = time.Millisecond
	maxPause       = 500 * time.Millisecond
)

// Expire has the whole ring forget the versions at or under a key. It does not ask the origin.
func (k *Keeper) Expire(ctx context.Context, key string) {
	k.ring.Join(ctx)
	k.tracker.ForgetUnder(key)
	var query origin.Query
	if key != "" {
		k.Changed(ctx, key)
		query.Prefix = key + "/"
	}
	var err error
	view := k.ring.View()
	if home := k.homeOf(view, query.Prefix); home == nil {
		err = k.expireHere(ctx, query.Prefix)
	} else {
		_, err = ring.Call[struct{}](ctx, home, expireCall, k.message(query.Prefix))
	}
	// Only the home knows who watches, so without it everyone is told.
	if err != nil || !k.holds(ctx, view) {
		k.tracker.ForgetUnder(key)
		k.show(ctx, k.ring.View().Peers(), query, origin.Page{})
	}
}

// expireHere passes round an empty listing, which contradicts every version under the folder.
func (k *Keeper) expireHere(ctx context.Context, folder string) error {
	_, err := k.expiries.join(ctx, folder, 0, func(ctx context.Context) (struct{}, error) {
		query := origin.Query{Prefix: folder}
		k.tracker.Compare(query, origin.Page{})
		k.showWatchers(ctx, query, origin.Page{})
		return struct{}{}, nil
	})
	return err
}

// ListShared is List, for which the nodes that ask alike share a call to the origin. That call is
// still made after each of theirs. The page is read-only.
func (k *Keeper) ListShared(ctx context.Context, query origin.Query) (origin.Page, error) {
	return k.list(ctx, query, listSharedCall, k.listSharedHere)
}

func (k *Keeper) listSharedHere(ctx context.Context, query origin.Query) (origin.Page, error) {
	key := query
	key.Token = "" // an origin may name one position in many ways
	pause := min(time.Duration(len(k.ring.View().Members))*pausePerMember, maxPause)
	return k.listings.join(ctx, key, pause, func(ctx context.Context) (origin.Page, error) {
		return k.listHere(origin.Preloading(ctx), query)
	})
}
