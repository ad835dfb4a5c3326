package store

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/thermocline/thermocline/internal/lake"
)

// MaxCacheNameLen bounds a cache's Name and Boot, in bytes.
const MaxCacheNameLen = 255

// CacheKind is what a cache is made of. The values are stored.
type CacheKind int

const (
	// NodeCache is one of our nodes, which reports by itself.
	NodeCache CacheKind = 0
	// AlluxioCache is a whole Alluxio cluster, which the invalidator probes.
	AlluxioCache CacheKind = 1
)

// Cache is a cache as it was last seen.
type Cache struct {
	Name string
	Kind CacheKind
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
	// Endpoint is the URL at which a client can see that the cache answers: a node's S3 address, or
	// an Alluxio's REST proxy.
	Endpoint string
	// Mounts are the parts of the lake that engines may read from it.
	Mounts []lake.Mount
}

// Mounted reports whether a location lies below the root of one of the cache's mounts.
func (c Cache) Mounted(location lake.Location) bool {
	return slices.ContainsFunc(c.Mounts, func(mount lake.Mount) bool {
		path, within := mount.Origin.Rel(location)
		return within && path != ""
	})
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

// NamedCaches returns those of some caches that are known.
func (r Reader) NamedCaches(ctx context.Context, names []string) (all []Cache, _ error) {
	for chunk := range slices.Chunk(names, statementRows) {
		args := make([]any, len(chunk))
		for i, name := range chunk {
			args[i] = name
		}
		caches, err := r.readCaches(ctx, `WHERE cache_name IN `+placeholders(len(chunk)), args...)
		if err != nil {
			return nil, err
		}
		all = append(all, caches...)
	}
	return all, nil
}

func (r Reader) readCaches(ctx context.Context, tail string, args ...any) (caches []Cache, err error) {
	var (
		c          Cache
		mounts     []byte
		unreadable error
	)
	err = r.each(ctx, `SELECT cache_name, cluster_name, ring, boot, url, admits_all, capacity_bytes, used_bytes, seen_ms, kind, endpoint, mounts FROM caches `+tail, args,
		[]any{&c.Name, &c.Cluster, &c.Ring, &c.Boot, &c.URL, &c.AdmitsAll, &c.CapacityBytes, &c.UsedBytes, timeColumn{&c.Seen}, &c.Kind, &c.Endpoint, &mounts},
		func() {
			c.Mounts = nil
			unreadable = errors.Join(unreadable, json.Unmarshal(mounts, &c.Mounts))
			caches = append(caches, c)
		})
	return caches, errors.Join(err, unreadable)
}

// PutCache adds or replaces caches.
func (tx *Tx) PutCache(ctx context.Context, caches ...Cache) error {
	rows := make([][]any, len(caches))
	for i, c := range caches {
		mounts, err := json.Marshal(c.Mounts)
		if err != nil {
			return err
		}
		rows[i] = []any{c.Name, c.Cluster, c.Ring, c.Boot, c.URL, c.AdmitsAll, c.CapacityBytes, c.UsedBytes, c.Seen, int(c.Kind), c.Endpoint, string(mounts)}
	}
	return tx.insert(ctx, `REPLACE INTO caches`, rows)
}

// DeleteCache forgets a cache, its jobs, and what was vouched for in it.
func (tx *Tx) DeleteCache(ctx context.Context, name string) error {
	if err := tx.LockTags(ctx); err != nil {
		return err
	}
	for _, table := range []string{"jobs", "vouches", "caches"} {
		if _, err := tx.exec(ctx, `DELETE FROM `+table+` WHERE cache_name = ?`, name); err != nil {
			return err
		}
	}
	_, err := tx.add(ctx, evictionCounter, 1)
	return err
}
