// Package bucket reads one origin through the page cache. It knows nothing of HTTP.
package bucket

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/internal/hudi"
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
	// Bypasses, if set, says whether reads of that file must leave its pages alone. They are kept, and loads go on.
	Bypasses func(lake.Location) bool
	// AdmitsEncrypted lets the plain bytes of encrypted files be stored.
	AdmitsEncrypted bool
	// Fetched counts the bytes of files that come from the origin.
	Fetched prometheus.Counter
	// Failovers counts the owners that were passed over.
	Failovers prometheus.Counter
}

// Versions is an origin that remembers which versions it has shown, on one node or across a ring.
// Once Stat, List or Changed has returned, Current gives nothing older.
type Versions interface {
	origin.Origin
	Current(ctx context.Context, key string) (object origin.Object, remembered bool, err error)
	// Recall is Current where that needs no call.
	Recall(key string) (origin.Object, bool)
	Changed(ctx context.Context, keys ...string)
	// ForgetUnder acts on this node alone.
	ForgetUnder(key string)
	// Expire is ForgetUnder on every node that this one takes versions from.
	Expire(ctx context.Context, key string)
	// ListShared is List for a query that every node of a ring makes. The page is read-only.
	ListShared(ctx context.Context, query origin.Query) (origin.Page, error)
}

// Bucket is an origin with a cache in front of it.
type Bucket struct {
	options Options
	origin  Versions
	// owners is nil on a node that is alone.
	owners   Owners
	lifetime context.Context
	hudi     hudi.Tables
}

// New returns a bucket. The calls to the origin that several readers share end with lifetime.
func New(lifetime context.Context, versions Versions, owners Owners, options Options) *Bucket {
	return &Bucket{options: options, origin: versions, owners: owners, lifetime: lifetime}
}

// Root is the location of the origin.
func (b *Bucket) Root() lake.Location { return b.origin.Root() }

// Changed stops trusting the versions of those files that lie in this bucket.
func (b *Bucket) Changed(ctx context.Context, files []lake.Location) {
	var keys []string
	for _, file := range files {
		if key, ok := b.Root().Rel(file); ok {
			keys = append(keys, key)
		}
	}
	if len(keys) > 0 {
		b.origin.Changed(ctx, keys...)
	}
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

func (s Selection) of(object origin.Object) Part {
	return Part{Object: object, Offset: s.Offset, Length: s.Length, Start: s.Offset, ToEnd: s.Offset+s.Length == object.Size}
}

// Open settles on a version of a file, and starts to read the part that choose selects from it.
// Choose is called again whenever a version proves out of date; its last call counts.
func (b *Bucket) Open(ctx context.Context, key string, choose func(origin.Object) Selection) (*Stream, error) {
	object, remembered, err := b.origin.Current(ctx, key)
	for tried := 1; err == nil; tried++ {
		// Any other bypassed read has the origin check its version.
		if selection := choose(object); !remembered || !selection.Confirm && (selection.Length > 0 || !b.bypasses(b.fileOf(object))) {
			stream, err := b.openStream(ctx, selection.of(object), b.owners != nil)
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

// Overlaps reports whether a location lies within the bucket, or the bucket within it.
func (b *Bucket) Overlaps(location lake.Location) bool {
	_, ok := b.keyOf(location)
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

func (b *Bucket) stores(object origin.Object, file localcache.File) bool {
	return (!object.Encrypted || b.options.AdmitsEncrypted) && b.admits(file)
}

func (b *Bucket) bypasses(file localcache.File) bool {
	return b.options.Bypasses != nil && b.options.Bypasses(lake.Location(file.Path))
}

// serves reports whether a read, a client's or a peer's, goes through the pages.
func (b *Bucket) serves(object origin.Object, file localcache.File) bool {
	return b.stores(object, file) && !b.bypasses(file)
}

// dropIfCooled ends every use of the cache. A file that left the hot set meanwhile may have had
// pages stored after its location was dropped.
func (b *Bucket) dropIfCooled(file localcache.File) error {
	if b.admits(file) {
		return nil
	}
	return b.options.Pages.Invalidate(file.Path)
}
