package homes

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/thermocline/thermocline/cachenode/internal/ring"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
)

const (
	currentCall    = "current"
	statCall       = "stat"
	listCall       = "list"
	changedCall    = "changed"
	compareCall    = "compare"
	watchCall      = "watch"
	expireCall     = "expire"
	listSharedCall = "list-shared"
)

// message is the request of every call. Each reads the fields that it needs.
type message struct {
	Bucket  string
	Root    lake.Location
	Keys    []string      `json:",omitempty"`
	Query   origin.Query  `json:",omitzero"`
	Page    origin.Page   `json:",omitzero"`
	Watcher string        `json:",omitempty"`
	Term    time.Duration `json:",omitempty"`
}

func (k *Keeper) message(keys ...string) message {
	return message{Bucket: k.bucket, Root: k.Root(), Keys: keys}
}

func (m message) key() string {
	if len(m.Keys) == 0 {
		return ""
	}
	return m.Keys[0]
}

// fileReply is the origin's answer. A fault is no answer, and fails the call.
type fileReply struct {
	Object             origin.Object
	Remembered, Absent bool
}

func newFileReply(object origin.Object, remembered bool, err error) (fileReply, error) {
	if errors.Is(err, origin.ErrNotFound) {
		return fileReply{Absent: true}, nil
	}
	return fileReply{Object: object, Remembered: remembered}, err
}

func (r fileReply) err() error {
	if r.Absent {
		return origin.ErrNotFound
	}
	return nil
}

// Serve answers the other nodes' calls about these buckets.
func Serve(r *ring.Ring, keepers map[string]*Keeper) {
	handle(r, keepers, currentCall, func(ctx context.Context, k *Keeper, m message) (fileReply, error) {
		if k.homeOf(r.View(), m.key()) != nil {
			return fileReply{}, errors.New("this node is not the folder's home")
		}
		return newFileReply(k.currentHere(ctx, m.key()))
	})
	handle(r, keepers, statCall, func(ctx context.Context, k *Keeper, m message) (fileReply, error) {
		object, err := k.statHere(ctx, m.key())
		return newFileReply(object, false, err)
	})
	handle(r, keepers, listCall, func(ctx context.Context, k *Keeper, m message) (origin.Page, error) {
		return k.listHere(ctx, m.Query)
	})
	handle(r, keepers, listSharedCall, func(ctx context.Context, k *Keeper, m message) (origin.Page, error) {
		return k.listSharedHere(ctx, m.Query)
	})
	handle(r, keepers, expireCall, func(ctx context.Context, k *Keeper, m message) (struct{}, error) {
		return struct{}{}, k.expireHere(ctx, m.key())
	})
	handle(r, keepers, changedCall, func(ctx context.Context, k *Keeper, m message) (struct{}, error) {
		k.tracker.Changed(ctx, m.Keys...)
		return struct{}{}, nil
	})
	handle(r, keepers, compareCall, func(_ context.Context, k *Keeper, m message) (struct{}, error) {
		k.tracker.Compare(m.Query, m.Page)
		return struct{}{}, nil
	})
	handle(r, keepers, watchCall, func(_ context.Context, k *Keeper, m message) (bool, error) {
		return k.watches.take(m.key(), m.Watcher, m.Term), nil
	})
}

func handle[Reply any](r *ring.Ring, keepers map[string]*Keeper, name string, serve func(context.Context, *Keeper, message) (Reply, error)) {
	ring.Handle(r, name, func(ctx context.Context, m message) (reply Reply, _ error) {
		if k := keepers[m.Bucket]; k != nil && k.Root() == m.Root {
			return serve(ctx, k, m)
		}
		return reply, fmt.Errorf("this node does not serve %s as the bucket %s", m.Root, m.Bucket)
	})
}
