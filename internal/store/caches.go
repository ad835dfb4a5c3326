package store

import (
	"context"
	"time"
)

// MaxCacheNameLen bounds a cache's Name and Boot, in bytes.
const MaxCacheNameLen = 255

// Cache is a cache node as it last reported.
type Cache struct {
	Name string
	// Cluster is empty for a cache that serves every cluster.
	Cluster string
	// Ring is the same for the caches that share out one copy of the data, and empty for one that holds it all.
	Ring string
	// Boot is new at each of its starts.
	Boot          string
	URL           string
	AdmitsAll     bool
	CapacityBytes int64
	UsedBytes     int64
	Seen          time.Time
}

// Caches returns every cache, by name.
func (r Reader) Caches(ctx context.Context) ([]Cache, error) {
	return r.readCaches(ctx, `ORDER BY cache_name`)
}

// Cache returns the cache of that name, or the zero value.
func (r Reader) Cache(ctx context.Context, name string) (Cache, error) {
	caches, err := r.readCaches(ctx, `WHERE cache_name = ?`, name)
	if len(caches) == 0 {
		return Cache{}, err
	}
	return caches[0], err
}

func (r Reader) readCaches(ctx context.Context, tail string, args ...any) (caches []Cache, err error) {
	var c Cache
	err = r.each(ctx, `SELECT cache_name, cluster_name, ring, boot, url, admits_all, capacity_bytes, used_bytes, seen_ms FROM caches `+tail, args,
		[]any{&c.Name, &c.Cluster, &c.Ring, &c.Boot, &c.URL, &c.AdmitsAll, &c.CapacityBytes, &c.UsedBytes, timeColumn{&c.Seen}},
		func() { caches = append(caches, c) })
	return caches, err
}

// PutCache adds or replaces a cache.
func (tx *Tx) PutCache(ctx context.Context, c Cache) error {
	return tx.insert(ctx, `REPLACE INTO caches`,
		[][]any{{c.Name, c.Cluster, c.Ring, c.Boot, c.URL, c.AdmitsAll, c.CapacityBytes, c.UsedBytes, c.Seen}})
}

// DeleteCache forgets a cache and its jobs.
func (tx *Tx) DeleteCache(ctx context.Context, name string) error {
	if _, err := tx.exec(ctx, `DELETE FROM jobs WHERE cache_name = ?`, name); err != nil {
		return err
	}
	_, err := tx.exec(ctx, `DELETE FROM caches WHERE cache_name = ?`, name)
	return err
}
