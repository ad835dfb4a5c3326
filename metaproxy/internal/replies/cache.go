// Package replies keeps the metastore's own replies, by the version of their table.
//
// A version is read before a call is sent, and is part of its reply's key. So a reply that was under
// way when its table changed is stored where nobody will look.
package replies

import (
	"encoding/binary"
	"sync/atomic"
	"time"

	"github.com/dgraph-io/ristretto/v2"
	"github.com/zeebo/xxh3"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/metaproxy/internal/message"
	"github.com/thermocline/thermocline/metaproxy/internal/methods"
)

const (
	// Tables share versions, and objects share slots, so that memory does not grow with the lake. A
	// collision costs a miss.
	versionSlots, ddlSlots = 1 << 16, 1 << 20
	// formatRoom is for the formats of tables, which are kept even when replies are not.
	formatRoom = 16 << 20
	// briefly is how long a format is trusted while changes may go unseen. Engines ask for a table just
	// before its partitions.
	briefly = time.Second

	entryBytes, objectBytes, usualBytes = 256, 208, 2 << 10
	// largestShare keeps one reply from pushing out most others.
	largestShare = 8
)

// Reply is the metastore's, with the objects in it that may be rewritten. Neither is ever changed.
type Reply struct {
	Message message.Message
	Tagged  []methods.Object
}

type entry struct {
	// key is kept because ristretto compares only hashes.
	key     Key
	reply   Reply
	isPlain bool
}

// Cache is safe for concurrent use.
type Cache struct {
	// replies is nil if none are kept.
	replies, formats *ristretto.Cache[string, *entry]
	maxAge           time.Duration
	// current reports whether every change is being heard of.
	current func() bool

	epoch    atomic.Uint64
	versions [versionSlots]atomic.Uint64
	// ddlTimes hold the top half of an object's key, and a hash of its transient_lastDdlTime.
	ddlTimes [ddlSlots]atomic.Uint64
}

// New returns a cache of that many bytes, which may be none.
func New(size int64, maxAge time.Duration, current func() bool) (c *Cache, err error) {
	c = &Cache{maxAge: maxAge, current: current}
	open := func(size int64) (*ristretto.Cache[string, *entry], error) {
		return ristretto.NewCache(&ristretto.Config[string, *entry]{NumCounters: max(10*size/usualBytes, 100), MaxCost: size, BufferItems: 64})
	}
	if size > 0 && maxAge > 0 {
		if c.replies, err = open(size); err != nil {
			return nil, err
		}
	}
	c.formats, err = open(formatRoom)
	return c, err
}

// Close ends the cache's goroutines.
func (c *Cache) Close() {
	c.replies.Close()
	c.formats.Close()
}

// On reports whether replies are being served.
func (c *Cache) On() bool { return c.replies != nil && c.current() }

// Bytes is the size of what is kept, which includes replies of old versions until they age.
func (c *Cache) Bytes() int64 {
	if c.replies == nil {
		return 0
	}
	return c.replies.MaxCost() - c.replies.RemainingCost()
}

func (c *Cache) slot(table lake.Table) *atomic.Uint64 {
	return &c.versions[methods.TableKey(table)%versionSlots]
}

// Drop forgets a table.
func (c *Cache) Drop(table lake.Table) { c.slot(table).Add(1) }

// DropAll forgets every table.
func (c *Cache) DropAll() { c.epoch.Add(1) }

// Version is a table's at one instant.
type Version struct {
	Table  lake.Table
	number uint64
	at     time.Time
}

// Version is to be read before the metastore is asked.
func (c *Cache) Version(table lake.Table) Version {
	return Version{Table: table, number: c.epoch.Load() + c.slot(table).Load(), at: time.Now()}
}

// Key stands for one caller's question about one version.
type Key struct {
	text string
	at   time.Time
}

func (v Version) key(parts ...string) Key {
	text := binary.AppendUvarint(nil, v.number)
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	return Key{text: string(text), at: v.at}
}

// Key includes all that the metastore knows of the caller, so that nobody gets another's reply.
func (v Version) Key(caller string, call message.Message) Key {
	return v.key(caller, call.Name, string(call.BodyBytes()))
}

func find(in *ristretto.Cache[string, *entry], key Key, maxAge time.Duration) *entry {
	if found, ok := in.Get(key.text); ok && found.key.text == key.text && time.Since(found.key.at) < maxAge {
		return found
	}
	return nil
}

// Get is for use while the cache is On.
func (c *Cache) Get(key Key) (Reply, bool) {
	if found := find(c.replies, key, c.maxAge); found != nil {
		return found.reply, true
	}
	return Reply{}, false
}

// Fits reports whether a reply is small enough to be kept.
func (c *Cache) Fits(reply message.Message) bool {
	return int64(len(reply.Bytes)) <= c.replies.MaxCost()/largestShare
}

// Put takes over the reply's bytes.
func (c *Cache) Put(key Key, reply Reply) {
	size := entryBytes + len(key.text) + len(reply.Message.Bytes) + objectBytes*cap(reply.Tagged)
	c.replies.SetWithTTL(key.text, &entry{key: key, reply: reply}, int64(size), c.maxAge)
}

// IsPlain returns what SetPlain said of this version.
func (c *Cache) IsPlain(catalog string, version Version) (isPlain, known bool) {
	maxAge := briefly
	if c.current() {
		maxAge = max(c.maxAge, briefly)
	}
	found := find(c.formats, version.key(catalog, version.Table.Database, version.Table.Name), maxAge)
	return found != nil && found.isPlain, found != nil
}

// SetPlain records whether a table consists of the files in its folders.
func (c *Cache) SetPlain(catalog string, version Version, isPlain bool) {
	key := version.key(catalog, version.Table.Database, version.Table.Name)
	c.formats.SetWithTTL(key.text, &entry{key: key, isPlain: isPlain}, int64(entryBytes+len(key.text)), max(c.maxAge, briefly))
}

// Observe drops the tables in which the metastore shows another transient_lastDdlTime than before. An
// equal one proves nothing: most writers leave it alone.
func (c *Cache) Observe(objects []methods.Object) {
	const half = 32
	for i := range objects {
		object := &objects[i]
		key := xxh3.HashStringSeed(object.Catalog, object.Key)
		now := key>>half<<half | xxh3.Hash(object.DDLTime)>>half
		if before := c.ddlTimes[key%ddlSlots].Swap(now); before != now && before>>half == now>>half {
			c.Drop(object.Table)
		}
	}
}
