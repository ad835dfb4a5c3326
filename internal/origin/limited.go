package origin

import (
	"context"
	"fmt"
	"io"
)

// Limits bound the use of an origin. Zero means no limit.
type Limits struct {
	// BytesPerSecond bounds the bytes of files read, over all streams.
	BytesPerSecond int64
	// Concurrency bounds the calls under way and the streams open, together.
	Concurrency int
}

// Limited shares the limits among all the callers of the origin that it returns.
func Limited(o Origin, limits Limits) Origin {
	if limits.BytesPerSecond > 0 {
		o = throttled{o, newBandwidth(limits.BytesPerSecond)}
	}
	if limits.Concurrency > 0 {
		o = gated{o, &gate{free: limits.Concurrency}}
	}
	return o
}

// priority orders the callers that wait for a limit. The lower goes first.
type priority int

const (
	forQuery priority = iota
	forPreload
	priorities
)

// preloadShare keeps one byte or slot in so many for preloads, since a query may be waiting for
// the very page that a preload is fetching.
const preloadShare = 20

type priorityKey struct{}

// Preloading marks the calls made with the context as a load's, which give way to queries.
func Preloading(ctx context.Context) context.Context {
	return context.WithValue(ctx, priorityKey{}, forPreload)
}

func priorityOf(ctx context.Context) priority {
	marked, _ := ctx.Value(priorityKey{}).(priority)
	return marked
}

// gated holds a slot for each call and each open stream.
type gated struct {
	Origin
	gate *gate
}

func (g gated) Stat(ctx context.Context, key string) (Object, error) {
	if err := g.enter(ctx); err != nil {
		return Object{}, err
	}
	defer g.gate.leave()
	return g.Origin.Stat(ctx, key)
}

func (g gated) List(ctx context.Context, query Query) (Page, error) {
	if err := g.enter(ctx); err != nil {
		return Page{}, err
	}
	defer g.gate.leave()
	return g.Origin.List(ctx, query)
}

func (g gated) Read(ctx context.Context, object Object, offset, length int64) (io.ReadCloser, error) {
	stream := &gatedStream{from: g, object: object, offset: offset, end: offset + length}
	stream.ctx, stream.cancel = context.WithCancel(ctx)
	if err := stream.open(); err != nil {
		stream.cancel()
		return nil, err
	}
	return stream, nil
}

func (g gated) enter(ctx context.Context) error {
	if err := g.gate.enter(ctx); err != nil {
		return fmt.Errorf("wait for a turn at %s: %w", g.Root(), err)
	}
	return nil
}
