// Package traffic counts what clients ask of a node, by folder, and sends it to the invalidator.
package traffic

import (
	"hash/maphash"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/thermocline/thermocline/internal/lake"
	"github.com/thermocline/thermocline/internal/nodeapi"
)

const (
	shards, foldersPerShard = 64, 1024
	// maxFolderBytes is S3's bound on a key.
	maxFolderBytes = 1024
)

// Counter holds the counts since they were last taken. Only a folder's first request allocates.
type Counter struct {
	roots   map[string]lake.Location
	dropped prometheus.Counter
	seed    maphash.Seed
	shards  [shards]shard
}

type shard struct {
	mu      sync.Mutex
	folders map[folder]*counts
	_       [48]byte // a cache line for each lock
}

type folder struct{ bucket, path string }

type counts struct{ listings, bytes int64 }

// NewCounter takes the buckets' locations by name. Dropped counts the requests for which there is no room.
func NewCounter(roots map[string]lake.Location, dropped prometheus.Counter) *Counter {
	return &Counter{roots: roots, dropped: dropped, seed: maphash.MakeSeed()}
}

// Served counts bytes of a file that were sent to a client.
func (c *Counter) Served(bucket, key string, bytes int64) {
	if bytes > 0 {
		c.add(folder{bucket, key[:max(strings.LastIndexByte(key, '/'), 0)]}, counts{bytes: bytes})
	}
}

// Listed counts a client's listing. A prefix that ends within a name is a search, and no folder's listing.
func (c *Counter) Listed(bucket, prefix string) {
	if path, isFolder := strings.CutSuffix(prefix, "/"); isFolder || prefix == "" {
		c.add(folder{bucket, path}, counts{listings: 1})
	}
}

func (c *Counter) add(f folder, more counts) {
	s := &c.shards[maphash.String(c.seed, f.path)%shards]
	s.mu.Lock()
	defer s.mu.Unlock()
	sum := s.folders[f]
	if sum == nil {
		if len(s.folders) >= foldersPerShard || len(f.path) > maxFolderBytes {
			c.dropped.Inc()
			return
		}
		if s.folders == nil {
			s.folders = map[folder]*counts{}
		}
		sum = &counts{}
		s.folders[folder{strings.Clone(f.bucket), strings.Clone(f.path)}] = sum // or they would keep the request alive
	}
	sum.listings += more.listings
	sum.bytes += more.bytes
}

// take returns the counts, and starts them anew.
func (c *Counter) take() (all []nodeapi.FolderTraffic) {
	for i := range c.shards {
		s := &c.shards[i]
		s.mu.Lock()
		folders := s.folders
		s.folders = nil
		s.mu.Unlock()
		for f, sum := range folders {
			if root, known := c.roots[f.bucket]; known {
				all = append(all, nodeapi.FolderTraffic{Location: root.Join(f.path), Listings: sum.listings, Bytes: sum.bytes})
			}
		}
	}
	return all
}
