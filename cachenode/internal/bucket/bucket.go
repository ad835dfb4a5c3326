// Package bucket reads one origin through the page cache. It knows nothing of HTTP.
package bucket

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/cachenode/internal/versions"
	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/origin"
	"github.com/thermocline/thermocline/localcache"
)

const (
	// PageSize is the page size that the cache must be opened with.
	PageSize = 1 << 20
	// maxVersionsTried bounds the chase after a file that is rewritten again and again.
	maxVersionsTried = 4
)

// Options are what the buckets of a node share.
type Options struct {
	Pages *localcache.Cache
	// Admits says whether the file at a location may be stored.
	Admits func(lake.Location) bool
	MaxAge time.Duration
	// Fetched counts the bytes of files that come from the origin.
	Fetched prometheus.Counter
}

// Bucket is an origin with a cache in front of it.
type Bucket struct {
	options  Options
	origin   *versions.Tracker
	lifetime context.Context
}

// New returns a bucket. The calls to the origin that several readers share end with lifetime.
func New(lifetime context.Context, o origin.Origin, options Options) *Bucket {
	return &Bucket{options: options, origin: versions.NewTracker(lifetime, o, options.MaxAge), lifetime: lifetime}
}

// Stat asks the origin, and learns the answer.
func (b *Bucket) Stat(ctx context.Context, key string) (origin.Object, error) {
	return b.origin.Stat(ctx, key)
}

// List asks the origin, and learns the answer.
func (b *Bucket) List(ctx context.Context, query origin.Query) (origin.Page, error) {
	return b.origin.List(ctx, query)
}

// Selection is what a reader wants of one version of a file. Its length may be zero.
type Selection struct {
	Offset, Length int64
	// Confirm has a remembered version checked with the origin before it is used.
	Confirm bool
}

// Open settles on a version of a file, and starts to read the part that choose selects from it.
// Choose is called again whenever a version proves out of date; its last call counts.
func (b *Bucket) Open(ctx context.Context, key string, choose func(origin.Object) Selection) (*Stream, error) {
	var err error
	object, remembered := b.origin.Recall(key)
	if !remembered {
		object, err = b.origin.Revalidate(ctx, key)
	}
	for tried := 1; err == nil; tried++ {
		if selection := choose(object); !remembered || !selection.Confirm {
			stream, err := b.openStream(ctx, object, selection)
			if !errors.Is(err, origin.ErrChanged) || tried == maxVersionsTried {
				return stream, err
			}
		}
		remembered = false
		object, err = b.origin.Stat(ctx, key)
	}
	return nil, err
}

// Evict drops the versions and the pages of whatever this bucket holds at or under a location.
func (b *Bucket) Evict(location lake.Location) error {
	key, ok := b.keyOf(location)
	if !ok {
		return nil
	}
	b.origin.ForgetUnder(key)
	return b.options.Pages.Invalidate(string(b.origin.Root().Join(key)))
}

// Holds reports whether a location lies wholly within the bucket.
func (b *Bucket) Holds(location lake.Location) bool {
	_, ok := b.origin.Root().Rel(location)
	return ok
}

// keyOf returns the part of the bucket that a location covers: all of it, for one above its root.
func (b *Bucket) keyOf(location lake.Location) (key string, ok bool) {
	if key, ok = b.origin.Root().Rel(location); ok {
		return key, true
	}
	_, ok = location.Rel(b.origin.Root())
	return "", ok
}

// fileOf names pages by location, so they outlive a change of the bucket's name.
func (b *Bucket) fileOf(object origin.Object) localcache.File {
	return localcache.File{Path: string(b.origin.Root().Join(object.Key)), Size: object.Size, Version: object.Version}
}

func (b *Bucket) admits(file localcache.File) bool { return b.options.Admits(lake.Location(file.Path)) }

// dropIfCooled ends every use of the cache. A file that left the hot set meanwhile may have had
// pages stored after its location was dropped.
func (b *Bucket) dropIfCooled(file localcache.File) error {
	if b.admits(file) {
		return nil
	}
	return b.options.Pages.Invalidate(file.Path)
}
